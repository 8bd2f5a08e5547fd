/* Triangular systems, by halving the triangle until a team can take it. */
#include "ops/linalg/job.h"

#include "kernels.h"
#include "ops/table.h"

enum { IS_LOWER, HAS_UNIT_DIAGONAL, ATTRIBUTES };
enum { NARROWEST_STRIP = 8 };

/* Each team takes the triangle, and as many columns of `b` as fit beside it. */
static void solve_leaf(ct_linalg *job, ct_stack t, ct_stack b, ct_stack x) {
    if (t.above != CT_ZEROS) { /* from the last row and column to the first, it is a lower one */
        t = ct_showing(ct_reverse_rows(ct_reverse_columns(t)), CT_STORED, t.diagonal, CT_ZEROS);
        b = ct_reverse_rows(b);
        x = ct_reverse_rows(x);
    }
    int64_t n = t.rows, room = ct_linalg_local_room(job, t.dtype) - ct_tile_size(n, n);
    assert(n > 0);
    int64_t widest = ct_min(room / n - 1, job->group);
    /* Narrower strips load sooner, while there are compute units to take them. */
    int64_t share = ct_divide_up(job->count * b.columns, 2 * job->device->info.compute_units);
    int64_t width = ct_max(ct_min(ct_min(widest, ct_max(share, NARROWEST_STRIP)), b.columns), 1);
    ct_linalg_kernel kernel = {CT_KERNEL(triangular, solve_lower),
                               t.dtype,
                               .items = ct_max(width, n),
                               .slab = ct_tile_size(n, n) + ct_tile_size(n, width),
                               .strips = ct_divide_up(b.columns, width),
                               .work = n * n * b.columns};
    CT_LAUNCH(job, kernel, CT_STACK(t), CT_STACK(b), CT_STACK(x), CT_INT(width), CT_FAILURE(job));
}

void ct_stack_solve_triangular(ct_linalg *job, ct_stack t, ct_stack b) {
    int64_t n = t.rows, leaf = ct_linalg_leaf(job, t.dtype);
    if (!b.columns)
        return;
    if (n <= leaf) {
        solve_leaf(job, t, b, b);
        return;
    }
    int64_t half = ct_halve(n, leaf);
    ct_stack first = ct_block(t, 0, half, 0, half), second = ct_corner(t, half, half);
    ct_stack top = ct_rows(b, 0, half), bottom = ct_rows(b, half, n);
    if (t.above == CT_ZEROS) {
        ct_stack_solve_triangular(job, first, top);
        ct_stack_subtract_product(job, bottom, ct_block(t, half, n, 0, half), top);
        ct_stack_solve_triangular(job, second, bottom);
    } else {
        ct_stack_solve_triangular(job, second, bottom);
        ct_stack_subtract_product(job, top, ct_block(t, 0, half, half, n), bottom);
        ct_stack_solve_triangular(job, first, top);
    }
}

/* ---- The primitive: (a, b) gives (x, failure) ---- */

static ct_status infer(ct_call *call) {
    if (call->input_count != 2)
        return CT_FAIL(CT_ERR_TYPE, "solve_triangular takes two stacks");
    CT_TRY(ct_linalg_check(call, true));
    ct_stack b = ct_stack_of(&call->inputs[1]);
    ct_linalg_add_matrices(call, b.rows, b.columns);
    ct_linalg_add_failure(call);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(&call->inputs[0]), b = ct_stack_of(&call->inputs[1]);
    ct_stack t = call->attributes[IS_LOWER] ? ct_lower(a) : ct_upper(a);
    ct_stack x = ct_stack_of(&call->results[0]);
    t.diagonal = call->attributes[HAS_UNIT_DIAGONAL] ? CT_ONES : CT_STORED;
    if (t.rows <= ct_linalg_leaf(&job, t.dtype)) {
        solve_leaf(&job, t, b, x);
    } else {
        ct_stack_copy(&job, x, b);
        ct_stack_solve_triangular(&job, t, x);
    }
    return job.status;
}

const ct_primitive ct_solve_triangular_primitive = {
    .name = "solve_triangular",
    .attribute_count = ATTRIBUTES,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .describe = ct_linalg_describe,
};
