/* Instantiates host_loops.h for each type that kernels compute in. */
#include "ops/correlate/host.h"

#include "base/arithmetic.h"

#define CT_TEMPLATE "ops/correlate/host_loops.h"
#include "base/each_type.h"

const ct_correlate_loop CT_SIMD(ct_correlate_loops)[CT_DTYPE_COUNT] = {CT_FOR_EACH_TYPE(correlate)};
