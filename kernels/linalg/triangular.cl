/* Solving with a lower triangle that fits in local memory. */
#include "linalg/tile.cl"

/* Solve for the band of rows from `top`, in column `c` of `x`. The diagonal of `t` is inverted. */
ROUTINE void solve_band(tile t, tile x, int top, int c) {
    number solved[BAND];
    UNROLLED
    for (int k = 0; k < BAND; k++) {
        int i = min(top + k, t.rows - 1);
        number sum = IN(x, i, c);
        UNROLLED
        for (int earlier = 0; earlier < k; earlier++)
            sum = minus_product(sum, IN(t, i, min(top + earlier, i)), solved[earlier]);
        solved[k] = times(sum, IN(t, i, i));
    }
    UNROLLED
    for (int k = 0; k < BAND; k++)
        if (top + k < t.rows)
            IN(x, top + k, c) = solved[k];
}

/* A team takes `width` columns of `b`. `x` may be `b`. */
kernel void solve_lower(STACK(a), STACK(b), STACK(x), int width, global uint *failure, SLABS) {
    local number *free = OWN_SLAB;
    int first = get_group_id(0) * width, n = a.rows, top = 0;
    tile t = carve(&free, n, n), strip = carve(&free, n, min((int)b.columns - first, width));
    load(t, PASS(a), 0);
    load(strip, PASS(b), first);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_SHARE(i, 0, n) {
        if (is_zero(IN(t, i, i)))
            report(failure, a);
        IN(t, i, i) = over(from_real(1), IN(t, i, i));
    }
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_SHARE(c, 0, strip.columns)
            solve_band(t, strip, top, c);
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(index, 0, (n - top - BAND) * strip.columns) {
            int i = top + BAND + index / strip.columns, c = index % strip.columns;
            number sum = IN(strip, i, c);
            UNROLLED
            for (int k = 0; k < BAND; k++)
                sum = minus_product(sum, IN(t, i, top + k), IN(strip, top + k, c));
            IN(strip, i, c) = sum;
        }
    } while ((top += BAND) < n);
    store(strip, PASS(x), first);
}
