/* Big transfers to and from a discrete device, through pinned memory. Private to the runtime. */
#pragma once

#include "runtime/buffer.h"
#include "runtime/queue.h"

typedef struct {
    ct_buffer *buffer;
    int64_t offset, size;
    char *host;
    bool uploads;
} ct_transfer;

/* Move the bytes with one call that blocks. Needs no lock. */
cl_int ct_transfer_directly(const ct_transfer *transfer);

/* Whether staging would be faster. */
bool ct_staging_suits(const ct_transfer *transfer);

/* Move the bytes, and return when that is done. The caller holds the queue's `transferring`. */
cl_int ct_staging_transfer(const ct_transfer *transfer);

void ct_staging_destroy(ct_queue *queue);
