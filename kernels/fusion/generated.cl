/* The entry point of a generated kernel. */

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void fused(BUFFER_PARAMETERS,
#if SPILLED
                                                                     global const POSITION *words) {
#else
                                                                     word_block block) {
    const POSITION *words = block.words;
#endif
    global uchar *buffers[BUFFER_COUNT];
    LIST_BUFFERS(buffers);
#if FORM == FORM_MAP
    run_map(PASS);
#elif FORM == FORM_TILED
    local tiles staged;
    run_tiled(PASS, &staged);
#else
    local u32 scratch[SCRATCH_PLANES ? SCRATCH_PLANES * GROUP / (ALONG ? LANES : 1) : 1];
    run_rows(PASS, (local uint *)scratch);
#endif
}
