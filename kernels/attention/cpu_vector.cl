/* Attention of a few queries on a CPU: one pass over the keys and the values, in their own order.
 * The queries of a head take each block of keys in turn, while it is in the cache. */
#include "attention/lanes.cl"

#define VECTORS (VECTOR_WIDEST / WIDTH)

/* The keys that are read side by side, and the vectors of a value. */
#define STREAMS 4

/* A query, and its softmax so far. Each lane of `total` counts its own keys. */
typedef struct {
    numbers query[VECTORS], sums[VECTORS], total;
    number peak;
} row;

typedef union {
    numbers all[CPU_BLOCK / WIDTH];
    number each[CPU_BLOCK];
} block;

/* The query's products with WIDTH keys, one in each lane. Those past `count` repeat the last. */
OUTLINE numbers multiply(const row *state, global const element *keys, long line, long depth,
                         int count, int width) {
    numbers products[WIDTH];
    for (int first = 0; first < WIDTH; first += STREAMS) {
        numbers sums[STREAMS] = {0};
        for (int at = 0; at < width; at += WIDTH) {
#pragma unroll
            for (int i = 0; i < STREAMS; i++)
                sums[i] +=
                    state->query[at / WIDTH] *
                    load(keys + min(first + i, count - 1) * line + at * depth, depth, width - at);
        }
#pragma unroll
        for (int i = 0; i < STREAMS && i < WIDTH; i++)
            products[first + i] = sums[i];
    }
#pragma unroll
    for (int left = WIDTH / 2; left > 0; left /= 2) {
#pragma unroll
        for (int i = 0; i < left; i++) {
            numbers x = products[2 * i], y = products[2 * i + 1];
            products[i] = (numbers)(x.even, y.even) + (numbers)(x.odd, y.odd);
        }
    }
    return products[0];
}

OUTLINE void add_weighted(row *state, numbers fade, const number *weights,
                          global const element *values, long line, long depth, int count,
                          int width) {
    for (int at = 0; at < width; at += STREAMS * WIDTH) {
        numbers sums[STREAMS] = {0};
        for (int key = 0; key < count; key++) {
#pragma unroll
            for (int i = 0; i < STREAMS; i++)
                if (at + i * WIDTH < width)
                    sums[i] += weights[key] * load(values + key * line + (at + i * WIDTH) * depth,
                                                   depth, width - at - i * WIDTH);
        }
#pragma unroll
        for (int i = 0; i < STREAMS; i++)
            state->sums[at / WIDTH + i] = state->sums[at / WIDTH + i] * fade + sums[i];
    }
}

/* Take `count` keys from `first` on into one query's row. */
INLINE void attend(FORWARD_PARAMETERS, int batch, int head, int query, int first, int count,
                   row *state) {
    block weights;
    for (int i = 0; i < count; i += WIDTH)
        weights.all[i / WIDTH] = multiply(state, k + (first + i) * p.k.line, p.k.line, p.k.depth,
                                          count - i, p.key_width);
    number peak = state->peak;
    for (int i = 0; i < round_up(count, WIDTH); i++) {
        weights.each[i] =
            score_of(p, mask, head_offset(p.mask, batch, head), query, first + i, weights.each[i]);
        peak = weights.each[i] > peak ? weights.each[i] : peak;
    }

    numbers fade = decay(state->peak - FINITE_PEAK(peak));
    state->peak = peak;
    state->total *= fade;
    for (int i = 0; i * WIDTH < count; i++)
        state->total += weights.all[i] = decay(weights.all[i] - FINITE_PEAK(peak));
    for (int i = 0; seeds && i < count; i++)
        weights.each[i] *=
            dropout_factors(p, draw(seeds[first_query(p, batch, head) + query], first + i)).s0;
    add_weighted(state, fade, weights.each, v + first * p.v.line, p.v.line, p.v.depth, count,
                 p.value_width);
}

OUTLINE void attend_head(FORWARD_PARAMETERS, int batch, int head) {
    row rows[CPU_FEW_QUERIES];
    q += head_offset(p.q, batch, head);
    k += head_offset(p.k, batch, head / p.sharing);
    v += head_offset(p.v, batch, head / p.sharing);
    for (int i = 0; i < p.queries; i++) {
        rows[i] = (row){.peak = -INFINITY};
        for (int at = 0; at < p.key_width; at += WIDTH)
            rows[i].query[at / WIDTH] =
                load(q + i * p.q.line + at * p.q.depth, p.q.depth, p.key_width - at);
    }
    for (int key = 0; key < p.keys; key += CPU_BLOCK)
        for (int i = 0; i < p.queries; i++)
            attend(FORWARD_ARGUMENTS, batch, head, i, key,
                   min(count_visible(p, i + 1) - key, CPU_BLOCK), rows + i);

    out += head_offset(p.out, batch, head);
    for (int i = 0; i < p.queries; i++) {
        lanewise totals = {rows[i].total};
        number total = 0;
        for (int lane = 0; lane < WIDTH; lane++)
            total += totals.lane[lane];
        number inverse = INVERSE(total);
        for (int at = 0; at < p.value_width; at += WIDTH)
            store_first(rows[i].sums[at / WIDTH] * inverse, out + i * p.out.line + at,
                        p.value_width - at);
        if (statistics)
            vstore2((GLUE(NUMBER, 2))(FINITE_PEAK(rows[i].peak), inverse),
                    first_query(p, batch, head) + i, statistics);
    }
}

KERNEL void attention_vector(FORWARD_PARAMETERS) {
    for (long head = get_group_id(0); head < (long)p.batches * p.heads; head += get_num_groups(0))
        attend_head(FORWARD_ARGUMENTS, head / p.heads, head % p.heads);
}
