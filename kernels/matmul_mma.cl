/* Products by `mma.sync`, from compute capability 8.0 on: 16-bit floats, float32 as tf32, float64.
 *
 * Slices of DEPTH steps of k are copied asynchronously, in 16-byte chunks and in the order that
 * they have in memory, to a ring of STAGES. Each warp keeps TILE / 2 x 32 of the tile's sums. */
#include "matmul_fragments.cl"

#define GROUP (2 * TILE)
#define CHUNK (16 / (int)sizeof(element))
#define DOWN (TILE / 32) /* a warp has DOWN x 4 fragments */

/* Runs are padded so that the lanes reading a fragment meet different banks. */
#if defined(FORMAT_float64)
typedef double word;
#define STEP 8
#define PITCH(deep) ((deep) ? DEPTH + 4 : TILE + 4)
#else
typedef uint word;
#define STEP (2 * CHUNK)
#define PITCH(deep) ((deep) ? DEPTH + CHUNK : TILE + 8)
#endif
#define SLICE(deep) (((deep) ? TILE : DEPTH) * PITCH(deep))
#define STAGE (SLICE(A_DEEP) + SLICE(B_DEEP))

/* Start copying a slice, with zeros past the operand's edges. */
INLINE void copy_slice(const lines x, bool deep, global const element *from, long lines_left,
                       long depth_left, local element *to) {
    int chunks = (deep ? DEPTH : TILE) / CHUNK, runs_at_once = GROUP / chunks;
    int item = get_local_id(0), run = item / chunks, along = item % chunks * CHUNK;
    int tile_lines = min(lines_left, (long)TILE), depth = clamp(depth_left, 0L, (long)DEPTH);
    int runs = deep ? tile_lines : depth, length = deep ? depth : tile_lines;
    int bytes = clamp(length - along, 0, CHUNK) * (int)sizeof(element);
    long pitch = deep ? x.line_stride : x.depth_stride;
    from += run * pitch + along;
    uint target = SHARED_ADDRESS(to + run * PITCH(deep) + along);
#pragma unroll
    for (int i = 0; i < (deep ? TILE : DEPTH); i += runs_at_once)
        ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;"
            :
            : "r"(target + i * PITCH(deep) * (int)sizeof(element)), "l"(from + i * pitch),
              "r"(run + i < runs ? bytes : 0)
            : "memory");
}

/* This lane's part of 16 lines by STEP steps: of lines 0-7 and 8-15 in the first half of the
 * steps, then likewise in the second. */
INLINE void load_words(local const element *slice, bool deep, int line, int depth, word *w) {
    int lane = get_local_id(0) % 32;
    int line_pitch = deep ? PITCH(deep) : 1, depth_pitch = deep ? 1 : PITCH(deep);
    slice += line * line_pitch + depth * depth_pitch;
#ifdef INPUT
    uint run = SHARED_ADDRESS(slice + (lane & 8) * line_pitch + lane / 16 * 8 * depth_pitch +
                              lane % 8 * PITCH(deep));
    if (deep)
        ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
            : "r"(run));
    else
        ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
            : "r"(run));
#else
    slice += lane / 4 * line_pitch + lane % 4 * depth_pitch;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        element x = slice[i % 2 * 8 * line_pitch + i / 2 * 4 * depth_pitch];
#if defined(FORMAT_float64)
        w[i] = x;
#else
        __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(w[i]) : "f"(x));
#endif
    }
#endif
}

#if defined(FORMAT_float64)
#define MMA "m16n8k8.row.col.f64.f64.f64.f64"
#define SUM "+d"
#define WORD "d"
#else
#ifdef INPUT
#define MMA "m16n8k16.row.col.f32." INPUT "." INPUT ".f32"
#else
#define MMA "m16n8k8.row.col.f32.tf32.tf32.f32"
#endif
#define SUM "+f"
#define WORD "r"
#endif

/* Add the product of `x` and the eight columns in y[0] and y[2] to a fragment. */
INLINE void multiply_words(const word *x, const word *y, number *sums) {
#if defined(FORMAT_float64) && PTX < 90
#pragma unroll
    for (int i = 0; i < 4; i++)
        ASM("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
            : "d"(x[i]), "d"(y[i / 2 * 2]));
#else
    ASM("mma.sync.aligned." MMA
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])
        : WORD(x[0]), WORD(x[1]), WORD(x[2]), WORD(x[3]), WORD(y[0]), WORD(y[2]));
#endif
}

INLINE void copy_stage(const geometry g, const task t, global const element *a,
                       global const element *b, long start, local element *stage) {
    if (start < t.depth) {
        copy_slice(g.a, A_DEEP, a + t.a + start * g.a.depth_stride, g.a.count - t.row,
                   t.depth - start, stage);
        copy_slice(g.b, B_DEEP, b + t.b + start * g.b.depth_stride, g.b.count - t.column,
                   t.depth - start, stage + SLICE(A_DEEP));
    }
    ASM("cp.async.commit_group;" ::: "memory");
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_mma(PRODUCT_PARAMETERS) {
    local element ring[STAGES * STAGE] __attribute__((aligned(16)));
    int warp = get_local_id(0) / 32, row = warp % 2 * (TILE / 2), column = warp / 2 * 32;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
#pragma unroll
        for (int stage = 0; stage < STAGES - 1; stage++)
            copy_stage(g, t, a, b, stage * DEPTH, ring + stage * STAGE);

        number sums[DOWN * 16];
#pragma unroll
        for (int i = 0; i < DOWN * 16; i++)
            sums[i] = 0;

        int reading = 0, writing = STAGES - 1;
        for (long start = 0; start < t.depth; start += DEPTH) {
            ASM("cp.async.wait_group %0;" : : "n"(STAGES - 2) : "memory");
            barrier(CLK_LOCAL_MEM_FENCE);
            local const element *slice_a = ring + reading * STAGE, *slice_b = slice_a + SLICE(A_DEEP);
#pragma unroll
            for (int depth = 0; depth < DEPTH; depth += STEP) {
                word x[4], y[8];
                load_words(slice_b, B_DEEP, column, depth, y);
                load_words(slice_b, B_DEEP, column + 16, depth, y + 4);
#pragma unroll
                for (int i = 0; i < DOWN; i++) {
                    load_words(slice_a, A_DEEP, row + 16 * i, depth, x);
#pragma unroll
                    for (int j = 0; j < 4; j++)
                        multiply_words(x, y + j / 2 * 4 + j % 2, sums + 16 * i + 4 * j);
                }
                /* Only now, so that the tensor cores have work while addresses are computed. */
                if (depth == 0)
                    copy_stage(g, t, a, b, start + (STAGES - 1) * DEPTH, ring + writing * STAGE);
            }
            writing = reading;
            reading = reading == STAGES - 1 ? 0 : reading + 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
        for (int i = 0; i < DOWN; i++)
            store_fragments(g, t, out, row + 16 * i, column, sums + 16 * i, 4);
    }
}
