/* The first step of a GPU's backward pass: each query's record. */
#include "attention/group.cl"

/* The sum of the first `count` of eight products, in one order whatever WIDTH is. */
INLINE number multiply_eight(global const element *x, global const element *y, long stride,
                             int count) {
    number sum = 0;
    UNROLL
    for (int at = 0; at < 8; at += WIDTH) {
        if (WIDTH == 1 && at >= count)
            break;
        number left[WIDTH], right[WIDTH];
        load_chunk(x + at, left);
        load_chunk(y + at * (WIDTH > 1 ? 1 : stride), right);
        UNROLL
        for (int i = 0; i < WIDTH; i++)
            sum = fma(left[i], right[i], sum);
    }
    return sum;
}

/* A query past the edge gets weights of 0. With `folds`, the peak is in bits and takes in the
 * inverse, so that a weight is a bare power of two. */
KERNEL void attention_records(BACKWARD_PARAMETERS, global record *records, int folds) {
    local number parts[GROUP_ITEMS];
    const int item = get_local_id(0), rows = GROUP_ITEMS / RECORD_TEAM;
    const int tiles = round_up(p.queries, RECORD_ROUNDING) / rows;
    EACH_TASK(index, (long)p.batches * p.heads * tiles) {
        long batch = index;
        int query = split_off(&batch, tiles) * rows + item / RECORD_TEAM;
        int head = split_off(&batch, p.heads);
        global const element *x = out + head_offset(p.out, batch, head) + query * p.out.line;
        global const element *y = d_out + head_offset(p.d_out, batch, head) + query * p.d_out.line;
        record r = {INFINITY, 0, 0, 0};
        if (query < p.queries) {
            long at = first_query(p, batch, head) + query;
            r.peak = statistics[2 * at];
            r.inverse = statistics[2 * at + 1];
            r.seed = seeds ? seeds[at] : 0;
#pragma unroll 4
            for (int i = item % RECORD_TEAM * 8; i < p.value_width; i += RECORD_TEAM * 8)
                r.delta +=
                    multiply_eight(x + i, y + i * p.d_out.depth, p.d_out.depth, p.value_width - i);
        }
        parts[item] = r.delta;
        meet();
        if (item % RECORD_TEAM == 0) {
            for (int i = 1; i < RECORD_TEAM; i++)
                r.delta += parts[item + i];
#if PTX
            r.peak = folds ? r.peak * M_LOG2E_F - log2(r.inverse) : r.peak;
#endif
            records[first_record(p, batch, head) + query] = r;
        }
        meet();
    }
}
