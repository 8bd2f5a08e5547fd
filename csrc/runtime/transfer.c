/* A small upload is copied and queued. Every other transfer blocks, after any long work before it
 * has been waited for in a way that can be interrupted. */
#include "runtime/transfer.h"

#include "base/hooks.h"
#include "runtime/block.h"
#include "runtime/staging.h"
#include "runtime/work.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL_UPLOAD = 64 << 10,
    /* Host data up to this size stays there until a kernel needs it, and so does what is read. */
    SMALL_BUFFER = 1 << 20,
    LONG_COPY = 1 << 20, /* that other threads should not have to wait for */
};

static void copy_on_host(void *to, const void *from, int64_t size) {
    void *token = size >= LONG_COPY ? ct_hooks.unlock() : NULL;
    memcpy(to, from, (size_t)size);
    if (size >= LONG_COPY)
        ct_hooks.lock(token);
}

/* Whether the host is to have a copy of its own of any such buffer that it touches. */
static bool suits_host(const ct_buffer *buffer) {
    const ct_device_info *info = &buffer->device->info;
    return info->uses_host && !buffer->lent && (info->is_coherent || buffer->size <= SMALL_BUFFER);
}

static ct_status queue_upload(ct_buffer *buffer, int64_t offset, const void *data, int64_t size) {
    ct_queue *queue = buffer->device->queue;
    CT_TRY(ct_queue_open(buffer->device));
    CT_TRY(ct_buffer_send(buffer));
    ct_upload *upload = malloc(sizeof *upload + (size_t)size);
    if (!upload)
        return CT_FAIL_HOST_MEMORY();
    memcpy(upload->bytes, data, (size_t)size);
    cl_int error = clEnqueueWriteBuffer(queue->handle, ct_buffer_memory(buffer), false,
                                        (size_t)offset, (size_t)size, upload->bytes, 0, NULL, NULL);
    ct_queue_count(queue, size);
    ct_queue_keep(queue, upload);
    ct_buffer_note_use(buffer);
    return ct_opencl_check(error, "upload", buffer->device->info.name);
}

static ct_status run_transfer(const ct_transfer *transfer) {
    ct_device *device = transfer->buffer->device;
    CT_TRY(ct_queue_wait_if_long(device));
    CT_TRY(ct_buffer_send(transfer->buffer));
    ct_progress progress = device->queue->queued;
    device->stats.waits += !transfer->uploads;

    /* Threads take turns: the queue is in order anyway, and they share its pinned memory. */
    void *token = ct_hooks.unlock();
    ct_mutex_lock(&device->queue->transferring);
    cl_int error =
        ct_staging_suits(transfer) ? ct_staging_transfer(transfer) : ct_transfer_directly(transfer);
    ct_mutex_unlock(&device->queue->transferring);
    ct_hooks.lock(token);
    CT_TRY(ct_opencl_check(error, transfer->uploads ? "upload" : "download", device->info.name));
    /* An upload may return as soon as the driver has a copy, so it proves nothing finished. */
    if (transfer->uploads) {
        ct_queue_count(device->queue, transfer->size);
        ct_buffer_note_use(transfer->buffer);
    } else {
        ct_queue_advance(device->queue, progress);
        device->stats.bytes_to_host += transfer->size;
    }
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
    ct_buffer_note_device_write(buffer);
    buffer->device->stats.bytes_to_device += size;
    return CT_OK;
}

ct_status ct_buffer_fill(ct_buffer *buffer, const void *data) {
    if (!buffer->size || !suits_host(buffer))
        return ct_buffer_upload(buffer, 0, data, buffer->size);
    CT_TRY(ct_buffer_start_on_host(buffer));
    copy_on_host(buffer->data, data, buffer->size);
    buffer->device->stats.bytes_to_device += buffer->device->info.is_coherent ? buffer->size : 0;
    return CT_OK;
}

