/* What the host runs in place of the kernels of sparse/product.cl. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "base/simd.h"
#include "sparse/plan.cl"

/* The whole product, for each dtype that kernels compute in. */
typedef void (*ct_sparse_loop)(const int64_t *first_rows, const int *indptr, const int *indices,
                               const void *values, const void *dense, void *carries, void *out,
                               sparse_plan plan);
extern const ct_sparse_loop CT_SIMD_DECLARE(ct_sparse_loops, [CT_DTYPE_COUNT]);
