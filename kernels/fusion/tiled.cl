/* The map template for transposed operands, which pass through local memory a tile at a time.
 *
 * Besides the parts of map.cl, the program supplies stage (fill the tiles) and unstage (read
 * them). The two innermost lane axes are the tile's x and y. */

INLINE tile tile_at(FRAME, POSITION number) {
    POSITION width = words[LANE_AXES], height = words[LANE_AXES + 3];
    POSITION across = (width + TILE_WIDTH - 1) / TILE_WIDTH;
    POSITION down = (height + TILE_HEIGHT - 1) / TILE_HEIGHT;
    POSITION band = number / across, plane = band / down;
    POSITION x = (number - band * across) * TILE_WIDTH, y = (band - plane * down) * TILE_HEIGHT;
    return (tile){{0, (plane * height + y) * width + x, 1, words[WORD_ROWS], 0},
                  min(width - x, (POSITION)TILE_WIDTH), min(height - y, (POSITION)TILE_HEIGHT)};
}

/* Striped lanes go down the tile; others go along it. */
INLINE void compute_at(FRAME, tile t, int x, int y, row_values *row, local const tiles *staged) {
    POSITION width = words[LANE_AXES], line = t.corner.first + y * width;
    cursor c = {0, line + x, 1, y < t.height ? line + t.width : 0, 0};
    if (STRIPED) {
        c.gap = GROUP / TILE_WIDTH * width;
        c.limit = x < t.width ? t.corner.first + t.height * width : 0;
    }
    if (c.first >= c.limit)
        return;
    element_values element;
    unstage(staged, y * TILE_PITCH + x, &element);
    fetch_0(PASS, c, &element);
    step_0(PASS, c, row, &element);
}

INLINE void run_tiled(FRAME, local tiles *staged) {
    row_values row;
    begin(PASS, (cursor){0, 0, 1, words[WORD_ROWS], 0}, &row);
#if GROUP == 1
    POSITION start = get_global_id(0) * words[WORD_BATCH];
    POSITION end = min(words[WORD_UNITS], start + words[WORD_BATCH]);
    for (POSITION number = start; number < end; number++) {
        tile t = tile_at(PASS, number);
        stage(PASS, t, staged);
        for (int y = 0; y < t.height; y++)
            for (int x = 0; x < t.width; x += LANES)
                compute_at(PASS, t, x, y, &row, staged);
    }
#else
    tile t = tile_at(PASS, get_group_id(0));
    stage(PASS, t, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
    int place = get_local_id(0) * (STRIPED ? 1 : LANES);
#pragma unroll
    for (int y = 0; y < TILE_HEIGHT; y += GROUP * LANES / TILE_WIDTH)
        compute_at(PASS, t, place % TILE_WIDTH, y + place / TILE_WIDTH, &row, staged);
#endif
}
