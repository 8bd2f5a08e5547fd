/* Idle buffers, by size class and by age. It only keeps lists. Private to the runtime. */
#pragma once

#include "runtime/buffer.h"

/* Classes split each doubling of size in 2^7, so neighbours differ by under 1%. */
enum { CT_POOL_CLASS_BITS = 7, CT_POOL_CLASSES = 36 << CT_POOL_CLASS_BITS };

typedef struct ct_pool_entry {
    ct_buffer buffer;
    bool lent;
    struct ct_pool_entry *next, *previous; /* in its class */
    struct ct_pool_entry *newer, *older;
} ct_pool_entry;

/* Starts zeroed. Bytes are capacities. */
typedef struct ct_pool {
    ct_pool_entry *classes[CT_POOL_CLASSES], *newest, *oldest;
    int64_t idle_count, idle_bytes;
    int64_t most_busy_bytes; /* the most that were in use at once, since the pool was emptied */
} ct_pool;

/* The capacity to give a new buffer of `size` bytes. */
int64_t ct_pool_capacity(int64_t size);

void ct_pool_put(ct_pool *pool, ct_pool_entry *entry);
void ct_pool_remove(ct_pool *pool, ct_pool_entry *entry);

/* Take out a buffer that holds `size` bytes and not many more, or return NULL. */
ct_pool_entry *ct_pool_take(ct_pool *pool, int64_t size);
