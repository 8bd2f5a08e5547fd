/* Attention by Hopper's warpgroup instructions, forward and backward. */
#include "attention/products.cl"

#if SIDE == FORWARD

/* Turn the products with the keys from `key` on, once they have come, into weights. */
INLINE void find_weights(const plan p, global const void *mask, const job j, int consumer, int key,
                         feed *keys, float *scores, softmax *s) {
    pin(scores, SCORES);
    release_tile(keys);
    score(p, mask, j, consumer, j.head, key, scores);
    soften(p, key, scores, s);
}

INLINE void finish_values(feed *values, float *sums) {
    FINISH_ALL_BUT(0);
    pin(sums, COLUMNS);
    release_tile(values);
}

INLINE void consume(FORWARD_PARAMETERS, int consumer, feed queries, feed keys, feed values) {
    job j;
    for (int turn = 0; find_job(p, &turn, &j);) {
        float sums[COLUMNS];
        packed weights;
        softmax s;
        begin_softmax(p, seeds, j, &s);
        clear(sums);
        await_tile(&queries);

        /* Float32 takes every tile in this loop, and 16 bits take only the first. */
        int key = 0;
#pragma unroll 1
        do {
            float scores[SCORES];
            await_tile(&keys);
            start_products(&queries, consumer, &keys, scores);
            FINISH_ALL_BUT(0);
            find_weights(p, mask, j, consumer, key, &keys, scores, &s);
            pack(scores, &weights);
            await_tile(&values);
            if (PARTS > 1) {
                fade(&s, sums);
                start_weighted(&weights, &values, sums);
                finish_values(&values, sums);
            }
        } while ((key += TILE_N) < j.end && PARTS > 1);

        /* In 16 bits, a tile's weights are found while the last one's values are added. */
#pragma unroll 1
        for (; PARTS == 1 && key < j.end; key += TILE_N) {
            float scores[SCORES];
            await_tile(&keys);
            start_products(&queries, consumer, &keys, scores);
            start_weighted(&weights, &values, sums);
            FINISH_ALL_BUT(1);
            find_weights(p, mask, j, consumer, key, &keys, scores, &s);
            pin(scores, SCORES);
            await_next_tile(values); /* its loop keeps the assembler from hoisting the next wait */
            finish_values(&values, sums);
            fade(&s, sums);
            pack(scores, &weights);
        }
        release_tile(&queries);
        if (PARTS == 1)
            start_weighted(&weights, &values, sums);
        float2 factors = end_softmax(p, statistics, j, &s);
        if (PARTS == 1)
            finish_values(&values, sums);
        store_sums(sums, factors, j, out, p.out, p.queries, p.value_width);
    }
}

#else

/* `shelf` has the records of each stage's queries, on the side of the keys. */
INLINE void consume(BACKWARD_PARAMETERS, global const record *records, local const record *shelf,
                    int consumer, feed own_first, feed other_first, feed other_second,
                    feed own_second) {
    job j;
    for (int turn = 0; find_job(p, &turn, &j);) {
        record of_rows[2];
        load_own_records(p, records, j, of_rows);
        float sums[COLUMNS], value_sums[COLUMNS];
        clear(sums);
        clear(value_sums);
        await_tile(&own_first);
        await_tile(&own_second);

        tile t = first_tile(p, j);
#pragma unroll 1
        do {
            local const record *of_columns =
                shelf + other_first.r.stage * TILE_N + get_first_column();
            float weights[SCORES], gradients[SCORES];
            await_tile(&other_first);
            start_products(&own_first, consumer, &other_first, weights);
            await_tile(&other_second);
            start_products(&own_second, consumer, &other_second, gradients);
            FINISH_ALL_BUT(1);
            pin(weights, SCORES);
            score(p, mask, j, consumer, SIDE == KEYS ? t.head : j.head, t.line, weights);
            recover(p, of_rows, of_columns, weights);
            pin(weights, SCORES);
            FINISH_ALL_BUT(0);
            pin(gradients, SCORES);
            if (SIDE == QUERIES)
                release_tile(&other_second);
            differentiate(p, j, t.line, of_rows, of_columns, weights, gradients);

            packed first, second;
            if (SIDE == KEYS) {
                pack(weights, &first);
                start_weighted(&first, &other_second, value_sums);
            }
            pack(gradients, &second);
            start_weighted(&second, &other_first, sums);
            FINISH_ALL_BUT(0);
            pin(sums, COLUMNS);
            if (SIDE == KEYS) {
                pin(value_sums, COLUMNS);
                release_tile(&other_second);
            }
            release_tile(&other_first);
        } while (find_tile(p, j, &t));
        release_tile(&own_first);
        release_tile(&own_second);
        store_gradients(BACKWARD_ARGUMENTS, j, sums, value_sums);
    }
}

#endif

/* `maps` has room for four tensor maps for each group. */
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#if SIDE == FORWARD
attention_wgmma(FORWARD_PARAMETERS, global uchar *maps) {
    global const element *d_out = 0;
    global const record *records = 0;
#else
attention_wgmma(BACKWARD_PARAMETERS, global uchar *maps, global const record *restrict records) {
#endif
    local uchar memory[RING_BYTES] __attribute__((aligned(BLOCK_ALIGNMENT)));
    local uint drafts[OPERANDS][MAP_BYTES / 4] __attribute__((aligned(MAP_BYTES)));
    local record shelf[SIDE == KEYS ? OTHER_STAGES * TILE_N : 1] __attribute__((aligned(16)));
    local ulong barriers[2 * STAGES];
    open_ring(barriers, 1);
#define FEED(operand) feed_of(operand, SHARED_ADDRESS(memory), SHARED_ADDRESS(barriers))

    const int consumer = get_warpgroup() - 1;
    if (consumer >= 0) {
        if (CONSUMERS > 1)
            ASM(SM90A "setmaxnreg.inc.sync.aligned.u32 %0;\n" ::"n"(CONSUMERS == 2 ? 240 : 160));
#if SIDE == FORWARD
        consume(FORWARD_ARGUMENTS, consumer, FEED(OWN_FIRST), FEED(OTHER_FIRST),
                FEED(OTHER_SECOND));
#else
        consume(BACKWARD_ARGUMENTS, records, shelf, consumer, FEED(OWN_FIRST), FEED(OTHER_FIRST),
                FEED(OTHER_SECOND), FEED(OWN_SECOND));
#endif
    } else {
        if (CONSUMERS > 1)
            ASM(SM90A "setmaxnreg.dec.sync.aligned.u32 %0;\n" ::"n"(CONSUMERS == 2 ? 24 : 32));
#define PRODUCE(operand, base, x)                                                             \
    if (get_local_id(0) / 32 == (operand) && (operand) < OPERANDS)                            \
    produce(p, FEED(operand), base, x, drafts[(operand) % OPERANDS],                          \
            maps + (get_group_id(0) * 4 + (operand)) * MAP_BYTES, records, SHARED_ADDRESS(shelf))
        PRODUCE(SIDE == KEYS ? OTHER_FIRST : OWN_FIRST, q, p.q);
        PRODUCE(SIDE == KEYS ? OWN_FIRST : OTHER_FIRST, k, p.k);
        PRODUCE(SIDE == KEYS ? OWN_SECOND : OTHER_SECOND, v, p.v);
        PRODUCE(SIDE == KEYS ? OTHER_SECOND : OWN_SECOND, d_out, p.d_out);
    }
}
