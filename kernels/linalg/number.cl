/* The element type of a factorisation, which KIND and BITS select. A complex `number` is a vector
 * of two, so that sums, and products with a `real`, are written alike for both kinds. */
#include "math/scalar.cl"

/* Unlike elementwise arithmetic, a factorisation has no rounding of NumPy's to match. */
#pragma OPENCL FP_CONTRACT ON

typedef S real;

/* Unrolling and inlining keep arrays in a GPU's registers. A CPU driver only takes long to compile
 * them. A ROUTINE has no barrier, as PoCL gets those wrong in a function that is not inlined. */
#if IS_CPU
#undef UNROLLED
#define UNROLLED _Pragma("unroll 1")
#define PARTLY_UNROLLED UNROLLED
#define ROUTINE OUTLINE
#else
#define PARTLY_UNROLLED _Pragma("unroll 4")
#define ROUTINE INLINE
#endif

#if BITS == 32
#define EPSILON FLT_EPSILON
#define SMALLEST FLT_MIN
#define LARGEST FLT_MAX
#else
#define EPSILON DBL_EPSILON
#define SMALLEST DBL_MIN
#define LARGEST DBL_MAX
#endif

/* A sum of squares below this may have lost digits to underflow. */
#define LEAST_SQUARE (SMALLEST / EPSILON)

#ifdef IS_COMPLEX
typedef GLUE(S, 2) number;

INLINE number from_real(real x) { return (number)(x, 0); }
INLINE real real_part(number a) { return a.x; }
INLINE real imaginary_part(number a) { return a.y; }
INLINE number conjugate(number a) { return (number)(a.x, -a.y); }
INLINE real squared(number a) { return a.x * a.x + a.y * a.y; }
ROUTINE real magnitude(number a) { return FN(abs)((T){a.x, a.y}); }
/* Within a factor of two of the magnitude, and cheaper. LAPACK chooses pivots by it. */
INLINE real rough_magnitude(number a) { return fabs(a.x) + fabs(a.y); }
INLINE number times(number a, number b) { return a.xx * b + (number)(-a.y, a.y) * b.yx; }
INLINE number plus_product(number sum, number a, number b) {
    return (number)(-a.y, a.y) * b.yx + (a.xx * b + sum);
}
ROUTINE number over(number a, number b) {
    T quotient = FN(divide)((T){a.x, a.y}, (T){b.x, b.y});
    return (number)(quotient.re, quotient.im);
}
#else
typedef real number;

INLINE number from_real(real x) { return x; }
INLINE real real_part(number a) { return a; }
INLINE real imaginary_part(number a) { return 0; }
INLINE number conjugate(number a) { return a; }
INLINE real squared(number a) { return a * a; }
ROUTINE real magnitude(number a) { return fabs(a); }
INLINE real rough_magnitude(number a) { return fabs(a); }
INLINE number times(number a, number b) { return a * b; }
INLINE number plus_product(number sum, number a, number b) { return a * b + sum; }
ROUTINE number over(number a, number b) { return a / b; }
#endif

INLINE number minus_product(number sum, number a, number b) { return plus_product(sum, -a, b); }
INLINE bool is_zero(number a) { return rough_magnitude(a) == 0; }

/* For dividing many numbers by one. That of a subnormal number is kept in range by `boost`. */
typedef struct {
    real boost;
    number value;
} reciprocal;

INLINE reciprocal invert(number a) {
    real boost = rough_magnitude(a) < SMALLEST ? 1 / EPSILON : 1;
    return (reciprocal){boost, over(from_real(1), a * boost)};
}
INLINE number divided(number a, reciprocal r) { return times(a * r.boost, r.value); }

/* The larger part of `a`, for comparisons that must not lose a NaN: that counts as infinite. */
INLINE real larger_part(number a) {
    real re = fabs(real_part(a)), im = fabs(imaginary_part(a));
    return isnan(re + im) ? INFINITY : fmax(re, im);
}

/* The power of two to divide by, so that elements up to `largest` come near 1 and their squares
 * stay in range. Zeros, and elements that are not all finite, are left as they are. */
ROUTINE real unit_for(real largest) {
    if (largest == 0 || largest == INFINITY)
        return 1;
    return ldexp((real)1, ilogb(clamp(largest, SMALLEST, 1 / SMALLEST)));
}
