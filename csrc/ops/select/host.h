/* What the host runs in place of the kernels of select/. Private to this folder. */
#pragma once

#include "base/simd.h"
#include "ops/select/ranking.h"
#include "select/plan.cl"

/* As the kernel of select/cpu.cl, for elements of `size` bytes. */
void CT_SIMD_DECLARE(ct_select_rows,
                     (int size, const void *input, const int64_t *ranks, void *scratch, void *out,
                      int64_t *indices, const select_plan *plan));
