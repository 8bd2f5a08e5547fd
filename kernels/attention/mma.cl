/* Attention in 16 bits by `mma.sync`, from compute capability 8.0 on, forward and backward.
 *
 * A warp keeps its owned lines in registers. The other side's tiles are copied asynchronously to
 * two stages in turn. Each has the lines that give scores, and the values or their like. */
#include "matmul/fragments.cl"

#define ITEMS 128
#define OWN 64
#define FIRST_CONSUMER 0
#define CUTS_KEYS (SIDE == FORWARD)
#include "attention/warp.cl"

/* Padded, so that the lanes that read a fragment meet different banks. */
#define PITCH (WIDTH + 8)

typedef struct {
    element first[TILE_N * PITCH], second[TILE_N * PITCH];
    record records[SIDE == KEYS ? TILE_N : 1];
} stage;

/* One array, for all the heads of a batch's member. */
typedef struct {
    global const element *base;
    view x;
    int lines, width;
} operand;

INLINE void load_own(const operand from, const job j, uint *own) {
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) {
        int line = j.first + get_first_row() + 8 * row_of(2 * i);
        int column = get_first_column() + column_of(2 * i);
        long at = head_offset(from.x, j.batch, j.head) + line * from.x.line + column;
        own[i] =
            line < from.lines && column < from.width ? *(global const uint *)(from.base + at) : 0;
    }
}

/* Start copying 16 bytes, or else writing zeros. */
INLINE void copy_chunk(local void *to, global const void *from, bool is_inside) {
    ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SHARED_ADDRESS(to)), "l"(from),
        "r"(is_inside ? 16 : 0)
        : "memory");
}

INLINE void copy_lines(const operand from, const job j, const tile t, local element *to) {
    const int step = ITEMS / (WIDTH / 8), down = (uint)get_local_id(0) / (WIDTH / 8);
    const int column = (uint)get_local_id(0) % (WIDTH / 8) * 8;
    const int left = column < from.width ? from.lines - t.line - down : 0;
    global const element *source =
        from.base + head_offset(from.x, j.batch, t.head) + (t.line + down) * from.x.line + column;
#pragma unroll
    for (int i = 0; i < TILE_N; i += step, source = step_pointer(source, step * from.x.line))
        copy_chunk(to + (down + i) * PITCH + column, source, i < left);
}

INLINE void copy_tile(const plan p, const operand first, const operand second,
                      global const record *records, const job j, const tile t, local stage *to) {
    const int item = get_local_id(0);
    copy_lines(first, j, t, to->first);
    copy_lines(second, j, t, to->second);
    if (SIDE == KEYS && item < TILE_N)
        copy_chunk(to->records + item, records + first_record(p, j.batch, t.head) + t.line + item,
                   true);
}

/* Add the product of sixteen steps of `x` with sixteen lines of `y`, or with sixteen of its
 * columns, to two fragments. */
INLINE void multiply_square(const uint *x, local const element *y, bool with_columns, float *sums) {
    const uint lane = get_local_id(0) % 32, second = lane & 8, third = lane / 16 * 8;
    uint w[4];
    if (with_columns)
        ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
            : "r"(SHARED_ADDRESS(y + (lane % 8 + second) * PITCH + third)));
    else
        ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
            : "r"(SHARED_ADDRESS(y + (lane % 8 + third) * PITCH + second)));
#pragma unroll
    for (int i = 0; i < 4; i += 2, sums += 4)
        ASM("mma.sync.aligned.m16n8k16.row.col.f32." INPUT "." INPUT ".f32"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(w[i]), "r"(w[i + 1]));
}

INLINE void multiply(const uint *own, local const element *others, float *products) {
#pragma unroll
    for (int i = 0; i < SCORES; i++)
        products[i] = 0;
#pragma unroll
    for (int step = 0; step < WIDTH; step += 16)
#pragma unroll
        for (int line = 0; line < TILE_N; line += 16)
            multiply_square(own + step / 4, others + line * PITCH + step, false,
                            products + line / 2);
}

