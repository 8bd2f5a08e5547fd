/* What products on a CPU share. A group is one item, looping in vectors of WIDTH numbers. */
#include "matmul/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))

/* PoCL compiles a kernel's own body three times over, so the work is done in OUTLINE functions. */

#ifdef PART
/* Complex numbers lie in a vector of twice as many PARTS. Only `dot` and `sweep` have them. */
typedef GLUE(PART, PARTS) numbers, elements;
#define LOAD(index, from) GLUE(vload, PARTS)(index, (const PART *)(from))
#define STORE(x, index, to) GLUE(vstore, PARTS)(x, index, (PART *)(to))
#define CONVERT_EACH(scalar, x) (x)
#define AS_ELEMENTS GLUE(as_, GLUE(PART, PARTS))

/* Swizzles: each real part twice, each imaginary part twice, and the two exchanged. */
#define SWIZZLE(x, which) x.GLUE(which, PARTS)
#define REAL2 s00
#define REAL4 s0022
#define REAL8 s00224466
#define REAL16 s0022446688aaccee
#define IMAGINARY2 s11
#define IMAGINARY4 s1133
#define IMAGINARY8 s11335577
#define IMAGINARY16 s1133557799bbddff
#define CROSSED2 s10
#define CROSSED4 s1032
#define CROSSED8 s10325476
#define CROSSED16 s1032547698badcfe

INLINE numbers in_each_lane(number x) {
    numbers all;
    all.even = x.x, all.odd = x.y;
    return all;
}

/* The same roundings as for one complex number. */
INLINE numbers multiply_add_lanes(numbers a, numbers b, numbers sum) {
    numbers turned = SWIZZLE(b, CROSSED) * in_each_lane((number)(-1, 1));
    return SWIZZLE(a, IMAGINARY) * turned + (SWIZZLE(a, REAL) * b + sum);
}
#undef MULTIPLY_ADD
#define MULTIPLY_ADD multiply_add_lanes
#else
typedef GLUE(NUMBER, WIDTH) numbers;
typedef GLUE(ELEMENT, WIDTH) elements;
#define LOAD GLUE(vload, WIDTH)
#define STORE GLUE(vstore, WIDTH)
#define CONVERT_EACH(scalar, x) GLUE(convert_, GLUE(scalar, WIDTH))(x)
#define AS_ELEMENTS GLUE(as_, GLUE(ELEMENT, WIDTH))

INLINE numbers in_each_lane(number x) { return x; }
#endif

/* Drivers may split vloadn and vstoren into scalars; a packed struct is one unaligned move. */
typedef struct __attribute__((packed)) {
    elements all;
} unaligned_elements;

INLINE numbers widen_lanes(elements x) {
#if defined(FORMAT_float16)
    return GLUE(vload_half, WIDTH)(0, (const half *)&x);
#elif defined(FORMAT_bfloat16)
    return GLUE(as_float, WIDTH)(CONVERT_EACH(uint, x) << 16);
#elif defined(FORMAT_bool)
    return CONVERT_EACH(NUMBER, min(x, (uchar)1));
#else
    return CONVERT_EACH(NUMBER, x);
#endif
}

INLINE numbers load_lanes(global const element *from) {
    return widen_lanes(((global const unaligned_elements *)from)->all);
}

/* The first `count` of WIDTH elements that are `stride` apart, then zeros. */
INLINE numbers gather_lanes(global const element *from, long stride, long count) {
    if (stride == 1 && count >= WIDTH)
        return load_lanes(from);
    number lanes[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        lanes[i] = i < count ? widen(from[i * stride]) : (number)0;
    return LOAD(0, lanes);
}

/* Store the first `count` lanes. */
INLINE void store_lanes(const geometry g, OUTPUT_PARAMETERS, long index, numbers sums, long count) {
#if HAS_EPILOGUE
#if defined(FORMAT_float16)
    elements results = encode_float16(sums);
#elif defined(FORMAT_bfloat16)
    elements results = encode_bfloat16(narrow_bfloat16(sums));
#else
    elements results = CONVERT_EACH(ELEMENT, sums);
#endif
    epilogue(EPILOGUE_ARGUMENTS, IN_RESULTS(index), IN_RESULTS(count), AS_RESULTS(results));
#else
    if (subtracts(g))
        sums = gather_lanes((global element *)out + index, 1, count) - sums;
    if (sizeof(element) == sizeof(number) && count >= WIDTH) {
        global element *to = (global element *)out + index;
        ((global unaligned_elements *)to)->all = CONVERT_EACH(ELEMENT, sums);
        return;
    }
    number lanes[WIDTH];
    STORE(sums, 0, lanes);
    for (int i = 0; i < min(count, (long)WIDTH); i++)
        store(g, out, index + i, lanes[i]);
#endif
}
