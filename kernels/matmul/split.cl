/* float32 products at float32's accuracy on Hopper's tensor cores. Operands have dense runs,
 * which if ALIGNED are made of whole aligned fours.
 *
 * On its way to shared memory each element is split into three bfloat16 parts that add up to it
 * exactly. Of the nine products of parts, the six that matter at 24 bits are computed. Tensor cores
 * truncate as they add, so they sum only DEPTH steps, the product of the high parts apart from the
 * small ones, and ordinary additions do the rest.
 *
 * Operands are scaled up so that the parts of the tiniest are bfloat16s too. A sum that is not
 * finite, whether from that or from an operand, is computed again without the tensor cores. */
#define TILE_N 128
#define STAGES 4
#define CONSUMERS (ROWS > 64 ? 2 : 1)
#define CONSUMING_WARPS (4 * CONSUMERS)
#include "matmul/hopper.cl"
#include "matmul/fragment_store.cl"

#define DEPTH 32
#define SCALE 0x1p16f

/* A stage is one half, along k, of the blocks of three parts of A and three of B. */
#define PART_BYTES (2 * BLOCK_BYTES)
#define OPERAND_BYTES (3 * PART_BYTES)
#define PAIR_BYTES (2 * OPERAND_BYTES)
enum { HIGH = 0, MIDDLE = PART_BYTES, LOW = 2 * PART_BYTES };

/* A producing item moves four neighbours from each of MOVES runs. A has at most ROWS rows in a tile,
 * and no time is spent on the rest, where that can be helped. */
#define MOVES 8
#define MOVES_OF_A (A_DEEP ? ROWS / 16 : MOVES)

INLINE int run_step(bool deep) { return deep ? 16 : 4; }
INLINE int first_position(bool deep) { return (int)get_local_id(0) % (deep ? 8 : 32) * 4; }

/* Deep runs fill half of the banks, so runs that are stored together lie four apart. */
INLINE int first_run(bool deep) {
    int item = get_local_id(0);
    return deep ? (item & 8) / 2 + (item & 48) / 16 + (item & 64) / 8 : item / 32;
}

/* The first `count` of four neighbours, then zeros. Aligned loads take all or none. They are not
 * marked read-only, as the assembler would then put them off until they are needed. */
INLINE float4 load_four(global const float *from, int count) {
    float x = 0, y = 0, z = 0, w = 0;
    ASM("{\n.reg .pred inside;\nsetp.gt.s32 inside, %5, 0;\n"
#if ALIGNED
        "@inside ld.global.v4.f32 {%0, %1, %2, %3}, [%4];\n}"
#else
        "@inside ld.global.f32 %0, [%4];\nsetp.gt.s32 inside, %5, 1;\n"
        "@inside ld.global.f32 %1, [%4 + 4];\nsetp.gt.s32 inside, %5, 2;\n"
        "@inside ld.global.f32 %2, [%4 + 8];\nsetp.gt.s32 inside, %5, 3;\n"
        "@inside ld.global.f32 %3, [%4 + 12];\n}"
#endif
        : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
        : "l"(from), "r"(count)
        : "memory");
    return (float4)(x, y, z, w);
}

INLINE global const float *first_source(const lines x, bool deep, global const float *tile) {
    return tile + first_run(deep) * (deep ? x.line_stride : x.depth_stride) + first_position(deep);
}

INLINE void fetch(const lines x, bool deep, global const float *from, int tile_lines, int depth,
                  int moves, float4 *held) {
    long step = run_step(deep) * (deep ? x.line_stride : x.depth_stride);
    int runs = (deep ? tile_lines : depth) - first_run(deep);
    int length = (deep ? depth : tile_lines) - first_position(deep);
#pragma unroll
    for (int i = 0; i < moves; i++, from = step_pointer(from, step))
        held[i] = load_four(from, i * run_step(deep) < runs ? length : 0);
}

INLINE void deposit(const float4 *held, int moves, bool deep, int stage, uint operand) {
    int run = first_run(deep) + (deep ? 0 : stage % 2 * DEPTH);
    int position = first_position(deep) + (deep ? stage % 2 * DEPTH : 0);
    uint first = operand + stage / 2 * PAIR_BYTES + position / 64 * BLOCK_BYTES + run * RUN_BYTES;
#pragma unroll
    for (int i = 0; i < moves; i++) {
        int further = i * run_step(deep);
        uint to = first + further * RUN_BYTES + (position % 64 * 2 ^ ((run + further) & 7) * 16);
        float4 scaled = held[i] * SCALE;
        float rest[4] = {scaled.x, scaled.y, scaled.z, scaled.w};
#pragma unroll
        for (int part = HIGH; part <= LOW; part += PART_BYTES)
            ASM("st.shared.v2.b32 [%0], {%1, %2};"
                :
                : "r"(to + part), "r"(take_part(&rest[0], &rest[1])),
                  "r"(take_part(&rest[2], &rest[3]))
                : "memory");
    }
}

