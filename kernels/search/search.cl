/* `searchsorted` and `interp`, for a table of any length.
 *
 * Defined by the host: KIND and BITS, which select the table's type T; GROUP; and BATCH. */

#include "math/scalar.cl"
#include "search/plan.cl"
#include "search/span.cl"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
search(const global T *restrict table, const global T *restrict levels,
       const global void *restrict values, global void *restrict out, search_plan plan) {
    long start = get_group_id(0) * plan.span, end = min(start + plan.span, plan.values.count);
    long first = start + get_local_id(0);
    if (plan.is_right)
        FN(search_span)(table, levels, values, out, &plan, true, first, end, GROUP);
    else
        FN(search_span)(table, 0, values, out, &plan, false, first, end, GROUP);
}
