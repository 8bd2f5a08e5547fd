/* Cholesky factors: of small matrices, and of the panels of larger ones. */
#include "linalg/tile.cl"

/* ---- Matrices that fit in local memory ---- */

/* Element (i, j), less what the `count` columns from `first` take from it. */
ROUTINE number remainder_at(tile t, int i, int j, int first, int count) {
    number sum = IN(t, i, j);
    UNROLLED
    for (int k = 0; k < BAND; k++) {
        number own = k < count ? IN(t, i, first + k) : (number)0;
        number mirrored = k < count ? conjugate(IN(t, j, first + k)) : (number)0;
        sum = minus_product(sum, own, mirrored);
    }
    return sum;
}

/* `a` shows zeros above its diagonal. Column by column, an item
 * finishes the elements of its rows. Each works out the pivot for itself, which saves a barrier. */
kernel void cholesky_small(STACK(a), STACK(l), global uint *failure, SLABS) {
    local number *free = OWN_SLAB;
    int n = a.rows, j = 0;
    tile t = carve(&free, n, n), diagonal = carve(&free, 1, n);
    load(t, PASS(a), 0);
    barrier(CLK_LOCAL_MEM_FENCE);

    do {
        int first = j / BAND * BAND;
        FOR_SHARE(i, j, n) {
            real pivot = real_part(remainder_at(t, j, j, first, j - first)), root = sqrt(pivot);
            number x = remainder_at(t, i, j, first, j - first) / root;
            if (i > j)
                IN(t, i, j) = x;
            else
                IN(diagonal, 0, j) = from_real(root);
            if (i == j && pivot <= 0)
                report(failure, a);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        int rest = ++j % BAND ? 0 : n - j;
        FOR_SHARE(index, 0, rest * rest) {
            int i = j + index / rest, c = j + index % rest;
            if (c <= i)
                IN(t, i, c) = remainder_at(t, i, c, first, BAND);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (j < n);

    FOR_SHARE(i, 0, n)
        IN(t, i, i) = IN(diagonal, 0, i);
    barrier(CLK_LOCAL_MEM_FENCE);
    store(t, PASS(l), 0);
}

/* ---- Panels ---- */

#if WIDTH
/* The items form a square of this side, which is laid over the panel again and again. */
#define SIDE (GROUP >= 256 ? 16 : GROUP >= 64 ? 8 : GROUP >= 16 ? 4 : GROUP >= 4 ? 2 : 1)
#define FOR_SQUARES(p, first, end) UNROLLED for (int p = (first); p < (end); p++)

/* The panel starts on the diagonal, and is at most WIDTH squares wide. Every group factors its top
 * for itself, in registers, along with its own rows further down: HEIGHT squares in all. Columns
 * are divided by the roots of their pivots only at the end, so a step waits for one division. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
cholesky_panel(STACK(a), STACK(l), global uint *failure) {
    local number columns[2][HEIGHT * SIDE];
    int n = a.columns, down = MEMBER / SIDE % SIDE, across = MEMBER % SIDE;
    bool has_work = MEMBER < SIDE * SIDE;
    int below = n + ((int)get_group_id(0) * (HEIGHT - WIDTH) - WIDTH) * SIDE;
#define ROW(p) ((p) * SIDE + down + ((p) < WIDTH ? 0 : below))
#define IS_INSIDE(p, j) (ROW(p) < ((p) < WIDTH ? n : (int)a.rows) && (j) < n && (j) <= ROW(p))
    number x[HEIGHT][WIDTH];
    real pivots[WIDTH];
    FOR_SQUARES(q, 0, WIDTH) FOR_SQUARES(p, q, HEIGHT) {
        int j = q * SIDE + across;
        x[p][q] = IS_INSIDE(p, j) ? AT(a, ROW(p), j) : from_real(p == q && down == across);
    }

    FOR_SQUARES(square, 0, WIDTH) {
#pragma unroll 1
        for (int step = 0; step < SIDE; step++) {
            local number *column = columns[(square * SIDE + step) % 2];
            if (across == step && has_work)
                FOR_SQUARES(p, square, HEIGHT) column[p * SIDE + down] = x[p][square];
            barrier(CLK_LOCAL_MEM_FENCE);
            real pivot = real_part(column[square * SIDE + step]);
            real boost = pivot < SMALLEST ? 1 / EPSILON : 1, inverse = 1 / (pivot * boost);
            pivots[square] = across == step || step == 0 ? pivot : pivots[square];
            FOR_SQUARES(q, square, WIDTH) {
                number factor = conjugate(column[q * SIDE + across]) * boost * inverse;
                if (q > square || across > step)
                    FOR_SQUARES(p, q, HEIGHT)
                        x[p][q] = minus_product(x[p][q], column[p * SIDE + down], factor);
            }
        }
    }

    FOR_SQUARES(q, 0, WIDTH) {
        int j = q * SIDE + across;
        real root = sqrt(pivots[q]), inverse = 1 / root;
        if (j < n && pivots[q] <= 0)
            report(failure, a);
        FOR_SQUARES(p, q, HEIGHT) {
            if (has_work && IS_INSIDE(p, j) && (p >= WIDTH || get_group_id(0) == 0))
                AT(l, ROW(p), j) = ROW(p) == j ? from_real(root) : x[p][q] * inverse;
        }
    }
}
#endif
