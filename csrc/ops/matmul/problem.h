/* Batched matrix products: the choice of a route, and running it. */
#pragma once

#include "runtime/buffer.h"

typedef enum { CT_PRECISION_FULL, CT_PRECISION_TF32 } ct_precision;

/* A stack of matrices. In elements; any stride may be zero or negative. */
typedef struct {
    ct_buffer *buffer;
    int64_t offset, batch_stride, row_stride, column_stride;
} ct_matrices;

/* `batch` products of m x k by k x n. All four are at least 1. */
typedef struct {
    ct_dtype dtype;
    ct_precision precision;
    int64_t batch, m, n, k;
    ct_matrices a, b;
} ct_matmul_problem;

/* Queue the products into `out`, row-major and of the operands' dtype. Unlocks. */
ct_status ct_matmul_run(ct_device *device, const ct_matmul_problem *problem, ct_buffer *out);

/* The name of the route that `problem` would take. Its buffers may be NULL. Unlocks. */
const char *ct_matmul_route(ct_device *device, const ct_matmul_problem *problem);
