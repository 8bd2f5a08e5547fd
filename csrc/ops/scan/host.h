/* What the host runs in place of the kernels of scan/scan.cl. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "base/simd.h"
#include "scan/plan.cl"

/* The kernels' arguments, and which of them is meant. */
typedef struct {
    const void *input;
    const int64_t *segments;
    const void *carries;
    void *out, *totals;
    int64_t *heads;
    const void *identity;
    const scan_plan *plan;
    bool is_tiled;
} ct_host_scan;

/* For each dtype that kernels compute in. */
typedef void (*ct_scan_loop)(const ct_host_scan *scan);
extern const ct_scan_loop CT_SIMD_DECLARE(ct_scan_loops, [CT_DTYPE_COUNT]);
