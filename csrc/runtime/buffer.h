/* Device memory, from a bounded pool. Recycled buffers hold whatever was written last. */
#pragma once

#include "runtime/device.h"

/* A pooled buffer can be read up to the next multiple of this many bytes. */
enum { CT_BUFFER_PADDING = 128 };

typedef struct ct_buffer {
    int64_t references;
    ct_device *device; /* retained while the buffer is live */
    int64_t size;      /* the bytes asked for */
    int64_t capacity;
    void *memory;    /* the `cl_mem` */
    uint64_t serial; /* of that `cl_mem`: never 0, and never used again */
    bool foreign;    /* another library's: neither padded, pooled nor counted */
} ct_buffer;

/* A buffer of `size` >= 0 bytes, owned by the caller. Never unlocks. Before it gives up with
 * CT_ERR_OUT_OF_MEMORY it empties the pool, finishes the queue and tries again. */
ct_status ct_buffer_allocate(ct_device *device, int64_t size, ct_buffer **out);

/* Wrap and retain a `cl_mem` of the device's context. */
ct_status ct_buffer_adopt(ct_device *device, void *memory, ct_buffer **out);

static inline ct_buffer *ct_buffer_retain(ct_buffer *buffer) {
    buffer->references++;
    return buffer;
}

/* Safe while queued work still uses the buffer, as the queue is in order. Accepts NULL. */
void ct_buffer_release(ct_buffer *buffer);

/* Keep `buffer` out of the pool for good: another library may outlive us as its user. */
void ct_buffer_lend(ct_buffer *buffer);

/* Give the pooled buffers back to the driver. */
void ct_buffer_empty_pool(ct_device *device);

/* For a driver that is out of memory: empty the pool and finish the queue of every handle in the
 * open `device`'s context. Never unlocks. */
void ct_buffer_reclaim(ct_device *device);
