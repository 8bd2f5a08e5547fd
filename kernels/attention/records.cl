/* The first step of a GPU's backward pass: each query's record. */
#include "attention/group.cl"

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
        number part = 0;
#pragma unroll 8
        for (int i = item % RECORD_TEAM; i < (query < p.queries ? p.value_width : 0); i += RECORD_TEAM)
            part += widen(x[i]) * widen(y[i * p.d_out.depth]);
        parts[item] = part;
        meet();
        if (item % RECORD_TEAM == 0) {
            record r = {INFINITY, 0, 0, 0};
            for (int i = 0; i < RECORD_TEAM; i++)
                r.delta += parts[item + i];
            if (query < p.queries) {
                long at = first_query(p, batch, head) + query;
                r.peak = statistics[2 * at];
                r.inverse = statistics[2 * at + 1];
                r.seed = seeds ? seeds[at] : 0;
            }
#if PTX
            r.peak = folds ? r.peak * M_LOG2E_F - log2(r.inverse) : r.peak;
#endif
            records[first_record(p, batch, head) + query] = r;
        }
        meet();
    }
}
