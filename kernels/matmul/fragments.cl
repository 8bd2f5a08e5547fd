/* What the kernels for NVIDIA's tensor cores share.
 *
 * A warp holds sums in fragments of 16 x 8. Lane 4r + c has four of each: columns 2c and 2c + 1 of
 * row r, then the same of row r + 8. A_DEEP and B_DEEP say whether each operand runs along k. */
#include "matmul/common.cl"

#if defined(FORMAT_float16)
#define INPUT "f16"
#elif defined(FORMAT_bfloat16)
#define INPUT "bf16"
#endif

#define ASM __asm__ volatile
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))

typedef GLUE(NUMBER, 2) pair;

/* Round two numbers to bfloat16, and leave what that loses. */
INLINE uint take_part(float *first, float *second) {
    uint both;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(*second), "f"(*first));
    *first -= as_float(both << 16);
    *second -= as_float(both & 0xffff0000);
    return both;
}

#ifdef INPUT
INLINE uint narrow_pair(float first, float second) {
    uint both;
    __asm__("cvt.rn." INPUT "x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
    return both;
}

/* Half of the transposition of a 4 x 4 matrix that has a row in each of four lanes. */
INLINE void trade(uint *low, uint *high, int distance) {
    bool upper = get_local_id(0) & distance;
    uint traded = upper ? *low : *high;
    ASM("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(traded) : "r"(distance));
    *low = upper ? traded : *low;
    *high = upper ? *high : traded;
}

/* Pairs of 16 bits would fill half a sector. So four lanes trade the pairs that they have of one row
 * of four fragments, and each gets eight neighbours. */
INLINE uint4 gather_eight(uint4 pairs) {
    uint w[4] = {pairs.x, pairs.y, pairs.z, pairs.w};
    trade(&w[0], &w[1], 1);
    trade(&w[2], &w[3], 1);
    trade(&w[0], &w[2], 2);
    trade(&w[1], &w[3], 2);
    return (uint4)(w[0], w[1], w[2], w[3]);
}

/* This lane's pairs of the `i`-th such row. Rows alternate between the upper and the lower. */
INLINE uint4 narrow_row(const float *sums, int i) {
    const float *from = sums + i / 2 * 16 + i % 2 * 2;
    return (uint4)(narrow_pair(from[0], from[1]), narrow_pair(from[4], from[5]),
                   narrow_pair(from[8], from[9]), narrow_pair(from[12], from[13]));
}
#endif
