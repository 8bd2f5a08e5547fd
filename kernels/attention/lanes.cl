/* What attention's kernels for a CPU share. A group is one item, working in vectors of WIDTH. */
#include "matmul/cpu_floats.cl"
#include "attention/common.cl"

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
    return stride != 1 || count < WIDTH ? gather(from, stride, count) : load_numbers(from);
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
