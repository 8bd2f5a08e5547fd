/* Attention on any GPU, forward and backward.
 *
 * A group owns OWN lines, and takes the other side's in tiles of OTHER. It owns queries in the
 * forward pass and for their gradients, and keys for the gradients of keys and values. So each
 * result has one writer. Sixteen items share four owned lines: each has every sixteenth score of
 * those, and four neighbours in each band of 64 columns of their sums. Heads wider than BANDS such
 * bands take further tasks, which compute the scores again. */
#include "attention/group.cl"

#define OWN 64
#define OTHER (256 / (int)sizeof(number))
#define ACROSS (OTHER / 16)
#define COLUMNS (64 * BANDS)

/* Local memory holds either SLICE columns of both sides, or the weights and DEPTH other lines. */
#define SLICE (OTHER / 2)
#define DEPTH (SLICE / BANDS)
#define SLICE_PITCH (SLICE + 4)
#define WEIGHT_PITCH (OTHER + 4)
#define LOCAL_FOURS ((OWN * WEIGHT_PITCH + DEPTH * COLUMNS) / 4)

/* One head of one array. */
typedef struct {
    global const element *first;
    long line, depth;
    int lines, width;
} matrix;

INLINE matrix head_of(global const element *base, const view x, int batch, int head, int lines,
                      int width) {
    return (matrix){base + head_offset(x, batch, head), x.line, x.depth, lines, width};
}

INLINE int own_line(int i) { return get_local_id(0) / 16 * 4 + i; }
INLINE int other_line(int j) { return get_local_id(0) % 16 + 16 * j; }

/* Copy `lines` by `columns` elements to local memory, with zeros past the edges. */
INLINE void fetch(const matrix x, int line, int lines, int column, int columns, local four *to,
                  int pitch) {
    const int step = GROUP_ITEMS / columns, down = get_local_id(0) / columns;
    const int across = get_local_id(0) % columns;
    global const element *from = x.first + (line + down) * x.line + (column + across) * x.depth;
    int left = column + across < x.width ? x.lines - line - down : 0;
    UNROLL
    for (int i = 0; i < lines; i += step, from = step_pointer(from, step * x.line))
        ((local number *)to)[(down + i) * pitch + across] = i < left ? widen(*from) : 0;
}

/* The products of the owned lines from `own_first` on with the others from `other_first` on. */
INLINE void multiply(const matrix own, int own_first, const matrix other, int other_first,
                     local four *memory, number products[4][ACROSS]) {
    local four *others = memory + OWN * SLICE_PITCH / 4;
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++)
        products[i % 4][i / 4] = 0;
    int column = 0;
    do {
        meet();
        fetch(own, own_first, OWN, column, SLICE, memory, SLICE_PITCH);
        fetch(other, other_first, OTHER, column, SLICE, others, SLICE_PITCH);
        meet();
        UNROLL
        for (int step = 0; step < SLICE / 4; step++) {
            UNROLL
            for (int i = 0; i < 4 * ACROSS; i++) {
                four x = memory[own_line(i % 4) * (SLICE_PITCH / 4) + step];
                four y = others[other_line(i / 4) * (SLICE_PITCH / 4) + step];
                number sum = x.s1 * y.s1 + (x.s0 * y.s0 + products[i % 4][i / 4]);
                products[i % 4][i / 4] = x.s3 * y.s3 + (x.s2 * y.s2 + sum);
            }
        }
    } while ((column += SLICE) < own.width);
}

/* Add the other lines from `first` on, from `column` on, to the sums by these weights. */
INLINE void add_weighted(number weights[4][ACROSS], const matrix other, int first, int column,
                         local four *memory, four sums[4][BANDS]) {
    local four *others = memory + OWN * WEIGHT_PITCH / 4;
    meet();
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++)
        ((local number *)memory)[own_line(i % 4) * WEIGHT_PITCH + other_line(i / 4)] =
            weights[i % 4][i / 4];
#pragma unroll 1
    for (int line = 0; line < OTHER; line += DEPTH) {
        fetch(other, first + line, DEPTH, column, COLUMNS, others, COLUMNS);
        meet();
        UNROLL
        for (int step = 0; step < DEPTH; step += 4) {
            UNROLL
            for (int i = 0; i < 4 * BANDS; i++) {
                four w = memory[own_line(i % 4) * (WEIGHT_PITCH / 4) + (line + step) / 4];
                local const four *y = others + step * (COLUMNS / 4) + other_line(i / 4);
                four sum = w.s1 * y[COLUMNS / 4] + (w.s0 * y[0] + sums[i % 4][i / 4]);
                sums[i % 4][i / 4] = w.s3 * y[3 * COLUMNS / 4] + (w.s2 * y[COLUMNS / 2] + sum);
            }
        }
        meet();
    }
}

