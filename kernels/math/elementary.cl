/* The transcendental functions of a real T; part of real.cl.
 *
 * They are written here rather than taken from the driver so that all devices agree, and because
 * PoCL's take seconds to compile, run at a fraction of the speed, and in the case of sin, cos and
 * tan give wrong values beside a large lane. Each reduces its argument exactly and evaluates a
 * polynomial of coefficients.cl. All but the commonest are out of line, so a kernel has one copy.
 */

#define POLYNOMIAL(x, terms) FN(polynomial)(x, FN(terms), sizeof(FN(terms)) / sizeof(S))
#define FRACTION_BITS (LIMIT(MANT_DIG) - 1)

/* Adding this rounds a small number to a whole one, and leaves it in the sum's low bits. */
#define ROUNDER ((S)((long)3 << (FRACTION_BITS - 1)))

INLINE T FN(polynomial)(T x, constant S *terms, int count) {
    T sum = (T)terms[count - 1];
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = fma(sum, x, (T)terms[i]);
    return sum;
}

/* Both let NaN through. */
INLINE T FN(at_most)(T a, S limit) { return limit < a ? (T)limit : a; }
INLINE T FN(at_least)(T a, S limit) { return limit > a ? (T)limit : a; }

/* A number of twice the precision: the unrounded sum of two. */
typedef struct {
    T high, low;
} FN(wide);

/* For |a| >= |b|, or a = 0. */
INLINE FN(wide) FN(wide_sum)(T a, T b) {
    T sum = a + b;
    return (FN(wide)){sum, (a - sum) + b};
}

INLINE FN(wide) FN(wide_product)(FN(wide) a, T high, T low) {
    T product = a.high * high;
    return (FN(wide)){product, fma(a.high, low, fma(a.low, high, fma(a.high, high, -product)))};
}

/* Exponentials */

/* x = n log 2 + r. Two factors make up 2^n, which may itself overflow or be subnormal. */
typedef struct {
    FN(wide) r;
    T first, second;
} FN(exponent);

/* Reduce x, and add `doublings` to its n. Beyond the limits, e^x is 0 or infinite anyway. */
INLINE FN(exponent) FN(split_for_exp)(T x, int doublings) {
    const S limit = BITS == 32 ? 110 : 750;
    const S rounder = ROUNDER + 2 * (LIMIT(MAX_EXP) - 1) + doublings;
    x = FN(at_least)(FN(at_most)(x, limit), -limit);
    T rounded = fma(x, (T)FN(log2e)[0], (T)rounder), n = rounded - rounder;
    VECTOR(GLUE(u, WORD)) biased = AS(GLUE(u, WORD), rounded), first = biased >> 1;
    return (FN(exponent)){
        {fma(n, (T)-FN(ln2)[0], x), n * -FN(ln2)[1]},
        AS(S, first << FRACTION_BITS),
        AS(S, (biased - first) << FRACTION_BITS)};
}

/* e^x 2^doublings. */
INLINE T FN(scaled_exp)(T x, int doublings) {
    FN(exponent) e = FN(split_for_exp)(x, doublings);
    T r = e.r.high + e.r.low;
    return fma(fma(POLYNOMIAL(r, exp_terms), r, (T)1), r, (T)1) * e.first * e.second;
}

INLINE T FN(exp)(T a) { return FN(scaled_exp)(a, 0); }

/* e^x - 1, except for the sign of zero, where e^x and e^-x are far from overflow. */
INLINE T FN(moderate_expm1)(T x) {
    const S rounder = ROUNDER + (LIMIT(MAX_EXP) - 1);
    T rounded = fma(x, (T)FN(log2e)[0], (T)rounder), n = rounded - rounder;
    T r = fma(n, (T)-FN(ln2)[1], fma(n, (T)-FN(ln2)[0], x));
    T scale = AS(S, AS(WORD, rounded) << FRACTION_BITS);
    return fma(scale, fma(r * r, POLYNOMIAL(r, exp_terms), r), scale - 1);
}

OUTLINE T FN(expm1)(T a) {
    return copysign(a > 40 ? FN(exp)(a) : FN(moderate_expm1)(FN(at_least)(a, -40)), a);
}

OUTLINE T FN(cosh)(T a) {
    T rising = FN(scaled_exp)(fabs(a), -1);
    return rising + 0.25f / rising;
}

OUTLINE T FN(sinh)(T a) {
    T t = FN(moderate_expm1)(fabs(a));
    return copysign(fabs(a) > 20 ? FN(cosh)(a) : 0.5f * (t + t / (t + 1)), a);
}

