/* Products as steps of a blocked algorithm: into part of a matrix, or subtracted from it. */
#pragma once

#include "runtime/buffer.h"

/* An operand is a stack of `count` lines of k elements: the rows of A, or the columns of B. This
 * and the next go to kernels as they are. */
typedef struct {
    int64_t count, offset, batch_stride, line_stride, depth_stride;
} ct_lines;

/* Where the products go: rows of neighbours, `pitch` apart. */
typedef struct {
    int64_t offset, batch_stride, pitch;
    int64_t subtracts; /* them from what is there */
} ct_target;

typedef struct {
    ct_buffer *buffer;
    ct_lines lines;
    bool is_conjugated;
} ct_factor;

/* Nothing is empty, and `dtype` is one that BLAS has. `out` may be an operand's buffer, if the
 * target has none of the operand's elements. */
typedef struct {
    ct_dtype dtype;
    int64_t batch, k;
    ct_factor a, b;
    ct_buffer *out;
    ct_target target;
} ct_update;

/* Queue the products. Unlocks. */
ct_status ct_matmul_update(ct_device *device, const ct_update *update);
