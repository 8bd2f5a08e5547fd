/* Loads and stores of BYTES-byte elements, moved as the unsigned type RAW. */

INLINE VECTOR(RAW) SIZED(load_lanes)(global const RAW *elements, positions offsets) {
    LANEWISE(POSITION) at = {offsets};
    LANEWISE(RAW) x;
    EACH_LANE(l) LANE(x, l) = elements[LANE(at, l)];
    return x.all;
}

INLINE void SIZED(store_lanes)(global RAW *elements, positions offsets, i32 wanted, VECTOR(RAW) values) {
    LANEWISE(POSITION) at = {offsets};
    LANEWISE(int) live = {wanted};
    LANEWISE(RAW) x = {values};
    EACH_LANE(l) if (LANE(live, l)) elements[LANE(at, l)] = LANE(x, l);
}

/* A place outside the buffer reads some other. An aligned vector starts inside or lies outside. */
INLINE VECTOR(RAW) SIZED(load_clamped)(FRAME, cursor c, int slot, int mode) {
    global const RAW *elements = (global const RAW *)buffers[slot];
    POSITION first = first_offset(PASS, c, slot, mode), length = BUFFER_LENGTH(slot);
    global const RAW *inside = elements + ((UNSIGNED_POSITION)first < length ? first : 0);
    if (is_splat(PASS, c, mode))
        return *inside;
    if (mode & MODE_ALIGNED)
        return *(global const VECTOR(RAW) *)inside;
    if (is_run(PASS, c, mode) && first >= 0 && first <= length - LANES)
        return VECTOR(vload)(0, elements + first);
    if (is_run(PASS, c, mode) && (first <= -LANES || first >= length))
        return 0;
    return SIZED(load_lanes)(elements, clamped_offsets(PASS, c, slot, mode));
}

INLINE VECTOR(RAW) SIZED(load)(FRAME, cursor c, int slot, int mode) {
    if (mode & MODE_CLAMPED)
        return SIZED(load_clamped)(PASS, c, slot, mode);
    global const RAW *elements = (global const RAW *)buffers[slot];
    global const RAW *first = elements + first_offset(PASS, c, slot, mode);
    if (is_splat(PASS, c, mode))
        return *first;
    if (mode & MODE_ALIGNED) /* a ragged end reads the buffer's padding */
        return *(global const VECTOR(RAW) *)first;
    if (is_run(PASS, c, mode))
        return VECTOR(vload)(0, first);
    if (is_strided(PASS, c, mode)) {
        LANEWISE(RAW) x;
        EACH_LANE(l) LANE(x, l) = first[l * lane_pitch(PASS, c, slot, mode)];
        return x.all;
    }
    return SIZED(load_lanes)(elements, lane_offsets(PASS, c, slot, mode));
}

INLINE void SIZED(store)(FRAME, cursor c, int slot, int mode, VECTOR(RAW) values) {
    global RAW *elements = (global RAW *)buffers[slot];
    global RAW *first = elements + first_offset(PASS, c, slot, mode);
    if (is_idle(c))
        return;
    if (mode & MODE_UNIFORM) {
        if (c.first < c.limit)
            *first = values.s0;
    } else if (mode & MODE_ALIGNED && (c.unmasked || is_full(c))) {
        if (mode & MODE_STREAMED)
            STORE_PAST_CACHE(values, (global VECTOR(RAW) *)first);
        else
            *(global VECTOR(RAW) *)first = values;
    } else if (!(mode & MODE_ALIGNED) && is_run(PASS, c, mode)) {
        VECTOR(vstore)(values, 0, first);
    } else if (is_strided(PASS, c, mode)) {
        LANEWISE(RAW) x = {values};
        EACH_LANE(l) first[l * lane_pitch(PASS, c, slot, mode)] = LANE(x, l);
    } else if (!(WHOLE && mode & MODE_ALIGNED)) {
        SIZED(store_lanes)(elements, lane_offsets(PASS, c, slot, mode), live_lanes(c), values);
    }
}

INLINE VECTOR(RAW) SIZED(gather)(FRAME, int slot, i64 offsets) {
    i32 inside = is_inside(PASS, offsets, slot);
    return SIZED(load_lanes)((global const RAW *)buffers[slot], inside_or_zero(offsets, inside)) *
           CONVERT(RAW, inside);
}

INLINE void SIZED(scatter)(FRAME, cursor c, int slot, i64 offsets, VECTOR(RAW) values) {
    SIZED(store_lanes)((global RAW *)buffers[slot], CONVERT(POSITION, offsets),
                  is_inside(PASS, offsets, slot) & live_lanes(c), values);
}

#if GROUP > 1 && KEPT_STEPS
/* Put a step of this work-item's rows in its place among the whole group's. */
INLINE void SIZED(stage_store)(int step, local uint *scratch, VECTOR(RAW) values) {
    LANEWISE(RAW) x = {values};
    EACH_LANE(l)
        ((local RAW *)scratch)[(l * GROUP + get_local_id(0)) * KEPT_STEPS + step] = LANE(x, l);
}

INLINE void SIZED(flush_store)(FRAME, int slot, local const uint *scratch) {
    POSITION first = get_group_id(0) * (GROUP * LANES * KEPT_STEPS) + get_local_id(0);
    global RAW *elements = (global RAW *)buffers[slot] + words[ACCESS(slot)] + first;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < GROUP * LANES * KEPT_STEPS; i += GROUP)
        if (i < words[WORD_ROWS] * KEPT_STEPS - first)
            elements[i] = ((local const RAW *)scratch)[i + get_local_id(0)];
}
#endif

#ifdef TILE_WIDTH
/* Read a tile of a transposed operand down its columns, which are what it holds contiguously. */
INLINE void SIZED(stage)(FRAME, tile t, int slot, local RAW *staged) {
    global const RAW *corner =
        (global const RAW *)buffers[slot] + first_offset(PASS, t.corner, slot, 0);
    POSITION stride = lane_stride(PASS, slot, 0, 0);
#if GROUP == 1
    for (int x = 0; x < t.width; x++)
        for (int y = 0; y < t.height; y++)
            staged[y * TILE_PITCH + x] = corner[x * stride + y];
#else
    int y = get_local_id(0) % TILE_HEIGHT;
#pragma unroll
    for (int i = 0; i < TILE_WIDTH * TILE_HEIGHT / GROUP; i++) {
        int x = get_local_id(0) / TILE_HEIGHT + i * (GROUP / TILE_HEIGHT);
        staged[y * TILE_PITCH + x] = corner[min(x, t.width - 1) * stride + min(y, t.height - 1)];
    }
#endif
}

INLINE VECTOR(RAW) SIZED(load_staged)(local const RAW *staged, int first) {
    if (!STRIPED)
        return VECTOR(vload)(0, staged + first);
    LANEWISE(RAW) x;
    EACH_LANE(l) LANE(x, l) = staged[first + l * (GROUP / TILE_WIDTH) * TILE_PITCH];
    return x.all;
}
#endif

#undef RAW
#undef BYTES
