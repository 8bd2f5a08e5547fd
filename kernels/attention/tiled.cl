/* Attention on any GPU, forward and backward.
 *
 * A group owns OWN lines, and takes the other side's in tiles of OTHER. It owns queries in the
 * forward pass and for their gradients, and keys for the gradients of keys and values. So each
 * result has one writer. A team of sixteen items shares four owned lines: each has every sixteenth
 * score of those, and four neighbours in each band of 64 columns of their sums. Heads wider than
 * BANDS such bands take further tasks, which compute the scores again. Inner loops are unrolled by
 * STEPS. */
#include "attention/group.cl"

#define OWN 64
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

/* The item's number, as if it changed with the `turn` of a loop. Intel's compiler would otherwise
 * keep every address that depends on it in a register of its own, and spill the sums. */
INLINE uint get_item_anew(const plan p, int turn) {
    return get_local_id(0) + (IS_CRAMPED ? turn & p.zero : 0);
}

/* Neighbouring items are in two teams by turns. NVIDIA's local memory serves them faster so. */
INLINE int get_team(uint item) { return item / 32 * 2 + item % 2; }
INLINE int own_line(uint item, int i) { return 4 * get_team(item) + i; }
INLINE int other_line(uint item, int j) { return item / 2 % 16 + 16 * j; }

/* Copy `lines` by `columns` elements to local memory, with zeros past the edges. */
INLINE void fetch(uint item, const matrix x, int line, int lines, int column, int columns,
                  local four *to, int pitch) {
    const int step = GROUP_ITEMS / columns, down = item / columns;
    const int across = item % columns;
    global const element *from = x.first + (line + down) * x.line + (column + across) * x.depth;
    int left = column + across < x.width ? x.lines - line - down : 0;
    UNROLL
    for (int i = 0; i < lines; i += step, from = step_pointer(from, step * x.line))
        ((local number *)to)[(down + i) * pitch + across] = i < left ? widen(*from) : 0;
}

INLINE void clear_products(number products[4][ACROSS]) {
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++)
        products[i % 4][i / 4] = 0;
}

/* The products of the owned lines from `own_first` on with the others from `other_first` on. */
INLINE void multiply(uint item, const matrix own, int own_first, const matrix other,
                     int other_first, local four *memory, number products[4][ACROSS]) {
    local four *others = memory + OWN * SLICE_PITCH / 4;
    clear_products(products);
    int column = 0;
    do {
        meet();
        fetch(item, own, own_first, OWN, column, SLICE, memory, SLICE_PITCH);
        fetch(item, other, other_first, OTHER, column, SLICE, others, SLICE_PITCH);
        meet();
#pragma unroll STEPS
        for (int step = 0; step < SLICE / 4; step++) {
            UNROLL
            for (int i = 0; i < 4 * ACROSS; i++) {
                four x = memory[own_line(item, i % 4) * (SLICE_PITCH / 4) + step];
                four y = others[other_line(item, i / 4) * (SLICE_PITCH / 4) + step];
                number sum = x.s1 * y.s1 + (x.s0 * y.s0 + products[i % 4][i / 4]);
                products[i % 4][i / 4] = x.s3 * y.s3 + (x.s2 * y.s2 + sum);
            }
        }
    } while ((column += SLICE) < own.width);
}

/* Add the other lines from `first` on, from `column` on, to the sums by these weights. */
INLINE void add_weighted(uint item, number weights[4][ACROSS], const matrix other, int first,
                         int column, local four *memory, four sums[4][BANDS]) {
    local four *others = memory + OWN * WEIGHT_PITCH / 4;
    meet();
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++)
        ((local number *)memory)[own_line(item, i % 4) * WEIGHT_PITCH + other_line(item, i / 4)] =
            weights[i % 4][i / 4];
