/* A few rows times a large matrix of 16-bit floats, on NVIDIA's tensor cores and in one launch.
 *
 * A group takes 32 lines of B with up to 32 rows of A, and its warps share out k. No element is
 * used by two warps, so each goes from memory straight to registers. Steps of k may be taken in any
 * order, if it is the same for both operands: so a lane loads eight neighbours.
 *
 * A lane has up to four lines of each operand: ROW_BLOCKS of A. A prologue stands in for B. */
#include "matmul/fragments.cl"

#define TILE 32
#define STEP 32
#define FLIGHT 2 /* the steps whose loads are in flight */
#define WARPS (GROUP / 32)
#define SUMMING_WARPS 8

/* The `i`-th line of the lanes with the number `quad` among their warp's eight fours. */
INLINE int owned_line(bool deep, int quad, int i) { return deep ? quad + 8 * i : 4 * quad + i; }

/* A lane's part of a STEP is made of pieces. If the operand is deep, a piece is 8 steps of one of
 * its lines; otherwise it is one step of all four. */
#define PIECES(deep, lines) ((deep) ? (lines) : 8)

/* Where a piece of the first STEP starts. Lines past the edge repeat the last. */
INLINE long locate_piece(const lines x, bool deep, long first, long lines_left, int piece) {
    int lane = get_local_id(0) % 32, depth = lane % 4 * 8 + (deep ? 0 : piece);
    long line = min((long)owned_line(deep, lane / 4, deep ? piece : 0), lines_left - (deep ? 1 : 4));
    return first + (deep ? line * x.line_stride + depth : depth * x.depth_stride + line);
}

/* Zeros, unless it is `inside`. */
INLINE uint4 load_piece(global const element *from, bool deep, bool inside) {
    uint x = 0, y = 0, z = 0, w = 0;
    if (deep)
        ASM("{\n.reg .pred inside;\nsetp.ne.b32 inside, %5, 0;\n"
            "@inside ld.global.v4.b32 {%0, %1, %2, %3}, [%4];\n}"
            : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
            : "l"(from), "r"((int)inside)
            : "memory");
    else
        ASM("{\n.reg .pred inside;\nsetp.ne.b32 inside, %3, 0;\n"
            "@inside ld.global.v2.b32 {%0, %1}, [%2];\n}"
            : "+r"(x), "+r"(y)
            : "l"(from), "r"((int)inside)
            : "memory");
    return (uint4)(x, y, z, w);
}

#if HAS_PROLOGUE
typedef prologue_loads fetched;
INLINE fetched fetch_piece(PRODUCT_PARAMETERS, long at, bool inside) {
    return prologue_fetch(PROLOGUE_ARGUMENTS, inside ? at : 0, LANES);
}
INLINE uint4 finish_piece(MATRIX_PARAMETERS, fetched loads, bool inside) {
    raw_2 piece = prologue_apply(PROLOGUE_ARGUMENTS, LANES, loads);
#if B_DEEP
    return inside ? as_uint4(piece) : 0;
#else
    return inside ? as_uint2(piece).xyxy : 0;
#endif
}
#else
typedef uint4 fetched;
INLINE fetched fetch_piece(PRODUCT_PARAMETERS, long at, bool inside) {
    return load_piece(b + at, B_DEEP, inside);
}
INLINE uint4 finish_piece(MATRIX_PARAMETERS, fetched loads, bool inside) { return loads; }
#endif

/* The steps `2 * pair` and the next of a lane's `i`-th line. */
INLINE uint take_pair(const uint4 *pieces, bool deep, int i, int pair) {
    if (deep)
        return pair == 0 ? pieces[i].x : pair == 1 ? pieces[i].y : pair == 2 ? pieces[i].z : pieces[i].w;
    uint4 first = pieces[2 * pair], second = pieces[2 * pair + 1];
    uint both;
    __asm__("prmt.b32 %0, %1, %2, %3;"
            : "=r"(both)
            : "r"(i < 2 ? first.x : first.y), "r"(i < 2 ? second.x : second.y),
              "r"(i % 2 ? 0x7632 : 0x5410));
    return both;
}

