/* What attention's kernels for a CPU share. A group is one item, working in vectors of WIDTH. */
#include "matmul/common.cl"

#define IN_LANES(scalar) GLUE(scalar, WIDTH)
#include "attention/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))

/* Left to itself, LLVM splits 512-bit vectors in any function that is not passed one. */
#ifdef __clang__
#undef OUTLINE
#define OUTLINE static __attribute__((noinline, min_vector_width(512)))
#endif

/* Drivers may split vloadn and vstoren into scalars; a packed struct is one unaligned move. */
typedef struct __attribute__((packed)) {
    IN_LANES(ELEMENT) all;
} unaligned;

typedef union {
    numbers all;
    number lane[WIDTH];
} lanewise;

OUTLINE numbers gather(global const element *from, long stride, int count) {
    lanewise x = {0};
    for (int i = 0; i < min(count, WIDTH); i++)
        x.lane[i] = widen(from[i * stride]);
    return x.all;
}

/* The first `count` of WIDTH elements that are `stride` apart, then zeros. */
INLINE numbers load(global const element *from, long stride, int count) {
    if (stride != 1 || count < WIDTH)
        return gather(from, stride, count);
#if defined(FORMAT_float16)
    return IN_LANES(vload_half)(0, (global const half *)from);
#elif defined(FORMAT_bfloat16)
    return IN_LANES(as_float)(IN_LANES(convert_uint)(((global const unaligned *)from)->all) << 16);
#else
    return ((global const unaligned *)from)->all;
#endif
}

/* Store the first `count` lanes. */
INLINE void store_first(numbers x, global element *to, int count) {
#if defined(FORMAT_float32) || defined(FORMAT_float64)
    if (count >= WIDTH) {
        ((global unaligned *)to)->all = x;
        return;
    }
#endif
    lanewise each = {x};
    for (int i = 0; i < min(count, WIDTH); i++)
        to[i] = narrow(each.lane[i]);
}

/* The greater in each lane, in one instruction. A NaN in `x` is passed over. */
INLINE numbers higher(numbers peak, numbers x) { return x > peak ? x : peak; }

/* The factors that dropout gives weights with these random words. */
INLINE numbers dropout_factors(const plan p, words drawn) {
    return GLUE(convert_, IN_LANES(NUMBER))(drawn >= p.drop_below) * -NUMBER_OF(p.boost);
}
