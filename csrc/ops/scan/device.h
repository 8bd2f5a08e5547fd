/* Inclusive running sums, products, maxima and minima, with the same bits on every run. */
#pragma once

#include "base/op.h"
#include "runtime/buffer.h"

/* The attributes of the primitive. */
enum { CT_SCAN_OP, CT_SCAN_AXIS, CT_SCAN_DTYPE, CT_SCAN_ATTRIBUTES };

/* Along the middle axis of a non-empty row-major (outer, length, inner) array. */
typedef struct {
    ct_op op;             /* add, multiply, maximum or minimum */
    ct_dtype dtype;       /* of the result: one that kernels compute in */
    ct_dtype input_dtype; /* the same, or bool if the result is an integer */
    int64_t outer, length, inner;
    ct_buffer *input;
    int64_t offset; /* of the input, in elements */
    /* NULL, or `length` int64 keys: the scan restarts where they change. Needs outer = inner = 1.
     */
    ct_buffer *segments;
    bool on_host; /* where all the buffers then have their `data` */
} ct_scan;

/* Make or queue the scan into `out`. Unlocks, unless it is on the host. */
ct_status ct_scan_run(ct_device *device, const ct_scan *scan, ct_buffer *out);
