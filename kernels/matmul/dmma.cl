/* Products of float64 on Hopper, by `mma.sync`. Unlike in mma.cl, the bulk copy engine fills the
 * ring, and no barrier holds up the whole group. Sums leave no registers for a producing warp, so
 * each warp asks for one block of 16 lines of each operand. */
#include "matmul/ring.cl"
#include "matmul/bulk.cl"
#include "matmul/fragment_store.cl"

#define GROUP (32 * CONSUMING_WARPS)
#define BLOCK_LINES 16
#define BLOCK_BYTES (BLOCK_LINES * RUN_BYTES)

/* Slices are asked for this far ahead. The stage for one was then left a whole slice ago. */
#define LEAD (STAGES - 2)

/* A warp has DOWN x ACROSS fragments. A slice takes TURNS, each of one row of them over 8 steps. */
#define ACROSS 4
#define WARP_ROWS (CONSUMING_WARPS * ACROSS * 8 / TILE_N)
#define DOWN (TILE_M / WARP_ROWS / 16)
#define TURNS (2 * DOWN)

INLINE void request_slice(const geometry g, const task t, global const uchar *maps, ring *r,
                          uint stages, int warp, int offset) {
    int line = warp * BLOCK_LINES, depth = (int)t.start + offset;
    uint to = stages + r->stage * STAGE_BYTES + warp * BLOCK_BYTES, barrier = filled(r, r->stage);
    await(drained(r, r->stage), r->phase ^ 1);
    if (get_local_id(0) % 32 == 0) {
        expect_bytes(barrier, line < TILE_N ? 2 * BLOCK_BYTES : BLOCK_BYTES);
        copy_runs(maps, A_DEEP, g.a.batch_stride ? t.batch : 0, t.row + line, depth, to, barrier);
        if (line < TILE_N)
            copy_runs(maps + MAP_BYTES, B_DEEP, g.b.batch_stride ? t.batch : 0, t.column + line,
                      depth, to + A_BYTES, barrier);
    }
    ASM("bar.warp.sync -1;");
    advance(r);
}

/* This lane's part of a block, over one half of its steps: of lines 0-7 and 8-15, twice over. Steps
 * may be taken in any order. In this one, lanes meet different banks in both kinds of run. */
INLINE void load_block(local const uchar *block, bool deep, int half_of_steps, double *words) {
    uint lane = get_local_id(0) % 32, member = lane % 4;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint step = (member % 2 + 2 * member + member / 2 * 8) ^ (4 * half_of_steps + i / 2 * 2);
        uint line = i % 2 * 8 + lane / 4, run = deep ? line : step, along = deep ? step : line;
        words[i] = *(local const double *)(block + run * RUN_BYTES + (8 * along ^ run % 8 * 16));
    }
}

/* Load what is new in a turn, for the warp at `row` and `column`. Turns alternate between the two
 * sets of `x`, and the halves of a slice between those of `y`. */
INLINE void load_turn(local const uchar *stage, int row, int column, int turn, double x[2][4],
                      double y[2][2 * ACROSS]) {
    load_block(stage + row * RUN_BYTES + turn % DOWN * BLOCK_BYTES, A_DEEP, turn / DOWN,
               x[turn % 2]);
#pragma unroll
    for (int j = 0; j < (turn % DOWN ? 0 : ACROSS / 2); j++)
        load_block(stage + A_BYTES + column * RUN_BYTES + j * BLOCK_BYTES, B_DEEP, turn / DOWN,
                   y[turn / DOWN] + 4 * j);
}

INLINE void multiply_words(const double *x, const double *y, double *sums) {
    ASM("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(y[0]), "d"(y[2]));
}

/* `maps` has room for two tensor maps for each group. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
matmul_dmma(PRODUCT_PARAMETERS, global uchar *maps) {
    local uchar memory[STAGES * STAGE_BYTES] __attribute__((aligned(BLOCK_ALIGNMENT)));
    local uint drafts[2][MAP_BYTES / 4] __attribute__((aligned(MAP_BYTES)));
    local ulong barriers[2 * STAGES];
    int warp = get_local_id(0) / 32;
    ASM("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(warp)); /* shows that all lanes agree */
    int row = warp % WARP_ROWS * DOWN * 16, column = warp / WARP_ROWS * ACROSS * 8;
    maps += get_group_id(0) * 2 * MAP_BYTES;
    if (warp == 0) {
        publish_map(g, g.a, a, A_DEEP, BLOCK_LINES, drafts[0], maps);
        publish_map(g, g.b, b, B_DEEP, BLOCK_LINES, drafts[1], maps + MAP_BYTES);
    }
    ring reading = open_ring(barriers, CONSUMING_WARPS), writing = reading;
    if (warp > 0) {
        acquire_map(maps);
        acquire_map(maps + MAP_BYTES);
    }

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        int depth = t.depth;
#pragma unroll 1
        for (int offset = 0; offset < min(LEAD * DEPTH, depth); offset += DEPTH)
            request_slice(g, t, maps, &writing, SHARED_ADDRESS(memory), warp, offset);

        double sums[DOWN * ACROSS * 4], x[2][4], y[2][2 * ACROSS];
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 4; i++)
            sums[i] = 0;

        /* Operands are loaded a turn ahead, even from the next slice. */
        await(filled(&reading, reading.stage), reading.phase);
        load_turn(memory + reading.stage * STAGE_BYTES, row, column, 0, x, y);
#pragma unroll 1
        for (int offset = 0; offset < depth; offset += DEPTH) {
            int stage = reading.stage;
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                if (turn == TURNS - 1) {
                    advance(&reading);
                    if (offset + DEPTH < depth)
                        await(filled(&reading, reading.stage), reading.phase);
                }
                load_turn(memory + reading.stage * STAGE_BYTES, row, column, (turn + 1) % TURNS, x,
                          y);
#pragma unroll
                for (int j = 0; j < ACROSS; j++)
                    multiply_words(x[turn % 2], y[turn / DOWN] + j / 2 * 4 + j % 2,
                                   sums + 4 * (ACROSS * (turn % DOWN) + j));
                /* The two warps on each tensor core take this time out in different turns. */
                if (turn % DOWN == 0 && turn / DOWN == warp / 4 &&
                    offset + LEAD * DEPTH < depth)
                    request_slice(g, t, maps, &writing, SHARED_ADDRESS(memory), warp,
                                  offset + LEAD * DEPTH);
            }
            arrive(drained(&reading, stage));
        }
#pragma unroll
        for (int i = 0; i < DOWN; i++)
            store_fragments(g, t, OUTPUT, row + 16 * i, column, sums + 4 * ACROSS * i, ACROSS);
    }
}
