/* The template for reductions and row programs: each team runs the program's phases in turn.
 *
 * The program supplies begin (what a result needs before any reduction) and run_phases. */

INLINE void run_rows(FRAME, local uint *scratch) {
#if GROUP == 1
    POSITION start = get_global_id(0) * words[WORD_BATCH];
    POSITION end = min(words[WORD_UNITS], start + words[WORD_BATCH]);
    for (POSITION unit = start; unit < end; unit++) {
#else
    {
        POSITION unit = get_group_id(0);
#endif
        share s = share_at(PASS, unit);
        row_values rows[TILE];
        element_values kept[KEPT_STEPS ? KEPT_STEPS : 1];
        for (int t = 0; t < tile_count(PASS, s); t++)
            begin(PASS, row_cursor(PASS, s, t), &rows[t]);
        run_phases(PASS, s, rows, kept, scratch);
    }
}