INLINE T FN(tanh)(T a) {
    T t = FN(moderate_expm1)(2 * FN(at_most)(fabs(a), 20));
    return copysign(FN(ratio)(t, t + 2), a);
}

INLINE T FN(erf)(T a) {
    T x = FN(at_most)(fabs(a), BITS == 32 ? 4 : 6);
    T near = fma(x, POLYNOMIAL(x * x, erf_terms), x);
    return copysign(x < 1 ? near : FN(moderate_expm1)(POLYNOMIAL(x - 1, erfc_terms)), a);
}

/* Logarithms */

/* Write a normal a > 0 as (1 + f) 2^exponent with 1 + f in [sqrt(1/2), sqrt(2)), and return f. */
INLINE T FN(split_for_log)(T a, T *exponent) {
    /* The bias keeps the count positive, for CPUs that cannot shift or convert signed longs. */
    const S bias = LIMIT(MAX_EXP) - 1;
    MASK one = AS(WORD, (T)1), moved = AS(WORD, a) + (one - AS(WORD, (T)CONSTANT(SQRT1_2)));
    MASK biased = AS(WORD, AS(GLUE(u, WORD), moved) >> FRACTION_BITS);
    *exponent = AS(S, biased | AS(WORD, (T)ROUNDER)) - (ROUNDER + bias);
    return AS(S, AS(WORD, a) + one - (biased << FRACTION_BITS)) - 1;
}

/* The same for any a. Where log a is infinite or NaN, so is the exponent. */
INLINE T FN(split_any_for_log)(T a, T *exponent) {
    MASK is_tiny = a < LIMIT(MIN);
    T f = FN(split_for_log)(is_tiny ? a * 0x1p54f : a, exponent);
    T offset = a > 0 ? (T)-54 : a == 0 ? (T)-INFINITY : (T)NAN;
    *exponent = is_tiny ? *exponent + offset : a < INFINITY ? *exponent : a;
    return f;
}

/* log a + small. With s = f / (2 + f), log(1 + f) = 2 atanh s, and 2s = f - sf. */
INLINE T FN(log_plus)(T a, T small) {
    T exponent, f = FN(split_any_for_log)(a, &exponent);
    T s = FN(ratio)(f, 2 + f), square = s * s;
    T rest = fma(s, fma(square, POLYNOMIAL(square, log_terms), -f), small);
    return fma(exponent, (T)FN(ln2)[0], f + rest);
}

INLINE T FN(log)(T a) { return FN(log_plus)(a, -(T)0); }

OUTLINE T FN(log1p)(T a) {
    T sum = 1 + a, lost = (a - (sum - 1)) / sum;
    return sum == 1 ? a : FN(log_plus)(sum, lost == lost ? lost : (T)0);
}

/* log a, to enough extra bits that its product with any exponent is still right. */
OUTLINE FN(wide) FN(wide_log)(T a) {
    T exponent, f = FN(split_any_for_log)(a, &exponent);
    FN(wide) bottom = FN(wide_sum)((T)2, f), s;
    T inverse = 1 / bottom.high;
    s.high = f * inverse;
    s.low = fma(-s.high, bottom.low, fma(-s.high, bottom.high, f)) * inverse;

    FN(wide) square = FN(wide_product)(s, s.high, s.low);
    FN(wide)
    series =
        FN(wide_sum)((T)FN(two_thirds)[0], square.high * POLYNOMIAL(square.high, wide_log_terms));
    series = FN(wide_product)(square, series.high, series.low + FN(two_thirds)[1]);
    FN(wide) factor = FN(wide_sum)((T)2, series.high);
    FN(wide) part = FN(wide_product)(s, factor.high, factor.low + series.low);

    FN(wide) whole = FN(wide_product)((FN(wide)){(T)FN(ln2)[0], (T)FN(ln2)[1]}, exponent, (T)0);
    FN(wide) sum = FN(wide_sum)(whole.high, part.high);
    return (FN(wide)){fabs(exponent) < INFINITY ? sum.high : exponent,
                      sum.low + (whole.low + part.low)};
}

/* Rounded once, so that the powers of the base give whole numbers. */
INLINE T FN(scaled_log)(T a, constant S *factor) {
    FN(wide) product = FN(wide_product)(FN(wide_log)(a), (T)factor[0], (T)factor[1]);
    return fabs(product.high) < INFINITY ? product.high + product.low : product.high;
}

