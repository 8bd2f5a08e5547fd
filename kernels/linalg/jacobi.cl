/* Eigenvalues and singular values of matrices that fit in local memory, by Jacobi's rotations.
 *
 * A sweep is a round-robin tournament among the columns, and each item takes one pair of a round.
 * Under the matrix lies an identity, which the same rotations turn into the right-hand vectors. */
#include "linalg/reflector.cl"

/* Rounding could keep a sweep busy for ever. About eight are needed. */
#define MOST_SWEEPS 40

/* The matrix [[c, s], [-s*, c]]. With 1 - c in place of c, a small angle changes no length. */
typedef struct {
    number sine;
    real one_less_cosine;
    real shift; /* what it moves from the first element of the diagonal to the second */
} rotation;

/* Whether the Hermitian [[first, off], [off*, second]] is not yet diagonal to this precision. */
INLINE bool is_coupled(real first, real second, number off) {
    return squared(off) > fmax(EPSILON * EPSILON * fabs(first * second), LEAST_SQUARE);
}

/* The least rotation that makes it so. */
ROUTINE rotation make_rotation(real first, real second, number off) {
    real gap = (second - first) / 2;
    real ratio = 1 / (gap + copysign(sqrt(gap * gap + squared(off)), gap));
    number tangent = off * ratio;
    real cosine = 1 / sqrt(1 + squared(tangent));
    number sine = tangent * cosine;
    return (rotation){sine, squared(sine) / (1 + cosine), squared(off) * ratio};
}

/* Rotate `count` pairs of elements, each `step` after the one before. */
ROUTINE void rotate_lines(local number *restrict x, local number *restrict y, int count, int step,
                          number sine, real one_less_cosine) {
    PARTLY_UNROLLED
    for (int i = 0; i < count * step; i += step) {
        number u = x[i], v = y[i];
        x[i] = u - plus_product(u * one_less_cosine, conjugate(sine), v);
        y[i] = v - minus_product(v * one_less_cosine, sine, u);
    }
}

