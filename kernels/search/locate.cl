/* Finding BATCH values of the type T at once in a sorted table, so that their loads overlap. In an
 * evenly spaced table a value's place is computed, and only checked. */

/* Whether `entry` belongs before `value`. NaN comes after every number, and equals itself. */
INLINE int FN(precedes)(T entry, T value, bool is_right) {
#if KIND == KIND_COMPLEX
    int is_missing = FN(not_equal)(value, value);
    return is_right ? FN(less_equal)(entry, value) | is_missing
                    : FN(less)(entry, value) | is_missing & FN(equal)(entry, entry);
#elif KIND == KIND_REAL
    return is_right ? entry <= value | value != value : !(entry >= value) & entry == entry;
#else
    return is_right ? entry <= value : entry < value;
#endif
}

/* The entries of a table for each unit of its values, if it looks evenly spaced; or else 0. */
INLINE S FN(density)(const global T *table, long length) {
#if KIND == KIND_REAL
    S density = (S)(length - 1) / (table[length - 1] - table[0]);
    long third = length / 3;
    return fabs((table[third] - table[0]) * density - (S)third) < (S)0.5f ? density : 0;
#else
    return 0;
#endif
}

/* The place of `value` if that is beside the entry that `density` points to; or else -1. */
INLINE long FN(guess)(const global T *table, long length, S density, T value, bool is_right) {
#if KIND == KIND_REAL
    S position = (value - table[0]) * density + (S)0.5f;
    position = position > 0 ? position : 0;
    long nearest = min((long)(position < (S)length ? position : (S)length), length - 1);
    int is_after = FN(precedes)(table[nearest], value, is_right);
    long other = nearest + 2 * is_after - 1;
    int is_end = (ulong)other >= (ulong)length;
    int is_between = FN(precedes)(table[is_end ? nearest : other], value, is_right) != is_after;
    return is_end | is_between ? nearest + is_after : -1;
#else
    return -1;
#endif
}

/* Set each of `places` to the number of entries before its value. The table is not empty. */
INLINE void FN(locate)(const global T *table, long length, S density, const T *values,
                       bool is_right, long *places) {
    long all = density > 0 ? 0 : -1, low[BATCH];
    OVER_BATCH
    for (int j = 0; j < BATCH; j++) {
        places[j] = -1;
        low[j] = 0;
    }
    if (density > 0) {
        OVER_BATCH
        for (int j = 0; j < BATCH; j++)
            all |= places[j] = FN(guess)(table, length, density, values[j], is_right);
    }
    if (all >= 0)
        return;

    /* A bisection with no branches: every answer is within `remaining` places above `low`. */
    for (long remaining = length; remaining > 1; remaining -= remaining / 2) {
        long middle = remaining / 2;
        UNROLLED
        for (int j = 0; j < BATCH; j++)
            low[j] += middle & -(long)FN(precedes)(table[low[j] + middle], values[j], is_right);
    }
    OVER_BATCH
    for (int j = 0; j < BATCH; j++)
        if (places[j] < 0)
            places[j] = low[j] + FN(precedes)(table[low[j]], values[j], is_right);
}