INLINE void add_weighted(float *weights, local const element *others, float *sums) {
    packed x;
    pack(weights, &x);
#pragma unroll
    for (int line = 0; line < TILE_N; line += 16)
#pragma unroll
        for (int column = 0; column < WIDTH; column += 16)
            multiply_square(x.parts[0] + line / 4, others + line * PITCH + column, true,
                            sums + column / 2);
}

/* Leave what merge.cl needs of one piece of the keys. */
INLINE void store_piece(const plan p, const job j, const softmax *s, const float *sums,
                        global float *partial) {
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const int query = j.first + get_first_row() + 8 * row;
        const int limit = query < p.queries ? p.value_width : 0;
        global float *to =
            partial + piece_offset(p, first_query(p, j.batch, j.head) + query, j.piece);
        float total = sum_total(s, row);
        if (limit && get_first_column() == 0)
            *(global pair *)to = (pair)(natural_peak(s, row), total);
#pragma unroll
        for (int column = 0; column < WIDTH; column += 8)
            if (column < limit)
                *(global pair *)(to + 2 + column + get_first_column()) =
                    (pair)(sums[column / 2 + 2 * row], sums[column / 2 + 2 * row + 1]) *
                    NUMBER_OF(p.boost);
    }
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#if SIDE == FORWARD
attention_mma(FORWARD_PARAMETERS, global float *restrict partial) {
    global const element *d_out = 0;
    global const record *records = 0;
#else
attention_mma(BACKWARD_PARAMETERS, global const record *restrict records) {
#endif
    local stage stages[2] __attribute__((aligned(128)));
    const operand queries = {q, p.q, p.queries, p.key_width}, keys = {k, p.k, p.keys, p.key_width};
    const operand values = {v, p.v, p.keys, p.value_width};
    const operand d_results = {d_out, p.d_out, p.queries, p.value_width};
    const operand first = SIDE == KEYS ? queries : keys, second = SIDE == KEYS ? d_results : values;

    job j;
    for (int turn = 0, parity = 0; find_job(p, &turn, &j);) {
        tile next = first_tile(p, j);
        copy_tile(p, first, second, records, j, next, stages + parity);
        uint own_first[COLUMNS / 2];
        load_own(SIDE == KEYS ? keys : queries, j, own_first);
        float sums[COLUMNS];
        clear(sums);
#if SIDE == FORWARD
        softmax s;
        begin_softmax(p, seeds, j, &s);
#else
        uint own_second[COLUMNS / 2];
        load_own(SIDE == KEYS ? values : d_results, j, own_second);
        record of_rows[2];
        load_own_records(p, records, j, of_rows);
        float value_sums[COLUMNS];
        clear(value_sums);
#endif

#pragma unroll 1
        for (bool has_more = true; has_more; parity ^= 1) {
            const tile t = next;
            local const stage *now = stages + parity;
            ASM("cp.async.wait_all;" ::: "memory");
            barrier(CLK_LOCAL_MEM_FENCE);
            if ((has_more = find_tile(p, j, &next)))
                copy_tile(p, first, second, records, j, next, stages + (parity ^ 1));

            /* A warp whose lines are all past the edge only helps to copy. */
            if (j.first + (int)get_local_id(0) / 32 * 16 >= (SIDE == KEYS ? p.keys : p.queries))
                continue;
            float weights[SCORES];
            multiply(own_first, now->first, weights);
            score(p, mask, j, 0, SIDE == KEYS ? t.head : j.head, t.line, weights);
#if SIDE == FORWARD
            soften(p, t.line, weights, &s);
            fade(&s, sums);
            add_weighted(weights, now->second, sums);
#else
            float gradients[SCORES];
            multiply(own_second, now->second, gradients);
            recover(p, of_rows, now->records + get_first_column(), weights);
            differentiate(p, j, t.line, of_rows, now->records + get_first_column(), weights,
                          gradients);
            if (SIDE == KEYS)
                add_weighted(weights, now->second, value_sums);
            add_weighted(gradients, now->first, sums);
#endif
        }
#if SIDE == FORWARD
        if (p.pieces > 1)
            store_piece(p, j, &s, sums, partial);
        else
            store_sums(sums, end_softmax(p, statistics, j, &s), j, out, p.out, p.queries,
                       p.value_width);
#else
        store_gradients(BACKWARD_ARGUMENTS, j, sums, value_sums);
#endif
    }
}
