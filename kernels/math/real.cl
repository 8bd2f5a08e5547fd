/* Every op on T = f32 or f64 (see type.cl), with NumPy's values, or the Array API standard's where
 * the two differ. A lane's result never depends on its neighbours, even where a branch does. */

/* The integer that is as wide as a lane; a comparison gives a vector of them. */
#if BITS == 32
#define WORD int
#define LIMIT(name) FLT_##name
#define CONSTANT(name) M_##name##_F
#else
#define WORD long
#define LIMIT(name) DBL_##name
#define CONSTANT(name) M_##name
#endif
#define MASK VECTOR(WORD)
#define ANY(mask) FN(any)(mask)

/* Whether a comparison holds in some lane. PoCL's `any` branches on each lane in turn. */
INLINE bool FN(any)(MASK mask) {
#if LANES == 1
    return mask != 0;
#else
#if LANES == 16
    GLUE(WORD, 4) four = mask.lo.lo | mask.lo.hi | mask.hi.lo | mask.hi.hi;
#elif LANES == 8
    GLUE(WORD, 4) four = mask.lo | mask.hi;
#elif LANES == 4
    MASK four = mask;
#else
    GLUE(WORD, 4) four = mask.xyxy;
#endif
    return (four.x | four.y | four.z | four.w) < 0;
#endif
}

INLINE T FN(add)(T a, T b) { return a + b; }
INLINE T FN(subtract)(T a, T b) { return a - b; }
INLINE T FN(multiply)(T a, T b) { return a * b; }
INLINE T FN(negative)(T a) { return -a; }
INLINE T FN(positive)(T a) { return a; }
INLINE T FN(square)(T a) { return a * a; }
INLINE T FN(reciprocal)(T a) { return 1 / a; }
INLINE T FN(sqrt)(T a) { return sqrt(a); }
INLINE T FN(abs)(T a) { return fabs(a); }
INLINE T FN(copysign)(T a, T b) { return copysign(a, b); }
INLINE T FN(sign)(T a) { return a > 0 ? (T)1 : a < 0 ? (T)-1 : fabs(a); }
INLINE T FN(real)(T a) { return a; }
INLINE T FN(imag)(T a) { return (T)0; }
INLINE T FN(conj)(T a) { return a; }
INLINE T FN(ceil)(T a) { return ceil(a); }
INLINE T FN(floor)(T a) { return floor(a); }
INLINE T FN(round)(T a) { return rint(a); }
INLINE T FN(trunc)(T a) { return trunc(a); }
INLINE T FN(where)(i32 condition, T a, T b) { return CONVERT(WORD, condition) != 0 ? a : b; }

#if PTX && BITS == 32
INLINE T FN(rough_inverse)(T b) {
    LANEWISE(S) x = {b};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(LANE(x, i)));
    return x.all;
}

/* The chip's own steps, which round correctly if no step underflows; an overflow leaves a NaN.
 * Written out, they need no branch, and a divisor that repeats is inverted once. */
INLINE T FN(ratio)(T a, T b) {
    T inverse = FN(rough_inverse)(b);
    inverse = fma(fma(-b, inverse, (T)1), inverse, inverse);
    T quotient = a * inverse;
    return fma(fma(-b, quotient, a), inverse, quotient);
}

OUTLINE T FN(divide_slowly)(T a, T b) { return a / b; }

INLINE T FN(divide)(T a, T b) {
    T quotient = FN(ratio)(a, b);
    MASK is_right = fabs(b) >= 0x1p-40f & fabs(b) <= 0x1p100f & fabs(quotient) >= 0x1p-60f;
    return ANY(!is_right) ? FN(divide_slowly)(a, b) : quotient;
}
#else
/* a / b, for a divisor of moderate size. A zero may lose its sign. */
INLINE T FN(ratio)(T a, T b) { return a / b; }
INLINE T FN(divide)(T a, T b) { return a / b; }
#endif

#if BITS == 32
INLINE c64 FN(complex)(T re, T im) { return (c64){re, im}; }
#else
INLINE c128 FN(complex)(T re, T im) { return (c128){re, im}; }
#endif

INLINE i32 FN(equal)(T a, T b) { return TRUTH(a == b); }
INLINE i32 FN(not_equal)(T a, T b) { return TRUTH(a != b); }
INLINE i32 FN(less)(T a, T b) { return TRUTH(a < b); }
INLINE i32 FN(less_equal)(T a, T b) { return TRUTH(a <= b); }
INLINE i32 FN(greater)(T a, T b) { return TRUTH(a > b); }
INLINE i32 FN(greater_equal)(T a, T b) { return TRUTH(a >= b); }
INLINE i32 FN(isnan)(T a) { return TRUTH(a != a); }
INLINE i32 FN(isinf)(T a) { return TRUTH(fabs(a) == INFINITY); }
INLINE i32 FN(isfinite)(T a) { return TRUTH(fabs(a) < INFINITY); }
INLINE i32 FN(signbit)(T a) { return TRUTH(AS(WORD, a) < 0); }

