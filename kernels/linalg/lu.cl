/* LU with partial pivoting: of small matrices, and of the panels that strip.cl does not take. */
#include "linalg/tile.cl"
#include "linalg/pivot.cl"

/* Rows must be considered in order. */
INLINE void consider(candidate *best, number x, int row) {
    best->row = merit(x) > best->merit ? row : best->row;
    best->merit = max(merit(x), best->merit);
}

INLINE number multiplier(number x, number pivot) { return is_zero(pivot) ? x : over(x, pivot); }

/* ---- Matrices that fit in local memory ---- */

/* Overwrite column `c` of `x` with the solution for it of the upper triangle of `t`. */
ROUTINE void substitute(tile t, tile x, int c) {
    for (int i = t.rows - 1; i >= 0; i--) {
        number sum = IN(x, i, c);
        PARTLY_UNROLLED
        for (int k = i + 1; k < t.rows; k++)
            sum = minus_product(sum, IN(t, i, k), IN(x, k, c));
        IN(x, i, c) = over(sum, IN(t, i, i));
    }
}

/* Eliminate in `a` and `b` side by side. Then store the `factors` and `pivots` or, if `b` has any
 * columns, the solution `x` for them. */
kernel void lu_small(STACK(a), STACK(b), STACK(factors), STACK_OF(int, pivots), STACK(x),
                     global uint *failure, SLABS) {
    local number *free = OWN_SLAB;
    tile t = carve(&free, a.rows, a.columns + b.columns);
    tile left = part_of(t, 0, 0, t.rows, a.columns);
    tile right = part_of(t, 0, a.columns, t.rows, b.columns);
    load(left, PASS(a), 0);
    load(right, PASS(b), 0);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int j = 0; j < min(left.rows, left.columns); j++) {
        candidate best = {0, j};
        PARTLY_UNROLLED
        for (int i = j; i < t.rows; i++)
            consider(&best, IN(t, i, j), i);
        if (MEMBER == 0 && best.merit == 0)
            report(failure, a);
        if (MEMBER == 0 && MATRIX < pivots.count)
            AT(pivots, 0, j) = best.row;
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(c, 0, t.columns) {
            number displaced = IN(t, j, c);
            IN(t, j, c) = IN(t, best.row, c);
            IN(t, best.row, c) = displaced;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(i, j + 1, t.rows) {
            number factor = IN(t, i, j) = multiplier(IN(t, i, j), IN(t, j, j));
            PARTLY_UNROLLED
            for (int c = j + 1; c < t.columns; c++)
                IN(t, i, c) = minus_product(IN(t, i, c), factor, IN(t, j, c));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    FOR_SHARE(c, 0, right.columns)
        substitute(left, right, c);
    barrier(CLK_LOCAL_MEM_FENCE);
    store(right, PASS(x), 0);
    store(left, PASS(factors), 0);
}

/* ---- Panels of larger ones, which are column-major ---- */

/* An item takes this many rows at a time, APART from each other, so that their loads are in flight
 * together. A short panel then leaves whole subgroups idle. */
#define ROWS 4
#define AHEAD 4
#define APART (GROUP < 32 ? GROUP : 32)
#define FOR_OWN_ROWS(i, first, end)                                                      \
    _Pragma("unroll 1") for (int i = (first) + MEMBER / APART * APART * ROWS + MEMBER % APART; \
                             i < (end); i += ROWS * GROUP)
#define FOR_ROWS(r) UNROLLED for (int r = 0; r < ROWS; r++)

/* Those of them that are among the `count` elements of a column from `first`, and else zeros. */
INLINE void fetch_rows(number *held, global const number *first, int count) {
    FOR_ROWS(r) held[r] = r * APART < count ? first[r * APART] : (number)0;
}

/* Bring column j up to date in the rows from `i`, and consider them for its pivot. Loads are made
 * AHEAD columns before their use, or else compilers save registers by making them one at a time. */
INLINE void update_rows(STACK(a), tile upper, int i, int j, candidate *best) {
    global number *own = &AT(a, i, j), *next = &AT(a, i, 0);
    int count = a.rows - i;
    number x[ROWS], held[AHEAD][ROWS];
    fetch_rows(x, own, count);
    UNROLLED
    for (int turn = 0; turn < AHEAD; turn++, next += a.column_stride)
        fetch_rows(held[turn], next, turn < j ? count : 0);
#pragma unroll 1
    for (int k = 0; k < j;) {
        UNROLLED
        for (int turn = 0; turn < AHEAD; turn++, k++, next += a.column_stride) {
            number factor = k < j ? IN(upper, k, j) : (number)0;
            FOR_ROWS(r) x[r] = minus_product(x[r], held[turn][r], factor);
            fetch_rows(held[turn], next, k + AHEAD < j ? count : 0);
        }
    }
    FOR_ROWS(r) {
        if (r * APART < count) {
            own[r * APART] = x[r];
            consider(best, x[r], i + r * APART);
        }
    }
}

/* Turn column j into multipliers, in the rows from `i`. */
INLINE void divide_rows(STACK(a), int i, int j, number pivot) {
    global number *own = &AT(a, i, j);
    int count = a.rows - i;
    number x[ROWS];
    fetch_rows(x, own, count);
    FOR_ROWS(r) {
        if (r * APART < count)
            own[r * APART] = multiplier(x[r], pivot);
    }
}

/* One group factors the panel `a`, whose first row is row `top` of its matrix. In Crout's order a
 * step reads the earlier columns, which the cache holds, and writes only a column and a row. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
lu_panel(STACK(a), STACK_OF(int, pivots), int top, global uint *failure, local number *free) {
    local candidate vote;
    int rows = a.rows, columns = a.columns;
    tile upper = carve(&free, columns, columns), pivot_row = carve(&free, 1, columns);

    for (int j = 0; j < columns; j++) {
        if (MEMBER == 0)
            vote = NO_VOTE;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

        candidate best = {0, j};
        FOR_OWN_ROWS(i, j, rows)
            update_rows(PASS(a), upper, i, j, &best);
        best = elect(&vote, best);
        if (MEMBER == 0)
            AT(pivots, 0, top + j) = top + best.row;
        if (MEMBER == 0 && best.merit == 0)
            report(failure, a);

        FOR_SHARE(c, 0, columns) {
            IN(pivot_row, 0, c) = AT(a, best.row, c);
            AT(a, best.row, c) = AT(a, j, c);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

        FOR_SHARE(c, 0, columns) {
            number x = IN(pivot_row, 0, c);
            PARTLY_UNROLLED
            for (int k = 0; k < (c > j ? j : 0); k++)
                x = minus_product(x, IN(pivot_row, 0, k), IN(upper, k, c));
            AT(a, j, c) = IN(upper, j, c) = x;
        }
        FOR_OWN_ROWS(i, j + 1, rows)
            divide_rows(PASS(a), i, j, IN(pivot_row, 0, j));
    }
}

/* Which row ends up as `row` after the exchanges from `first` up to `end`. */
ROUTINE int origin_of(int row, global const int *pivots, int first, int end) {
    PARTLY_UNROLLED
    for (int j = end - 1; j >= first; j--)
        row = row == j ? pivots[j] : row == pivots[j] ? j : row;
    return row;
}

/* Make a panel's exchanges, from `first` up to `end`, in all the other columns of `a`. They are
 * made at once: an item fetches what ends up in the two rows of one exchange, in FLIGHT columns. */
kernel void exchange_rows(STACK(a), STACK_OF(int, pivots), int first, int end, int width) {
    global const int *steps = &AT(pivots, 0, 0);
    long left = get_global_id(0) / width * FLIGHT;
    int j = min(first + MEMBER % width, end - 1), other = steps[j];
    int upper_origin = origin_of(j, steps, first, end);
    int lower_origin = origin_of(other, steps, first, end);
    long right = first + MEMBER % width < end ? a.columns : 0;
#define HAS_WORK(column) ((column) < right && ((column) < first || (column) >= end))
    number upper[FLIGHT], lower[FLIGHT];
    FOR_FLIGHT(f) {
        upper[f] = HAS_WORK(left + f) ? AT(a, upper_origin, left + f) : (number)0;
        lower[f] = HAS_WORK(left + f) ? AT(a, lower_origin, left + f) : (number)0;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    FOR_FLIGHT(f) {
        if (HAS_WORK(left + f))
            AT(a, j, left + f) = upper[f];
        if (HAS_WORK(left + f) && other >= end)
            AT(a, other, left + f) = lower[f];
    }
}

/* All the exchanges as one permutation: row i of L U is row `order[i]` of the matrix. */
kernel void row_order(STACK_OF(int, pivots), STACK_OF(int, order)) {
    int i = get_global_id(0);
    if (i < order.columns)
        AT(order, 0, i) = origin_of(i, &AT(pivots, 0, 0), 0, pivots.columns);
}
