/* The map template: every element is computed on its own, and all axes are lane axes.
 *
 * The program supplies begin (what does not vary), fetch_0 (the loads) and step_0 (the rest). */

INLINE void run_map(FRAME) {
    POSITION size = words[WORD_ROWS];
    row_values row;
    begin(PASS, (cursor){0, 0, 1, size, 0}, &row);
#if GROUP == 1
    POSITION start = get_global_id(0) * words[WORD_BATCH];
    POSITION end = min(size, start + words[WORD_BATCH]);
    for (POSITION first = start; first < end; first += LANES) {
        cursor c = {0, first, 1, end, 0};
        element_values element;
        fetch_0(PASS, c, &element);
        step_0(PASS, c, &row, &element);
    }
#else
    /* Unaligned lanes are spread a group apart, so that each scalar access is still coalesced. */
    POSITION first = get_group_id(0) * (GROUP * LANES * UNROLL) + get_local_id(0) * (SPREAD ? 1 : LANES);
    cursor c[UNROLL];
    element_values elements[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        c[u] = (cursor){0, first + u * GROUP * LANES, SPREAD ? GROUP : 1, size, 0};
        fetch_0(PASS, c[u], &elements[u]);
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        step_0(PASS, c[u], &row, &elements[u]);
#endif
}