/* Both keep NaN, put -0 below 0 and commute, so a reduction gives the same bits in any order. */
#if PTX >= 80 && BITS == 32
INLINE T FN(maximum)(T a, T b) {
    LANEWISE(S) x = {a}, y = {b};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(LANE(x, i)) : "f"(LANE(y, i)));
    return x.all;
}

INLINE T FN(minimum)(T a, T b) {
    LANEWISE(S) x = {a}, y = {b};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(LANE(x, i)) : "f"(LANE(y, i)));
    return x.all;
}
#else
/* Each choice is one instruction on a CPU. The two differ only for two zeros or a NaN, and joining
 * their bits keeps the NaN. A maximum has a sign only if both have. */
INLINE T FN(maximum)(T a, T b) {
    MASK x = AS(WORD, a > b ? a : b), y = AS(WORD, b > a ? b : a);
    return AS(S, (x | y) ^ ((x ^ y) & AS(WORD, -(T)0)));
}

INLINE T FN(minimum)(T a, T b) { return AS(S, AS(WORD, a < b ? a : b) | AS(WORD, b < a ? b : a)); }
#endif

/* On the bits, so that it steps into the subnormals on a device that flushes them too. */
INLINE T FN(nextafter)(T a, T b) {
    MASK from = AS(WORD, a), to = AS(WORD, b), sign = AS(WORD, -(T)0);
    MASK is_zero = (from & ~sign) == 0;
    MASK outwards = (from ^ to) >= 0 & (to & ~sign) > (from & ~sign);
    MASK next = is_zero ? (to & sign) | 1 : from + (outwards ? (MASK)1 : (MASK)-1);
    return a != a | b != b ? a + b : from == to | (is_zero & (to & ~sign) == 0) ? b : AS(S, next);
}

/* Lane `i` of `a`, in every lane. */
INLINE T FN(lane)(T a, int i) {
    LANEWISE(S) x = {a};
    return (T)LANE(x, i);
}

/* `a`, with the first lane of `b` as its lane `i`. */
INLINE T FN(with_lane)(T a, int i, T b) {
    LANEWISE(S) x = {a}, y = {b};
    LANE(x, i) = LANE(y, 0);
    return x.all;
}

#include "math/coefficients.cl"

#include "math/elementary.cl"

#include "math/normal.cl"

/* C's fmod, by long division in digits small enough that every step is exact. */
OUTLINE T FN(truncated_remainder)(T a, T b) {
    const S radix = (long)1 << (LIMIT(MANT_DIG) - 4);
    T divisor = fabs(b), step = divisor;
    T rest = divisor > 0 & fabs(a) < INFINITY ? fabs(a) : (T)NAN;
    /* Counted, as a device that flushes subnormals may never get the step to grow. */
    int digits = 1;
    for (; digits < BITS && ANY(rest > step * radix); digits++)
        step = rest > step * radix ? step * radix : step;
    for (; digits > 0; digits--) {
        rest = rest >= step ? fma(-floor(rest / step), step, rest) : rest;
        rest = rest < 0 ? rest + step : rest;
        rest = rest >= step ? rest - step : rest;
        step = step > divisor ? step * (1 / radix) : step;
    }
    return copysign(rest, a);
}

INLINE T FN(remainder)(T a, T b) {
    T rest = FN(truncated_remainder)(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Python's, which agrees with `remainder` where floor(a / b) would not: 1 // 0.1 is 9. */
INLINE T FN(floor_divide)(T a, T b) {
    T rest = FN(truncated_remainder)(a, b), ratio = a / b;
    T quotient = (a - rest) / b - (rest != 0 & (rest < 0) != (b < 0) ? (T)1 : (T)0);
    T whole = floor(quotient);
    whole = copysign(quotient - whole > 0.5f ? whole + 1 : whole, ratio);
    return rest != rest | fabs(b) == INFINITY ? ratio : whole;
}

INLINE T FN(logaddexp)(T a, T b) {
    /* Equal infinities have no difference. */
    return FN(maximum)(a, b) + FN(log1p)(FN(exp)(a == b ? (T)0 : -fabs(a - b)));
}

/* The usual exponents, the multiples of a half up to 4, take a few multiplications. */
INLINE T FN(pow)(T a, T b) {
    T size = fabs(b), whole = floor(size), square = a * a;
    T power = whole == 4 ? square * square : whole >= 2 ? square : (T)1;
    power = whole == 1 | whole == 3 ? power * a : power;
    if (ANY(size - whole == 0.5f))
        power = size == whole ? power : power * sqrt(a + 0);
    MASK is_done = size <= 4 & (size == whole | size - whole == 0.5f) & fabs(power) >= LIMIT(MIN) &
                   fabs(power) <= LIMIT(MAX);
    if (ANY(b < 0))
        power = b < 0 ? 1 / power : power;
    return !ANY(!is_done) ? power : is_done ? power : FN(general_pow)(a, b);
}

#undef WORD
#undef LIMIT
#undef CONSTANT
#undef MASK
#undef ANY
#undef POLYNOMIAL
