/* Reductions to tridiagonal and bidiagonal form, which take two launches for each reflector.
 *
 * Bidiagonalization is the same process on a matrix and its adjoint in turn. Keeping both lets
 * every step read whole columns. Each step must read all that is left of the matrix, so the time is
 * that of the memory, and gathering the updates into matrix products could save no more than half
 * of it. */
#include "ops/linalg/reflectors.h"

#include "kernels.h"

enum {
    REMEMBERED = 3, /* as in kernels/linalg/condense.cl */
    ROWS_PER_ITEM = 16,
    SUBGROUP = 32, /* items that a column gets, if it is long enough, so that they load in step */
};

/* The reflectors of the last of the `sides` start a row under the diagonal. */
static ct_stack condense(ct_linalg *job, ct_reflectors *const *sides, int side_count) {
    ct_dtype dtype = sides[0]->vectors.dtype;
    int64_t n = sides[0]->vectors.rows;
    ct_stack t = ct_linalg_allocate(job, ct_dtype_real(dtype), side_count * n, 2);
    ct_stack history = ct_linalg_allocate_columns(job, dtype, n, 2 * REMEMBERED);
    ct_stack_copy(job, history, ct_zeros(history));
    for (int side = 0; side < side_count; side++)
        sides[side]->divisors = ct_linalg_allocate(job, dtype, 1, n);

    ct_linalg_kernel column = {CT_KERNEL(condense, condense_column), dtype, .work = n};
    ct_linalg_kernel rest = {CT_KERNEL(condense, condense_rest), dtype, .work = n * n};
    column = ct_linalg_compile(job, column);
    rest = ct_linalg_compile(job, rest);
    for (int64_t step = 0; step < t.rows; step++) {
        const ct_reflectors *side = sides[step % side_count];
        int64_t later = n - 1 - step / side_count;
        int64_t width = ct_min(ct_max(ct_power_of_two_up(later) / ROWS_PER_ITEM,
                                      ct_min(SUBGROUP, ct_power_of_two_up(later / 4))),
                               rest.group);
        rest.items = later * width;
#define STEP                                                                            \
    CT_STACK(side->vectors), CT_STACK(history), CT_STACK(side->divisors), CT_INT(step), \
        CT_INT(side_count)
        CT_LAUNCH(job, column, STEP, CT_STACK(t), CT_FAILURE(job));
        if (later)
            CT_LAUNCH(job, rest, STEP, CT_INT(width));
#undef STEP
    }
    ct_stack_release(history);

    ct_reflectors *last = sides[side_count - 1];
    last->vectors = ct_block(last->vectors, 1, n, 0, n - 1);
    last->divisors = ct_columns(last->divisors, 0, n - 1);
    return t;
}

ct_stack ct_stack_tridiagonalize(ct_linalg *job, ct_stack a, ct_reflectors *q) {
    q->vectors = a;
    return condense(job, &q, 1);
}

ct_stack ct_stack_bidiagonalize(ct_linalg *job, ct_stack a, ct_stack adjoint, ct_reflectors *q,
                                ct_reflectors *p) {
    q->vectors = a;
    p->vectors = adjoint;
    return condense(job, (ct_reflectors *[]){q, p}, 2);
}
