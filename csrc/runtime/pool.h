/* Idle blocks, by size class and by age. It only keeps lists. Private to the runtime. */
#pragma once

#include "runtime/opencl.h"

/* Classes split each doubling of size in 2^7, so neighbours differ by under 1%. */
enum { CT_POOL_CLASS_BITS = 7, CT_POOL_CLASSES = 36 << CT_POOL_CLASS_BITS };

/* Who is likely to use a block next. */
typedef enum { CT_FOR_HOST, CT_FOR_DEVICE } ct_pool_side;

typedef struct ct_block {
    int64_t capacity;
    cl_mem memory;     /* NULL if only the host has used it */
    uint64_t serial;   /* of that `cl_mem`: never 0, and never used again */
    char *address;     /* NULL if only the device can use it */
    void *allocation;  /* what to free for that, unless the `cl_mem` does */
    uint64_t last_use; /* the number of the latest command that touches it */

    ct_pool_side side;
    struct ct_block *next, *previous; /* in its class */
    struct ct_block *newer, *older;
} ct_block;

/* Starts zeroed. Bytes are capacities. */
typedef struct ct_pool {
    ct_block *classes[2][CT_POOL_CLASSES], *newest, *oldest;
    int64_t idle_count, idle_bytes;
    int64_t most_busy_bytes; /* the most that were in use at once, since the pool was emptied */
    /* How many blocks of each class were evicted, and the bytes of those that were then missed. */
    uint8_t evicted[CT_POOL_CLASSES];
    int64_t missed_bytes;
} ct_pool;

/* The capacity to give a new block of `size` bytes. */
int64_t ct_pool_capacity(int64_t size);

void ct_pool_put(ct_pool *pool, ct_pool_side side, ct_block *block);
void ct_pool_remove(ct_pool *pool, ct_block *block);

/* Take out a block that holds `size` bytes and not many more, and whose last use is no later than
 * `finished`; or return NULL. */
ct_block *ct_pool_take(ct_pool *pool, ct_pool_side side, int64_t size, uint64_t finished);

/* Take out the block that has been idle longest, to be destroyed. */
ct_block *ct_pool_evict(ct_pool *pool);

/* Note that a block of `capacity` bytes is about to be made. */
void ct_pool_note_miss(ct_pool *pool, int64_t capacity);
