/* The result from those of several pieces of the keys. */
#include "attention/group.cl"

/* A group to each query, and a team of items to each of its pieces. */
KERNEL void attention_merge(FORWARD_PARAMETERS, global const number *restrict partial) {
    local number shared[GROUP_ITEMS];
    const int item = get_local_id(0), pitch = p.value_width + 2;
    const int teams = GROUP_ITEMS / p.value_width;
    EACH_TASK(row, (long)p.batches * p.heads * p.queries) {
        global const number *pieces = partial + piece_offset(p, row, 0);
        number peak = -INFINITY, total = 0, sum = 0;
        for (long i = item; i < p.pieces; i += GROUP_ITEMS)
            peak = fmax(peak, pieces[i * pitch]);
        combine_all(&peak, 1, true, shared);
        number shift = FINITE_PEAK(peak);
        for (long i = item; i < p.pieces; i += GROUP_ITEMS)
            total += pieces[i * pitch + 1] * decay(pieces[i * pitch] - shift);
#pragma unroll 8
        for (long i = item / p.value_width; i < p.pieces; i += teams)
            sum += pieces[i * pitch + 2 + item % p.value_width] * decay(pieces[i * pitch] - shift);
        combine_all(&total, 1, false, shared);
        meet();
        shared[item] = sum;
        meet();
        if (item < p.value_width) {
            for (int i = 1; i < teams; i++)
                sum += shared[i * p.value_width + item];
            long batch = row;
            int query = split_off(&batch, p.queries), head = split_off(&batch, p.heads);
            number inverse = INVERSE(total);
            out[head_offset(p.out, batch, head) + query * p.out.line + item] =
                narrow(sum * inverse);
            if (item == 0)
                store_statistics(statistics, row, peak, inverse);
        }
    }
}
