/* Pooling, or its gradient if SPREADS, on a GPU. A work-item takes a strip of one column, so a warp
 * reads along rows, and taps that the strip's windows share are loaded once.
 *
 * The host defines KIND and BITS, which select T; WORD; POOL, which is the kind; and the windows
 * DOWN and ACROSS. */

#define LANES 1
#include "math/lanes.cl"
#include "math/type.cl"
#include "pool/plan.cl"
#include "pool/scalar.cl"
#include "pool/window.cl"

kernel void pool(const global WORD *restrict source, global WORD *restrict indices,
                 global T *restrict result, pool_plan plan) {
    ulong width = plan.result.width, strips = (plan.result.height + POOL_STRIP - 1) / POOL_STRIP;
    for (ulong item = get_global_id(0); item < plan.result.planes * strips * width;
         item += get_global_size(0)) {
        ulong strip = item / width, plane = strip / strips;
        int column = item - strip * width, top = (strip - plane * strips) * POOL_STRIP;
        T values[POOL_STRIP];
        WORD chosen[POOL_STRIP];
#pragma unroll
        for (int i = 0; i < POOL_STRIP; i++)
            values[i] = SPREADS ? FN(spread)(POOL, DOWN, ACROSS, source, indices, plan, plane,
                                             top + i, column)
                                : FN(pool)(POOL, DOWN, ACROSS, source, plan.source, plane, top + i,
                                           column, &chosen[i]);
#pragma unroll
        for (int i = 0; i < POOL_STRIP; i++) {
            long at = (plane * plan.result.height + top + i) * width + column;
            if (top + i < plan.result.height)
                result[at] = values[i];
            if (top + i < plan.result.height && !SPREADS && POOL == POOL_ARGMAX)
                indices[at] = chosen[i];
        }
    }
}
