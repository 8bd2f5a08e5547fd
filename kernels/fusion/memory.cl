/* Loads and stores for each element size: load_4, store_4, gather_4, scatter_4 and so on. */

#define SIZED(name) GLUE(name##_, BYTES)

#define STORE_PAST_CACHE(value, pointer) (*(pointer) = (value))
#ifdef __has_builtin
#if __has_builtin(__builtin_nontemporal_store)
#undef STORE_PAST_CACHE
#define STORE_PAST_CACHE __builtin_nontemporal_store
#endif
#endif

/* Ask for the next row, of which each of `passes` over this one takes a share, so that memory is
 * never idle. OpenCL's own `prefetch` does nothing on PoCL. */
INLINE void prefetch_next_row(FRAME, cursor c, int slot, int bytes, uint pass, uint passes) {
#if GROUP == 1 && (defined(__x86_64__) || defined(__aarch64__))
    long offset = row_offset(PASS, c, slot) + (long)words[ACCESS(slot) + 1 + LANE_RANK];
    offset += pass * (words[WORD_LENGTH] / passes) + (UNSIGNED_POSITION)c.first / passes;
    for (int line = 0; line < bytes * LANES / passes; line += 64)
        __builtin_prefetch((const void *)((size_t)buffers[slot] + offset * bytes + line), 0, 2);
#endif
}

#ifdef TILE_WIDTH
/* A block of the two innermost axes; smaller than TILE_WIDTH by TILE_HEIGHT at their ends. */
typedef struct {
    cursor corner;
    int width, height;
} tile;
#endif

#define RAW uchar
#define BYTES 1
#include "fusion/memory_sized.cl"

#define RAW ushort
#define BYTES 2
#include "fusion/memory_sized.cl"

#define RAW uint
#define BYTES 4
#include "fusion/memory_sized.cl"

#define RAW ulong
#define BYTES 8
#include "fusion/memory_sized.cl"

/* There is no wider scalar, so complex128 moves as two halves. */
INLINE bytes_16 load_lanes_16(global const ulong *halves, positions offsets) {
    return (bytes_16){load_lanes_8(halves, 2 * offsets), load_lanes_8(halves + 1, 2 * offsets)};
}

INLINE void store_lanes_16(global ulong *halves, positions offsets, i32 wanted, bytes_16 values) {
    store_lanes_8(halves, 2 * offsets, wanted, values.low);
    store_lanes_8(halves + 1, 2 * offsets, wanted, values.high);
}

INLINE bytes_16 load_16(FRAME, cursor c, int slot, int mode) {
    return load_lanes_16((global const ulong *)buffers[slot],
                         mode & MODE_CLAMPED ? clamped_offsets(PASS, c, slot, mode)
                                             : lane_offsets(PASS, c, slot, mode));
}

INLINE void store_16(FRAME, cursor c, int slot, int mode, bytes_16 values) {
    if (!is_idle(c))
        store_lanes_16((global ulong *)buffers[slot], lane_offsets(PASS, c, slot, mode), live_lanes(c),
                  values);
}

INLINE bytes_16 gather_16(FRAME, int slot, i64 offsets) {
    i32 inside = is_inside(PASS, offsets, slot);
    bytes_16 x = load_lanes_16((global const ulong *)buffers[slot], inside_or_zero(offsets, inside));
    return (bytes_16){x.low * CONVERT(ulong, inside), x.high * CONVERT(ulong, inside)};
}

INLINE void scatter_16(FRAME, cursor c, int slot, i64 offsets, bytes_16 values) {
    i32 inside = is_inside(PASS, offsets, slot);
    store_lanes_16((global ulong *)buffers[slot], inside_or_zero(offsets, inside),
              inside & live_lanes(c), values);
}
