/* NAME(butterfly): the forward transform of RADIX elements in registers, for a RADIX up to 16 or a
 * prime up to 31. Every loop is unrolled, so every index and root is a constant.
 *
 * The elements are laid out as ROWS x COLUMNS and transformed each way. Where those two share no
 * factor, the order of Good and Thomas needs no twiddles in between. */

#define ROWS (RADIX <= 4 ? 1 : RADIX % 4 == 0 ? 4 : RADIX % 2 == 0 ? 2 : RADIX % 3 == 0 ? 3 : 1)
#define COLUMNS (RADIX / ROWS)
#define SHARES_FACTOR (RADIX == 8 || RADIX == 9 || RADIX == 16)

#if SHARES_FACTOR || COLUMNS > 4
constant T NAME(roots)[] = {GLUE(ROOTS_, RADIX)};

/* exp(-2 pi i k / order) */
INLINE T NAME(root)(int k, int order) {
    k %= order;
    return 2 * k <= order ? conjugate(NAME(roots)[k]) : NAME(roots)[order - k];
}
#endif

#if COLUMNS > 4
/* Of an odd length. Bins k and -k share their products, as do elements j and -j. */
INLINE void NAME(transform_row)(elements *v, int start) {
    T first = (*v)[start], sums[COLUMNS / 2 + 1], differences[COLUMNS / 2 + 1];
    UNROLLED for (int j = 1; j <= COLUMNS / 2; j++) {
        sums[j] = (*v)[start + j] + (*v)[start + COLUMNS - j];
        differences[j] = (*v)[start + j] - (*v)[start + COLUMNS - j];
        (*v)[start] += sums[j];
    }
    UNROLLED for (int k = 1; k <= COLUMNS / 2; k++) {
        T even = scale_add(sums[1], NAME(root)(k, COLUMNS).x, first);
        T odd = differences[1] * NAME(root)(k, COLUMNS).y;
        UNROLLED for (int j = 2; j <= COLUMNS / 2; j++) {
            even = scale_add(sums[j], NAME(root)(j * k, COLUMNS).x, even);
            odd = scale_add(differences[j], NAME(root)(j * k, COLUMNS).y, odd);
        }
        (*v)[start + k] = even - times_minus_i(odd);
        (*v)[start + COLUMNS - k] = even + times_minus_i(odd);
    }
}
#else
INLINE void NAME(transform_row)(elements *v, int start) { short_transform(v, start, 1, COLUMNS); }
#endif

INLINE void NAME(butterfly)(elements *v) {
    elements grid;
    UNROLLED for (int i = 0; i < RADIX; i++)
        grid[i] = (*v)[SHARES_FACTOR ? i : (i - i % COLUMNS + i % COLUMNS * ROWS) % RADIX];
    UNROLLED for (int column = 0; column < COLUMNS; column++)
        short_transform(&grid, column, COLUMNS, ROWS);
#if SHARES_FACTOR
    UNROLLED for (int i = 0; i < RADIX; i++) {
        int k = (i / COLUMNS) * (i % COLUMNS);
        if (4 * k == RADIX)
            grid[i] = times_minus_i(grid[i]);
        else if (k)
            grid[i] = multiply(grid[i], NAME(root)(k, RADIX));
    }
#endif
    UNROLLED for (int row = 0; row < ROWS; row++)
        NAME(transform_row)(&grid, row * COLUMNS);
    UNROLLED for (int k = 0; k < RADIX; k++)
        (*v)[k] = grid[k % ROWS * COLUMNS + (SHARES_FACTOR ? k / ROWS : k % COLUMNS)];
}
