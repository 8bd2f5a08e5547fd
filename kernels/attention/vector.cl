/* Attention of a few queries on a GPU, as in decoding: one pass over the keys and the values.
 *
 * A task is ROWS queries of one head, with `span` keys. If a head has several such `pieces`, each
 * leaves its sums, its peak and its total, and a second launch merges them. Lines are read in
 * chunks of WIDTH elements. */
#include "attention/group.cl"

#define LONGEST_SPAN (VECTOR_WEIGHT_BYTES / ROWS / (int)sizeof(number))
#define SHARED_NUMBERS (GROUP_ITEMS * (ROWS > WIDTH ? ROWS : WIDTH))

INLINE void load_chunk(global const element *from, number *x) {
#if WIDTH == 1
    x[0] = widen(*from);
#else
    uint4 bits = *(global const uint4 *)from;
    uint word[4] = {bits.s0, bits.s1, bits.s2, bits.s3};
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
#if WIDTH == 8
        x[i] = widen(word[i / 2] >> i % 2 * 16);
#elif WIDTH == 4
        x[i] = as_float(word[i]);
#else
        x[i] = as_double(upsample(word[2 * i + 1], word[2 * i]));
#endif
#endif
}

/* For each row, the greatest or else the sum of what all the items have. */
INLINE void combine(number *x, bool takes_greatest, local number *shared) {
    const int item = get_local_id(0);
#pragma unroll
    for (int stride = 16; stride >= 1; stride /= 16) {
        meet();
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            shared[i * GROUP_ITEMS + item] = x[i];
        meet();
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            local const number *from = shared + i * GROUP_ITEMS + item % stride;
            x[i] = from[0];
            UNROLL
            for (int j = 1; j < 16; j++)
                x[i] = takes_greatest ? fmax(x[i], from[j * stride]) : x[i] + from[j * stride];
        }
    }
}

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
        global const element *keys = k + head_offset(p.k, batch, head / p.sharing) + start * p.k.line;
        global const element *values = v + head_offset(p.v, batch, head / p.sharing) + start * p.v.line;

        meet();
        number peaks[ROWS], totals[ROWS];
#pragma unroll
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
#pragma unroll
                for (int i = 0; i < ROWS * WIDTH; i++)
                    products[i / WIDTH] += x[i % WIDTH] * shared[i / WIDTH * VECTOR_WIDEST + at + i % WIDTH];
            }
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                weights[i][key] = score_of(p, mask, head_offset(p.mask, batch, head), first + i,
                                           start + key, products[i]);
                peaks[i] = fmax(peaks[i], weights[i][key]);
            }
        }
        combine(peaks, true, shared);
        for (int key = item; key < count; key += GROUP_ITEMS) {
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                number weight = decay(weights[i][key] - FINITE_PEAK(peaks[i]));
                totals[i] += weight;
                if (seeds && i < rows)
                    weight *= dropout_factor(p, seeds[row + i], start + key);
                weights[i][key] = weight;
            }
        }
        combine(totals, false, shared);

        /* A team of items to each value, and in the end an item to each column. */
        const int team = p.value_width / WIDTH, teams = GROUP_ITEMS / team;
        number sums[ROWS * WIDTH] = {0};
        values += item % team * (WIDTH > 1 ? WIDTH : p.v.depth);
#pragma unroll FLIGHT
        for (int key = item < teams * team ? item / team : count; key < count; key += teams) {
            number x[WIDTH];
            load_chunk(values + key * p.v.line, x);
#pragma unroll
            for (int i = 0; i < ROWS * WIDTH; i++)
                sums[i] += weights[i / WIDTH][key] * x[i % WIDTH];
        }
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            meet();
#pragma unroll
            for (int j = 0; j < WIDTH; j++)
                shared[item * WIDTH + j] = sums[i * WIDTH + j];
            meet();
            if (i < rows && item < p.value_width) {
                number sum = 0;
                for (int j = 0; j < teams; j++)
                    sum += shared[j * p.value_width + item];
                if (p.pieces > 1) {
                    global number *to = partial + ((row + i) * p.pieces + piece) * (p.value_width + 2);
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

/* A group to each query, and a team of items to each of its pieces. */
KERNEL void attention_merge(FORWARD_PARAMETERS, global const number *restrict partial) {
    local number shared[ROWS * GROUP_ITEMS];
    const int item = get_local_id(0), pitch = p.value_width + 2, teams = GROUP_ITEMS / p.value_width;
    EACH_TASK(row, (long)p.batches * p.heads * p.queries) {
        global const number *pieces = partial + row * p.pieces * pitch;
        number peak[ROWS] = {-INFINITY}, total[ROWS] = {0}, sum = 0;
        for (long i = item; i < p.pieces; i += GROUP_ITEMS)
            peak[0] = fmax(peak[0], pieces[i * pitch]);
        combine(peak, true, shared);
        number shift = FINITE_PEAK(peak[0]);
        for (long i = item; i < p.pieces; i += GROUP_ITEMS)
            total[0] += pieces[i * pitch + 1] * decay(pieces[i * pitch] - shift);
#pragma unroll FLIGHT
        for (long i = item / p.value_width; i < p.pieces; i += teams)
            sum += pieces[i * pitch + 2 + item % p.value_width] * decay(pieces[i * pitch] - shift);
        combine(total, false, shared);
        meet();
        shared[item] = sum;
        meet();
        if (item < p.value_width) {
            for (int i = 1; i < teams; i++)
                sum += shared[i * p.value_width + item];
            long batch = row;
            int query = split_off(&batch, p.queries), head = split_off(&batch, p.heads);
            number inverse = INVERSE(total[0]);
            out[head_offset(p.out, batch, head) + query * p.out.line + item] = narrow(sum * inverse);
            if (item == 0)
                store_statistics(statistics, row, peak[0], inverse);
        }
    }
}
