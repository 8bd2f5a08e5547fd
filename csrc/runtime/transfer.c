/* A small upload is copied and queued. Every other transfer blocks, after any long work before it
 * has been waited for in a way that can be interrupted. */
#include "runtime/transfer.h"

#include "base/hooks.h"
#include "runtime/memory.h"
#include "runtime/staging.h"
#include "runtime/work.h"

#include <string.h>

enum { SMALL_UPLOAD = 64 << 10 };

static ct_status queue_upload(ct_buffer *buffer, int64_t offset, const void *data, int64_t size) {
    ct_queue *queue = buffer->device->queue;
    CT_TRY(ct_queue_open(buffer->device));
    ct_upload *upload = malloc(sizeof *upload + (size_t)size);
    if (!upload)
        return CT_FAIL_HOST_MEMORY();
    memcpy(upload->bytes, data, (size_t)size);
    cl_int error = clEnqueueWriteBuffer(queue->handle, buffer->memory, false, (size_t)offset,
                                        (size_t)size, upload->bytes, 0, NULL, NULL);
    ct_queue_count(queue, size);
    ct_queue_keep(queue, upload);
    return ct_opencl_check(error, "upload", buffer->device->info.name);
}

static ct_status run_transfer(const ct_transfer *transfer) {
    ct_device *device = transfer->buffer->device;
    CT_TRY(ct_queue_wait_if_long(device));
    ct_progress progress = device->queue->queued;
    /* Threads take turns: the queue is in order anyway, and they share its pinned memory. */
    void *token = ct_hooks.unlock();
    pthread_mutex_lock(&device->queue->transferring);
    cl_int error =
        ct_staging_suits(transfer) ? ct_staging_transfer(transfer) : ct_transfer_directly(transfer);
    pthread_mutex_unlock(&device->queue->transferring);
    ct_hooks.lock(token);
    CT_TRY(ct_opencl_check(error, transfer->uploads ? "upload" : "download", device->info.name));
    /* An upload may return as soon as the driver has a copy, so it proves nothing finished. */
    if (transfer->uploads)
        ct_queue_count(device->queue, transfer->size);
    else
        ct_queue_advance(device->queue, progress);
    return CT_OK;
}

ct_status ct_buffer_upload(ct_buffer *buffer, int64_t offset, const void *data, int64_t size) {
    if (!size)
        return CT_OK;
    CT_TRY(ct_device_throttle(buffer->device));
    if (size <= SMALL_UPLOAD)
        CT_TRY(queue_upload(buffer, offset, data, size));
    else
        CT_TRY(run_transfer(&(ct_transfer){buffer, offset, size, (char *)data, .uploads = true}));
    buffer->device->stats.bytes_to_device += size;
    return CT_OK;
}

ct_status ct_buffer_download(ct_buffer *buffer, int64_t offset, void *data, int64_t size) {
    if (!size)
        return CT_OK;
    CT_TRY(run_transfer(&(ct_transfer){buffer, offset, size, data, .uploads = false}));
    buffer->device->stats.bytes_to_host += size;
    return CT_OK;
}

ct_status ct_buffer_copy(ct_buffer *to, ct_buffer *from, int64_t size) {
    if (!size)
        return CT_OK;
    ct_work work = {.label = "copy", .bytes = 2 * size};
    CT_TRY(ct_work_begin(to->device, &work));
    cl_int error = clEnqueueCopyBuffer(work.queue, from->memory, to->memory, 0, 0, (size_t)size, 0,
                                       NULL, work.event);
    return ct_work_end(to->device, &work, ct_opencl_check(error, "copy", to->device->info.name));
}

ct_status ct_buffer_from_bytes(ct_device *device, const void *data, int64_t size, ct_buffer **out) {
    ct_buffer *buffer = NULL;
    CT_TRY(ct_buffer_allocate(device, size, &buffer));
    ct_status status = size ? queue_upload(buffer, 0, data, size) : CT_OK;
    if (status == CT_OK)
        *out = buffer;
    else
        ct_buffer_release(buffer);
    return status;
}

/* The driver of a discrete device would map by pinning a copy, slowly, and keep it. */
static ct_status map_copy(ct_buffer *buffer, int64_t offset, int64_t size, const void **data) {
    void *copy = ct_memory_allocate(size);
    if (!copy)
        return CT_FAIL_HOST_MEMORY();
    ct_status status = ct_buffer_download(buffer, offset, copy, size);
    if (status == CT_OK)
        *data = copy;
    else
        free(copy);
    return status;
}

ct_status ct_buffer_map(ct_buffer *buffer, int64_t offset, int64_t size, const void **data) {
    ct_device *device = buffer->device;
    if (!device->info.shares_host_memory)
        return map_copy(buffer, offset, size, data);
    CT_TRY(ct_queue_open(device));
    /* Drivers tell two maps of one buffer apart only by their address, so another thread's unmap
     * could end a map that is still being made. Hence both are queued with the lock held. */
    cl_int error = CL_SUCCESS;
    *data = clEnqueueMapBuffer(device->queue->handle, buffer->memory, false, CL_MAP_READ,
                               (size_t)offset, (size_t)size, 0, NULL, NULL, &error);
    CT_TRY(ct_opencl_check(error, "map a buffer", device->info.name));
    ct_queue_count(device->queue, 0);
    ct_status status = ct_device_wait(device);
    if (status != CT_OK)
        ct_buffer_unmap(buffer, *data);
    return status;
}

void ct_buffer_unmap(ct_buffer *buffer, const void *data) {
    ct_queue *queue = buffer->device->queue;
    if (!buffer->device->info.shares_host_memory) {
        free((void *)data);
    } else if (!ct_opencl_forked) {
        /* A buffer left mapped must not be recycled. */
        if (clEnqueueUnmapMemObject(queue->handle, buffer->memory, (void *)data, 0, NULL, NULL))
            ct_buffer_lend(buffer);
        ct_queue_count(queue, 0);
    }
}
