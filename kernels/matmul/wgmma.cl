/* Products of 16-bit floats, and of float32 as TF32, on Hopper. A group stays on its multiprocessor
 * and takes tile after tile. One item feeds the ring through the bulk copy engine. */
#include "matmul/hopper.cl"
#include "matmul/bulk.cl"
#include "matmul/fragment_store.cl"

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

#if RUNS_PER_STAGE
/* While results are stored, the tensor cores would stand idle. So a lane keeps those of one tile,
 * rounded, and stores RUNS_PER_STAGE runs of eight at each stage of the next. */
#define RUNS (TILE_N / 16)

typedef struct {
    uint4 pairs[RUNS]; /* of the runs that are left, from the first on */
    long first;
    int rows_left, columns_left;
} backlog;

INLINE void start_backlog(const geometry g, const task t, const float *sums, backlog *b) {
    int row = get_warp_row() + get_local_id(0) % 32 / 4, column = get_local_id(0) % 4 * 8;
#pragma unroll
    for (int i = 0; i < RUNS; i++)
        b->pairs[i] = narrow_row(sums, i);
    b->first = t.out + row * g.out.pitch + column;
    b->rows_left = g.a.count - t.row - row;
    b->columns_left = g.b.count - t.column - column;
}

/* Runs go where `store_fragments` puts them. Moving the rest up costs less than a copy of this code
 * for each run would. */
INLINE void store_runs(const geometry g, global element *out, int next, backlog *b) {
#pragma unroll
    for (int i = 0; i < RUNS_PER_STAGE; i++) {
        uint4 run = gather_eight(b->pairs[i]);
        int down = (next + i) % 2 * 8, across = (next + i) / 2 * 32;
        if (next + i < RUNS && down < b->rows_left && across < b->columns_left)
            *(global uint4 *)(out + b->first + (down ? 8 * g.out.pitch : 0) + across) = run;
    }
#pragma unroll
    for (int i = RUNS_PER_STAGE; i < RUNS; i++)
        b->pairs[i - RUNS_PER_STAGE] = b->pairs[i];
}
#endif

/* Start on the next stage, and hand back the `previous` once it has been multiplied. */
INLINE void multiply_stage(ring *r, uint stages, int block, int *previous, float *sums) {
    uint stage = stages + r->stage * STAGE_BYTES;
    await(filled(r, r->stage), r->phase);
    begin_steps();
#pragma unroll
    for (int step = 0; step < 4; step++)
        multiply_step(stage + block * BLOCK_BYTES, stage + A_BYTES, step, true, sums);
    end_steps();
    finish_earlier_steps();
    if (*previous >= 0)
        arrive(drained(r, *previous));
    *previous = r->stage;
    advance(r);
}

INLINE void consume(const geometry g, OUTPUT_PARAMETERS, ring r, uint stages, int block) {
#if RUNS_PER_STAGE
    backlog earlier = {0};
#endif
    FOR_EACH_TASK(index) {
        float sums[SUMS];
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            sums[i] = 0;
        int previous = -1;
#if RUNS_PER_STAGE
        int left = g.k;
#pragma unroll 1
        for (int next = 0; next < RUNS; next += RUNS_PER_STAGE, left -= DEPTH) {
            multiply_stage(&r, stages, block, &previous, sums);
            store_runs(g, out, next, &earlier);
        }
#else
        int left = locate(g, index).depth;
#endif
#pragma unroll 1
        for (; left > 0; left -= DEPTH)
            multiply_stage(&r, stages, block, &previous, sums);
        task t = locate(g, index);
        finish_steps(sums);
        arrive(drained(&r, previous));
#if RUNS_PER_STAGE
        if (index + get_num_groups(0) >= g.tasks) {
            store_fragments(g, t, OUTPUT, get_warp_row(), 0, sums, TILE_N / 8);
            return;
        }
        start_backlog(g, t, sums, &earlier);
#else
        store_fragments(g, t, OUTPUT, get_warp_row(), 0, sums, TILE_N / 8);
#endif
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
#if RUNS_PER_STAGE
        ASM(SM90A "setmaxnreg.inc.sync.aligned.u32 232;\n");
#endif
        consume(g, OUTPUT, r, SHARED_ADDRESS(memory), warpgroup - 1);
    } else {
#if RUNS_PER_STAGE
        ASM(SM90A "setmaxnreg.dec.sync.aligned.u32 40;\n");
#endif
        if (get_local_id(0) >= 32)
            return;
        maps += get_group_id(0) * 2 * MAP_BYTES;
        publish_map(g, g.a, a, A_DEEP, box_lines(A_DEEP, TILE_M), drafts[0], maps);
        publish_map(g, g.b, b, B_DEEP, box_lines(B_DEEP, TILE_N), drafts[1], maps + MAP_BYTES);
        if (get_local_id(0) == 0)
            produce(g, maps, r, SHARED_ADDRESS(memory));
    }
}
