/* What the host runs in place of the kernel of segments/segments.cl. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "base/simd.h"
#include "segments/plan.cl"

/* For each dtype that kernels compute in. */
typedef void (*ct_segments_loop)(const void *input, const int64_t *starts, void *pyramid, void *out,
                                 const void *identity, const segments_plan *plan);
extern const ct_segments_loop CT_SIMD_DECLARE(ct_segments_loops, [CT_DTYPE_COUNT]);
