/* Choosing pivots. As in LAPACK, step j exchanges row j with row `pivots[j]`, the pivot is the
 * first of the largest elements (see `merit`), and a zero pivot leaves its column as it is.
 * Include this after a file that brings number.cl. */

/* How good a pivot `x` is: the leading 32 bits of its size. A NaN is the best, or a column of zeros
 * beside it would pass for singular. */
INLINE uint merit(number x) {
#if BITS == 32
    return as_uint(rough_magnitude(x)) & INT_MAX;
#else
    return max((uint)(as_ulong(rough_magnitude(x)) >> 32) & INT_MAX, (uint)!is_zero(x));
#endif
}

typedef struct {
    uint merit;
    int row;
} candidate;

#define NO_VOTE ((candidate){0, INT_MAX})

/* The first of the best of the whole group's candidates. `*vote` must be NO_VOTE. */
INLINE candidate elect(local candidate *vote, candidate own) {
    atomic_max(&vote->merit, own.merit);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own.merit == vote->merit)
        atomic_min(&vote->row, own.row);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *vote;
}
