/* Copying, scaling and multiplying stacks. */
#include "ops/linalg/job.h"

#include "kernels.h"
#include "ops/matmul/update.h"

enum {
    COPY_STRIP = 8,     /* FLIGHT in kernels/linalg/stack.cl */
    MEASURED_ROWS = 64, /* by one item */
};

/* Multiply by the units for `sizes` to this `power`. One row or column of them serves for all. */
static void copy_scaled(ct_linalg *job, ct_stack to, ct_stack from, ct_stack sizes, int power) {
    sizes.row_stride *= sizes.rows > 1;
    sizes.column_stride *= sizes.columns > 1;
    if (!ct_stack_is_row_major(to)) {
        to = ct_transpose(to);
        from = ct_transpose(from);
        sizes = ct_transpose(sizes);
    }
    ct_linalg_kernel kernel = {CT_KERNEL(copy, copy), to.dtype,
                               .items = ct_divide_up(to.rows, COPY_STRIP) * to.columns,
                               .work = to.rows * to.columns};
    if (kernel.items)
        CT_LAUNCH(job, kernel, CT_STACK(to), CT_STACK(from), CT_STACK(sizes), CT_INT(power));
}

void ct_stack_copy(ct_linalg *job, ct_stack to, ct_stack from) {
    copy_scaled(job, to, from, (ct_stack){0}, 0);
}

/* A new row with the largest size in each column. */
static ct_stack measure_columns(ct_linalg *job, ct_stack a) {
    ct_stack fewer =
        ct_linalg_allocate(job, a.dtype, ct_divide_up(a.rows, MEASURED_ROWS), a.columns);
    ct_linalg_kernel kernel = {CT_KERNEL(copy, measure), a.dtype,
                               .items = fewer.rows * fewer.columns, .work = a.rows * a.columns};
    CT_LAUNCH(job, kernel, CT_STACK(fewer), CT_STACK(a));
    if (fewer.rows == 1)
        return fewer;
    ct_stack sizes = measure_columns(job, fewer);
    ct_stack_release(fewer);
    return sizes;
}

ct_stack ct_stack_normalize(ct_linalg *job, ct_stack a, bool each_column) {
    bool as_it_is = each_column || ct_stack_is_row_major(a);
    ct_stack sizes = measure_columns(job, as_it_is ? a : ct_transpose(a));
    if (!each_column) {
        ct_stack row = sizes;
        sizes = measure_columns(job, ct_transpose(row));
        ct_stack_release(row);
    }
    copy_scaled(job, a, a, sizes, -1);
    return sizes;
}

void ct_stack_restore_scale(ct_linalg *job, ct_stack to, ct_stack from, ct_stack scale) {
    copy_scaled(job, to, from, to.dtype == scale.dtype ? scale : ct_real_parts(scale), 1);
}

static ct_factor rows_of(ct_stack a) {
    return (ct_factor){a.buffer,
                       {a.rows, a.offset, a.matrix_stride, a.row_stride, a.column_stride},
                       a.is_conjugated};
}

static void update(ct_linalg *job, ct_stack c, ct_stack a, ct_stack b, bool subtracts) {
    if (c.column_stride != 1) {
        update(job, ct_transpose(c), ct_transpose(b), ct_transpose(a), subtracts);
    } else if (job->status == CT_OK && c.rows && c.columns) {
        ct_update product = {.dtype = c.dtype,
                             .batch = c.count,
                             .k = a.columns,
                             .a = rows_of(a),
                             .b = rows_of(ct_transpose(b)),
                             .out = c.buffer,
                             .target = {c.offset, c.matrix_stride, c.row_stride, subtracts}};
        job->status = ct_matmul_update(job->device, &product);
    }
}

void ct_stack_multiply(ct_linalg *job, ct_stack c, ct_stack a, ct_stack b) {
    update(job, c, a, b, false);
}

void ct_stack_subtract_product(ct_linalg *job, ct_stack c, ct_stack a, ct_stack b) {
    update(job, c, a, b, true);
}
