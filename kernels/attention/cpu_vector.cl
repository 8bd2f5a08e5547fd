/* Attention of a few queries on a CPU: one pass over the keys and the values, in their own order.
 * The queries of a head take each block of keys in turn, while it is in the cache. */
#include "attention/lanes.cl"

#define VECTORS (VECTOR_WIDEST / WIDTH)

INLINE number add_lanes(numbers x) {
    lanewise each = {x};
#pragma unroll
    for (int width = WIDTH / 2; width > 0; width /= 2)
#pragma unroll
        for (int i = 0; i < width; i++)
            each.lane[i] += each.lane[i + width];
    return each.lane[0];
}

typedef struct {
    numbers query[VECTORS], sums[VECTORS], total;
    number peak;
} row;

/* Take `count` keys from `first` on into one query's row. */
INLINE void attend(FORWARD_PARAMETERS, int batch, int head, int query, int first, int count,
                   row *state) {
    union {
        numbers all[CPU_BLOCK / WIDTH];
        number each[CPU_BLOCK];
    } weights;
    number peak = state->peak;
    for (int i = 0; i < CPU_BLOCK / WIDTH; i++)
        weights.all[i] = -INFINITY;
    for (int i = 0; i < count; i++) {
        numbers products = 0;
        for (int at = 0; at < p.key_width; at += WIDTH)
            products += state->query[at / WIDTH] * load(k + (first + i) * p.k.line + at * p.k.depth,
                                                        p.k.depth, p.key_width - at);
        weights.each[i] = score_of(p, mask, head_offset(p.mask, batch, head), query, first + i,
                                   add_lanes(products));
        peak = weights.each[i] > peak ? weights.each[i] : peak;
    }

    numbers fade = decay(state->peak - FINITE_PEAK(peak));
    state->peak = peak;
    state->total *= fade;
    for (int i = 0; i < CPU_BLOCK / WIDTH; i++)
        state->total += weights.all[i] = decay(weights.all[i] - FINITE_PEAK(peak));
    for (int i = 0; seeds && i < count; i++)
        weights.each[i] *=
            dropout_factors(p, draw(seeds[first_query(p, batch, head) + query], first + i)).s0;

    numbers sums[VECTORS];
    for (int at = 0; at < p.value_width; at += WIDTH)
        sums[at / WIDTH] = 0;
    for (int i = 0; i < count; i++)
        for (int at = 0; at < p.value_width; at += WIDTH)
            sums[at / WIDTH] += weights.each[i] * load(v + (first + i) * p.v.line + at * p.v.depth,
                                                       p.v.depth, p.value_width - at);
    for (int at = 0; at < p.value_width; at += WIDTH)
        state->sums[at / WIDTH] = state->sums[at / WIDTH] * fade + sums[at / WIDTH];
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
        number total = add_lanes(rows[i].total), inverse = INVERSE(total);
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
