/* Attention of a few queries on a GPU, as in decoding: one pass over the keys and the values.
 *
 * A task is ROWS queries of one head, with `span` keys. If a head has several such `pieces`, a
 * second launch merges them. Lines are read in chunks of WIDTH elements. */
#include "attention/group.cl"

#define LONGEST_SPAN (VECTOR_WEIGHT_BYTES / ROWS / (int)sizeof(number))
#define SHARED_NUMBERS (GROUP_ITEMS * (ROWS > WIDTH ? ROWS : WIDTH))

KERNEL void attention_vector(FORWARD_PARAMETERS, global number *restrict partial) {
    local number weights[ROWS][LONGEST_SPAN];
    local number shared[SHARED_NUMBERS] __attribute__((aligned(16)));
    const int item = get_local_id(0), tiles = divide_up(p.queries, ROWS);
    EACH_TASK(index, (long)p.batches * p.heads * p.pieces * tiles) {
        long batch = index;
        int first = split_off(&batch, tiles) * ROWS, head = split_off(&batch, p.heads);
        int piece = split_off(&batch, p.pieces), start = piece * p.span;
        int count = min(p.keys - start, p.span), rows = min(p.queries - first, ROWS);
        long row = first_query(p, batch, head) + first;
        global const element *keys =
            k + head_offset(p.k, batch, head / p.sharing) + start * p.k.line;
        global const element *values =
            v + head_offset(p.v, batch, head / p.sharing) + start * p.v.line;

        meet();
        number peaks[ROWS], totals[ROWS];
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            long at = head_offset(p.q, batch, head) + (first + i) * p.q.line + item * p.q.depth;
            shared[i * VECTOR_WIDEST + item] = i < rows && item < p.key_width ? widen(q[at]) : 0;
            peaks[i] = -INFINITY;
            totals[i] = 0;
        }
        meet();

        /* An item to each key. */
        for (int key = item; key < count; key += GROUP_ITEMS) {
            number products[ROWS] = {0};
#pragma unroll FLIGHT
            for (int at = 0; at < p.key_width; at += WIDTH) {
                number x[WIDTH];
                load_chunk(keys + key * p.k.line + at * (WIDTH > 1 ? 1 : p.k.depth), x);
                UNROLL
                for (int i = 0; i < ROWS * WIDTH; i++)
                    products[i / WIDTH] +=
                        x[i % WIDTH] * shared[i / WIDTH * VECTOR_WIDEST + at + i % WIDTH];
            }
            UNROLL
            for (int i = 0; i < ROWS; i++) {
                weights[i][key] = score_of(p, mask, head_offset(p.mask, batch, head), first + i,
                                           start + key, products[i]);
                peaks[i] = fmax(peaks[i], weights[i][key]);
            }
        }
        combine_all(peaks, ROWS, true, shared);
        for (int key = item; key < count; key += GROUP_ITEMS) {
            UNROLL
            for (int i = 0; i < ROWS; i++) {
                number weight = decay(weights[i][key] - FINITE_PEAK(peaks[i]));
                totals[i] += weight;
                if (seeds && i < rows)
                    weight *= dropout_factor(p, seeds[row + i], start + key);
                weights[i][key] = weight;
            }
        }
        combine_all(totals, ROWS, false, shared);

        /* A team of items to each value, and in the end an item to each column. */
        const int team = p.value_width / WIDTH, teams = GROUP_ITEMS / team;
        number sums[ROWS * WIDTH] = {0};
        values += item % team * (WIDTH > 1 ? WIDTH : p.v.depth);
#pragma unroll FLIGHT
        for (int key = item < teams * team ? item / team : count; key < count; key += teams) {
            number x[WIDTH];
            load_chunk(values + key * p.v.line, x);
            UNROLL
            for (int i = 0; i < ROWS * WIDTH; i++)
                sums[i] += weights[i / WIDTH][key] * x[i % WIDTH];
        }
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            meet();
            UNROLL
            for (int j = 0; j < WIDTH; j++)
                shared[item * WIDTH + j] = sums[i * WIDTH + j];
            meet();
            if (i < rows && item < p.value_width) {
                number sum = 0;
                for (int j = 0; j < teams; j++)
                    sum += shared[j * p.value_width + item];
                if (p.pieces > 1) {
                    global number *to = partial + piece_offset(p, row + i, piece);
                    to[2 + item] = sum;
                    if (item == 0)
                        to[0] = peaks[i], to[1] = totals[i];
                } else {
                    number inverse = INVERSE(totals[i]);
                    out[head_offset(p.out, batch, head) + (first + i) * p.out.line + item] =
                        narrow(sum * inverse);
                    if (item == 0)
                        store_statistics(statistics, row + i, peaks[i], inverse);
                }
            }
        }
    }
}
