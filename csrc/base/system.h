/* All that the core needs of the operating system, beyond standard C. system_posix.c and
 * system_windows.c implement it, and no other file includes a system's own headers.
 *
 * Nothing here needs the core's lock, but for what touches the environment. Text is UTF-8 on
 * Windows, and the system's own bytes elsewhere. Times are in nanoseconds. */
#pragma once

#include "base/common.h"

/* CT_PER_SYSTEM picks one of its arguments. Any other Unix counts as Linux. */
#ifdef _WIN32
#define CT_PER_SYSTEM(on_linux, on_macos, on_windows) on_windows
#elif defined(__APPLE__)
#define CT_PER_SYSTEM(on_linux, on_macos, on_windows) on_macos
#else
#define CT_PER_SYSTEM(on_linux, on_macos, on_windows) on_linux
#endif

/* ---- Time. */

/* From an arbitrary start; it never goes back. */
int64_t ct_clock_now(void);
void ct_clock_sleep(int64_t time);

/* ---- Threads. */

#ifdef _WIN32
typedef void *ct_mutex, *ct_condition, *ct_thread;
#define CT_MUTEX_INITIALIZER NULL
#define CT_CONDITION_INITIALIZER NULL
#else
#include <pthread.h>
typedef pthread_mutex_t ct_mutex;
typedef pthread_cond_t ct_condition;
typedef pthread_t ct_thread;
#define CT_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define CT_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#endif

void ct_mutex_lock(ct_mutex *mutex);
void ct_mutex_unlock(ct_mutex *mutex);

/* Let go of `mutex` until a broadcast comes or `time` has passed. It may also return early. */
void ct_condition_wait(ct_condition *condition, ct_mutex *mutex, int64_t time);
void ct_condition_broadcast(ct_condition *condition);

/* Enough for a driver's compiler. Pages that are never touched cost nothing. */
enum { CT_THREAD_STACK_BYTES = 16 << 20 };

/* False if it cannot start. Otherwise the caller must join or detach it. */
bool ct_thread_start(ct_thread *thread, void *(*work)(void *), void *argument);
void ct_thread_join(ct_thread thread);
void ct_thread_detach(ct_thread thread);

/* ---- The process. */

int ct_system_core_count(void);

/* Have `function` called in the child of every later fork. False if memory ran out. */
bool ct_system_watch_forks(void (*function)(void));

/* A copy of an environment variable, for the caller to free; NULL if it is not set. Unlike
 * `getenv`, this keeps every letter of a path. */
char *ct_system_copy_variable(const char *name);
void ct_system_set_variable(const char *name, const char *value);

/* ---- Memory. */

/* The alignment is that of OpenCL's widest vector. */
enum { CT_HUGE_PAGE = 2 << 20, CT_ALIGNMENT = 128 };

/* An aligned block, or NULL. Only `ct_memory_free` can free it. */
void *ct_memory_allocate(int64_t size);
void ct_memory_free(void *block);

/* ---- Shared libraries. They are never closed, as drivers do not expect to be unloaded. */

/* NULL if there is none. */
void *ct_library_open(const char *name);

/* The function that a program linked with `library` would call, so a preloaded one comes first; or
 * NULL. `library` may be NULL. */
void *ct_library_find(void *library, const char *name);

/* ---- A folder of files, each read and written whole. */

typedef struct ct_folder ct_folder;

typedef struct {
    const char *name;
    int64_t size;
    int64_t last_use; /* in seconds, as `time` counts them */
} ct_file;

/* The folder at `path`, made if need be. NULL if it is out of reach, or if POSIX's permissions let
 * another user write to it. */
ct_folder *ct_folder_open(const char *path);
void ct_folder_close(ct_folder *folder);

bool ct_folder_has(const ct_folder *folder, const char *name);

/* A file's bytes, for the caller to free; NULL on failure, or if there are more than `limit`. This
 * counts as a use of the file. */
void *ct_folder_read(const ct_folder *folder, const char *name, size_t limit, size_t *size);

/* Make or replace a file, of which a reader then sees all or nothing. Until it is complete, its
 * name is `name` and a suffix. A failure leaves the folder as it was. */
void ct_folder_write(const ct_folder *folder, const char *name, const void *data, size_t size);

/* Delete the files for which `keeps` returns false. */
void ct_folder_filter(const ct_folder *folder, bool (*keeps)(const ct_file *, void *), void *state);