INLINE T FN(log2)(T a) { return FN(scaled_log)(a, FN(log2e)); }
INLINE T FN(log10)(T a) { return FN(scaled_log)(a, FN(log10e)); }

/* Under an ULP out, and exact wherever the power can be held exactly. */
OUTLINE T FN(general_pow)(T a, T b) {
    FN(wide) x = FN(wide_product)(FN(wide_log)(fabs(a)), b, (T)0);
    FN(exponent) e = FN(split_for_exp)(x.high, 0);
    T low = e.r.low + (fabs(x.high) < 1000 ? x.low : (T)0), r = e.r.high + low;
    FN(wide) sum = FN(wide_sum)((T)1, e.r.high);
    T rest = fma(r * r, POLYNOMIAL(r, exp_terms), sum.low + low);
    T power = (sum.high + rest) * e.first * e.second;

    MASK is_whole = floor(b) == b, is_odd = is_whole & floor(b * 0.5f) * 2 != b;
    power = b == 0 | a == 1 | (a == -1 & is_whole) ? (T)1 : power;
    return (a < 0) & (a > -INFINITY) & !is_whole ? (T)NAN : is_odd ? copysign(power, a) : power;
}

/* From 1 / epsilon up, both are log 2a, and a^2 might overflow. */
OUTLINE T FN(asinh)(T a) {
    T x = fabs(a), square = x * x;
    MASK is_large = x > 1 / LIMIT(EPSILON);
    T value = FN(log1p)(is_large ? x : x + square / (1 + sqrt(1 + square)));
    return copysign(is_large ? value + FN(ln2)[0] : value, a);
}

OUTLINE T FN(acosh)(T a) {
    T t = a < 1 ? (T)NAN : a - 1;
    MASK is_large = a > 1 / LIMIT(EPSILON);
    T value = FN(log1p)(is_large ? t : t + sqrt(fma(t, t, 2 * t)));
    return is_large ? value + FN(ln2)[0] : value;
}

OUTLINE T FN(atanh)(T a) { return copysign(0.5f * FN(log1p)(2 * fabs(a) / (1 - fabs(a))), a); }

/* Circular functions */

typedef struct {
    T sine, cosine;
} FN(angle);

/* Past this, three parts of pi are too few. */
#define LARGE_ANGLE (BITS == 32 ? 0x1p17f : 0x1p40f)

/* An angle as a whole number of quarter turns, in the low bits of `rounded`, and the rest. */
typedef struct {
    T rounded, rest;
} FN(turns);

/* 64 bits of 2 / pi, from the one that is worth 2^-place. */
INLINE ulong FN(bits_of_two_over_pi)(int place) {
    int word = (place + 63) / 64, shift = (place + 63) % 64;
    return FN(two_over_pi)[word] << shift | FN(two_over_pi)[word + 1] >> 1 >> (63 - shift);
}

/* Payne and Hanek's reduction, of the lanes that are large and finite. Such an angle is a whole
 * number times 2^exponent, so only 192 bits of 2 / pi matter: earlier ones give whole turns. */
RARE FN(turns) FN(reduce_large_angles)(T a, FN(turns) others) {
    LANEWISE(S) x = {a}, rounded = {others.rounded}, rest = {others.rest};
#pragma unroll 1
    for (int i = 0; i < LANES; i++) {
        if (!(fabs(LANE(x, i)) > LARGE_ANGLE && fabs(LANE(x, i)) < INFINITY))
            continue;
        const ulong one = 1, bits = GLUE(as_, WORD)(fabs(LANE(x, i)));
        ulong whole = (bits & ((one << FRACTION_BITS) - 1)) | one << FRACTION_BITS, window[3];
        int exponent = (int)(bits >> FRACTION_BITS) - (LIMIT(MAX_EXP) - 1) - FRACTION_BITS;
        for (int k = 0; k < 3; k++)
            window[k] = FN(bits_of_two_over_pi)(exponent - 1 + 64 * k);

        /* The quarter turns modulo 4, with 126 bits after the point. */
        ulong carried = mul_hi(whole, window[2]), low = whole * window[1] + carried;
        ulong high = whole * window[0] + mul_hi(whole, window[1]) + (low < carried);
        int quarters = (high + (one << 61)) >> 62, is_short = high >> 61 & 1;
        high = high << 2 | low >> 62;
        high = is_short ? ~high : high;
        low = is_short ? ~(low << 2) : low << 2;

        int zeros = clz(high | 1);
        ulong fraction = high << zeros | low >> 1 >> (63 - zeros);
        S size = (S)(long)(mul_hi(fraction, FN(quarter_pi_bits)[0]) >> 1) *
                 GLUE(as_, S)((WORD)(LIMIT(MAX_EXP) - 1 - 62 - zeros) << FRACTION_BITS);
        LANE(rest, i) = is_short != (LANE(x, i) < 0) ? -size : size;
        LANE(rounded, i) = ROUNDER + (LANE(x, i) < 0 ? -quarters : quarters);
    }
    return (FN(turns)){rounded.all, rest.all};
}

