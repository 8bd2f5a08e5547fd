/* Householder QR, and products with its reflectors.
 *
 * A panel that strips do not suit takes a launch for each column, in which any number of groups
 * share the rows. The other columns are updated by blocks of reflectors, as matrix products. */
#include "ops/linalg/reflectors.h"

#include "kernels.h"
#include "ops/linalg/strip.h"
#include "ops/table.h"

enum {
    FACTORED_BLOCK = 128, /* columns that are factored before the rest of the matrix is updated */
    APPLIED_BLOCK = 256,  /* reflectors that are applied together afterwards */
    PANEL = 64,
    ROWS_PER_ITEM = 8, /* FLIGHT in kernels/linalg/stack.cl */
};

/* The reflectors from `first` up to `end`, which act on the rows from `first` on. */
static ct_reflectors some_of(ct_reflectors q, int64_t first, int64_t end) {
    return (ct_reflectors){ct_block(q.vectors, first, q.vectors.rows, first, end),
                           ct_columns(q.divisors, first, end)};
}

/* c = Q c, or Q^H c. Q is I - V T^-1 V^H, where T is V^H V above its diagonal, and has the divisors
 * on it. */
static void reflect_block(ct_linalg *job, ct_reflectors q, ct_stack c, bool by_adjoint) {
    int64_t k = q.divisors.columns;
    if (!c.columns)
        return;
    ct_stack v = ct_linalg_allocate(job, c.dtype, c.rows, k),
             t = ct_linalg_allocate(job, c.dtype, k, k);
    ct_stack w = ct_linalg_allocate(job, c.dtype, k, c.columns);
    ct_stack_copy(job, v, ct_unit_lower(q.vectors));
    ct_stack_multiply(job, t, ct_adjoint(v), v);
    ct_stack_copy(job, ct_diagonal(t), q.divisors);
    ct_stack_multiply(job, w, ct_adjoint(v), c);
    ct_stack_solve_triangular(job, by_adjoint ? ct_adjoint(ct_upper(t)) : ct_upper(t), w);
    ct_stack_subtract_product(job, c, v, w);
    ct_stack_release(v);
    ct_stack_release(t);
    ct_stack_release(w);
}

void ct_reflectors_apply(ct_linalg *job, ct_reflectors q, ct_stack c, bool is_upper) {
    int64_t count = q.divisors.columns, block = APPLIED_BLOCK;
    for (int64_t first = ct_round_up(count, block) - block; first >= 0; first -= block)
        reflect_block(job, some_of(q, first, ct_min(first + block, count)),
                      ct_corner(c, first, is_upper ? first : 0), false);
}

static ct_linalg_kernel step_kernel(ct_linalg *job, ct_dtype dtype) {
    return ct_linalg_compile(job, (ct_linalg_kernel){CT_KERNEL(qr, qr_step), .dtype = dtype});
}

static void factor_by_columns(ct_linalg *job, ct_reflectors q) {
    ct_stack a = q.vectors;
    ct_linalg_kernel kernel = step_kernel(job, a.dtype);
    int64_t group = kernel.group, width = ct_power_of_two_up(a.columns);
    int64_t enough = ct_divide_up(2 * job->device->info.compute_units, job->count);
    int64_t groups = ct_min(ct_divide_up(a.rows * width, group * ROWS_PER_ITEM), enough);
    kernel.items = groups * group;
    kernel.work = a.rows * a.columns;

    ct_stack scratch = ct_linalg_allocate(job, a.dtype, a.rows + 2 * groups, a.columns);
    for (int64_t j = -1; j < a.columns; j++)
        CT_LAUNCH(job, kernel, CT_STACK(a), CT_STACK(scratch), CT_STACK(q.divisors), CT_INT(j),
                  CT_INT(width));
    ct_stack_release(scratch);
}

static ct_linalg_kernel strip_kernel(ct_stack a) {
    return (ct_linalg_kernel){CT_KERNEL(strip, qr_strip), .dtype = a.dtype};
}

