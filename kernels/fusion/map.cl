/* The map template: every element is computed on its own, and all axes are lane axes.
 *
 * The program supplies begin (what does not vary), fetch_0 (the loads) and step_0 (the rest). */

#if GROUP == 1
INLINE void map_vector(FRAME, row_values *row, cursor c) {
    element_values element;
    fetch_0(PASS, c, &element);
    step_0(PASS, c, row, &element);
}
#else
/* Which run of WARP * LANES * UNROLL places is this warp's. */
INLINE POSITION warp_number(FRAME) {
    POSITION x = get_group_id(0), y = get_group_id(1), warp = get_local_id(0) / WARP;
    if (TRAVERSAL == TRAVERSAL_BANDED)
        return (y * (GROUP / WARP) + warp) * words[WORD_PITCH] + x;
    if (TRAVERSAL == TRAVERSAL_INTERLEAVED)
        x = x % words[WORD_LINES] * words[WORD_PITCH] + x / words[WORD_LINES];
    return x * (GROUP / WARP) + warp;
}

/* Unaligned lanes are striped a warp apart, so that each scalar access is still coalesced. */
INLINE cursor map_cursor(FRAME, int u, bool unmasked) {
    POSITION first = (warp_number(PASS) * UNROLL + u) * WARP * LANES;
    first += get_local_id(0) % WARP * (STRIPED ? 1 : LANES);
    return (cursor){0, first, STRIPED ? WARP : 1, words[WORD_ROWS], 0, unmasked};
}

INLINE void map_vectors(FRAME, row_values *row, bool unmasked) {
    element_values elements[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        fetch_0(PASS, map_cursor(PASS, u, unmasked), &elements[u]);
    /* Mesa leaves a long body rolled. The remainder shows it that a lone element's index is 0. */
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        step_0(PASS, map_cursor(PASS, u, unmasked), row, &elements[u % UNROLL]);
}
#endif

INLINE void run_map(FRAME) {
    POSITION size = words[WORD_ROWS];
#if GROUP > 1
    /* An idle work-item reads nothing, as another may be writing it in place. */
    if (map_cursor(PASS, 0, false).first >= size)
        return;
#endif
    row_values row;
    begin(PASS, (cursor){0, 0, 1, size, 0}, &row);
#if GROUP == 1
    POSITION start = get_global_id(0) * words[WORD_BATCH];
    POSITION end = min(size, start + words[WORD_BATCH]);
    for (POSITION first = start; first < end; first += LANES) {
        if (GENERATED && LANE_RANK > 1) {
            cursor c = {0, first, 1, end, 0};
            POSITION run = min(end - first, rest_of_line(PASS, c)) & -LANES;
            for (POSITION done = 0; done < run; done += LANES)
                map_vector(PASS, &row, (cursor){0, first + done, 1, end, 0, true, done});
            first += run;
        }
        if (first < end)
            map_vector(PASS, &row, (cursor){0, first, 1, end, 0});
    }
#else
    if (GENERATED && STRIPED &&
        are_unmasked(PASS, map_cursor(PASS, 0, false), map_cursor(PASS, UNROLL - 1, false)))
        map_vectors(PASS, &row, true);
    else
        map_vectors(PASS, &row, false);
#endif
}