INLINE bool FN(has_large_angle)(T a) { return ANY(fabs(a) > LARGE_ANGLE); }

/* The caller says whether `a` has a large angle, so that the host can look once for many. */
INLINE FN(angle) FN(evaluate_angle)(T a, bool has_large) {
    FN(turns) turns = {fma(a, (T)CONSTANT(2_PI), (T)ROUNDER), a};
    T quarters = turns.rounded - ROUNDER;
    UNROLLED
    for (int i = 0; i < 3; i++)
        turns.rest = fma(quarters, (T)-FN(half_pi)[i], turns.rest);
    if (has_large)
        turns = FN(reduce_large_angles)(a, turns);

    T rounded = turns.rounded, r = turns.rest;
    T square = r * r;
    T sine = a == 0 ? a : fma(r * square, POLYNOMIAL(square, sin_terms), r);
    T cosine = fma(square, POLYNOMIAL(square, cos_terms), (T)1);

    /* Each quarter turn takes (sin, cos) to (cos, -sin). */
    MASK is_odd = AS(WORD, rounded) << (BITS - 1), sign = AS(WORD, -(T)0);
    MASK flip = AS(WORD, rounded) << (BITS - 2) & sign;
    return (FN(angle)){AS(S, AS(WORD, is_odd < 0 ? cosine : sine) ^ flip),
                       AS(S, AS(WORD, is_odd < 0 ? -sine : cosine) ^ flip)};
}

OUTLINE FN(angle) FN(sincos)(T a) { return FN(evaluate_angle)(a, FN(has_large_angle)(a)); }

INLINE T FN(tangent_of)(FN(angle) angle) { return angle.sine / angle.cosine; }

INLINE T FN(sin)(T a) { return FN(sincos)(a).sine; }
INLINE T FN(cos)(T a) { return FN(sincos)(a).cosine; }
INLINE T FN(tan)(T a) { return FN(tangent_of)(FN(sincos)(a)); }

OUTLINE T FN(atan2)(T a, T b) {
    T y = fabs(a), x = fabs(b);
    MASK is_steep = y > x, is_left = AS(WORD, b) < 0;
    /* Two zeros, or two infinities, have no ratio. */
    T t = x == y ? (x == 0 ? x : (T)1) : (is_steep ? x : y) / (is_steep ? y : x), square = t * t;
    T angle = fma(t * square, POLYNOMIAL(square, atan_terms), t);
    T quarters = is_steep ? (T)1 : is_left ? (T)2 : (T)0;
    angle = fma(quarters, (T)FN(half_pi)[1], is_steep ^ is_left ? -angle : angle);
    return copysign(fma(quarters, (T)FN(half_pi)[0], angle), a);
}

INLINE T FN(atan)(T a) { return FN(atan2)(a, (T)1); }
INLINE T FN(asin)(T a) { return FN(atan2)(a, sqrt(fma(a, -a, (T)1))); }
INLINE T FN(acos)(T a) { return FN(atan2)(sqrt(fma(a, -a, (T)1)), a); }

OUTLINE T FN(hypot)(T a, T b) {
    /* Scaling by a power of two keeps the squares in range, and loses nothing. */
#if BITS == 32
    const S up = 0x1p90f, limit = 0x1p50f;
#else
    const S up = 0x1p600, limit = 0x1p450;
#endif
    MASK is_wide = fabs(a) > fabs(b);
    T larger = fabs(is_wide ? a : b), smaller = fabs(is_wide ? b : a);
    MASK is_large = larger > limit, is_small = larger < 1 / limit;
    T scale = is_large ? (T)(1 / up) : is_small ? (T)up : (T)1;
    T x = larger * scale, y = smaller * scale;
    T size = sqrt(fma(x, x, y * y)) * (is_large ? (T)up : is_small ? (T)(1 / up) : (T)1);
    return larger == INFINITY | smaller == INFINITY ? (T)INFINITY : size;
}

#undef FRACTION_BITS
#undef ROUNDER
#undef LARGE_ANGLE