/* B's lines are the rows of the two fragments for each block of A. */
INLINE void multiply_pieces(const uint4 *x, const uint4 *w, float sums[2 * ROW_BLOCKS][4]) {
#pragma unroll
    for (int i = 0; i < 4 * ROW_BLOCKS; i++) {
        int line = i % 2 * 2, block = i / 2 % ROW_BLOCKS, pair = i / (2 * ROW_BLOCKS) * 2;
        float *own = sums[i % (2 * ROW_BLOCKS)];
        ASM("mma.sync.aligned.m16n8k16.row.col.f32." INPUT "." INPUT ".f32"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(own[0]), "+f"(own[1]), "+f"(own[2]), "+f"(own[3])
            : "r"(take_pair(w, B_DEEP, line, pair)), "r"(take_pair(w, B_DEEP, line + 1, pair)),
              "r"(take_pair(w, B_DEEP, line, pair + 1)),
              "r"(take_pair(w, B_DEEP, line + 1, pair + 1)), "r"(take_pair(x, A_DEEP, block, pair)),
              "r"(take_pair(x, A_DEEP, block, pair + 1)));
    }
}

/* This warp's share of a task. It loads FLIGHT steps, a turn ahead of their use. */
INLINE void multiply_share(PRODUCT_PARAMETERS, const task t, float sums[2 * ROW_BLOCKS][4]) {
    int depth = get_local_id(0) / 32 * FLIGHT * STEP, end = (int)t.depth - get_local_id(0) % 4 * 8;
    uint4 x[FLIGHT][8];
    fetched w[FLIGHT][8];
    for (bool is_first = true;; is_first = false) {
#pragma unroll
        for (int j = 0; j < FLIGHT && !is_first; j++) {
            uint4 pieces[8];
#pragma unroll
            for (int i = 0; i < PIECES(B_DEEP, 4); i++)
                pieces[i] = finish_piece(MATRIX, w[j][i], depth + j * STEP < end);
            multiply_pieces(x[j], pieces, sums);
        }
        depth += is_first ? 0 : WARPS * FLIGHT * STEP;
        if (depth >= (int)t.depth)
            return;
#pragma unroll
        for (int j = 0; j < FLIGHT; j++) {
            long along = depth + j * STEP;
            long in_a = A_DEEP ? along : along * g.a.depth_stride;
            long in_b = B_DEEP ? along : along * g.b.depth_stride;
#pragma unroll
            for (int i = 0; i < PIECES(B_DEEP, 4); i++) {
                long at = locate_piece(g.b, B_DEEP, t.b, g.b.count - t.column, i) + in_b;
                w[j][i] = fetch_piece(g, MATRIX, b, OUTPUT, at, along < end);
            }
#pragma unroll
            for (int i = 0; i < PIECES(A_DEEP, ROW_BLOCKS); i++) {
                long at = locate_piece(g.a, A_DEEP, t.a, g.a.count - t.row, i) + in_a;
                x[j][i] = load_piece(a + at, A_DEEP, along < end);
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_skinny(PRODUCT_PARAMETERS) {
    local float shares[SUMMING_WARPS][8 * ROW_BLOCKS][TILE + 1];
    int item = get_local_id(0), warp = item / 32, lane = item % 32;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        float sums[2 * ROW_BLOCKS][4] = {0};
        multiply_share(g, MATRIX, b, OUTPUT, t, sums);

#pragma unroll
        for (int round = 0; round < WARPS / SUMMING_WARPS; round++) {
#pragma unroll
            for (int i = 0; i < 8 * ROW_BLOCKS; i++) {
                int row = owned_line(A_DEEP, lane % 4 * 2 + i % 2, i / 8);
                local float *share =
                    &shares[warp % SUMMING_WARPS][row][owned_line(B_DEEP, lane / 4, i / 2 % 4)];
                if (warp / SUMMING_WARPS == round)
                    *share = round ? *share + sums[i / 4][i % 4] : sums[i / 4][i % 4];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        for (int row = warp; row < min(g.a.count - t.row, 8L * ROW_BLOCKS); row += WARPS) {
            float total = 0;
#pragma unroll
            for (int i = 0; i < SUMMING_WARPS; i++)
                total += shares[i][row][lane];
            if (t.column + lane < g.b.count)
                store(g, OUTPUT, t.out + row * g.out.pitch + lane, total);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
