/* What the host runs in place of the kernels of correlate/. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "base/simd.h"
#include "correlate/plan.cl"

/* One group's work, for each dtype that kernels compute in. */
typedef void (*ct_correlate_loop)(const void *signal, const void *taps, void *out,
                                  const correlate_plan *plan, int64_t group);
extern const ct_correlate_loop CT_SIMD_DECLARE(ct_correlate_loops, [CT_DTYPE_COUNT]);
