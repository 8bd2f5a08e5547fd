/* What both shapes of a scatter's kernels begin with.
 *
 * Defined by the host: MODE; what format.cl needs; BATCH; HAS_EDGES; and KIND and BITS, which
 * select the type T that keys are read as: that of the edges if there are any, and otherwise i64.
 */

#define LANES 1
#include "math/lanes.cl"
#include "math/storage.cl"
#include "math/type.cl"
#include "search/plan.cl"
#include "search/read.cl"
#if HAS_EDGES
#include "search/locate.cl"
#include "search/bins.cl"
#endif
#include "select/ranking.cl"
#include "scatter/plan.cl"
#include "scatter/format.cl"

/* How the edges are spaced, as `read_places` wants to be told. */
INLINE S density_of(const global T *edges, const scatter_plan *plan) {
#if HAS_EDGES
    return FN(density)(edges + plan->edges_offset, plan->places + 1);
#else
    return 0;
#endif
}

/* Those of BATCH elements, `step` apart, before `start` is added. They need not exist. */
INLINE void read_places(const global void *keys, const global T *edges, S density,
                        const scatter_plan *plan, long first, long step, long *places) {
#if HAS_EDGES
    FN(bin)(edges + plan->edges_offset, plan->places + 1, density, keys, plan->keys, first, step,
            places);
#else
    FN(read)(keys, plan->keys, first, step, places);
#endif
}
