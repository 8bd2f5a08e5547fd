/* A size class is a small floating-point number: the size in units of the padding, cut to its
 * leading bits. Every operation takes constant time. */
#include "runtime/pool.h"

#include "runtime/buffer.h"

enum {
    /* Smaller buffers get a quarter of a doubling to grow in; larger ones waste under 1%. */
    LARGE = 1 << 20,
    /* A request takes a buffer up to a quarter of a doubling too big, so lengths may drift. */
    REACH = 1 << (CT_POOL_CLASS_BITS - 2),
    MOST_TRIES = 8, /* among a class's blocks, for one that no queued work uses */
};

/* How many low bits of `units` lie beyond its leading one and the `kept` after it. */
static int excess_bits(int64_t units, int kept) {
    return (int)ct_max(ct_log2_up(units + 1) - 1 - kept, 0);
}

static int64_t round_size(int64_t size, int kept) {
    int64_t units = ct_divide_up(ct_max(size, 1), CT_BUFFER_PADDING);
    int shift = excess_bits(units, kept);
    return ((((units - 1) >> shift) + 1) << shift) * CT_BUFFER_PADDING;
}

/* The largest class that `capacity` can serve. */
static int64_t class_of(int64_t capacity) {
    int64_t units = capacity / CT_BUFFER_PADDING;
    int shift = excess_bits(units, CT_POOL_CLASS_BITS);
    return ((int64_t)shift << CT_POOL_CLASS_BITS) + (units >> shift);
}

int64_t ct_pool_capacity(int64_t size) {
    return round_size(size, size < LARGE ? 2 : CT_POOL_CLASS_BITS);
}

void ct_pool_put(ct_pool *pool, ct_pool_side side, ct_block *block) {
    block->side = side;
    ct_block **first = &pool->classes[block->side][class_of(block->capacity)];
    block->previous = block->newer = NULL;
    block->next = *first;
    block->older = pool->newest;
    if (block->next)
        block->next->previous = block;
    *(block->older ? &block->older->newer : &pool->oldest) = block;
    *first = pool->newest = block;
    pool->idle_count++;
    pool->idle_bytes += block->capacity;
}

void ct_pool_remove(ct_pool *pool, ct_block *block) {
    ct_block **first = &pool->classes[block->side][class_of(block->capacity)];
    *(block->previous ? &block->previous->next : first) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    *(block->newer ? &block->newer->older : &pool->newest) = block->older;
    *(block->older ? &block->older->newer : &pool->oldest) = block->newer;
    pool->idle_count--;
    pool->idle_bytes -= block->capacity;
}

ct_block *ct_pool_take(ct_pool *pool, ct_pool_side side, int64_t size, uint64_t finished) {
    int64_t first = class_of(ct_pool_capacity(size));
    for (int64_t i = first; i <= first + REACH && i < CT_POOL_CLASSES; i++) {
        ct_block *block = pool->classes[side][i];
        for (int tries = 1; block && block->last_use > finished; tries++)
            block = tries < MOST_TRIES ? block->next : NULL;
        if (block) {
            ct_pool_remove(pool, block);
            return block;
        }
    }
    return NULL;
}

ct_block *ct_pool_evict(ct_pool *pool) {
    ct_block *block = pool->oldest;
    ct_pool_remove(pool, block);
    uint8_t *count = &pool->evicted[class_of(block->capacity)];
    *count += *count < UINT8_MAX;
    return block;
}

void ct_pool_note_miss(ct_pool *pool, int64_t capacity) {
    uint8_t *count = &pool->evicted[class_of(capacity)];
    if (*count) {
        --*count;
        pool->missed_bytes += capacity;
    }
}
