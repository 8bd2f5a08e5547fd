/* The host's loops for products, for each type that sums are kept in. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "base/simd.h"

/* Lines of k elements. Strides are in elements. */
typedef struct {
    const char *data;
    int64_t count, line_stride, depth_stride;
} ct_host_lines;

enum { CT_PANEL_BYTES = 128, CT_MOST_LANES = 4096 };

typedef struct {
    /* The row-major product of `rows` and `columns`, with one lane. `panel` has room for k times
     * CT_PANEL_BYTES. If `is_swapped`, the columns are the left factors. */
    void (*multiply)(ct_host_lines rows, ct_host_lines columns, int64_t k, int64_t run,
                     bool is_swapped, void *panel, void *out);
    /* The product of each line with a vector. Both are dense along k. */
    void (*dot)(ct_host_lines lines, const void *vector, int64_t k, int64_t lanes, int64_t run,
                int64_t chunk, void *out);
} ct_product_loops;

/* For the unsigned integers, floats and complex numbers of 32 and 64 bits. */
extern const ct_product_loops CT_SIMD_DECLARE(ct_product_loops, [CT_DTYPE_COUNT]);
