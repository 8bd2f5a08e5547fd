/* A driver moves ordinary host memory at the speed of one core's memcpy, a fraction of the bus's.
 * Here several threads each take the next chunk, and pass it through a pinned slot of their own,
 * so that while one uses the bus the others are copying. */
#include "runtime/staging.h"

#include "runtime/block.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 2 << 20, MAX_WORKERS = 8 };

typedef struct {
    cl_mem memory;
    char *pinned;
    struct ct_staging *staging;
    ct_thread thread;
} worker;

typedef struct ct_staging {
    worker workers[MAX_WORKERS];
    const ct_transfer *transfer; /* the one under way */
    _Atomic int64_t next;        /* the first of its bytes that no worker has taken */
    _Atomic cl_int error;
} ct_staging;

cl_int ct_transfer_directly(const ct_transfer *transfer) {
    cl_command_queue queue = transfer->buffer->device->queue->handle;
    cl_mem memory = ct_buffer_memory(transfer->buffer);
    size_t offset = (size_t)transfer->offset, size = (size_t)transfer->size;
    if (transfer->uploads)
        return clEnqueueWriteBuffer(queue, memory, true, offset, size, transfer->host, 0, NULL,
                                    NULL);
    return clEnqueueReadBuffer(queue, memory, true, offset, size, transfer->host, 0, NULL, NULL);
}

bool ct_staging_suits(const ct_transfer *transfer) {
    const ct_device *device = transfer->buffer->device;
    const ct_device_info *info = &device->info;
    /* A CPU that is asked for the GPU's kernels takes the GPU's path here too, to test it. */
    bool discrete = info->kind == CT_DEVICE_CPU ? !info->cpu_kernels : !info->shares_host_memory;
    return discrete && transfer->size >= (int64_t)2 * CHUNK;
}

static void *work(void *argument) {
    const worker *self = argument;
    ct_staging *staging = self->staging;
    const ct_transfer *whole = staging->transfer;
    for (int64_t start = 0;
         !staging->error && (start = atomic_fetch_add(&staging->next, CHUNK)) < whole->size;) {
        ct_transfer chunk = *whole;
        chunk.offset += start;
        chunk.size = ct_min(CHUNK, whole->size - start);
        chunk.host = self->pinned;
        if (whole->uploads)
            memcpy(self->pinned, whole->host + start, (size_t)chunk.size);
        cl_int error = ct_transfer_directly(&chunk);
        if (error)
            staging->error = error;
        else if (!whole->uploads)
            memcpy(whole->host + start, self->pinned, (size_t)chunk.size);
    }
    return NULL;
}

static cl_int pin(const ct_queue *queue, worker *slot) {
    if (slot->pinned)
        return CL_SUCCESS;
    cl_int error = CL_SUCCESS;
    slot->memory =
        clCreateBuffer(queue->context->handle, CL_MEM_ALLOC_HOST_PTR, CHUNK, NULL, &error);
    if (error)
        return error;
    slot->pinned = clEnqueueMapBuffer(queue->handle, slot->memory, true, CL_MAP_READ | CL_MAP_WRITE,
                                      0, CHUNK, 0, NULL, NULL, &error);
    if (error)
        clReleaseMemObject(slot->memory);
    return error;
}

/* The caller is the first worker, so a thread that fails to start only costs time. */
static cl_int run_workers(const ct_queue *queue, ct_staging *staging) {
    int64_t useful = ct_min(staging->transfer->size / CHUNK, ct_system_core_count());
    int64_t count = ct_max(ct_min(useful, MAX_WORKERS), 1), started = 1;
    worker *workers = staging->workers;
    for (int64_t i = 0; i < count; i++) {
        workers[i].staging = staging;
        cl_int error = pin(queue, &workers[i]);
        if (error)
            return error;
    }
    while (started < count && ct_thread_start(&workers[started].thread, work, &workers[started]))
        started++;
    work(&workers[0]);
    while (--started)
        ct_thread_join(workers[started].thread);
    return staging->error;
}

cl_int ct_staging_transfer(const ct_transfer *transfer) {
    ct_queue *queue = transfer->buffer->device->queue;
    if (!queue->staging && !(queue->staging = calloc(1, sizeof(ct_staging))))
        return CL_OUT_OF_HOST_MEMORY;
    ct_staging *staging = queue->staging;
    staging->transfer = transfer;
    staging->next = 0;
    staging->error = CL_SUCCESS;
    return run_workers(queue, staging);
}

void ct_staging_destroy(ct_queue *queue) {
    for (int i = 0; queue->staging && i < MAX_WORKERS && queue->staging->workers[i].pinned; i++) {
        const worker *slot = &queue->staging->workers[i];
        clEnqueueUnmapMemObject(queue->handle, slot->memory, slot->pinned, 0, NULL, NULL);
        ct_queue_count(queue, 0);
        clReleaseMemObject(slot->memory);
    }
    free(queue->staging);
}
