/* What the host runs in place of the kernel of rank/rank.cl. Private to this folder. */
#pragma once

#include "base/simd.h"
#include "rank/plan.cl"

/* All the outputs, for keys of `size` bytes. */
void CT_SIMD_DECLARE(ct_rank_windows, (int size, const void *keys, const int64_t *offsets,
                                       void *out, const rank_plan *plan));
