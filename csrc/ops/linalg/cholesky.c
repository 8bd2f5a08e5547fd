/* The Cholesky primitive: a gives (l, failure). Only the lower triangle is read. */
#include "ops/linalg/job.h"

#include "kernels.h"
#include "ops/table.h"

enum { PANEL_SQUARES = 4, SQUARES_BELOW = 2 }; /* that a group takes */

/* SIDE in kernels/linalg/cholesky.cl. */
static int64_t side_of(ct_linalg_kernel kernel) {
    return (int64_t)1 << ct_log2_up(kernel.group) / 2;
}

/* Factor into `l` a panel `a` that starts on the diagonal, which is overwritten. */
static void factor(ct_linalg *job, ct_linalg_kernel kernel, ct_stack a, ct_stack l) {
    int64_t n = a.columns, side = side_of(kernel), leaf = PANEL_SQUARES * side;
    if (n <= leaf) {
        kernel.items = ct_divide_up(a.rows - n, SQUARES_BELOW * side) * kernel.group;
        kernel.work = a.rows * n * n;
        CT_LAUNCH(job, kernel, CT_STACK(a), CT_STACK(l), CT_FAILURE(job));
        return;
    }
    int64_t half = ct_halve(n, leaf);
    ct_stack done = ct_block(l, half, l.rows, 0, half), rest = ct_corner(a, half, half);
    factor(job, kernel, ct_columns(a, 0, half), ct_columns(l, 0, half));
    ct_stack_subtract_product(job, rest, done, ct_adjoint(ct_rows(done, 0, n - half)));
    factor(job, kernel, rest, ct_corner(l, half, half));
}

static ct_status infer(ct_call *call) {
    CT_TRY(ct_linalg_check(call, true));
    ct_stack a = ct_stack_of(call->inputs);
    ct_linalg_add_matrices(call, a.rows, a.rows);
    ct_linalg_add_failure(call);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(call->inputs), l = ct_stack_of(call->results);
    int64_t n = a.rows, slab = ct_tile_size(n + 1, n);
    if (ct_linalg_is_small(&job, a, slab)) {
        ct_linalg_kernel small = {CT_KERNEL(cholesky, cholesky_small), a.dtype, .items = n,
                                  .slab = slab, .work = n * n * n};
        CT_LAUNCH(&job, small, CT_STACK(ct_lower(a)), CT_STACK(l), CT_FAILURE(&job));
        return job.status;
    }
    ct_linalg_kernel panel = {CT_KERNEL(cholesky, cholesky_panel), a.dtype,
                              .height = PANEL_SQUARES + SQUARES_BELOW, .width = PANEL_SQUARES};
    ct_stack work = ct_linalg_allocate(&job, a.dtype, n, n);
    ct_stack_copy(&job, work, ct_lower(a));
    ct_stack_copy(&job, l, ct_zeros(l));
    factor(&job, ct_linalg_compile(&job, panel), work, l);
    ct_stack_release(work);
    return job.status;
}

const ct_primitive ct_cholesky_primitive = {
    .name = "cholesky",
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .describe = ct_linalg_describe,
};
