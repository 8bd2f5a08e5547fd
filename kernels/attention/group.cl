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