/* One operand's loads are in flight while the other is split. */
INLINE void produce(const geometry g, global const float *a, global const float *b, ring r,
                    uint stages) {
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        int rows = min(g.a.count - t.row, (long)TILE_M);
        int columns = min(g.b.count - t.column, (long)TILE_N);
        global const float *x = first_source(g.a, A_DEEP, a + t.a);
        global const float *y = first_source(g.b, B_DEEP, b + t.b);
        float4 held_a[MOVES], held_b[MOVES];
        fetch(g.a, A_DEEP, x, rows, min(t.depth, (long)DEPTH), MOVES_OF_A, held_a);
        fetch(g.b, B_DEEP, y, columns, min(t.depth, (long)DEPTH), MOVES, held_b);
#pragma unroll 1
        for (int left = t.depth; left > 0; left -= DEPTH, advance(&r)) {
            int next_depth = clamp(left - DEPTH, 0, DEPTH);
            x += DEPTH * g.a.depth_stride;
            y += DEPTH * g.b.depth_stride;
            await(drained(&r, r.stage), r.phase ^ 1);
            deposit(held_a, MOVES_OF_A, A_DEEP, r.stage, stages);
            fetch(g.a, A_DEEP, x, rows, next_depth, MOVES_OF_A, held_a);
            deposit(held_b, MOVES, B_DEEP, r.stage, stages + OPERAND_BYTES);
            ASM(SM90A "fence.proxy.async.shared::cta;\n" ::: "memory");
            arrive(filled(&r, r.stage));
            fetch(g.b, B_DEEP, y, columns, next_depth, MOVES, held_b);
        }
    }
}

INLINE void multiply_parts(uint a, uint b, int stage, bool add, float *sums) {
    multiply_step(a, b, stage % 2 * 2, add, sums);
    multiply_step(a, b, stage % 2 * 2 + 1, true, sums);
}

INLINE void add_sums(const float *sums, float *totals) {
#pragma unroll
    for (int i = 0; i < SUMS; i++)
        totals[i] += sums[i];
}

/* This warp's sums, by fused multiply-adds. Each lane loads four of B's columns for all, and lines
 * past the edge repeat the last. */
INLINE void recompute(const geometry g, const task t, global const float *a, global const float *b,
                      float *sums) {
    int lane = get_local_id(0) % 32, row = get_warp_row() + lane / 4;
    global const float *x[2], *y[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        x[i % 2] = a + t.a + min(g.a.count - t.row - 1, row + i % 2 * 8L) * g.a.line_stride;
        y[i] = b + t.b + min(g.b.count - t.column - 1, lane + i * 32L) * g.b.line_stride;
    }
#pragma unroll
    for (int i = 0; i < SUMS; i++)
        sums[i] = 0;
#pragma unroll 2
    for (int p = 0; p < (int)t.depth; p++) {
        float upper = x[0][p * g.a.depth_stride], lower = x[1][p * g.a.depth_stride];
#pragma unroll
        for (int i = 0; i < SUMS / 2; i++) {
            float right = y[i / 8][p * g.b.depth_stride];
            __asm__("shfl.sync.idx.b32 %0, %0, %1, 31, -1;"
                    : "+f"(right)
                    : "r"(i / 2 % 4 * 8 + lane % 4 * 2 + i % 2));
            sums[i / 2 * 4 + i % 2] += upper * right;
            sums[i / 2 * 4 + i % 2 + 2] += lower * right;
        }
    }
}

INLINE bool in_any_lane(bool condition) {
    int any = condition;
    ASM("redux.sync.or.b32 %0, %0, -1;" : "+r"(any));
    return any;
}

INLINE void consume(const geometry g, global const float *a, global const float *b,
                    OUTPUT_PARAMETERS, ring r, uint stages, int block) {
    FOR_EACH_TASK(index) {
        float totals[SUMS], sums[SUMS];
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            totals[i] = sums[i] = 0;
#pragma unroll 1
        for (int left = locate(g, index).depth; left > 0; left -= DEPTH, advance(&r)) {
            uint pair = stages + r.stage / 2 * PAIR_BYTES;
            uint x = pair + block * BLOCK_BYTES, y = pair + OPERAND_BYTES;
            await(filled(&r, r.stage), r.phase);
            begin_steps();
            multiply_parts(x + LOW, y + HIGH, r.stage, false, sums);
            multiply_parts(x + HIGH, y + LOW, r.stage, true, sums);
            multiply_parts(x + MIDDLE, y + MIDDLE, r.stage, true, sums);
            multiply_parts(x + MIDDLE, y + HIGH, r.stage, true, sums);
            multiply_parts(x + HIGH, y + MIDDLE, r.stage, true, sums);
            end_steps();
            finish_steps(sums);
            add_sums(sums, totals);

            begin_steps();
            multiply_parts(x + HIGH, y + HIGH, r.stage, false, sums);
            end_steps();
            finish_steps(sums);
            arrive(drained(&r, r.stage));
            add_sums(sums, totals);
        }

        bool finite = true;
#pragma unroll
        for (int i = 0; i < SUMS; i++) {
            finite &= fabs(totals[i]) < FLT_MAX;
            totals[i] *= 1 / (SCALE * SCALE);
        }
        task t = locate(g, index);
        if (ROWS < TILE_M && get_warp_row() >= ROWS)
            continue;
        if (in_any_lane(!finite))
            recompute(g, t, a, b, totals);
        if (subtracts(g))
            subtract_fragments(g, t, out, get_warp_row(), 0, totals, TILE_N / 8);
        store_fragments(g, t, OUTPUT, get_warp_row(), 0, totals, TILE_N / 8);
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_split(PRODUCT_PARAMETERS) {
    local uchar memory[STAGES / 2 * PAIR_BYTES] __attribute__((aligned(BLOCK_ALIGNMENT)));
    local ulong barriers[2 * STAGES];
    ring r = open_ring(barriers, WARPGROUP / 32);
    int warpgroup = get_warpgroup();
    if (warpgroup > CONSUMERS)
        return;
    if (warpgroup > 0)
        consume(g, a, b, OUTPUT, r, SHARED_ADDRESS(memory), warpgroup - 1);
    else
        produce(g, a, b, r, SHARED_ADDRESS(memory));
}
