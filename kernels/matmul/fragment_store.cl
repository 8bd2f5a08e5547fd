/* Storing a product's fragments. Include this after fragments.cl. */

/* For an update, before `store_fragments`: subtract those fragments from the target's numbers. */
INLINE void subtract_fragments(const geometry g, const task t, global const number *out, int row,
                               int column, number *sums, int count) {
    int lane = get_local_id(0) % 32;
    row += lane / 4;
    column += lane % 4 * 2;
    out += t.out + row * g.out.pitch + column;
    int rows_left = min(g.a.count - t.row, g.tile_m) - row;
    int columns_left = min(g.b.count - t.column, g.tile_n) - column;
#pragma unroll
    for (int i = 0; i < 4 * count; i++) {
        int down = i / 2 % 2 * 8, across = i / 4 * 8 + i % 2;
        bool inside = down < rows_left && across < columns_left;
        sums[i] = (inside ? out[down * g.out.pitch + across] : 0) - sums[i];
    }
}

/* Store `count` fragments, a multiple of four, that lie side by side from `row` and `column` of the
 * task's tile. The whole warp calls this. */
#if HAS_EPILOGUE
/* The runs whose loads are in flight together, in up to 32 registers. */
#define BATCH (sizeof(epilogue_loads) <= 16 ? 8 : sizeof(epilogue_loads) <= 32 ? 4 : 2)

INLINE void store_fragments(const geometry g, const task t, OUTPUT_PARAMETERS, int row, int column,
                            const number *sums, int count) {
    int lane = get_local_id(0) % 32, runs = 4 * count / RUN_WIDTH, pitch = g.out.pitch;
    row += lane / 4;
    column += lane % 4 * RUN_WIDTH;
    int first = t.out + row * pitch + column, rows_left = g.a.count - t.row - row;
    int columns_left = min(g.b.count - t.column, g.tile_n) - column;
#pragma unroll
    for (int start = 0; start < runs; start += BATCH) {
        epilogue_loads loads[BATCH];
#pragma unroll
        for (int storing = 0; storing < 2; storing++) {
#pragma unroll
            for (int j = 0; j < BATCH; j++) {
                int i = start + j, down = i % 2 * 8, across = i / 2 * 4 * RUN_WIDTH;
                if (i >= runs)
                    continue;
                bool inside = down < rows_left && across < columns_left;
                int index = IN_RESULTS(first + down * pitch + across);
                int left = IN_RESULTS(columns_left - across);
                if (!storing) {
                    loads[j] = epilogue_fetch(EPILOGUE_ARGUMENTS, inside ? index : 0,
                                              inside ? left : 1);
                    continue;
                }
#ifdef INPUT
                uint4 run = gather_eight(narrow_row(sums, i));
#else
                pair run = (pair)(sums[2 * i], sums[2 * i + 1]);
#endif
                if (inside)
                    epilogue_apply(EPILOGUE_ARGUMENTS, index, left, loads[j], AS_RESULTS(run));
            }
        }
    }
}
#else
INLINE void store_fragments(const geometry g, const task t, global void *out, int row, int column,
                            const number *sums, int count) {
    int lane = get_local_id(0) % 32;
    long n = g.b.count, pitch = g.out.pitch, first = t.out + (row + lane / 4) * pitch + column;
    long rows_left = g.a.count - t.row - row - lane / 4;
    int columns_left = min(n - t.column, g.tile_n) - column;
    bool wide = g.pieces > 1 || sizeof(element) == sizeof(number);

#ifdef INPUT
    if (!wide && n % 8 == 0) {
#pragma unroll
        for (int i = 0; i < count / 2; i++) {
            int lower = i % 2, across = i / 2 * 32 + lane % 4 * 8;
            uint4 eight = gather_eight(narrow_row(sums, i));
            if (lower * 8 < rows_left && across < columns_left)
                *(global uint4 *)((global element *)out + first + lower * 8 * pitch + across) = eight;
        }
        return;
    }
#endif

    first += lane % 4 * 2;
    columns_left -= lane % 4 * 2;
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        global number *to = (global number *)out + first + lower * 8 * pitch;
        const number *from = sums + lower * 2;
        int limit = lower * 8 < rows_left ? columns_left : 0;
        if (wide && (n | pitch | t.out) % 2 == 0) {
#pragma unroll
            for (int i = 0; i < count; i++)
                if (8 * i < limit)
                    *(global pair *)(to + 8 * i) = (pair)(from[4 * i], from[4 * i + 1]);
        } else if (wide) {
#pragma unroll
            for (int i = 0; i < 2 * count; i++)
                if (i / 2 * 8 + i % 2 < limit)
                    to[i / 2 * 8 + i % 2] = from[i / 2 * 4 + i % 2];
        } else {
#ifdef INPUT
            global element *narrow_to = (global element *)out + first + lower * 8 * pitch;
#pragma unroll
            for (int i = 0; i < count; i++) {
                uint both = narrow_pair(from[4 * i], from[4 * i + 1]);
                if (8 * i < limit)
                    narrow_to[8 * i] = both;
                if (8 * i + 1 < limit)
                    narrow_to[8 * i + 1] = both >> 16;
            }
#endif
        }
    }
}
#endif
