/* Products by `mma.sync`, from compute capability 8.0 on: 16-bit floats, float32 as tf32, float64.
 *
 * Slices of DEPTH steps of k are copied asynchronously, in 16-byte chunks and in the order that
 * they have in memory, to a ring of STAGES. The GROUP's warps share the tile in two rows. */
#include "matmul/fragments.cl"
#include "matmul/fragment_store.cl"

#define CHUNK (16 / (int)sizeof(element))

/* A warp has DOWN x ACROSS fragments. */
#define DOWN (TILE / 2 / 16)
#define ACROSS (TILE / (GROUP / 64) / 8)

/* The lanes that read a fragment must meet different banks. Runs of float64 stay aligned, as copies
 * are then faster, and their fours change places within each sixteen. Other runs are padded. */
#if defined(FORMAT_float64)
typedef double word;
#define STEP 8
#define PITCH(deep) ((deep) ? DEPTH : TILE)
#define PLACE(run, along) ((along) ^ (run) % 4 * 4)
#else
typedef uint word;
#define STEP (2 * CHUNK)
#define PITCH(deep) ((deep) ? DEPTH + CHUNK : TILE + 8)
#define PLACE(run, along) (along)
#endif
#define SLICE(deep) (((deep) ? TILE : DEPTH) * PITCH(deep))
#define STAGE (SLICE(A_DEEP) + SLICE(B_DEEP))

/* This item's part in copying one operand: the same chunk of every RUN_STEP-th run. */
typedef struct {
    global const element *next;
    long step, slice_step;
    int lines_left, depth_left;
    uint target;
} copier;

#define CHUNKS(deep) (((deep) ? DEPTH : TILE) / CHUNK)
#define RUN_STEP(deep) (GROUP / CHUNKS(deep))

INLINE copier make_copier(const lines x, bool deep, global const element *from, long lines_left,
                          long depth, local element *slice) {
    int item = get_local_id(0), run = item / CHUNKS(deep), along = item % CHUNKS(deep) * CHUNK;
    long pitch = deep ? x.line_stride : x.depth_stride;
    copier c;
    c.next = from + run * pitch + along;
    c.step = RUN_STEP(deep) * pitch;
    c.slice_step = deep ? DEPTH : DEPTH * pitch;
    c.lines_left = (int)lines_left - (deep ? run : along);
    c.depth_left = (int)depth - (deep ? along : run);
    c.target = SHARED_ADDRESS(slice + run * PITCH(deep) + PLACE(run, along));
    return c;
}

/* Start copying the next slice, with zeros for chunks that start past an edge. One that crosses the
 * last line only feeds sums that are dropped; the host sees to it that none crosses k's end. */
INLINE void copy_slice(copier *c, bool deep, int stage) {
    int runs = deep ? c->lines_left : c->depth_left, length = deep ? c->depth_left : c->lines_left;
    global const element *from = c->next;
#pragma unroll
    for (int i = 0; i < (deep ? TILE : DEPTH); i += RUN_STEP(deep), from = step_pointer(from, c->step))
        ASM("{\n.reg .pred outside;\nsetp.ge.s32 outside, %2, %3;\n"
            "cp.async.cg.shared.global [%0], [%1], 16, outside;\n}"
            :
            : "r"(c->target + (stage * STAGE + i * PITCH(deep)) * (int)sizeof(element)), "l"(from),
              "r"(i), "r"(length > 0 ? runs : 0)
            : "memory");
    c->next += c->slice_step;
    c->depth_left -= DEPTH;
}

INLINE void end_stage(void) { ASM("cp.async.commit_group;" ::: "memory"); }

/* This lane's part of 16 lines by STEP steps: of lines 0-7 and 8-15 in the first half of the
 * steps, then likewise in the second. */
