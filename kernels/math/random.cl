/* Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
 *
 * A 64-bit key and a 64-bit stream name a sequence of 32-bit words: words 4n to 4n + 3 are the
 * block whose counter has the stream as its low half and n as its high half. */

typedef struct {
    u32 words[4];
} philox_block;

INLINE philox_block philox_encrypt(u64 number, u64 stream, u64 key) {
    u32 x = CONVERT(uint, stream), y = CONVERT(uint, stream >> 32);
    u32 z = CONVERT(uint, number), w = CONVERT(uint, number >> 32);
    u32 key_low = CONVERT(uint, key), key_high = CONVERT(uint, key >> 32);
    UNROLLED
    for (int i = 0; i < 10; i++) {
        u32 first = x, second = z;
        x = high_product(second, 0xCD9E8D57u) ^ y ^ key_low;
        z = high_product(first, 0xD2511F53u) ^ w ^ key_high;
        y = second * 0xCD9E8D57u;
        w = first * 0xD2511F53u;
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    philox_block block;
    block.words[0] = x;
    block.words[1] = y;
    block.words[2] = z;
    block.words[3] = w;
    return block;
}

/* Words 2 * position and 2 * position + 1, with a block for each lane. */
OUTLINE u64 philox_scattered(u64 position, u64 stream, u64 key) {
    philox_block block = philox_encrypt(position >> 1, stream, key);
    i32 is_second = CONVERT(int, position & 1) != 0;
    return CONVERT(ulong, is_second ? block.words[3] : block.words[1]) << 32 |
           CONVERT(ulong, is_second ? block.words[2] : block.words[0]);
}

/* The number at `position`, where each is `width` words long, lowest first. */
INLINE u64 philox_draw_apart(u64 position, u64 stream, u64 key, int width) {
    if (width == 2)
        return philox_scattered(position, stream, key);
    return philox_scattered(position >> 1, stream, key) >> (position & 1) * 32 & 0xFFFFFFFFu;
}

#if LANES == 1
#define philox_draw philox_draw_apart
#else
/* The same. Lanes nearly always ask for consecutive numbers, and then they share blocks; the
 * compiler drops the unused ones. */
INLINE u64 philox_draw(u64 position, u64 stream, u64 key, int width) {
    const int per_block = 4 / width;
    LANEWISE(ulong) steps, strays, numbers;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        LANE(steps, i) = i;
    ulong first_block = position.s0 / per_block, stray = 0;
    strays.all =
        (position ^ (first_block * per_block + steps.all)) | (stream ^ stream.s0) | (key ^ key.s0);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        stray |= LANE(strays, i);

    philox_block block = philox_encrypt(first_block + steps.all, (u64)stream.s0, (u64)key.s0);
    LANEWISE(uint) words[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        words[i].all = block.words[i];
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        int word = i % per_block * width;
        ulong high = width == 2 ? LANE(words[word | 1], i / per_block) : 0;
        LANE(numbers, i) = high << 32 | LANE(words[word], i / per_block);
    }
    return stray ? philox_draw_apart(position, stream, key, width) : numbers.all;
}
#endif

INLINE u64 philox32_u64(u64 position, u64 stream, u64 key) {
    return philox_draw(position, stream, key, 1);
}
INLINE u64 philox64_u64(u64 position, u64 stream, u64 key) {
    return philox_draw(position, stream, key, 2);
}