#pragma unroll 1
    for (int line = 0; line < OTHER; line += DEPTH) {
        fetch(item, other, first + line, DEPTH, column, COLUMNS, others, COLUMNS);
        meet();
#pragma unroll STEPS
        for (int step = 0; step < DEPTH; step += 4) {
            UNROLL
            for (int i = 0; i < 4 * BANDS; i++) {
                four w = memory[own_line(item, i % 4) * (WEIGHT_PITCH / 4) + (line + step) / 4];
                local const four *y = others + step * (COLUMNS / 4) + other_line(item, i / 4);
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
INLINE void store_sums(uint item, four sums[4][BANDS], global element *head, long stride, int first,
                       int lines, int column, int width) {
    UNROLL
    for (int i = 0; i < 4 * BANDS; i++) {
        int line = first + own_line(item, i % 4), across = column + 4 * other_line(item, i / 4);
        four sum = sums[i % 4][i / 4];
        UNROLL
        for (int j = 0; j < 4; j++, sum = sum.s1230)
            if (line < lines && across + j < width)
                head[line * stride + across + j] = narrow(sum.s0);
    }
}

/* The greatest, or else the sum, of what a team has for each of its lines. */
INLINE four combine(uint item, four x, bool takes_greatest, local four *memory) {
    meet();
    memory += 17 * get_team(item);
    memory[other_line(item, 0)] = x;
    meet();
    x = memory[0];
#pragma unroll 3
    for (int i = 1; i < 16; i++)
        x = takes_greatest ? fmax(x, memory[i]) : x + memory[i];
    return x;
}

INLINE four gather_four(const number *x) { return (four)(x[0], x[1], x[2], x[3]); }
INLINE number pick(four x, int i) { return i == 0 ? x.s0 : i == 1 ? x.s1 : i == 2 ? x.s2 : x.s3; }

INLINE int query_of(int own, int other) { return SIDE == KEYS ? other : own; }
INLINE int key_of(int own, int other) { return SIDE == KEYS ? own : other; }

/* Turn products into scores. Those that are hidden or past an edge become minus infinity. */
INLINE void score(uint item, const plan p, global const void *mask, int batch, int head,
                  int own_first, int other_first, number scores[4][ACROSS]) {
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++)
        scores[i % 4][i / 4] *= NUMBER_OF(p.scale);
    if (p.mask_kind) {
        UNROLL
        for (int i = 0; i < 4 * ACROSS; i++) {
            int own = own_first + own_line(item, i % 4),
                other = other_first + other_line(item, i / 4);
            long at = head_offset(p.mask, batch, head) +
                      min(query_of(own, other), p.queries - 1) * p.mask.line +
                      min(key_of(own, other), p.keys - 1) * p.mask.depth;
            scores[i % 4][i / 4] += read_mask(mask, p.mask_kind, at);
        }
    }
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++) {
        int own = own_first + own_line(item, i % 4), other = other_first + other_line(item, i / 4);
        int query = query_of(own, other);
        if (key_of(own, other) >= count_visible(p, query + 1) ||
            (SIDE == KEYS && query >= p.queries))
            scores[i % 4][i / 4] = -INFINITY;
    }
}

#if SIDE == FORWARD

KERNEL void attention_tiled(FORWARD_PARAMETERS) {
    local four memory[LOCAL_FOURS];
    uint item = get_local_id(0);
    const int tiles = divide_up(p.queries, OWN), strips = divide_up(p.value_width, COLUMNS);
    EACH_TASK(index, (long)p.batches * p.heads * tiles * strips) {
        long batch = index;
        int column = split_off(&batch, strips) * COLUMNS;
        int first = (tiles - 1 - split_off(&batch, tiles)) * OWN, head = split_off(&batch, p.heads);
        matrix queries = head_of(q, p.q, batch, head, p.queries, p.key_width);
        matrix keys = head_of(k, p.k, batch, head / p.sharing, p.keys, p.key_width);
        matrix values = head_of(v, p.v, batch, head / p.sharing, p.keys, p.value_width);
        long row = first_query(p, batch, head);

        number peaks[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, totals[4] = {0, 0, 0, 0};
        four sums[4][BANDS];
        clear(sums);
        int key = 0;
        do {
            item = get_item_anew(p, key);
            number scores[4][ACROSS], highest[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
            multiply(item, queries, first, keys, key, memory, scores);
            score(item, p, mask, batch, head, first, key, scores);
            UNROLL
            for (int i = 0; i < 4 * ACROSS; i++)
                highest[i % 4] = fmax(highest[i % 4], scores[i % 4][i / 4]);
            four peak = fmax(gather_four(peaks), combine(item, gather_four(highest), true, memory));
            UNROLL
            for (int i = 0; i < 4; i++) {
                number shift = FINITE_PEAK(pick(peak, i)), fade = decay(peaks[i] - shift);
                uint seed = seeds ? seeds[row + min(first + own_line(item, i), p.queries - 1)] : 0;
                peaks[i] = pick(peak, i);
                totals[i] *= fade;
                UNROLL
                for (int j = 0; j < BANDS; j++)
                    sums[i][j] *= fade;
                UNROLL
                for (int j = 0; j < ACROSS; j++) {
                    totals[i] += scores[i][j] = decay(scores[i][j] - shift);
                    if (seeds)
                        scores[i][j] *= dropout_factor(p, seed, key + other_line(item, j));
                }
            }
            add_weighted(item, scores, values, key, column, memory, sums);
        } while ((key += OTHER) < count_visible(p, first + OWN));

        four total = combine(item, gather_four(totals), false, memory);
        UNROLL
        for (int i = 0; i < 4; i++) {
            number inverse = INVERSE(pick(total, i));
            UNROLL
            for (int j = 0; j < BANDS; j++)
                sums[i][j] *= inverse;
            if (column + other_line(item, 0) == 0 && first + own_line(item, i) < p.queries)
                store_statistics(statistics, row + first + own_line(item, i), peaks[i], inverse);
        }
        store_sums(item, sums, out + head_offset(p.out, batch, head), p.out.line, first, p.queries,
                   column, p.value_width);
        meet();
    }
}

#else

/* Turn products into weights, and the gradients of those into the gradients of the products. */
INLINE void differentiate(uint item, const plan p, global const void *mask,
                          global const record *records, int batch, int head, int own_first,
                          int other_first, number products[4][ACROSS],
                          number gradients[4][ACROSS]) {
    records += first_record(p, batch, head);
    score(item, p, mask, batch, head, own_first, other_first, products);
    UNROLL
    for (int i = 0; i < 4 * ACROSS; i++) {
        int own = own_first + own_line(item, i % 4), other = other_first + other_line(item, i / 4);
        int query = query_of(own, other), key = key_of(own, other);
        number weight =
            decay(products[i % 4][i / 4] - records[query].peak) * records[query].inverse;
        number factor = p.drops ? dropout_factor(p, records[query].seed, key) : 1;
        products[i % 4][i / 4] = weight * factor;
        gradients[i % 4][i / 4] =
            weight * NUMBER_OF(p.scale) * (gradients[i % 4][i / 4] * factor - records[query].delta);
    }
}

#if SIDE == QUERIES

KERNEL void attention_tiled(BACKWARD_PARAMETERS, global const record *restrict records) {
    local four memory[LOCAL_FOURS];
    uint item = get_local_id(0);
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
            item = get_item_anew(p, key);
            number products[4][ACROSS], gradients[4][ACROSS];
            multiply(item, queries, first, keys, key, memory, products);
            multiply(item, d_results, first, values, key, memory, gradients);
            differentiate(item, p, mask, records, batch, head, first, key, products, gradients);
            add_weighted(item, gradients, keys, key, column, memory, sums);
        } while ((key += OTHER) < count_visible(p, first + OWN));
        store_sums(item, sums, dq + head_offset(p.dq, batch, head), p.dq.line, first, p.queries,
                   column, p.key_width);
    }
}

#else

/* With few registers, each of the two gradients has a launch of its own. */
#define FOR_KEYS (!IS_CRAMPED || PASS == 0)
#define FOR_VALUES (!IS_CRAMPED || PASS == 1)

KERNEL void attention_tiled(BACKWARD_PARAMETERS, global const record *restrict records) {
    local four memory[LOCAL_FOURS];
    uint item = get_local_id(0);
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
            item = get_item_anew(p, query);
            matrix queries = head_of(q, p.q, batch, head, p.queries, p.key_width);
            matrix d_results = head_of(d_out, p.d_out, batch, head, p.queries, p.value_width);
            number products[4][ACROSS], gradients[4][ACROSS];
            multiply(item, keys, first, queries, query, memory, products);
            if (FOR_KEYS)
                multiply(item, values, first, d_results, query, memory, gradients);
            else
                clear_products(gradients);
            differentiate(item, p, mask, records, batch, head, first, query, products, gradients);
            if (FOR_VALUES)
                add_weighted(item, products, d_results, query, column, memory, value_sums);
            if (FOR_KEYS)
                add_weighted(item, gradients, queries, query, column, memory, key_sums);
            query += OTHER;
            head += query >= p.queries;
            query = query >= p.queries ? start : query;
        } while (head < (key_head + 1) * p.sharing);
        if (FOR_KEYS)
            store_sums(item, key_sums, dk + head_offset(p.dk, batch, key_head), p.dk.line, first,
                       p.keys, column, p.key_width);
        if (FOR_VALUES)
            store_sums(item, value_sums, dv + head_offset(p.dv, batch, key_head), p.dv.line, first,
                       p.keys, column, p.value_width);
    }
}

#endif
#endif
