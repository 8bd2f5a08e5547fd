/* Single elements on the host, with the kernels' arithmetic. */
#pragma once

#include "fusion/host/loops.h"

#include <string.h>

/* Between an element and its bytes in memory, which for a dtype of 4 bytes or more are the same. */
static inline ct_element ct_scalar_load(ct_dtype dtype, const void *from) {
    ct_element element = {{0, 0}};
    switch (ct_dtype_size(dtype)) {
    case 4: memcpy(&element, from, 4); break;
    case 8: memcpy(&element, from, 8); break;
    case 16: memcpy(&element, from, 16); break;
    default: ct_loops(dtype)->cast[ct_dtypes[dtype].arithmetic](&element, from, NULL, NULL, 1);
    }
    return element;
}

static inline void ct_scalar_store(ct_dtype dtype, const ct_element *element, void *to) {
    switch (ct_dtype_size(dtype)) {
    case 4: memcpy(to, element, 4); break;
    case 8: memcpy(to, element, 8); break;
    case 16: memcpy(to, element, 16); break;
    default: ct_loops(ct_dtypes[dtype].arithmetic)->cast[dtype](to, element, NULL, NULL, 1);
    }
}

/* Any dtype to any other. */
ct_element ct_scalar_cast(ct_element element, ct_dtype from, ct_dtype to);

/* `op` on operands of `dtype`; the first of `where` is a bool. */
ct_element ct_scalar_apply(ct_op op, ct_dtype dtype, const ct_element *operands);
