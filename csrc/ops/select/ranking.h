/* The order of the keys in select/keys.cl. */
#pragma once

#include "base/dtype.h"
#include "select/ranking.cl"

/* For any dtype that is not complex. Bools rank as bytes. */
static inline ranking ct_ranking(ct_dtype dtype, bool descending) {
    uint64_t top_bit = (uint64_t)1 << (8 * ct_dtype_size(dtype) - 1);
    uint64_t flip = descending ? UINT64_MAX : 0;
    if (ct_dtype_is(dtype, CT_KIND_REAL))
        return (ranking){top_bit, ct_dtype_infinity_bits(dtype), flip};
    return (ranking){0, UINT64_MAX, ct_dtype_is(dtype, CT_KIND_SIGNED) ? flip ^ top_bit : flip};
}
