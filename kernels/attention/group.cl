/* What attention's portable kernels for a GPU share. */
#include "matmul/common.cl"
#include "attention/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

/* A launch has a bounded number of groups, which take the tasks in turn. */
#define EACH_TASK(index, count) \
    for (long index = get_group_id(0); index < (count); index += get_num_groups(0))

/* Unrolled loops keep a GPU's loads in flight; on a CPU driver they only take long to compile. */
#if UNROLLS
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("unroll 1")
#endif

typedef GLUE(NUMBER, 4) four;

INLINE void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }

/* Take the last digit, in this base, off an index. */
INLINE int split_off(long *index, int base) {
    long rest = quotient(*index, base), digit = *index - rest * base;
    *index = rest;
    return digit;
}

/* The factor that dropout gives one weight. */
INLINE number dropout_factor(const plan p, uint seed, int key) {
    return draw(seed, key) < p.drop_below ? 0 : NUMBER_OF(p.boost);
}

INLINE void store_statistics(global number *statistics, long query, number peak, number inverse) {
    if (statistics) {
        statistics[2 * query] = FINITE_PEAK(peak);
        statistics[2 * query + 1] = inverse;
    }
}

/* For each of `rows` numbers, the greatest or else the sum of what all the items have. */
INLINE void combine_all(number *x, int rows, bool takes_greatest, local number *shared) {
    const int item = get_local_id(0);
    UNROLL
    for (int stride = 16; stride >= 1; stride /= 16) {
        meet();
        UNROLL
        for (int i = 0; i < rows; i++)
            shared[i * GROUP_ITEMS + item] = x[i];
        meet();
        UNROLL
        for (int i = 0; i < rows; i++) {
            local const number *from = shared + i * GROUP_ITEMS + item % stride;
            x[i] = from[0];
            UNROLL
            for (int j = 1; j < 16; j++)
                x[i] = takes_greatest ? fmax(x[i], from[j * stride]) : x[i] + from[j * stride];
        }
    }
}

#ifdef WIDTH
/* One element, or as many as fill 16 aligned bytes. */
INLINE void load_chunk(global const element *from, number *x) {
#if WIDTH == 1
    x[0] = widen(*from);
#else
    uint4 bits = *(global const uint4 *)from;
    uint word[4];
    word[0] = bits.s0, word[1] = bits.s1, word[2] = bits.s2, word[3] = bits.s3;
    UNROLL
    for (int i = 0; i < WIDTH; i++)
#if WIDTH == 8
        x[i] = widen(word[i / 2] >> i % 2 * 16);
#elif WIDTH == 4
        x[i] = as_float(word[i]);
#else
        x[i] = as_double(upsample(word[2 * i + 1], word[2 * i]));
#endif
#endif
}
#endif
