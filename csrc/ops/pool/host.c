/* Instantiates host_loops.h for the two widths of float. */
#include "ops/pool/host.h"

#include "base/opencl_c.h"

// clang-format off
#include "math/lanes.cl"
#include "pool/scalar.cl"

#define KIND KIND_REAL
#define BITS 32
#define WORD int
#include "math/type.cl"
#include "ops/pool/host_loops.h"
#undef BITS
#undef WORD

#define BITS 64
#define WORD int64_t
#include "math/type.cl"
#include "ops/pool/host_loops.h"
// clang-format on

void ct_pool_on_host(const ct_pooling *job, ct_dtype dtype, const void *source, void *indices,
                     void *result) {
    if (dtype == CT_FLOAT32)
        pool_all_f32(*job, source, indices, result);
    else
        pool_all_f64(*job, source, indices, result);
}
