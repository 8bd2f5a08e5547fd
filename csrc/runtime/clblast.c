/* CLBlast is optional, so it is loaded by name and its few functions are declared here. */
#include "runtime/clblast.h"

#include "base/hooks.h"
#include "runtime/block.h"
#include "runtime/kernel.h"
#include "runtime/profile.h"
#include "runtime/work.h"

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112, PRECISIONS = 4 };
enum { TILE = 128 }; /* the side of the largest that its kernels take */

#define MULTIPLY_TYPE(scalar)                                                                      \
    int (*)(int, int, int, size_t, size_t, size_t, scalar, cl_mem, size_t, size_t, cl_mem, size_t, \
            size_t, scalar, cl_mem, size_t, size_t, cl_command_queue *, cl_event *, cl_mem)
typedef int (*measure_function)(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t,
                                size_t, size_t, size_t, cl_command_queue *, size_t *);

/* By dtype, from float32 on. */
static const char *const multiply_names[PRECISIONS] = {
    "CLBlastSgemmWithTempBuffer", "CLBlastDgemmWithTempBuffer", "CLBlastCgemmWithTempBuffer",
    "CLBlastZgemmWithTempBuffer"};
static const char *const measure_names[PRECISIONS] = {
    "CLBlastSGemmTempBufferSize", "CLBlastDGemmTempBufferSize", "CLBlastCGemmTempBufferSize",
    "CLBlastZGemmTempBufferSize"};

static struct {
    bool searched, found;
    void *multiply[PRECISIONS];
    measure_function measure[PRECISIONS];
    int (*clear_cache)(void);
} library;

/* CLBlast's caches are not safe for threads before 1.6.1. */
static ct_mutex mutex = CT_MUTEX_INITIALIZER;

bool ct_clblast_is_available(void) {
    if (library.searched)
        return library.found;
    library.searched = true;
    void *handle =
        ct_library_open(CT_PER_SYSTEM("libclblast.so.1", "libclblast.1.dylib", "clblast.dll"));
    if (!handle)
        return false;
    library.clear_cache = (int (*)(void))ct_library_find(handle, "CLBlastClearCache");
    library.found = library.clear_cache != NULL;
    for (int i = 0; i < PRECISIONS; i++) {
        library.multiply[i] = ct_library_find(handle, multiply_names[i]);
        library.measure[i] = (measure_function)ct_library_find(handle, measure_names[i]);
        library.found = library.found && library.multiply[i] && library.measure[i];
    }
    return library.found;
}

static int order(const ct_clblast_matrix *matrix) {
    return matrix->transposed ? TRANSPOSED : AS_IS;
}

static ct_status check(const ct_device *device, int error) {
    enum { FIRST_OWN_ERROR = -1007 }; /* those above it are OpenCL's */
    if (error > FIRST_OWN_ERROR)
        return ct_opencl_check(error, "multiply with CLBlast", device->info.name);
    return CT_FAIL(CT_ERR_DEVICE, "CLBlast failed on %s with its status %d", device->info.name,
                   error);
}

ct_status ct_clblast_measure(ct_device *device, const ct_clblast_gemm *product, int64_t *bytes) {
    CT_TRY(ct_queue_open(device));
    const ct_clblast_gemm *p = product;
    cl_command_queue queue = device->queue->handle;
    size_t size = 0;
    void *token = ct_hooks.unlock();
    ct_mutex_lock(&mutex);
    int error = library.measure[p->dtype - CT_FLOAT32](
        ROW_MAJOR, order(&p->a), order(&p->b), p->m, p->n, p->k, p->a.offset, p->a.pitch,
        p->b.offset, p->b.pitch, p->c.offset, p->c.pitch, &queue, &size);
    ct_mutex_unlock(&mutex);
    ct_hooks.lock(token);
    *bytes = (int64_t)size;
    return check(device, error);
}

#define MULTIPLY(scalar, one, zero)                                                                \
    ((MULTIPLY_TYPE(scalar))function)(ROW_MAJOR, order(&p->a), order(&p->b), p->m, p->n, p->k,     \
                                      one, ct_buffer_memory(p->a.buffer), p->a.offset, p->a.pitch, \
                                      ct_buffer_memory(p->b.buffer), p->b.offset, p->b.pitch,      \
                                      zero, ct_buffer_memory(p->c.buffer), p->c.offset,            \
                                      p->c.pitch, &queue, NULL, scratch)

