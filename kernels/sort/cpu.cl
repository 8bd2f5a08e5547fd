/* The CPU's shape of the sort: an item counts and moves a whole chunk, with no barriers. */

#include "sort/keys.cl"

INLINE void count_digits(const global Element *input, long first, long end, int pass,
                         const Plan *plan, long *counts) {
    for (int digit = 0; digit < DIGITS; digit++)
        counts[digit] = 0;
    for (long i = first; i < end; i++)
        counts[digit_of(input[i], pass, plan)]++;
}

/* With no `indices`, the elements are still where they began. */
INLINE void move(const global Element *input, const global long *indices, global Element *out,
                 global long *out_indices, Chunk chunk, int pass, const Plan *plan, long *next) {
    for (long i = chunk.first; i < chunk.end; i++) {
        Element element = input[i];
        long to = next[digit_of(element, pass, plan)]++;
        out[to] = element;
        if (out_indices)
            out_indices[to] = indices ? indices[i] : i - chunk.row_start;
    }
}

kernel void sort_count(const global Element *input, global long *histograms, Plan plan) {
    Chunk chunk = chunk_of(get_global_id(0), &plan);
    long counts[DIGITS];
    count_digits(input + plan.offset, chunk.first, chunk.end, plan.pass, &plan, counts);
    for (int digit = 0; digit < DIGITS; digit++)
        histograms[chunk.histogram + digit * plan.chunks] = counts[digit];
}

kernel void sort_move(const global Element *input, const global long *indices, global Element *out,
                      global long *out_indices, const global long *ends, Plan plan) {
    Chunk chunk = chunk_of(get_global_id(0), &plan);
    long next[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++)
        next[digit] = run_start(ends, chunk, digit, &plan);
    move(input + plan.offset, indices, out, out_indices, chunk, plan.pass, &plan, next);
}

/* For a few elements, counting those that belong before each is quicker than 256 counters. */
INLINE void sort_by_rank(const global Element *input, global Element *out, global long *out_indices,
                         long start, const Plan *plan) {
    Element keys[FEW];
    int length = plan->length;
    for (int i = 0; i < length; i++)
        keys[i] = key_of(input[start + i], plan);
    for (int i = 0; i < length; i++) {
        int rank = 0;
        for (int j = 0; j < length; j++)
            rank += j < i ? !is_below(keys[i], keys[j]) : is_below(keys[j], keys[i]);
        out[start + rank] = input[start + i];
        if (out_indices)
            out_indices[start + rank] = i;
    }
}

/* Every pass of whole rows. They alternate between the outputs and the scratch buffers, and end in the
 * first. */
kernel void sort_rows(const global Element *input, global Element *out, global long *out_indices,
                      global Element *scratch, global long *scratch_indices, Plan plan) {
    long share = (plan.rows + get_global_size(0) - 1) / get_global_size(0);
    long first = get_global_id(0) * share;
    for (long row = first; row < min(first + share, plan.rows); row++) {
        long start = row * plan.length, next[DIGITS];
        if (plan.length <= FEW) {
            sort_by_rank(input + plan.offset, out, out_indices, start, &plan);
            continue;
        }
        Chunk chunk = {start, start, start + plan.length, 0};
        const global Element *from = input + plan.offset;
        const global long *from_indices = 0;
        for (int pass = 0; pass < plan.passes; pass++) {
            count_digits(from, chunk.first, chunk.end, pass, &plan, next);
            for (long digit = 0, position = start; digit < DIGITS; digit++) {
                long count = next[digit];
                next[digit] = position;
                position += count;
            }
            global Element *to = (plan.passes - pass) % 2 ? out : scratch;
            global long *to_indices = (plan.passes - pass) % 2 ? out_indices : scratch_indices;
            move(from, from_indices, to, to_indices, chunk, pass, &plan, next);
            from = to;
            from_indices = to_indices;
        }
    }
}