INLINE void clear(four sums[4][BANDS]) {
    UNROLL
    for (int i = 0; i < 4 * BANDS; i++)
        sums[i % 4][i / 4] = 0;
}

/* Store the sums of the owned lines from `first` on, in a head of `lines` by `width`. */
INLINE void store_sums(four sums[4][BANDS], global element *head, long stride, int first, int lines,
                       int column, int width) {
    UNROLL
    for (int i = 0; i < 4 * BANDS; i++) {
        int line = first + own_line(i % 4), across = column + 4 * other_line(i / 4);
        four sum = sums[i % 4][i / 4];
        UNROLL
        for (int j = 0; j < 4; j++, sum = sum.s1230)
            if (line < lines && across + j < width)
                head[line * stride + across + j] = narrow(sum.s0);
    }
}

/* The greatest, or else the sum, of what the sixteen items have for each of their lines. */
INLINE four combine(four x, bool takes_greatest, local four *memory) {
    meet();
    memory[get_local_id(0)] = x;
    meet();
    memory += get_local_id(0) / 16 * 16;
    x = memory[0];
    UNROLL
    for (int i = 1; i < 16; i++)
        x = takes_greatest ? fmax(x, memory[i]) : x + memory[i];
    return x;
}

INLINE four gather_four(const number *x) { return (four)(x[0], x[1], x[2], x[3]); }
INLINE number pick(four x, int i) { return i == 0 ? x.s0 : i == 1 ? x.s1 : i == 2 ? x.s2 : x.s3; }

#if SIDE == FORWARD

