/* The CPU's kernel for every step of a scatter. The host also defines BLOCK. */

#include "scatter/common.cl"

OUTLINE void read_block(const global void *keys, const global void *edges, const scatter_plan *plan,
                       long first, int count, long *places) {
#if HAS_EDGES
    S density = density_of(edges, plan);
    for (int i = 0; i < count; i += BATCH)
        read_places(keys, edges, density, plan, first + i, 1, places + i);
#else
    FN(read_run)(keys, plan->keys, first, count, places);
#endif
}

#include "scatter/walk.cl"

kernel void scatter(global WORD *restrict target, global NUMBER *restrict rows,
                    const global void *restrict keys, const global void *restrict edges,
                    const global WORD *restrict values, scatter_plan plan) {
    OF(work)(MODE, target, rows, keys, edges, values, &plan, get_group_id(0), get_num_groups(0));
}
