/* An attachment's loads and stores of BYTES-byte elements: load_run_4 and so on. */
#define SIZED(name) GLUE(name##_, BYTES)

/* Drivers may split vloadn and vstoren into scalars; a packed struct is one unaligned move. */
typedef struct __attribute__((packed, aligned(BYTES))) {
    SIZED(bytes) all;
} SIZED(unaligned);

INLINE SIZED(bytes) SIZED(load_each)(global const SIZED(stored) *elements, i32 offsets) {
    int at[LANES];
    SIZED(stored) lanes[LANES];
    PART_LANES(offsets, at);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = elements[at[lane]];
    return JOIN_LANES(lanes);
}

/* Lanes past `count` repeat the last. */
INLINE SIZED(bytes) SIZED(load_run)(global const SIZED(stored) *first, int count) {
    if (count >= LANES)
        return ((global const SIZED(unaligned) *)first)->all;
    return SIZED(load_each)(first, lane_offsets((int4)(0, 1, 0, 0), 0, 1, 0, count));
}

INLINE void SIZED(store_run)(global SIZED(stored) *first, int count, bool is_aligned,
                             SIZED(bytes) x) {
    if (is_aligned) {
        *(global SIZED(bytes) *)first = x;
    } else if (count >= LANES) {
        ((global SIZED(unaligned) *)first)->all = x;
    } else {
        SIZED(stored) lanes[LANES];
        PART_LANES(x, lanes);
#pragma unroll
        for (int lane = 0; lane < LANES - 1; lane++)
            if (lane < count)
                first[lane] = lanes[lane];
    }
}

#undef SIZED
#undef BYTES
