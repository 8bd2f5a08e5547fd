/* The product of a CSR matrix with a dense one: `by_columns` or `by_strips`, then `add_carries`.
 *
 * Defined by the host: KIND and BITS, which select the element T; INDEX; GROUP; and STRIP. */

#include "math/scalar.cl"
#include "sparse/plan.cl"
#include "sparse/chunk.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define PARAMETERS                                                                    \
    const global long *restrict first_rows, const global INDEX *restrict indptr,      \
        const global INDEX *restrict indices, const global T *restrict values,        \
        const global T *restrict dense, global T *restrict carries, global T *restrict out, \
        sparse_plan plan

KERNEL by_columns(PARAMETERS) {
    local T products[LONGEST_CHUNK];
    FN(by_columns)(first_rows, indptr, indices, values, dense, carries, out, &plan, get_group_id(0),
                   get_local_id(0), products);
}

KERNEL by_strips(PARAMETERS) {
    FN(by_strips)(first_rows, indptr, indices, values, dense, carries, out, &plan, get_group_id(0),
                  get_local_id(0));
}

KERNEL add_carries(PARAMETERS) {
    FN(add_carries)(first_rows, indptr, carries, out, &plan, get_group_id(0), get_local_id(0));
}
