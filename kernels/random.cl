/* Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
 *
 * A 64-bit key and a 64-bit stream number name a sequence of 32-bit words: words 4n to 4n + 3 are
 * the block for the counter whose low half is n and whose high half is the stream. */

OUTLINE uint4 philox_block(ulong number, ulong stream, ulong key) {
    uint x = number, y = number >> 32, z = stream, w = stream >> 32;
    uint key_low = key, key_high = key >> 32;
#pragma unroll
    for (int i = 0; i < 10; i++) {
        ulong first = (ulong)x * 0xD2511F53u, second = (ulong)z * 0xCD9E8D57u;
        x = (uint)(second >> 32) ^ y ^ key_low;
        z = (uint)(first >> 32) ^ w ^ key_high;
        y = second;
        w = first;
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    return (uint4)(x, y, z, w);
}

/* Words 2 * position and 2 * position + 1, as the low and the high half. */
OUTLINE u64 philox64_u64(u64 position, u64 stream, u64 key) {
    LANEWISE(ulong) at = {position}, streams = {stream}, keys = {key};
#pragma unroll 1
    for (int i = 0; i < LANES; i++) {
        uint4 block = philox_block(at.lane[i] >> 1, streams.lane[i], keys.lane[i]);
        uint2 words = at.lane[i] & 1 ? block.hi : block.lo;
        at.lane[i] = upsample(words.y, words.x);
    }
    return at.all;
}

/* The word at `position`. */
INLINE u64 philox32_u64(u64 position, u64 stream, u64 key) {
    return philox64_u64(position >> 1, stream, key) >> (position & 1) * 32 & 0xFFFFFFFFu;
}
