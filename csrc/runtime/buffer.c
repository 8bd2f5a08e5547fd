/* A buffer gets a block when a side first needs one, so work that stays on the host never opens the
 * device. On a coherent device both sides have the same block. */
#include "runtime/buffer.h"

#include "runtime/block.h"
#include "runtime/queue.h"

#include <stdlib.h>

static ct_status create(ct_device *device, int64_t size, ct_buffer **out) {
    if (!(*out = malloc(sizeof **out)))
        return CT_FAIL_HOST_MEMORY();
    **out = (ct_buffer){.references = 1, .device = ct_device_retain(device), .size = size};
    return CT_OK;
}

ct_status ct_buffer_allocate(ct_device *device, int64_t size, ct_buffer **out) {
    if (ct_opencl_forked)
        return ct_opencl_enter();
    ct_buffer *buffer = NULL;
    CT_TRY(ct_block_check_room(device, size));
    CT_TRY(create(device, size, &buffer));
    ct_stats *stats = &device->stats;
    stats->live_bytes += size;
    ct_status status = device->info.uses_host ? CT_OK : ct_buffer_send(buffer);
    if (status != CT_OK) {
        ct_buffer_release(buffer);
        return status;
    }
    stats->peak_bytes = ct_max(stats->peak_bytes, stats->live_bytes);
    *out = buffer;
    return CT_OK;
}

ct_status ct_buffer_adopt(ct_device *device, void *memory, ct_buffer **out) {
    CT_TRY(ct_queue_open(device));
    cl_context context = NULL;
    size_t size = 0;
    cl_int error = clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (!error && context != device->queue->context->handle)
        return CT_FAIL(CT_ERR_VALUE, "the buffer belongs to another context than this handle of %s",
                       device->info.name);
    if (!error)
        error = clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (!error)
        error = clRetainMemObject(memory);
    CT_TRY(ct_opencl_check(error, "adopt a buffer", device->info.name));

    ct_block *block = NULL;
    CT_TRY(ct_block_wrap(memory, &block));
    ct_status status = create(device, (int64_t)size, out);
    if (status != CT_OK) {
        ct_block_destroy(block);
        return status;
    }
    (*out)->device_block = block;
    (*out)->on_device = (*out)->lent = (*out)->foreign = true;
    return CT_OK;
}

static void drop_host_copy(ct_buffer *buffer) {
    if (buffer->host_block && buffer->host_block != buffer->device_block)
        ct_block_give_back(buffer->device, buffer->host_block, buffer->size, false);
    buffer->host_block = NULL;
    buffer->data = NULL;
}

void ct_buffer_release(ct_buffer *buffer) {
    if (!buffer || --buffer->references)
        return;
    ct_device *device = buffer->device;
    drop_host_copy(buffer);
    if (buffer->foreign)
        ct_block_destroy(buffer->device_block);
    else if (buffer->device_block)
        ct_block_give_back(device, buffer->device_block, buffer->size, buffer->lent);
    device->stats.live_bytes -= buffer->foreign ? 0 : buffer->size;
    free(buffer);
    ct_device_release(device);
}

ct_status ct_buffer_start_on_host(ct_buffer *buffer) {
    CT_TRY(ct_block_take_for_host(buffer->device, buffer->size, &buffer->host_block));
    buffer->data = buffer->host_block->address;
    return CT_OK;
}

/* The upload reads the host's block in place, which stays as it is until the command has ended. */
static ct_status upload_host_copy(ct_buffer *buffer) {
    ct_device *device = buffer->device;
    cl_int error = clEnqueueWriteBuffer(device->queue->handle, ct_buffer_memory(buffer), false, 0,
                                        (size_t)buffer->size, buffer->data, 0, NULL, NULL);
    CT_TRY(ct_opencl_check(error, "upload", device->info.name));
    ct_queue_count(device->queue, buffer->size);
    buffer->host_block->last_use = device->queue->queued.commands;
    device->stats.bytes_to_device += buffer->size;
    return CT_OK;
}

ct_status ct_buffer_send(ct_buffer *buffer) {
    ct_device *device = buffer->device;
    if (buffer->on_device)
        return CT_OK;
    if (device->info.is_coherent && buffer->data) {
        if (!buffer->host_block->memory)
            CT_TRY(ct_block_expose(device, buffer->host_block));
        buffer->device_block = buffer->host_block;
    } else {
        if (!buffer->device_block)
            CT_TRY(ct_block_take_for_device(device, buffer->size, &buffer->device_block));
        if (buffer->data && buffer->size)
            CT_TRY(upload_host_copy(buffer));
    }
    buffer->on_device = true;
    buffer->rent = 0;
    return CT_OK;
}

void ct_buffer_note_use(const ct_buffer *buffer) {
    buffer->device_block->last_use = buffer->device->queue->queued.commands;
}

bool ct_buffer_is_writable_on_host(const ct_buffer *buffer) {
    return buffer->data && buffer->host_block->last_use <= buffer->device->queue->finished.commands;
}

void ct_buffer_note_host_write(ct_buffer *buffer) {
    buffer->writes++;
    buffer->on_device &= buffer->device->info.is_coherent;
}

void ct_buffer_note_device_write(ct_buffer *buffer) {
    buffer->writes++;
    drop_host_copy(buffer);
}

ct_status ct_buffer_lend(ct_buffer *buffer, void **memory) {
    CT_TRY(ct_buffer_send(buffer));
    ct_buffer_note_device_write(buffer);
    buffer->lent = true;
    *memory = ct_buffer_memory(buffer);
    return CT_OK;
}
