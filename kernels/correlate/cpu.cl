/* The CPU's kernel for a correlation. The host defines KIND and BITS, which select the type T. */

#include "math/scalar.cl"
#include "correlate/plan.cl"
#include "correlate/tile.cl"

kernel void correlate(const global T *restrict signal, const global T *restrict taps,
                      global T *restrict out, correlate_plan plan) {
    FN(correlate_span)(signal, taps, out, &plan, get_group_id(0));
}
