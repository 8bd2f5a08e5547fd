/* Buffers: bytes that are valid on the host, on the device, or on both.
 *
 * A launch brings its buffers to the device by itself. Their memory comes from a bounded pool, and
 * holds whatever was written there last. A CPU device and the host share one copy. */
#pragma once

#include "runtime/device.h"

/* A pooled buffer can be read up to the next multiple of this many bytes. */
enum { CT_BUFFER_PADDING = 128 };

typedef struct ct_buffer {
    int64_t references;
    ct_device *device; /* retained */
    int64_t size;      /* the bytes asked for */

    /* With neither of these, nothing has been written, and either side may be the first. */
    char *data;     /* the bytes, if the host can read them now; else NULL */
    bool on_device; /* a kernel can read them with no upload */

    bool lent;    /* another library may use it, so it stays on the device and out of the pool */
    bool foreign; /* and that library made it, so it is neither padded nor counted */
    int64_t rent; /* see residency.h */

    /* Private to the runtime. */
    struct ct_block *host_block, *device_block;
    uint64_t writes;
} ct_buffer;

/* A buffer of `size` >= 0 bytes, owned by the caller. Never unlocks. Before this or any function
 * below gives up with CT_ERR_OUT_OF_MEMORY, it empties the pool, finishes the queue and tries
 * again.
 */
ct_status ct_buffer_allocate(ct_device *device, int64_t size, ct_buffer **out);

/* Wrap and retain a `cl_mem` of the device's context. */
ct_status ct_buffer_adopt(ct_device *device, void *memory, ct_buffer **out);

static inline ct_buffer *ct_buffer_retain(ct_buffer *buffer) {
    buffer->references++;
    return buffer;
}

/* Safe while queued work still uses the buffer, as the queue is in order. Accepts NULL. */
void ct_buffer_release(ct_buffer *buffer);

/* Give out the `cl_mem`, for good: another library may outlive us as its user. Never unlocks. */
ct_status ct_buffer_lend(ct_buffer *buffer, void **memory);

/* Whether nothing has been written to it yet. */
static inline bool ct_buffer_is_blank(const ct_buffer *buffer) {
    return !buffer->data && !buffer->on_device;
}

/* Set `data` of a blank buffer, for the host to fill. Never unlocks. */
ct_status ct_buffer_start_on_host(ct_buffer *buffer);

/* Whether the host may write `data` now: no queued work reads it. */
bool ct_buffer_is_writable_on_host(const ct_buffer *buffer);

/* One side has written, or queued a write, to a buffer that may have had a copy on the other. */
void ct_buffer_note_host_write(ct_buffer *buffer);
void ct_buffer_note_device_write(ct_buffer *buffer);

/* Give the pooled memory back. */
void ct_buffer_empty_pool(ct_device *device);
