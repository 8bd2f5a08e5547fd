/* LU with partial pivoting, and the primitives that rest on it.
 *
 * The search for a pivot needs a barrier across all the rows, so a group has the whole height of a
 * panel: in registers if strips suit it, and else in its cache. A system is solved by eliminating
 * in the matrix and its right-hand sides side by side. */
#include "ops/linalg/strip.h"

#include "kernels.h"
#include "ops/table.h"

enum {
    BLOCK = 128, /* columns that are factored before the rest of the matrix is updated */
    WIDEST_PANEL = 32,
    NARROWEST_PANEL = 8,   /* narrower ones cost more in launches than they save */
    PANEL_BYTES = 1 << 18, /* that a compute unit's cache may hold */
    LARGEST_GROUP = 1024,
    EXCHANGED_COLUMNS = 8, /* by one item: FLIGHT in kernels/linalg/stack.cl */
};

typedef struct {
    ct_stack a; /* column-major */
    ct_stack pivots;
    int group;          /* that factors a panel in its cache */
    int most_exchanges; /* that one launch can make */
} elimination;

/* Bring the columns from `middle` up to `end` up to date with those from `first` up to `middle`. */
static void update(ct_linalg *job, ct_stack a, int64_t first, int64_t middle, int64_t end) {
    ct_stack u = ct_block(a, first, middle, middle, end);
    ct_stack_solve_triangular(job, ct_unit_lower(ct_block(a, first, middle, first, middle)), u);
    ct_stack_subtract_product(job, ct_block(a, middle, a.rows, middle, end),
                              ct_block(a, middle, a.rows, first, middle), u);
}

static ct_linalg_kernel exchange_kernel(ct_stack a, int64_t width) {
    return (ct_linalg_kernel){CT_KERNEL(lu, exchange_rows), a.dtype,
                              .items = ct_divide_up(a.columns, EXCHANGED_COLUMNS) * width,
                              .work = a.columns * width};
}

static ct_linalg_kernel strip_kernel(ct_stack a) {
    return (ct_linalg_kernel){CT_KERNEL(strip, lu_strip), .dtype = a.dtype};
}

/* The panel's first row is row `top` of the matrix. */
static void factor_by_strips(ct_linalg *job, const elimination *e, ct_stack panel, int64_t top) {
    ct_stack copies;
    ct_linalg_kernel kernel = ct_strips_begin(job, strip_kernel(panel), panel, &copies);
    kernel.items = panel.columns * kernel.group;
    for (int64_t first = 0; first < panel.columns; first += kernel.width)
        CT_LAUNCH(job, kernel, CT_STACK(panel), CT_STACK(copies), CT_INT(first),
                  CT_STACK(e->pivots), CT_INT(top), CT_FAILURE(job));
    ct_stack_release(copies);
}

static void factor_in_cache(ct_linalg *job, const elimination *e, ct_stack panel, int64_t top) {
    int64_t width = panel.columns;
    ct_linalg_kernel kernel = {CT_KERNEL(lu, lu_panel), panel.dtype, .group = e->group,
                               .work = panel.rows * width * width};
    CT_LAUNCH(job, kernel, CT_STACK(panel), CT_STACK(e->pivots), CT_INT(top), CT_FAILURE(job),
              (ct_argument){.size = ct_tile_size(width + 1, width) * ct_dtype_size(panel.dtype)});
}

static int64_t widest_in_cache(const ct_linalg *job, ct_stack panel) {
    int64_t width = ct_max(ct_min(WIDEST_PANEL, ct_linalg_leaf(job, panel.dtype) / 2), 1);
    while (width > NARROWEST_PANEL && width * panel.rows * ct_dtype_size(panel.dtype) > PANEL_BYTES)
        width /= 2;
    return width;
}

static void factor_columns(ct_linalg *job, const elimination *e, int64_t first, int64_t end) {
    ct_stack a = e->a, panel = ct_block(a, first, a.rows, first, end);
    int64_t by_strips = ct_strips_widest_panel(job, strip_kernel(a), panel);
    int64_t widest = ct_min(by_strips ? by_strips : widest_in_cache(job, panel), e->most_exchanges);
    if (panel.columns > widest) {
        int64_t middle = first + ct_halve(panel.columns, widest);
        factor_columns(job, e, first, middle);
        update(job, a, first, middle, end);
        factor_columns(job, e, middle, end);
        return;
    }
    (by_strips ? factor_by_strips : factor_in_cache)(job, e, panel, first);
    int64_t width = ct_power_of_two_up(panel.columns);
    CT_LAUNCH(job, exchange_kernel(a, width), CT_STACK(a), CT_STACK(e->pivots), CT_INT(first),
              CT_INT(end), CT_INT(width));
}

/* Eliminate in place in the column-major `a`, for as many steps as there are `pivots`. */
static void eliminate(ct_linalg *job, ct_stack a, ct_stack pivots) {
    bool is_tall = a.rows >= 4 * job->group && job->device->info.compute_capability;
    elimination e = {a, pivots, is_tall ? LARGEST_GROUP : job->group,
                     ct_linalg_compile(job, exchange_kernel(a, 1)).group};
    for (int64_t first = 0; first < pivots.columns; first += BLOCK) {
        int64_t end = ct_min(first + BLOCK, pivots.columns);
        factor_columns(job, &e, first, end);
        update(job, a, first, end, a.columns);
    }
}