static void factor_by_strips(ct_linalg *job, ct_reflectors q) {
    ct_stack a = q.vectors, panel = ct_linalg_allocate_columns(job, a.dtype, a.rows, a.columns);
    ct_stack_copy(job, panel, a);
    ct_stack copies;
    ct_linalg_kernel kernel = ct_strips_begin(job, strip_kernel(a), panel, &copies);
    for (int64_t first = 0; first < a.columns; first += kernel.width) {
        kernel.items = (a.columns - first) * kernel.group;
        CT_LAUNCH(job, kernel, CT_STACK(panel), CT_STACK(copies), CT_INT(first),
                  CT_STACK(q.divisors));
    }
    ct_stack_copy(job, a, panel);
    ct_stack_release(copies);
    ct_stack_release(panel);
}

/* Factor the columns that `q` has, as one panel or as several. */
static void factor_block(ct_linalg *job, ct_reflectors q) {
    ct_stack a = q.vectors;
    int64_t by_strips = ct_strips_widest_panel(job, strip_kernel(a), a);
    int64_t widest = by_strips ? by_strips : ct_min(PANEL, step_kernel(job, a.dtype).group);
    if (a.columns <= widest) {
        (by_strips ? factor_by_strips : factor_by_columns)(job, q);
        return;
    }
    ct_reflectors panel = some_of(q, 0, widest);
    factor_block(job, panel);
    reflect_block(job, panel, ct_corner(a, 0, widest), true);
    factor_block(job, some_of(q, widest, a.columns));
}

ct_reflectors ct_stack_triangularize(ct_linalg *job, ct_stack a) {
    int64_t steps = ct_stack_steps(a);
    ct_reflectors q = {ct_columns(a, 0, steps), ct_linalg_allocate(job, a.dtype, 1, steps)};
    for (int64_t first = 0; first < steps; first += FACTORED_BLOCK) {
        int64_t end = ct_min(first + FACTORED_BLOCK, steps);
        factor_block(job, some_of(q, first, end));
        reflect_block(job, some_of(q, first, end), ct_corner(a, first, end), true);
    }
    return q;
}

/* ---- The primitive: a gives (q, r). The attribute is the number of q's columns: none, as many as
 * the shorter side, or as many as the rows. ---- */

static ct_status infer(ct_call *call) {
    CT_TRY(ct_linalg_check(call, false));
    ct_stack a = ct_stack_of(call->inputs);
    int64_t columns = call->attributes[0];
    if (columns && columns != ct_stack_steps(a) && columns != a.rows)
        return CT_FAIL(CT_ERR_VALUE, "qr cannot give so many columns");
    ct_linalg_add_matrices(call, a.rows, columns);
    ct_linalg_add_matrices(call, ct_max(columns, ct_stack_steps(a)), a.columns);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(call->inputs);
    ct_stack q = ct_stack_of(&call->results[0]), r = ct_stack_of(&call->results[1]);
    int64_t slab = ct_tile_size(a.rows + 2, a.columns) + ct_tile_size(a.rows, q.columns);
    if (ct_linalg_is_small(&job, a, slab)) {
        ct_linalg_kernel kernel = {CT_KERNEL(qr, qr_small), a.dtype,
                                   .items = ct_max(a.rows / 4, ct_max(a.columns, q.columns)),
                                   .slab = slab, .work = slab * ct_stack_steps(a)};
        CT_LAUNCH(&job, kernel, CT_STACK(a), CT_STACK(q), CT_STACK(r));
        return job.status;
    }

    ct_stack work = ct_linalg_allocate(&job, a.dtype, a.rows, a.columns);
    ct_stack_copy(&job, work, a);
    ct_stack scale = ct_stack_normalize(&job, work, true);
    ct_reflectors reflectors = ct_stack_triangularize(&job, work);
    ct_stack_restore_scale(&job, r, ct_upper(work), scale);
    if (q.columns) {
        ct_stack_copy(&job, q, ct_identity(q));
        ct_reflectors_apply(&job, reflectors, q, true);
    }
    ct_stack_release(work);
    ct_stack_release(scale);
    ct_stack_release(reflectors.divisors);
    return job.status;
}

const ct_primitive ct_qr_primitive = {
    .name = "qr",
    .attribute_count = 1,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .describe = ct_linalg_describe,
};
