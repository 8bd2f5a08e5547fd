/* The host's loops over arrays, one for each op and dtype. Elements are as they are in memory. */
#pragma once

#include "base/op.h"
#include "base/simd.h"

/* Operands that the op lacks are ignored. `out` may be one of them, if its dtype has their size. */
typedef void (*ct_loop)(void *out, const void *a, const void *b, const void *c, int64_t count);

/* The loops of a reduction by one op. */
typedef struct {
    /* Combine `steps` consecutive vectors of `width` elements into `sums`, one after another. */
    void (*accumulate)(void *sums, const void *x, int64_t width, int64_t steps);
    /* In each of `rows` rows, `pitch` apart, combine into `count` elements that are `stride` apart
     * the element that lies `distance` after each. */
    void (*combine)(void *sums, int64_t distance, int64_t count, int64_t stride, int64_t rows,
                    int64_t pitch);
} ct_reduction_loops;

typedef struct {
    /* By the dtype of the operands. Of the 16-bit floats' ops, those that have no loop are computed
     * in float32. */
    ct_loop apply[CT_OP_COUNT];
    ct_loop cast[CT_DTYPE_COUNT]; /* to each integer or real dtype */
    /* The first place of the highest or the lowest element, or of a NaN. Not for complex dtypes. */
    int64_t (*locate)(bool highest, const void *x, int64_t count);
    ct_reduction_loops add, multiply, maximum, minimum;
} ct_dtype_loops;

typedef const ct_dtype_loops *ct_dtype_loops_pointer;
extern const ct_dtype_loops_pointer CT_SIMD_DECLARE(ct_loops, [CT_DTYPE_COUNT]);

static inline const ct_dtype_loops *ct_loops(ct_dtype dtype) {
    return CT_SIMD_CHOOSE(ct_loops)[dtype];
}

static inline const ct_reduction_loops *ct_loops_of_reduction(ct_op op, ct_dtype dtype) {
    const ct_dtype_loops *loops = ct_loops(dtype);
    return op == CT_OP_ADD        ? &loops->add
           : op == CT_OP_MULTIPLY ? &loops->multiply
           : op == CT_OP_MAXIMUM  ? &loops->maximum
                                  : &loops->minimum;
}
