/* Householder reflectors, with LAPACK's signs, and QR by them in local memory.
 *
 * A reflector is H = I - v v^H / divisor, where v starts with 1 and the divisor is the reciprocal
 * of LAPACK's tau. The adjoint of H takes the vector that it was made for to (head, 0, ..., 0),
 * with a real head. An infinite divisor makes H the identity. */
#include "linalg/tile.cl"

typedef struct {
    real head;
    number divisor;
    number scale; /* takes the rest of that vector to the rest of v */
} reflector;

/* For a vector that starts with `first`, and whose other elements' squares add up to `rest`. It is
 * part of a matrix that was scaled to about 1, beside which what would underflow is nothing. */
ROUTINE reflector make_reflector(number first, real rest) {
    bool has_rest = !(rest < LEAST_SQUARE);
    if (!has_rest && fabs(imaginary_part(first)) < LEAST_SQUARE)
        return (reflector){real_part(first), from_real(INFINITY), 0};
    real length = has_rest ? sqrt(squared(first) + rest) : magnitude(first);
    real head = -copysign(length, real_part(first));
    number scale = over(from_real(1), first - from_real(head));
    return (reflector){head, over(from_real(head), from_real(head) - first),
                       has_rest ? scale : (number)0};
}

/* Multiply column `c` of `x` by the reflector whose v lies under element (j, j) of `vectors`. */
ROUTINE void reflect(tile vectors, int j, number divisor, tile x, int c) {
    number dot = IN(x, j, c);
    PARTLY_UNROLLED
    for (int i = j + 1; i < x.rows; i++)
        dot = plus_product(dot, conjugate(IN(vectors, i, j)), IN(x, i, c));
    number weight = over(dot, divisor);
    IN(x, j, c) -= weight;
    for (int i = j + 1; i < x.rows; i++)
        IN(x, i, c) = minus_product(IN(x, i, c), IN(vectors, i, j), weight);
}

/* Leave R in the upper triangle of `t` and the reflectors under it, with a row of `divisors`. */
INLINE void triangularize(tile t, tile divisors) {
    int j = 0;
    do {
        real rest = 0;
        for (int i = j + 1; i < t.rows; i++)
            rest += squared(IN(t, i, j));
        reflector h = make_reflector(IN(t, j, j), rest);
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(i, j, t.rows)
            IN(t, i, j) = i == j ? from_real(h.head) : times(IN(t, i, j), h.scale);
        if (MEMBER == 0)
            IN(divisors, 0, j) = h.divisor;
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(c, j + 1, t.columns)
            reflect(t, j, conjugate(h.divisor), t, c);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (++j < divisors.columns);
}

/* Make column `c` of `q` that of the product of those reflectors, times `sign`. */
ROUTINE void form_column(tile vectors, tile divisors, tile q, int c, real sign) {
    for (int i = 0; i < q.rows; i++)
        IN(q, i, c) = from_real(i == c ? sign : 0);
    for (int j = min(c, divisors.columns - 1); j >= 0; j--)
        reflect(vectors, j, IN(divisors, 0, j), q, c);
}
