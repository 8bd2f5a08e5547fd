/* One pass of a team over its elements; included once for each PHASE.
 *
 * The program supplies fetch_ and step_. A phase that reduces also has A, the type of its result,
 * in PLANES planes; IDENTITY and COMBINE; and finish_, which takes the result.
 *
 * The order of combining depends only on how the team divides the elements, never on UNROLL, TILE
 * or KEPT_STEPS. That is what makes a sum the same bits however it is fused, and in every tier. */

#define PART(name) GLUE(name##_, PHASE)
#define TYPED(name) GLUE(name##_, A)

#ifndef A
#define SUM char
#else
#define SUM A

/* Combine the lanes and the members, leaving the result with them all. */
INLINE A PART(fold)(FRAME, share s, row_values *row, A x, local uint *scratch) {
    if (ALONG) {
#if LANES == 4
        untyped lanes = TYPED(pack)(x);
        x = TYPED(unpack)(untyped_splat(lanes, 0));
        SHORT_LOOP for (int l = 1; l < LANES; l++)
            x = COMBINE(x, TYPED(unpack)(untyped_splat(lanes, l)));
#else
        SHORT_LOOP for (int distance = LANES / 2; distance > 0; distance /= 2)
            x = COMBINE(x, TYPED(unpack)(untyped_shift(TYPED(pack)(x), distance)));
        x = TYPED(unpack)(untyped_splat(TYPED(pack)(x), 0));
#endif
    }
#if GROUP > 1
    int joined = 1; /* members that already hold one result */
#if PTX
    if (ALONG) {
        SHORT_LOOP for (int distance = 1; distance < 32; distance *= 2) if (distance < s.team)
            x = COMBINE(x, TYPED(unpack)(untyped_exchange(TYPED(pack)(x), distance, PLANES)));
        joined = 32;
    }
#endif
    for (; joined < s.team; joined *= 8) {
        int count = min(8, s.team / joined);
        int first = get_local_id(0) - (s.member & (joined * count - 1)) * s.pitch;
        untyped_publish(PASS, scratch, TYPED(pack)(x), PLANES);
        barrier(CLK_LOCAL_MEM_FENCE);
        x = TYPED(unpack)(untyped_published(PASS, scratch, first, PLANES));
        SHORT_LOOP for (int i = 1; i < 8; i++) if (i < count) x = COMBINE(
            x, TYPED(unpack)(untyped_published(PASS, scratch, first + i * joined * s.pitch, PLANES)));
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    return x;
}
#endif

/* Take UNROLL steps, with all their loads first. The first `unmasked_steps` need no bounds checks.
 * `kept` carries values on to later phases. */
INLINE void PART(take)(FRAME, share s, int t, POSITION step, int unmasked_steps, row_values *row,
                       SUM *sum, element_values *kept) {
    element_values fresh[UNROLL], *elements = KEPT_STEPS ? kept + step : fresh;
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        PART(fetch)(PASS, element_cursor(PASS, s, t, step + u, u < unmasked_steps), &elements[u]);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        cursor c = element_cursor(PASS, s, t, step + u, u < unmasked_steps);
#ifdef A
        A next = COMBINE(*sum, PART(step)(PASS, c, row, &elements[u]));
        *sum = c.unmasked || (GROUP == 1 && is_full(c)) ? next
                                                     : TYPED(where)(live_lanes(c), next, *sum);
#else
        PART(step)(PASS, c, row, &elements[u]);
#endif
    }
}

/* Take the steps from `step` up to `end`, with a copy of the code for unmasked cursors. */
INLINE void PART(advance)(FRAME, share s, POSITION step, POSITION end, row_values *rows, SUM *sums,
                          element_values *kept) {
#if GROUP == 1
    for (POSITION unmasked = min(end, unmasked_step_count(PASS, s)); GENERATED && step < unmasked; step++)
        for (int t = 0; t < tile_count(PASS, s); t++)
            PART(take)(PASS, s, t, step, 1, &rows[t], sums + t, kept);
    for (; step < end; step++)
        for (int t = 0; t < tile_count(PASS, s); t++)
            PART(take)(PASS, s, t, step, 0, &rows[t], sums + t, kept);
#elif KEPT_STEPS /* exactly as many as a row has, so only the last can be ragged */
    PART(take)(PASS, s, 0, 0, ALONG && (IN_ONE_LINE || LANE_RANK == 1) ? UNROLL - 1 : 0, rows, sums,
               kept);
#else
    for (; step < end; step += UNROLL)
        if (GENERATED && are_unmasked(PASS, element_cursor(PASS, s, 0, step, false),
                                   element_cursor(PASS, s, 0, step + UNROLL - 1, false)))
            PART(take)(PASS, s, 0, step, UNROLL, rows, sums, kept);
        else
            PART(take)(PASS, s, 0, step, 0, rows, sums, kept);
#endif
}

INLINE void PART(phase)(FRAME, share s, row_values *rows, element_values *kept,
                        local uint *scratch) {
    /* Kept values stay in a GPU's registers only if every index is a constant. */
    POSITION steps = KEPT_STEPS && GROUP > 1 ? KEPT_STEPS : step_count(PASS, s);
#ifdef A
    int tiles = tile_count(PASS, s);
    /* A tree of three levels: runs of 32 steps, groups of 64 runs, and the total. */
    A run[TILE], group[TILE], total[TILE];
    row_values *row = rows;
    for (int t = 0; t < tiles; t++)
        group[t] = total[t] = IDENTITY;
    for (POSITION start = 0; start < (SINGLE_RUN ? 1 : steps); start += 32) {
        for (int t = 0; t < tiles; t++)
            run[t] = IDENTITY;
        PART(advance)(PASS, s, start, min(steps, start + 32), rows, run, kept);
        for (int t = 0; t < tiles; t++) {
            group[t] = start ? COMBINE(group[t], run[t]) : run[t];
            if (start % 2048 == 2048 - 32) {
                total[t] = COMBINE(total[t], group[t]);
                group[t] = IDENTITY;
            }
        }
    }
    for (int t = 0; t < tiles; t++) {
        A mine = !SINGLE_RUN && steps > 2048 - 32 ? COMBINE(total[t], group[t]) : group[t];
        PART(finish)(PASS, row_cursor(PASS, s, t), result_cursor(PASS, s, t), &rows[t],
                     PART(fold)(PASS, s, row, mine, scratch));
    }
#else
    PART(advance)(PASS, s, 0, steps, rows, 0, kept);
#endif
}

#undef PHASE
#undef A
#undef SUM
#undef PLANES
#undef IDENTITY
#undef COMBINE
