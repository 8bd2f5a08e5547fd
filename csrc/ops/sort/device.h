/* Stable sorting in NumPy's order: NaN last, -0 equal to 0, complex by real and then imaginary. */
#pragma once

#include "runtime/buffer.h"

/* The attributes of the primitive. */
enum { CT_SORT_DESCENDING, CT_SORT_KEY_BITS, CT_SORT_ATTRIBUTES };

/* Each row of a non-empty row-major (rows, length) array. */
typedef struct {
    ct_dtype dtype;
    int64_t rows, length;
    bool descending; /* the reverse order, with equal elements still as they came */
    int key_bits;    /* a promise that the keys are integers in [0, 2^key_bits); 0 for none */
    ct_buffer *input;
    int64_t offset; /* of the input, in elements */
} ct_sort;

/* Queue the sort into `values` and int64 `indices`; either may be NULL. Unlocks. */
ct_status ct_sort_run(ct_device *device, const ct_sort *sort, ct_buffer *values,
                      ct_buffer *indices);

/* The same at once, on buffers that have their `data`. Never unlocks. */
ct_status ct_sort_run_on_host(const ct_sort *sort, ct_buffer *values, ct_buffer *indices);
