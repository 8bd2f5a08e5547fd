/* Views of stacks of matrices, which is all that the factorisations handle. Making a view queues no
 * work, and a view owns nothing. Private to this folder. */
#pragma once

#include "graph/primitive.h"

/* What a view shows in its diagonal, or on one side of it. */
typedef enum {
    CT_STORED,
    CT_ZEROS,
    CT_ONES,
    CT_MIRRORED, /* the conjugates of what is stored on the other side */
    CT_REAL_PARTS,
    CT_SIGNS, /* -1 where the real part is negative, and else 1 */
} ct_content;

/* All that comes before `buffer` goes to kernels, as the `stack` of kernels/linalg/stack.cl. */
typedef struct {
    int64_t count, rows, columns;
    int64_t offset, matrix_stride, row_stride, column_stride;
    int32_t below, diagonal, above; /* each a ct_content */
    int32_t is_conjugated;
    ct_buffer *buffer;
    ct_dtype dtype;
} ct_stack;

/* An input or a result, with the axes (count, rows, columns); or (count, columns) for one row. */
static inline ct_stack ct_stack_of(const ct_array *array) {
    const ct_layout *layout = &array->layout;
    int last = layout->ndim - 1;
    return (ct_stack){.count = layout->shape[0],
                      .rows = last == 2 ? layout->shape[1] : 1,
                      .columns = layout->shape[last],
                      .offset = layout->offset,
                      .matrix_stride = layout->strides[0],
                      .row_stride = layout->strides[last - 1],
                      .column_stride = layout->strides[last],
                      .buffer = array->buffer,
                      .dtype = array->dtype};
}

static inline int64_t ct_stack_steps(ct_stack a) { return ct_min(a.rows, a.columns); }

static inline bool ct_stack_is_row_major(ct_stack a) {
    return ct_abs(a.column_stride) <= ct_abs(a.row_stride);
}

/* ---- The same elements, shown in another way ---- */

static inline ct_stack ct_showing(ct_stack a, ct_content below, ct_content diagonal,
                                  ct_content above) {
    a.below = below;
    a.diagonal = diagonal;
    a.above = above;
    return a;
}

static inline ct_stack ct_lower(ct_stack a) {
    return ct_showing(a, CT_STORED, CT_STORED, CT_ZEROS);
}
static inline ct_stack ct_upper(ct_stack a) {
    return ct_showing(a, CT_ZEROS, CT_STORED, CT_STORED);
}
static inline ct_stack ct_unit_lower(ct_stack a) {
    return ct_showing(a, CT_STORED, CT_ONES, CT_ZEROS);
}
static inline ct_stack ct_identity(ct_stack a) {
    return ct_showing(a, CT_ZEROS, CT_ONES, CT_ZEROS);
}
static inline ct_stack ct_zeros(ct_stack a) { return ct_showing(a, CT_ZEROS, CT_ZEROS, CT_ZEROS); }

static inline ct_stack ct_conjugate(ct_stack a) {
    a.is_conjugated = !a.is_conjugated;
    return a;
}

static inline ct_stack ct_transpose(ct_stack a) {
    ct_stack turned = ct_showing(a, a.above, a.diagonal, a.below);
    turned.rows = a.columns;
    turned.columns = a.rows;
    turned.row_stride = a.column_stride;
    turned.column_stride = a.row_stride;
    return turned;
}

static inline ct_stack ct_adjoint(ct_stack a) { return ct_conjugate(ct_transpose(a)); }

/* ---- Some of the elements ---- */

/* The rows from `top` up to `bottom`, and the columns from `left` up to `right`. A block that does
 * not start on the diagonal shows what is stored. */
static inline ct_stack ct_block(ct_stack a, int64_t top, int64_t bottom, int64_t left,
                                int64_t right) {
    a.offset += top * a.row_stride + left * a.column_stride;
    a.rows = bottom - top;
    a.columns = right - left;
    return top == left ? a : ct_showing(a, CT_STORED, CT_STORED, CT_STORED);
}

static inline ct_stack ct_rows(ct_stack a, int64_t top, int64_t bottom) {
    return ct_block(a, top, bottom, 0, a.columns);
}

static inline ct_stack ct_columns(ct_stack a, int64_t left, int64_t right) {
    return ct_block(a, 0, a.rows, left, right);
}

/* All from row `top` and column `left` on. */
static inline ct_stack ct_corner(ct_stack a, int64_t top, int64_t left) {
    return ct_block(a, top, a.rows, left, a.columns);
}

/* The diagonal, as a row. */
static inline ct_stack ct_diagonal(ct_stack a) {
    a.column_stride += a.row_stride;
    return ct_block(a, 0, 1, 0, ct_stack_steps(a));
}

static inline ct_stack ct_reverse_columns(ct_stack a) {
    a.offset += (a.columns - 1) * a.column_stride;
    a.column_stride = -a.column_stride;
    return a;
}

static inline ct_stack ct_reverse_rows(ct_stack a) {
    return ct_transpose(ct_reverse_columns(ct_transpose(a)));
}

static inline ct_stack ct_real_parts(ct_stack a) {
    int parts = ct_dtype_is(a.dtype, CT_KIND_COMPLEX) ? 2 : 1;
    a.offset *= parts;
    a.matrix_stride *= parts;
    a.row_stride *= parts;
    a.column_stride *= parts;
    a.dtype = ct_dtype_real(a.dtype);
    return a;
}
