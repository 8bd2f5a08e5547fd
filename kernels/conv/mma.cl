/* Convolutions of 16-bit floats by `mma.sync`, from compute capability 8.0 on. Each of four warps
 * multiplies 16 lines of both blocks by all the filters. A group has one stage, which fits the
 * shared memory that every chip allows; while it is being filled, other groups multiply. */
#include "matmul/fragments.cl"

#define GROUP 128
#define TILE_M 128
#define RUN_BYTES 128
#define BLOCK_BYTES (64 * RUN_BYTES)
#include "conv/tensor_tiles.cl"

/* This lane's part of 16 lines from `line` on, by the 16 terms of `step`: of lines 0-7 and 8-15 in
 * the first half of the terms, then likewise in the second. */
INLINE void load_words(uint blocks, int line, int step, uint *w) {
    int lane = get_local_id(0) % 32;
    line += lane & 8;
    int term = 16 * step + lane / 16 * 8;
#if FOR_WEIGHTS
#define TRANSPOSED ".trans"
    int run = line / 64 * 64 + term + lane % 8, chunk = line % 64 / 8;
#else
#define TRANSPOSED ""
    int run = line + lane % 8, chunk = term / 8;
#endif
    ASM("ldmatrix.sync.aligned.m8n8.x4" TRANSPOSED ".shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
        : "r"(blocks + run * RUN_BYTES + (chunk ^ lane % 8) * 16)
        : "memory");
}

/* Add the product of `x` and the eight filters in y[0] and y[2] to a fragment. */
INLINE void multiply_words(const uint *x, const uint *y, float *sums) {
    ASM("mma.sync.aligned.m16n8k16.row.col.f32." INPUT "." INPUT ".f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[2]));
}

INLINE void multiply_stage(uint stage, int line, float sums[2][TILE_N / 2]) {
#pragma unroll
    for (int step = 0; step < STAGE_TERMS / 16; step++) {
        uint windows[2][4], dense[4];
        load_words(stage, line, step, windows[0]);
        load_words(stage, line + 64, step, windows[1]);
#pragma unroll
        for (int filter = 0; filter < TILE_N; filter += 16) {
            load_words(stage + WINDOW_BYTES, filter, step, dense);
#pragma unroll
            for (int i = 0; i < 4; i++)
                multiply_words(windows[i / 2], dense + i % 2, sums[i / 2] + filter / 2 + i % 2 * 4);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
conv_mma(const conv_geometry g, global const ushort *x, global const ushort *dense, OUTPUT_PARAMETERS,
         conv_divisor channels, long2 part_strides) {
    local uchar memory[STAGE_BYTES] __attribute__((aligned(128)));
    uint stage = SHARED_ADDRESS(memory);
    int line = get_local_id(0) / 32 * 16;
    FOR_EACH_CONV_TASK(index) {
        tile t = tile_of(g, index);
        int4 spots[SPOTS];
#pragma unroll
        for (int i = 0; i < SPOTS; i++)
            spots[i] = spot_of_line(g, channels, t, i);
        float sums[2][TILE_N / 2];
#pragma unroll
        for (int i = 0; i < TILE_N / 2; i++)
            sums[0][i] = sums[1][i] = 0;
#pragma unroll 1
        for (int term = t.start; term < t.end; term += STAGE_TERMS) {
            fill_stage(g, channels, t, term, spots, x + origin(g.x, t.group),
                       dense + origin(DENSE, t.group), part_strides, stage + OWN_PLACE);
            ASM("cp.async.wait_all;" ::: "memory");
            barrier(CLK_LOCAL_MEM_FENCE);
            multiply_stage(stage, line, sums);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        put_fragments(g, channels, OUTPUT, t, t.line + line, sums[0]);
        put_fragments(g, channels, OUTPUT, t, t.line + line + 64, sums[1]);
    }
}