static int enqueue(const ct_clblast_gemm *p, cl_command_queue queue, cl_mem scratch) {
    void *function = library.multiply[p->dtype - CT_FLOAT32];
    int error;
    ct_mutex_lock(&mutex);
    if (p->dtype == CT_FLOAT32)
        error = MULTIPLY(float, 1, 0);
    else if (p->dtype == CT_FLOAT64)
        error = MULTIPLY(double, 1, 0);
    else if (p->dtype == CT_COMPLEX64)
        error = MULTIPLY(cl_float2, ((cl_float2){{1, 0}}), ((cl_float2){{0, 0}}));
    else
        error = MULTIPLY(cl_double2, ((cl_double2){{1, 0}}), ((cl_double2){{0, 0}}));
    ct_mutex_unlock(&mutex);
    return error;
}

static ct_work work_of(const ct_clblast_gemm *p) {
    int64_t per_step = ct_dtype_is(p->dtype, CT_KIND_COMPLEX) ? 8 : 2;
    return (ct_work){.label = "matmul: clblast",
                     .bytes = ((p->m + p->n) * p->k + p->m * p->n) * ct_dtype_size(p->dtype),
                     .operations = per_step * p->m * p->n * p->k};
}

static double length_of(const ct_device *device, const ct_clblast_gemm *p) {
    ct_work work = work_of(p);
    return ct_launch_length(device,
                            &(ct_launch){.bytes = work.bytes, .operations = work.operations});
}

static ct_status launch(ct_device *device, const ct_clblast_gemm *p, cl_mem scratch) {
    ct_work work = work_of(p);
    CT_TRY(
        check(device, ct_queue_pace(device->queue, device->queue->handle, length_of(device, p))));
    if (ct_profile_is_active(device)) {
        CT_TRY(ct_work_begin(device, &work));
        return ct_work_end(device, &work, check(device, enqueue(p, work.queue, scratch)));
    }
    /* A first call compiles for seconds. So it is made unlocked, and only counted afterwards. */
    cl_command_queue queue = device->queue->handle;
    void *token = ct_hooks.unlock();
    int error = enqueue(p, queue, scratch);
    ct_hooks.lock(token);
    CT_TRY(ct_work_begin(device, &work));
    return ct_work_end(device, &work, check(device, error));
}

static ct_status multiply_whole(ct_device *device, const ct_clblast_gemm *product) {
    int64_t bytes;
    ct_buffer *scratch = NULL;
    CT_TRY(ct_clblast_measure(device, product, &bytes));
    if (bytes > 0)
        CT_TRY(ct_buffer_allocate(device, bytes, &scratch));
    ct_buffer *used[] = {product->a.buffer, product->b.buffer, product->c.buffer, scratch};
    int count = scratch ? 4 : 3;
    ct_status status = CT_OK;
    for (int i = 0; i < count && status == CT_OK; i++)
        status = ct_buffer_send(used[i]);
    if (status == CT_OK) {
        status = launch(device, product, scratch ? ct_buffer_memory(scratch) : NULL);
        for (int i = 0; i < count; i++)
            ct_buffer_note_use(used[i]);
    }
    ct_buffer_release(scratch);
    return status;
}

/* Only that path copies, and it always copies a result that has an offset. */
bool ct_clblast_takes_large_path(ct_device *device, ct_clblast_gemm product) {
    product.c.offset = 1;
    int64_t padded_bytes;
    return ct_clblast_measure(device, &product, &padded_bytes) == CT_OK && padded_bytes > 0;
}

/* Cut the result across its longer side, between tiles. The second part is the smaller. */
static void halve(const ct_clblast_gemm *whole, ct_clblast_gemm *first, ct_clblast_gemm *second) {
    *first = *second = *whole;
    int64_t half = ct_round_up(ct_divide_up(ct_max(whole->m, whole->n), 2), TILE);
    if (whole->m >= whole->n) {
        first->m = half;
        second->m -= half;
        second->a.offset += half * (whole->a.transposed ? 1 : whole->a.pitch);
        second->c.offset += half * whole->c.pitch;
    } else {
        first->n = half;
        second->n -= half;
        second->b.offset += half * (whole->b.transposed ? whole->b.pitch : 1);
        second->c.offset += half;
    }
}

/* A product that may outlast a watchdog is computed in blocks, as long as each fills the device.
 * They keep to the path of the whole, and so sum in the same order. */
ct_status ct_clblast_multiply(ct_device *device, const ct_clblast_gemm *product) {
    ct_clblast_gemm first, second;
    halve(product, &first, &second);
    if (length_of(device, product) <= 1 ||
        second.m * second.n < (int64_t)TILE * TILE * device->info.compute_units ||
        !ct_clblast_takes_large_path(device, second))
        return multiply_whole(device, product);
    CT_TRY(ct_clblast_multiply(device, &first));
    return ct_clblast_multiply(device, &second);
}

void ct_clblast_forget(void) {
    if (!library.found)
        return;
    ct_mutex_lock(&mutex);
    library.clear_cache();
    ct_mutex_unlock(&mutex);
}
