/* What the host runs in place of the kernels of search/search.cl. The scatter's use them too. */
#pragma once

#include "base/simd.h"
#include "graph/primitive.h"
#include "search/plan.cl"

/* An array with at most one axis that is longer than 1, or a row-major one. */
strided ct_strided(const ct_array *array);

/* For each dtype that kernels compute in. */
typedef void (*ct_search_loop)(const void *table, const void *levels, const void *values, void *out,
                               const search_plan *plan);
extern const ct_search_loop CT_SIMD_DECLARE(ct_search_loops, [CT_DTYPE_COUNT]);

/* The bins, between the edges in `table`, of `count` values from `first` on. */
typedef void (*ct_binning_loop)(const void *table, int64_t length, const void *values,
                                strided vector, int64_t first, int count, int64_t *bins);
extern const ct_binning_loop CT_SIMD_DECLARE(ct_binning_loops, [CT_DTYPE_COUNT]);
