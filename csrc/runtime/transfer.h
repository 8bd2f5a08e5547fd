/* Moving bytes between the host and buffers. Offsets and sizes are in bytes; size 0 is fine. */
#pragma once

#include "runtime/buffer.h"

/* To the device. `data` may change as soon as this returns. A small upload waits for no queued
 * work. Unlocks. */
ct_status ct_buffer_upload(ct_buffer *buffer, int64_t offset, const void *data, int64_t size);

/* Give a blank buffer all its bytes. They go to the device only if they are many. Unlocks. */
ct_status ct_buffer_fill(ct_buffer *buffer, const void *data);

/* Bring a buffer that is not lent to the host. If that unlocks, another thread may take it back, so
 * the caller looks at `data` afterwards. Can be interrupted. */
ct_status ct_buffer_fetch(ct_buffer *buffer);

/* Unlocks, and can be interrupted; `data` is never written after this returns. */
ct_status ct_buffer_download(ct_buffer *buffer, int64_t offset, void *data, int64_t size);

/* Make or queue a copy of `size` bytes from the start of `from` to that of `to`, on one handle.
 * Counts as a launch or a host run. Never unlocks. */
ct_status ct_buffer_copy(ct_buffer *to, ct_buffer *from, int64_t size);

/* A buffer, owned by the caller, that holds a few bytes of kernel parameters. Never unlocks. */
ct_status ct_buffer_from_bytes(ct_device *device, const void *data, int64_t size, ct_buffer **out);

/* Map `size` > 0 bytes for reading. Nothing may write the buffer until they are unmapped. Costs no
 * copy, and counts none, where the device shares host memory. Unlocks, and can be interrupted. */
ct_status ct_buffer_map(ct_buffer *buffer, int64_t offset, int64_t size, const void **data);
void ct_buffer_unmap(ct_buffer *buffer, const void *data);