ct_status ct_buffer_fetch(ct_buffer *buffer) {
    ct_device *device = buffer->device;
    if (buffer->data)
        return CT_OK;
    if (ct_buffer_is_blank(buffer))
        return ct_buffer_start_on_host(buffer);

    uint64_t writes = buffer->writes;
    ct_block *block = buffer->device_block;
    ct_status status = CT_OK;
    if (!device->info.is_coherent) {
        CT_TRY(ct_block_take_for_host(device, buffer->size, &block));
        if (buffer->size)
            status = run_transfer(&(ct_transfer){buffer, 0, buffer->size, block->address, false});
    } else if (block->last_use > device->queue->finished.commands) {
        status = ct_device_wait(device);
    }
    /* Meanwhile another thread may have fetched it too, or written it. */
    if (status == CT_OK && !buffer->data && buffer->writes == writes) {
        buffer->host_block = block;
        buffer->data = block->address;
        buffer->rent = 0;
    } else if (!device->info.is_coherent) {
        ct_block_give_back(device, block, buffer->size, false);
    }
    return status;
}

ct_status ct_buffer_download(ct_buffer *buffer, int64_t offset, void *data, int64_t size) {
    if (!size)
        return CT_OK;
    /* Part of a larger buffer is read alone, as the rest would be slow to bring and may go unused.
     */
    bool is_coherent = buffer->device->info.is_coherent;
    if (suits_host(buffer) && (is_coherent || buffer->size <= ct_max(size, SMALL_UPLOAD)))
        CT_TRY(ct_buffer_fetch(buffer));
    if (!buffer->data)
        return run_transfer(&(ct_transfer){buffer, offset, size, data, .uploads = false});
    copy_on_host(data, buffer->data + offset, size);
    buffer->device->stats.bytes_to_host += is_coherent ? size : 0;
    return CT_OK;
}

ct_status ct_buffer_copy(ct_buffer *to, ct_buffer *from, int64_t size) {
    if (!size)
        return CT_OK;
    /* A large copy is left to the device, unless that would have to be sent the bytes first. */
    if (from->data && ct_buffer_is_blank(to) && (size <= SMALL_BUFFER || !from->on_device)) {
        CT_TRY(ct_buffer_start_on_host(to));
        memcpy(to->data, from->data, (size_t)size);
        to->device->stats.host_runs++;
        return CT_OK;
    }
    CT_TRY(ct_buffer_send(from));
    CT_TRY(ct_buffer_send(to));
    ct_work work = {.label = "copy", .bytes = 2 * size};
    CT_TRY(ct_work_begin(to->device, &work));
    cl_int error = clEnqueueCopyBuffer(work.queue, ct_buffer_memory(from), ct_buffer_memory(to), 0,
                                       0, (size_t)size, 0, NULL, work.event);
    ct_status status =
        ct_work_end(to->device, &work, ct_opencl_check(error, "copy", to->device->info.name));
    ct_buffer_note_use(from);
    ct_buffer_note_use(to);
    ct_buffer_note_device_write(to);
    return status;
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
        ct_memory_free(copy);
    return status;
}

ct_status ct_buffer_map(ct_buffer *buffer, int64_t offset, int64_t size, const void **data) {
    ct_device *device = buffer->device;
    if (suits_host(buffer))
        CT_TRY(ct_buffer_fetch(buffer));
    if (buffer->data) {
        *data = buffer->data + offset;
        return CT_OK;
    }
    if (!device->info.shares_host_memory || device->info.is_coherent)
        return map_copy(buffer, offset, size, data);
    CT_TRY(ct_queue_open(device));
    CT_TRY(ct_buffer_send(buffer));
    /* Drivers tell two maps of one buffer apart only by their address, so another thread's unmap
     * could end a map that is still being made. Hence both are queued with the lock held. */
    cl_int error = CL_SUCCESS;
    *data = clEnqueueMapBuffer(device->queue->handle, ct_buffer_memory(buffer), false, CL_MAP_READ,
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
    const ct_device_info *info = &buffer->device->info;
    if (buffer->data && (size_t)((const char *)data - buffer->data) < (size_t)buffer->size)
        return;
    if (!info->shares_host_memory || info->is_coherent) {
        ct_memory_free((void *)data);
    } else if (!ct_opencl_forked) {
        /* A buffer left mapped must not be recycled. */
        buffer->lent |= clEnqueueUnmapMemObject(queue->handle, ct_buffer_memory(buffer),
                                                (void *)data, 0, NULL, NULL) != CL_SUCCESS;
        ct_queue_count(queue, 0);
    }
}
