/* A segmented reduction: one launch for each level of the pyramid, and one for the segments.
 *
 * Defined by the host: KIND and BITS, which select the element T; the ops ADD, MULTIPLY and
 * MAXIMUM; GROUP; and STRIP, the lines that one item takes. */

#include "math/scalar.cl"
#include "segments/plan.cl"
#include "segments/task.cl"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
reduce_segments(const global T *restrict input, const global long *restrict starts,
                global T *pyramid, global T *restrict out, T identity, segments_plan plan) {
    FN(reduce_span)(input, starts, pyramid, out, identity, &plan, get_group_id(0), get_local_id(0),
                    GROUP);
}
