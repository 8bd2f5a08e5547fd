/* What the CPU's attention and convolutions share: a group is one item, which works on vectors of
 * WIDTH floats. */
#include "matmul/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))

/* Left to itself, LLVM splits 512-bit vectors in any function that is not passed one. */
#ifdef __clang__
#undef OUTLINE
#define OUTLINE static __attribute__((noinline, min_vector_width(512)))
#endif

#define IN_LANES(scalar) GLUE(scalar, WIDTH)
typedef IN_LANES(NUMBER) numbers;

/* Drivers may split vloadn and vstoren into scalars; a packed struct is one unaligned move. */
typedef struct __attribute__((packed)) {
    IN_LANES(ELEMENT) all;
} unaligned;

INLINE numbers load_numbers(global const element *from) {
#if defined(FORMAT_float16)
    return IN_LANES(vload_half)(0, (global const half *)from);
#elif defined(FORMAT_bfloat16)
    return IN_LANES(as_float)(IN_LANES(convert_uint)(((global const unaligned *)from)->all) << 16);
#else
    return ((global const unaligned *)from)->all;
#endif
}

/* Transpose WIDTH vectors in place. Each round moves the last bit of an element's index to the
 * front. */
INLINE void transpose_square(numbers *rows) {
    numbers dealt[WIDTH];
#pragma unroll
    for (int round = 1; round < WIDTH; round *= 2) {
#pragma unroll
        for (int i = 0; i < WIDTH / 2; i++) {
            dealt[i] = (numbers)(rows[2 * i].even, rows[2 * i + 1].even);
            dealt[i + WIDTH / 2] = (numbers)(rows[2 * i].odd, rows[2 * i + 1].odd);
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            rows[i] = dealt[i];
    }
}
