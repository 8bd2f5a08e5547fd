/* How the core fails: a status code, with a message kept per thread. It never aborts or prints. */
#pragma once

typedef enum {
    CT_OK = 0,
    CT_ERR_VALUE,
    CT_ERR_TYPE,
    CT_ERR_INDEX,
    CT_ERR_AXIS,
    CT_ERR_OVERFLOW,
    CT_ERR_BUFFER,
    CT_ERR_RUNTIME,
    CT_ERR_HOST_MEMORY,
    CT_ERR_DEVICE,
    CT_ERR_NO_DEVICE,
    CT_ERR_OUT_OF_MEMORY,
    CT_DEFERRED, /* no failure, and no message: see runtime/kernel.h */
    /* For these two there is no message: the embedding program holds the reason. */
    CT_ERR_INTERRUPTED, /* its `interrupted` hook ended a wait */
    CT_ERR_PYTHON,      /* its own code failed */
} ct_status;

/* Marks a function whose parameter `n` is a format. To mingw, `printf` would mean Microsoft's. */
#ifdef __MINGW32__
#define CT_FORMAT(n) __attribute__((format(gnu_printf, n, (n) + 1)))
#else
#define CT_FORMAT(n) __attribute__((format(printf, n, (n) + 1)))
#endif

/* Set this thread's message. */
void ct_error_set(const char *format, ...) CT_FORMAT(1) __attribute__((cold));

/* The message of this thread's latest failure; valid until its next one. */
const char *ct_error_message(void);

/* Set the message and yield `status`. A macro, so that analysers see that it is not CT_OK. */
#define CT_FAIL(status, ...) (ct_error_set(__VA_ARGS__), (ct_status)(status))
#define CT_FAIL_HOST_MEMORY() CT_FAIL(CT_ERR_HOST_MEMORY, "out of host memory")

/* Return from the calling function if `call` fails. */
#define CT_TRY(call)             \
    do {                         \
        ct_status try_ = (call); \
        if (try_ != CT_OK)       \
            return try_;         \
    } while (0)
