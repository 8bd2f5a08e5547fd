/* Instantiates host_loops.h for each type that kernels compute in. */
#include "ops/search/host.h"

#include "base/arithmetic.h"

enum { BATCH = CPU_BATCH };

#define CT_TEMPLATE "ops/search/host_loops.h"
#include "base/each_type.h"

const ct_search_loop CT_SIMD(ct_search_loops)[CT_DTYPE_COUNT] = {CT_FOR_EACH_TYPE(search)};
const ct_binning_loop CT_SIMD(ct_binning_loops)[CT_DTYPE_COUNT] = {
    [CT_INT64] = bin_all_i64, [CT_FLOAT32] = bin_all_f32, [CT_FLOAT64] = bin_all_f64};
