/* Blocks: the memory behind buffers, on the host or on the device. Private to the runtime. */
#pragma once

#include "runtime/buffer.h"
#include "runtime/pool.h"

/* A block for `size` bytes, which the device's counts already have as live. The host gets one that
 * no queued work uses. The device gets one that has a `cl_mem`. Neither unlocks. */
ct_status ct_block_take_for_host(ct_device *device, int64_t size, ct_block **out);
ct_status ct_block_take_for_device(ct_device *device, int64_t size, ct_block **out);

/* Give a `cl_mem` to a block of the host's, on a device that can use it in place. */
ct_status ct_block_expose(ct_device *device, ct_block *block);

/* Take a block back from a buffer of `size` bytes, for the pool unless it was `lent`. */
void ct_block_give_back(ct_device *device, ct_block *block, int64_t size, bool lent);

/* A block, not counted, that takes over a reference to `memory`. */
ct_status ct_block_wrap(cl_mem memory, ct_block **out);
void ct_block_destroy(ct_block *block);

/* CT_ERR_OUT_OF_MEMORY unless one more buffer of `size` bytes can be live. Trims the pool. */
ct_status ct_block_check_room(ct_device *device, int64_t size);

/* For a driver that is out of memory: empty the pool and finish the queue of every handle in the
 * open `device`'s context. Never unlocks. */
void ct_block_reclaim(ct_device *device);

/* ---- buffer.c */

/* Bring a buffer to the device, for a command that is about to be queued. Never unlocks. */
ct_status ct_buffer_send(ct_buffer *buffer);

/* Record that the command which was counted last uses the buffer. */
void ct_buffer_note_use(const ct_buffer *buffer);

static inline cl_mem ct_buffer_memory(const ct_buffer *buffer) {
    return buffer->device_block->memory;
}
