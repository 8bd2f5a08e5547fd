/* The CPU's kernels for a selection or a partition. The host defines WORD, an unsigned integer as
 * wide as the dtype. */

#define LANES 1
#define OF(name) name##_word
#include "math/lanes.cl"
#include "select/ranking.cl"
#include "select/plan.cl"
#include "select/row.cl"
#include "select/shared_row.cl"

kernel void select_rows(const global WORD *restrict input, const global long *restrict ranks,
                        global WORD *restrict scratch, global WORD *restrict out,
                        global long *restrict indices, select_plan plan) {
    OF(select_rows)(input, ranks, scratch, out, indices, &plan, get_group_id(0), get_num_groups(0));
}
