/* Products of 16-bit floats, and of float32 as TF32, on Hopper. A group stays on its multiprocessor
 * and takes tile after tile. One item feeds the ring through the bulk copy engine. */
#include "matmul/hopper.cl"
#include "matmul/bulk.cl"

/* The lines that one copy brings. */
INLINE int box_lines(bool deep, int tile) { return deep ? tile : 64; }

INLINE void copy_slice(global const uchar *map, bool deep, int tile, int matrix, int line,
                       int depth, uint to, uint barrier) {
#pragma unroll
    for (int i = 0; i < tile; i += box_lines(deep, tile))
        copy_runs(map, deep, matrix, line + i, depth, to + i * RUN_BYTES, barrier);
}

INLINE void produce(const geometry g, global const uchar *maps, ring r, uint stages) {
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        for (int depth = t.start; depth < (int)(t.start + t.depth); depth += DEPTH, advance(&r)) {
            uint to = stages + r.stage * STAGE_BYTES, barrier = filled(&r, r.stage);
            await(drained(&r, r.stage), r.phase ^ 1);
            expect_bytes(barrier, STAGE_BYTES);
            copy_slice(maps, A_DEEP, TILE_M, g.a.batch_stride ? t.batch : 0, t.row, depth, to,
                       barrier);
            copy_slice(maps + MAP_BYTES, B_DEEP, TILE_N, g.b.batch_stride ? t.batch : 0, t.column,
                       depth, to + A_BYTES, barrier);
        }
    }
}

INLINE void consume(const geometry g, OUTPUT_PARAMETERS, ring r, uint stages, int block) {
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        float sums[SUMS];
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            sums[i] = 0;
        int previous = -1;
#pragma unroll 1
        for (int left = t.depth; left > 0; left -= DEPTH, advance(&r)) {
            uint stage = stages + r.stage * STAGE_BYTES;
            await(filled(&r, r.stage), r.phase);
            begin_steps();
#pragma unroll
            for (int step = 0; step < 4; step++)
                multiply_step(stage + block * BLOCK_BYTES, stage + A_BYTES, step, true, sums);
            end_steps();
            finish_earlier_steps();
            if (previous >= 0)
                arrive(drained(&r, previous));
            previous = r.stage;
        }
        finish_steps(sums);
        arrive(drained(&r, previous));
        store_fragments(g, t, OUTPUT, get_warp_row(), 0, sums, TILE_N / 8);
    }
}

/* `maps` has room for two tensor maps for each group. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
matmul_wgmma(PRODUCT_PARAMETERS, global uchar *maps) {
    local uchar memory[STAGES * STAGE_BYTES] __attribute__((aligned(BLOCK_ALIGNMENT)));
    local uint drafts[2][MAP_BYTES / 4] __attribute__((aligned(MAP_BYTES)));
    local ulong barriers[2 * STAGES];
    ring r = open_ring(barriers, 1);
    int warpgroup = get_warpgroup();
    if (warpgroup > 0) {
        consume(g, OUTPUT, r, SHARED_ADDRESS(memory), warpgroup - 1);
    } else if (get_local_id(0) < 32) {
        maps += get_group_id(0) * 2 * MAP_BYTES;
        publish_map(g, g.a, a, A_DEEP, box_lines(A_DEEP, TILE_M), drafts[0], maps);
        publish_map(g, g.b, b, B_DEEP, box_lines(B_DEEP, TILE_N), drafts[1], maps + MAP_BYTES);
        if (get_local_id(0) == 0)
            produce(g, maps, r, SHARED_ADDRESS(memory));
    }
}