/* One round of a sweep. Returns whether this item's pair had to be rotated. */
INLINE bool play_round(tile both, int rows, bool is_hermitian, int round, int rounds) {
    /* Column `rounds` stays in its seat. If there is none, its partner sits out. */
    int p = (round + MEMBER) % rounds;
    int q = MEMBER == 0 ? rounds : (round + rounds - MEMBER) % rounds;
    bool has_pair = 2 * MEMBER < rounds && q < both.columns;
    real first = 0, second = 0;
    number off = 0;
    if (has_pair && is_hermitian) {
        first = real_part(IN(both, p, p));
        second = real_part(IN(both, q, q));
        off = IN(both, p, q);
    } else if (has_pair) {
        PARTLY_UNROLLED
        for (int i = 0; i < rows; i++) {
            first += squared(IN(both, i, p));
            second += squared(IN(both, i, q));
            off = plus_product(off, conjugate(IN(both, i, p)), IN(both, i, q));
        }
    }

    bool turns = is_coupled(first, second, off);
    rotation r = {0, 0, 0};
    if (turns) {
        r = make_rotation(first, second, off);
        rotate_lines(&IN(both, 0, p), &IN(both, 0, q), both.rows, both.pitch, r.sine,
                     r.one_less_cosine);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (turns && is_hermitian) {
        rotate_lines(&IN(both, p, 0), &IN(both, q, 0), both.columns, 1, conjugate(r.sine),
                     r.one_less_cosine);
        IN(both, p, p) = from_real(first - r.shift);
        IN(both, q, q) = from_real(second + r.shift);
        IN(both, p, q) = IN(both, q, p) = 0;
    }
    return turns;
}

/* Rotate the columns of `both` until its first `rows` rows, of which no element is far above 1,
 * are diagonal if `is_hermitian`, or else have orthogonal columns. The group goes on until a whole
 * sweep's worth of rounds has passed since the last in which any of its teams rotated. */
INLINE void diagonalize(tile both, int rows, bool is_hermitian, local int *last_busy) {
    int rounds = (both.columns - 1) | 1, played = 0;
    if (MEMBER == 0 && get_local_id(1) == 0)
        *last_busy = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    do {
        if (play_round(both, rows, is_hermitian, played++ % rounds, rounds))
            *last_busy = played; /* all that write, write the same */
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (played < min(*last_busy + rounds, MOST_SWEEPS * rounds));
}

/* Load `a` into the top of `both`, over the unit that is returned, and an identity into the rest.
 * A matrix that is not finite is reported, and replaced with zeros. A barrier must follow. */
INLINE real prepare(tile both, STACK(a), global uint *failure) {
    tile top = part_of(both, 0, 0, a.rows, both.columns);
    load(top, PASS(a), 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    real largest = largest_in(top), unit = unit_for(largest), factor = 1 / unit;
    if (MEMBER == 0 && largest == INFINITY)
        report(failure, a);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_SHARE(c, 0, both.columns) {
        for (int i = 0; i < both.rows; i++) {
            bool is_kept = i < top.rows && largest < INFINITY;
            IN(both, i, c) = is_kept ? IN(both, i, c) * factor : from_real(i == top.rows + c);
        }
    }
    return unit;
}

/* The place of the `c`-th of `count` keys, which are `step` apart, in a stable ascending sort. */
ROUTINE int rank_of(local const number *keys, int count, int step, int c) {
    real own = real_part(keys[c * step]);
    int rank = 0;
    for (int k = 0; k < count; k++)
        rank += real_part(keys[k * step]) < own || (real_part(keys[k * step]) == own && k < c);
    return rank;
}

/* `vectors` has no rows if they are not wanted. */
kernel void eigh_small(STACK(a), STACK_OF(real, values), STACK(vectors), global uint *failure,
                       SLABS) {
    local int last_busy;
    local number *free = OWN_SLAB;
    int n = a.rows;
    tile both = carve(&free, n + vectors.rows, n);
    real unit = prepare(both, PASS(a), failure);
    diagonalize(both, n, true, &last_busy);

    FOR_SHARE(c, 0, MATRIX < a.count ? n : 0) {
        int rank = rank_of(both.first, n, both.pitch + 1, c);
        AT(values, 0, rank) = real_part(IN(both, c, c)) * unit;
        for (int i = 0; i < vectors.rows; i++)
            AT(vectors, i, rank) = IN(both, n + i, c);
    }
}

/* `a` is not wide, and `u` and `vh` have no columns if they are not wanted. The rotated columns are
 * U S. Their QR, longest first, gives a U that is orthonormal even where S is zero. */
kernel void svd_small(STACK(a), STACK(u), STACK_OF(real, values), STACK(vh), global uint *failure,
                      SLABS) {
    local int last_busy;
    local number *free = OWN_SLAB;
    int m = a.rows, n = a.columns;
    tile both = carve(&free, m + vh.columns, n), keys = carve(&free, 1, n);
    tile sorted = carve(&free, m, n), divisors = carve(&free, 1, n);
    tile basis = carve(&free, m, u.columns);
    real unit = prepare(both, PASS(a), failure);
    diagonalize(both, m, false, &last_busy);

    FOR_SHARE(c, 0, n) {
        real own = unit_for(largest_in(part_of(both, 0, c, m, 1))), sum = 0;
        for (int i = 0; i < m; i++)
            sum += squared(IN(both, i, c) / own);
        IN(keys, 0, c) = from_real(-sqrt(sum) * own);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_SHARE(c, 0, n) {
        int rank = rank_of(keys.first, n, 1, c);
        for (int i = 0; i < m; i++)
            IN(sorted, i, rank) = IN(both, i, c);
        if (MATRIX < a.count) {
            AT(values, 0, rank) = -real_part(IN(keys, 0, c)) * unit;
            for (int i = 0; i < vh.columns; i++)
                AT(vh, rank, i) = conjugate(IN(both, m + i, c));
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    triangularize(sorted, divisors);
    FOR_SHARE(c, 0, basis.columns)
        form_column(sorted, divisors, basis, c, c < n && real_part(IN(sorted, c, c)) < 0 ? -1 : 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    store(basis, PASS(u), 0);
}