INLINE void load_words(local const element *slice, bool deep, int line, int depth, word *w) {
    uint lane = get_local_id(0) % 32;
    int line_pitch = deep ? PITCH(deep) : 1, depth_pitch = deep ? 1 : PITCH(deep);
#ifdef INPUT
    slice += line * line_pitch + depth * depth_pitch;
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
    slice += line * line_pitch + depth / 16 * 16 * depth_pitch;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int across = i % 2 * 8 + lane / 4, along = depth % 16 + i / 2 * 4 + lane % 4;
        element x = deep ? slice[across * line_pitch + PLACE(lane / 4, along)]
                         : slice[along * depth_pitch + PLACE(lane % 4, across)];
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

/* Wait until the oldest slice that is on its way has come, for the whole group. */
INLINE void await_slice(void) {
    ASM("cp.async.wait_group %0;" : : "n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* A slice takes TURNS, each of one row of fragments over one STEP. */
#define TURNS (DEPTH / STEP * DOWN)

/* Load what is new in a turn, for the warp at `row` and `column`. Turns alternate between the two
 * sets of `x`, and steps between those of `y`. */
INLINE void load_turn(local const element *stage, int row, int column, int turn, word x[2][4],
                      word y[2][2 * ACROSS]) {
    int step = turn / DOWN, i = turn % DOWN;
    load_words(stage, A_DEEP, row + 16 * i, step * STEP, x[turn % 2]);
#pragma unroll
    for (int j = 0; j < (i == 0 ? ACROSS : 0); j += 2)
        load_words(stage + SLICE(A_DEEP), B_DEEP, column + 8 * j, step * STEP, y[step % 2] + 2 * j);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_mma(PRODUCT_PARAMETERS) {
    /* With less alignment, the driver may start it where copies take nearly twice as long. */
    local element ring[STAGES * STAGE] __attribute__((aligned(128)));
    int warp = get_local_id(0) / 32, row = warp % 2 * (TILE / 2), column = warp / 2 * ACROSS * 8;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        copier from_a = make_copier(g.a, A_DEEP, a + t.a, g.a.count - t.row, t.depth, ring);
        copier from_b =
            make_copier(g.b, B_DEEP, b + t.b, g.b.count - t.column, t.depth, ring + SLICE(A_DEEP));
#pragma unroll
        for (int stage = 0; stage < STAGES - 1; stage++) {
            copy_slice(&from_a, A_DEEP, stage);
            copy_slice(&from_b, B_DEEP, stage);
            end_stage();
        }

        number sums[DOWN * ACROSS * 4];
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 4; i++)
            sums[i] = 0;

        /* Operands are loaded a turn ahead, even from the next slice, and the copies are spread
         * out, so that the tensor cores have work meanwhile. */
        word x[2][4], y[2][2 * ACROSS];
        int reading = 0, writing = STAGES - 1;
        await_slice();
        load_turn(ring, row, column, 0, x, y);
        for (int left = t.depth; left > 0; left -= DEPTH) {
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                if (turn == TURNS - 1) {
                    end_stage();
                    await_slice();
                    writing = reading;
                    reading = reading == STAGES - 1 ? 0 : reading + 1;
                }
                load_turn(ring + reading * STAGE, row, column, (turn + 1) % TURNS, x, y);
#pragma unroll
                for (int j = 0; j < ACROSS; j++)
                    multiply_words(x[turn % 2], y[turn / DOWN % 2] + j / 2 * 4 + j % 2,
                                   sums + 4 * (ACROSS * (turn % DOWN) + j));
                if (turn == 0)
                    copy_slice(&from_a, A_DEEP, writing);
                if (turn == TURNS / 2 - 1)
                    copy_slice(&from_b, B_DEEP, writing);
            }
        }
        ASM("cp.async.wait_all;" ::: "memory");
        barrier(CLK_LOCAL_MEM_FENCE);

        if (subtracts(g)) {
#pragma unroll
            for (int i = 0; i < DOWN; i++)
                subtract_fragments(g, t, out, row + 16 * i, column, sums + 4 * ACROSS * i, ACROSS);
        }
#pragma unroll
        for (int i = 0; i < DOWN; i++)
            store_fragments(g, t, OUTPUT, row + 16 * i, column, sums + 4 * ACROSS * i, ACROSS);
    }
}
