/* A group's cache of bins, in CACHE_WORDS of local memory, which spares most global atomics.
 *
 * If all the bins fit, each has a slot, or several that the items take in turn so as not to
 * collide. If not, a slot belongs to the first bin that asks for it. Bins that are hit often ask
 * early, and they are the ones that global atomics are slow for. A slot's words lie `slots` apart.
 */

#define NO_SLOT UINT_MAX
#define NO_BIN UINT_MAX

/* A word that atomics only ever raise, or else an earlier value of it, which shows most of them to
 * be of no use. OpenCL gives such a read no meaning, but NVIDIA does; elsewhere it is the first
 * value. */
#if PTX
#define PEEK(space, word) (*(volatile space uint *)(word))
#else
#define PEEK(space, word) 0u
#endif

typedef struct {
    local uint *words, *tags; /* a tag is 1 + the bin that has the slot */
    uint slots, copy_bits;
    bool is_tagged;
} Cache;

/* An empty one, with slots of `size` words. Ends with a barrier. */
INLINE Cache open_cache(local uint *memory, uint bins, uint size) {
    Cache cache = {memory, memory, CACHE_WORDS / (size + 1) & ~1u, 0, bins > CACHE_WORDS / size};
    if (!cache.is_tagged) {
        cache.copy_bits = min(31 - clz(CACHE_WORDS / size / bins), 5u);
        cache.slots = bins << cache.copy_bits;
    }
    cache.tags += size * cache.slots;
    for (uint i = get_local_id(0); i < (size + cache.is_tagged) * cache.slots; i += GROUP)
        memory[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return cache;
}

INLINE bool claims(local uint *tag, uint bin) {
    uint owner = PEEK(local, tag);
    if (!owner)
        owner = atomic_cmpxchg(tag, 0, bin + 1);
    return !owner || owner == bin + 1;
}

/* The slot of `bin`, which has two to try for; or NO_SLOT. */
INLINE uint slot_of(const Cache *cache, uint bin) {
    if (!cache->is_tagged)
        return bin << cache->copy_bits | (get_local_id(0) & ((1 << cache->copy_bits) - 1));
    uint slot = mul_hi(bin * 0x9e3779b1u, cache->slots);
    return claims(cache->tags + slot, bin)         ? slot
           : claims(cache->tags + (slot ^ 1), bin) ? slot ^ 1
                                                   : NO_SLOT;
}

/* The bin that has the slots from `index << copy_bits` on; or NO_BIN. */
INLINE uint owner_of(const Cache *cache, uint index) {
    return cache->is_tagged ? cache->tags[index] - 1 : index;
}