KERNEL void attention_tiled(FORWARD_PARAMETERS) {
    local four memory[LOCAL_FOURS];
    const int tiles = divide_up(p.queries, OWN), strips = divide_up(p.value_width, COLUMNS);
    EACH_TASK(index, (long)p.batches * p.heads * tiles * strips) {
        long batch = index;
        int column = split_off(&batch, strips) * COLUMNS;
        int first = (tiles - 1 - split_off(&batch, tiles)) * OWN, head = split_off(&batch, p.heads);
        matrix queries = head_of(q, p.q, batch, head, p.queries, p.key_width);
        matrix keys = head_of(k, p.k, batch, head / p.sharing, p.keys, p.key_width);
        matrix values = head_of(v, p.v, batch, head / p.sharing, p.keys, p.value_width);
        long row = first_query(p, batch, head), mask_offset = head_offset(p.mask, batch, head);

        number peaks[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, totals[4] = {0, 0, 0, 0};
        four sums[4][BANDS];
        clear(sums);
        int key = 0;
        do {
            number scores[4][ACROSS], highest[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
            multiply(queries, first, keys, key, memory, scores);
            UNROLL
            for (int i = 0; i < 4 * ACROSS; i++) {
                scores[i % 4][i / 4] = score_of(p, mask, mask_offset, first + own_line(i % 4),
                                                key + other_line(i / 4), scores[i % 4][i / 4]);
                highest[i % 4] = fmax(highest[i % 4], scores[i % 4][i / 4]);
            }
            four peak = fmax(gather_four(peaks), combine(gather_four(highest), true, memory));
            UNROLL
            for (int i = 0; i < 4; i++) {
                number shift = FINITE_PEAK(pick(peak, i)), fade = decay(peaks[i] - shift);
                uint seed = seeds ? seeds[row + min(first + own_line(i), p.queries - 1)] : 0;
                peaks[i] = pick(peak, i);
                totals[i] *= fade;
                UNROLL
                for (int j = 0; j < BANDS; j++)
                    sums[i][j] *= fade;
                UNROLL
                for (int j = 0; j < ACROSS; j++) {
                    totals[i] += scores[i][j] = decay(scores[i][j] - shift);
                    if (seeds)
                        scores[i][j] *= dropout_factor(p, seed, key + other_line(j));
                }
            }
            add_weighted(scores, values, key, column, memory, sums);
        } while ((key += OTHER) < count_visible(p, first + OWN));

        four total = combine(gather_four(totals), false, memory);
        UNROLL
        for (int i = 0; i < 4; i++) {
            number inverse = INVERSE(pick(total, i));
            UNROLL
            for (int j = 0; j < BANDS; j++)
                sums[i][j] *= inverse;
            if (column + other_line(0) == 0 && first + own_line(i) < p.queries)
                store_statistics(statistics, row + first + own_line(i), peaks[i], inverse);
        }
        store_sums(sums, out + head_offset(p.out, batch, head), p.out.line, first, p.queries,
                   column, p.value_width);
        meet();
    }
}

#else

/* Turn products into weights, and the gradients of those into the gradients of the products. */
INLINE void differentiate(const plan p, global const void *mask, global const record *records,
                          int batch, int head, int own_first, int other_first,
                          number products[4][ACROSS], number gradients[4][ACROSS]) {
    records += first_record(p, batch, head);
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++) {
        int own = own_first + own_line(i % 4), other = other_first + other_line(i / 4);
        int query = SIDE == KEYS ? other : own, key = SIDE == KEYS ? own : other;
        number score = score_of(p, mask, head_offset(p.mask, batch, head), query, key,
                                products[i % 4][i / 4]);
        number weight = decay(score - records[query].peak) * records[query].inverse;
        number factor = p.drops ? dropout_factor(p, records[query].seed, key) : 1;
        products[i % 4][i / 4] = weight * factor;
        gradients[i % 4][i / 4] = weight * NUMBER_OF(p.scale) *
                                  (gradients[i % 4][i / 4] * factor - records[query].delta);
    }
}

#if SIDE == QUERIES

KERNEL void attention_tiled(BACKWARD_PARAMETERS, global const record *restrict records) {
    local four memory[LOCAL_FOURS];
    const int tiles = divide_up(p.queries, OWN), strips = divide_up(p.key_width, COLUMNS);
    EACH_TASK(index, (long)p.batches * p.heads * tiles * strips) {
        long batch = index;
        int column = split_off(&batch, strips) * COLUMNS;
        int first = (tiles - 1 - split_off(&batch, tiles)) * OWN, head = split_off(&batch, p.heads);
        matrix queries = head_of(q, p.q, batch, head, p.queries, p.key_width);
        matrix d_results = head_of(d_out, p.d_out, batch, head, p.queries, p.value_width);
        matrix keys = head_of(k, p.k, batch, head / p.sharing, p.keys, p.key_width);
        matrix values = head_of(v, p.v, batch, head / p.sharing, p.keys, p.value_width);

        four sums[4][BANDS];
        clear(sums);
        int key = 0;
        do {
            number products[4][ACROSS], gradients[4][ACROSS];
            multiply(queries, first, keys, key, memory, products);
            multiply(d_results, first, values, key, memory, gradients);
            differentiate(p, mask, records, batch, head, first, key, products, gradients);
            add_weighted(gradients, keys, key, column, memory, sums);
        } while ((key += OTHER) < count_visible(p, first + OWN));
        store_sums(sums, dq + head_offset(p.dq, batch, head), p.dq.line, first, p.queries, column,
                   p.key_width);
    }
}

#else

KERNEL void attention_tiled(BACKWARD_PARAMETERS, global const record *restrict records) {
    local four memory[LOCAL_FOURS];
    const int tiles = divide_up(p.keys, OWN), key_heads = p.heads / p.sharing;
    const int strips = divide_up(max(p.key_width, p.value_width), COLUMNS);
    EACH_TASK(index, (long)p.batches * key_heads * tiles * strips) {
        long batch = index;
        int column = split_off(&batch, strips) * COLUMNS, first = split_off(&batch, tiles) * OWN;
        int key_head = split_off(&batch, key_heads), head = key_head * p.sharing;
        matrix keys = head_of(k, p.k, batch, key_head, p.keys, p.key_width);
        matrix values = head_of(v, p.v, batch, key_head, p.keys, p.value_width);

        four key_sums[4][BANDS], value_sums[4][BANDS];
        clear(key_sums);
        clear(value_sums);
        /* Keys that no query sees take the last tile of queries, which adds nothing. */
        const int start = p.is_causal ? min(first, (p.queries - 1) / OTHER * OTHER) : 0;
        int query = start;
        do {
            matrix queries = head_of(q, p.q, batch, head, p.queries, p.key_width);
            matrix d_results = head_of(d_out, p.d_out, batch, head, p.queries, p.value_width);
            number products[4][ACROSS], gradients[4][ACROSS];
            multiply(keys, first, queries, query, memory, products);
            multiply(values, first, d_results, query, memory, gradients);
            differentiate(p, mask, records, batch, head, first, query, products, gradients);
            add_weighted(products, d_results, query, column, memory, value_sums);
            add_weighted(gradients, queries, query, column, memory, key_sums);
            query += OTHER;
            head += query >= p.queries;
            query = query >= p.queries ? start : query;
        } while (head < (key_head + 1) * p.sharing);
        store_sums(key_sums, dk + head_offset(p.dk, batch, key_head), p.dk.line, first, p.keys,
                   column, p.key_width);
        store_sums(value_sums, dv + head_offset(p.dv, batch, key_head), p.dv.line, first, p.keys,
                   column, p.value_width);
    }
}

#endif
#endif
