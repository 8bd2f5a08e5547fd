/* Instantiates host_loops.h for each type that kernels compute in. */
#include "ops/sparse/host.h"

#include "base/arithmetic.h"

#define local
#define INDEX int
#define GROUP 1
#define STRIP CPU_STRIP

#define CT_TEMPLATE "ops/sparse/host_loops.h"
#include "base/each_type.h"

const ct_sparse_loop CT_SIMD(ct_sparse_loops)[CT_DTYPE_COUNT] = {CT_FOR_EACH_TYPE(product)};