/* The whole of it in one launch, if `a` and `b` are small. Stacks that are not wanted are empty. */
static bool try_small(ct_linalg *job, ct_stack a, ct_stack b, ct_stack factors, ct_stack pivots,
                      ct_stack x) {
    int64_t slab = ct_tile_size(a.rows, a.columns + b.columns);
    if (!ct_linalg_is_small(job, a, slab))
        return false;
    ct_linalg_kernel kernel = {CT_KERNEL(lu, lu_small), a.dtype, .items = ct_max(a.rows, b.columns),
                               .slab = slab, .work = slab * a.rows};
    CT_LAUNCH(job, kernel, CT_STACK(a), CT_STACK(b), CT_STACK(factors), CT_STACK(pivots),
              CT_STACK(x), CT_FAILURE(job));
    return true;
}

/* ---- lu: a gives (factors, pivots), as LAPACK's getrf does but counting from 0 ---- */

static ct_status infer_lu(ct_call *call) {
    CT_TRY(ct_linalg_check(call, false));
    ct_stack a = ct_stack_of(call->inputs);
    ct_linalg_add_matrices(call, a.rows, a.columns);
    ct_linalg_add_rows(call, CT_INT32, ct_stack_steps(a));
    return CT_OK;
}

static ct_status run_lu(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(call->inputs), none = {0};
    ct_stack factors = ct_stack_of(&call->results[0]), pivots = ct_stack_of(&call->results[1]);
    if (try_small(&job, a, none, factors, pivots, none))
        return job.status;
    ct_stack work = ct_linalg_allocate_columns(&job, a.dtype, a.rows, a.columns);
    ct_stack_copy(&job, work, a);
    eliminate(&job, work, pivots);
    ct_stack_copy(&job, factors, work);
    ct_stack_release(work);
    return job.status;
}

const ct_primitive ct_lu_primitive = {
    .name = "lu",
    .takes_strides = true,
    .infer = infer_lu,
    .run = run_lu,
    .describe = ct_linalg_describe,
};

/* ---- solve: (a, b) gives (x, failure). Without b, x is the inverse. ---- */

static ct_stack right_hand_sides(const ct_call *call) {
    ct_stack last = ct_stack_of(&call->inputs[call->input_count - 1]);
    return call->input_count > 1 ? last : ct_identity(last);
}

static ct_status infer_solve(ct_call *call) {
    CT_TRY(ct_linalg_check(call, true));
    ct_stack b = right_hand_sides(call);
    ct_linalg_add_matrices(call, b.rows, b.columns);
    ct_linalg_add_failure(call);
    return CT_OK;
}

static ct_status run_solve(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(call->inputs), b = right_hand_sides(call);
    ct_stack x = ct_stack_of(call->results), none = {0};
    if (try_small(&job, a, b, none, none, x))
        return job.status;
    int64_t n = a.rows;
    ct_stack both = ct_linalg_allocate_columns(&job, a.dtype, n, n + b.columns);
    ct_stack left = ct_columns(both, 0, n), right = ct_columns(both, n, both.columns);
    ct_stack pivots = ct_linalg_allocate(&job, CT_INT32, 1, n);
    ct_stack_copy(&job, left, a);
    ct_stack_copy(&job, right, b);
    eliminate(&job, both, pivots);
    ct_stack_solve_triangular(&job, ct_upper(left), right);
    ct_stack_copy(&job, x, right);
    ct_stack_release(both);
    ct_stack_release(pivots);
    return job.status;
}

const ct_primitive ct_solve_primitive = {
    .name = "solve",
    .takes_strides = true,
    .infer = infer_solve,
    .run = run_solve,
    .describe = ct_linalg_describe,
};

/* ---- row_order: int32 pivots of shape (count, steps) give the permutation of as many rows as the
 * attribute says. Row i of L U is row `order[i]` of the matrix. ---- */

static ct_status infer_order(ct_call *call) {
    if (call->inputs->dtype != CT_INT32 || call->inputs->layout.ndim != 2)
        return CT_FAIL(CT_ERR_VALUE, "row_order takes rows of int32");
    ct_linalg_add_rows(call, CT_INT32, call->attributes[0]);
    return CT_OK;
}

static ct_status run_order(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack pivots = ct_stack_of(call->inputs), order = ct_stack_of(call->results);
    ct_linalg_kernel kernel = {CT_KERNEL(lu, row_order), CT_FLOAT32, .items = order.columns,
                               .work = order.columns * pivots.columns};
    CT_LAUNCH(&job, kernel, CT_STACK(pivots), CT_STACK(order));
    return job.status;
}

const ct_primitive ct_row_order_primitive = {
    .name = "row_order",
    .attribute_count = 1,
    .infer = infer_order,
    .run = run_order,
    .describe = ct_linalg_describe,
};
