/* The host's sparse product of the type T; included once for each. */
#include "sparse/chunk.cl"

static void FN(product)(const int64_t *first_rows, const int *indptr, const int *indices,
                        const void *values, const void *dense, void *carries, void *out,
                        sparse_plan plan) {
    if (plan.width < LEAST_STRIP) {
        T products[LONGEST_CHUNK];
        plan.span = plan.tasks = plan.chunks;
        FN(by_columns)
        (first_rows, indptr, indices, values, dense, carries, out, &plan, 0, 0, products);
    } else {
        plan.span = plan.tasks = plan.chunks * ct_divide_up(plan.width, STRIP);
        FN(by_strips)(first_rows, indptr, indices, values, dense, carries, out, &plan, 0, 0);
    }
    plan.span = plan.tasks = plan.chunks * plan.width;
    FN(add_carries)(first_rows, indptr, carries, out, &plan, 0, 0);
}
