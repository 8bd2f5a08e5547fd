/* Every op on T = c64 or c128 (see type.cl). Order is by the real part and then the imaginary, as
 * in NumPy. Branch cuts and special values are those of C's Annex G, and the inverse functions
 * follow Kahan's "Branch cuts for complex elementary functions". */

/* The function `name` of the parts' type. */
#define PART(name) GLUE(name##_, R)

#if BITS == 32
#define MASK i32
#define LIMIT(name) FLT_##name
#define CONSTANT(name) M_##name##_F
#define EXP_LIMIT 80 /* up to which exp is finite, with a margin */
#else
#define MASK i64
#define LIMIT(name) DBL_##name
#define CONSTANT(name) M_##name
#define EXP_LIMIT 700
#endif

#define IS_INFINITE(x) (fabs(x) == INFINITY)
#define IS_FINITE(x) (fabs(x) < INFINITY)

INLINE T FN(choose)(MASK mask, T a, T b) { return (T){mask ? a.re : b.re, mask ? a.im : b.im}; }
INLINE T FN(scale)(T a, R factor) { return (T){a.re * factor, a.im * factor}; }
INLINE T FN(swap)(T a) { return (T){a.im, a.re}; }
INLINE MASK FN(has_nan)(T a) { return a.re != a.re | a.im != a.im; }
INLINE MASK FN(has_infinity)(T a) { return IS_INFINITE(a.re) | IS_INFINITE(a.im); }
INLINE MASK FN(is_zero)(T a) { return a.re == 0 & a.im == 0; }
INLINE MASK FN(exceeds)(T a, S limit) { return fabs(a.re) > limit | fabs(a.im) > limit; }

/* `copysign`, but that of a NaN counts as positive: the sign that arithmetic gives one is arbitrary. */
INLINE R FN(with_sign)(R size, R sign) { return copysign(size, sign != sign ? (R)1 : sign); }

/* A power of four that brings |a| clear of both overflow and the subnormals. */
INLINE R FN(safe_scale)(T a) {
    return FN(exceeds)(a, LIMIT(MAX) / 4)         ? (R)0.25f
           : FN(exceeds)(a, LIMIT(MIN) * 0x1p54f) ? (R)1
                                                  : (R)0x1p54f;
}

INLINE T FN(add)(T a, T b) { return (T){a.re + b.re, a.im + b.im}; }
INLINE T FN(subtract)(T a, T b) { return (T){a.re - b.re, a.im - b.im}; }
INLINE T FN(negative)(T a) { return (T){-a.re, -a.im}; }
INLINE T FN(positive)(T a) { return a; }
INLINE T FN(conj)(T a) { return (T){a.re, -a.im}; }
INLINE T FN(round)(T a) { return (T){PART(round)(a.re), PART(round)(a.im)}; }
INLINE R FN(real)(T a) { return a.re; }
INLINE R FN(imag)(T a) { return a.im; }
INLINE R FN(abs)(T a) { return PART(hypot)(a.re, a.im); }

INLINE T FN(lane)(T a, int i) { return (T){PART(lane)(a.re, i), PART(lane)(a.im, i)}; }
INLINE T FN(with_lane)(T a, int i, T b) {
    return (T){PART(with_lane)(a.re, i, b.re), PART(with_lane)(a.im, i, b.im)};
}

INLINE T FN(where)(i32 condition, T a, T b) {
    return (T){PART(where)(condition, a.re, b.re), PART(where)(condition, a.im, b.im)};
}

/* a - b. Where one part of a result is a sum of products and the other a difference, GCC 12.2 fuses
 * the roundings though told not to. It cannot see that this is a difference. */
INLINE R FN(minus)(R a, R b) {
#if BITS == 32
    return a + AS(float, AS(uint, b) ^ 0x80000000u);
#else
    return a + AS(double, AS(ulong, b) ^ 0x8000000000000000ul);
#endif
}

INLINE T FN(multiply)(T a, T b) {
    return (T){FN(minus)(a.re * b.re, a.im * b.im), a.re * b.im + a.im * b.re};
}
INLINE T FN(square)(T a) { return FN(multiply)(a, a); }

/* Smith's method: dividing through by b's larger part first, nothing is squared. */
OUTLINE T FN(divide)(T a, T b) {
    MASK is_wide = fabs(b.re) >= fabs(b.im);
    T top = FN(choose)(is_wide, a, FN(swap)(a)), bottom = FN(choose)(is_wide, b, FN(swap)(b));
    R ratio = bottom.im / bottom.re, scale = 1 / (bottom.re + bottom.im * ratio);
    R cross = top.re * ratio;
    T sum = {top.re + top.im * ratio, is_wide ? FN(minus)(top.im, cross) : FN(minus)(cross, top.im)};
    return FN(choose)(FN(is_zero)(b), FN(scale)(a, (R)INFINITY), FN(scale)(sum, scale));
}

INLINE T FN(reciprocal)(T a) { return FN(divide)((T){FN(is_zero)(a) ? (R)NAN : (R)1, -(R)0}, a); }

OUTLINE T FN(sign)(T a) {
    /* Beside one infinite part, the other counts for nothing. */
    T axis = {IS_INFINITE(a.re) ? PART(sign)(a.re) : a.re - a.re,
              IS_INFINITE(a.im) ? PART(sign)(a.im) : a.im - a.im};
    a = FN(choose)(IS_INFINITE(a.re) != IS_INFINITE(a.im), axis, a);
    a = FN(scale)(a, FN(safe_scale)(a));
    R size = FN(abs)(a);
    return FN(choose)(size == 0, (T){size, size}, (T){a.re / size, a.im / size});
}

INLINE i32 FN(isnan)(T a) { return TRUTH(FN(has_nan)(a)); }
INLINE i32 FN(isinf)(T a) { return TRUTH(FN(has_infinity)(a)); }
INLINE i32 FN(isfinite)(T a) { return TRUTH(IS_FINITE(a.re) & IS_FINITE(a.im)); }

INLINE MASK FN(is_below)(T a, T b) {
    return (a.re < b.re & a.im == a.im & b.im == b.im) | (a.re == b.re & a.im < b.im);
}
INLINE MASK FN(is_equal)(T a, T b) { return a.re == b.re & a.im == b.im; }
INLINE i32 FN(equal)(T a, T b) { return TRUTH(FN(is_equal)(a, b)); }
INLINE i32 FN(not_equal)(T a, T b) { return TRUTH(!FN(is_equal)(a, b)); }
INLINE i32 FN(less)(T a, T b) { return TRUTH(FN(is_below)(a, b)); }
INLINE i32 FN(less_equal)(T a, T b) { return TRUTH(FN(is_below)(a, b) | FN(is_equal)(a, b)); }
INLINE i32 FN(greater)(T a, T b) { return FN(less)(b, a); }
INLINE i32 FN(greater_equal)(T a, T b) { return FN(less_equal)(b, a); }

INLINE T FN(maximum)(T a, T b) {
    return FN(choose)(FN(is_below)(a, b) | (FN(has_nan)(b) & !FN(has_nan)(a)), b, a);
}
INLINE T FN(minimum)(T a, T b) {
    return FN(choose)(FN(is_below)(b, a) | (FN(has_nan)(b) & !FN(has_nan)(a)), b, a);
}

/* Roots, exponentials and logarithms */

OUTLINE T FN(sqrt)(T a) {
    R scale = FN(safe_scale)(a);
    T scaled = FN(scale)(a, scale);
    R larger = sqrt((fabs(scaled.re) + FN(abs)(scaled)) * 0.5f) / sqrt(scale);
    R smaller = larger == 0 ? larger : fabs(a.im) / (2 * larger);
    T root = FN(choose)(a.re < 0, (T){smaller, larger}, (T){larger, smaller});
    root = FN(choose)(IS_INFINITE(a.im), (T){(R)INFINITY, (R)INFINITY}, root);
    return (T){root.re, FN(with_sign)(root.im, a.im)};
}

OUTLINE R FN(exp_part)(R x) { return PART(exp)(x); }
OUTLINE R FN(log_part)(R x) { return PART(log)(x); }

/* cos y + i sin y. Where y is not finite and `is_moot`, the cosine is 1 rather than NaN. */
INLINE T FN(turn)(R y, MASK is_moot) {
    return (T){is_moot & !IS_FINITE(y) ? (R)1 : PART(cos)(y), PART(sin)(y)};
}

/* The exponential, given the `turn` of its imaginary part. */
INLINE T FN(exp_of_turn)(T a, T turn) {
    /* e^x may overflow where its product with a sine does not, so it comes in two factors. */
    MASK is_large = a.re > EXP_LIMIT;
    R factor = FN(exp_part)(is_large ? a.re * 0.5f : a.re);
    T power = FN(scale)(turn, factor);
    power = FN(scale)(power, is_large ? factor : (R)1);
    MASK is_real = a.im == 0 | (a.re == -INFINITY & !IS_FINITE(a.im));
    return (T){power.re, is_real ? FN(with_sign)((R)0, a.im) : power.im};
}

OUTLINE T FN(exp)(T a) { return FN(exp_of_turn)(a, FN(turn)(a.im, IS_INFINITE(a.re))); }

OUTLINE T FN(expm1)(T a) {
    T power = FN(exp)(a);
    R sine = PART(sin)(a.im * 0.5f);
    R near_zero = PART(expm1)(a.re) * PART(cos)(a.im) - 2 * sine * sine + 0;
    return (T){fabs(a.re) < 1 ? near_zero : power.re - 1, power.im};
}

OUTLINE R FN(log_abs)(T a) {
    R scale = FN(safe_scale)(a), size = FN(abs)(FN(scale)(a, scale));
    MASK is_wide = fabs(a.re) > fabs(a.im);
    R larger = fabs(is_wide ? a.re : a.im), smaller = is_wide ? a.im : a.re;
    R near_one = 0.5f * PART(log1p)(fma(smaller, smaller, (larger - 1) * (larger + 1)));
    return scale == 1 & size > 0.75f & size < 2 ? near_one
                                                : FN(log_part)(size) - FN(log_part)(scale);
}

INLINE T FN(log)(T a) { return (T){FN(log_abs)(a), PART(atan2)(a.im, a.re)}; }
INLINE T FN(log2)(T a) { return FN(scale)(FN(log)(a), (R)CONSTANT(LOG2E)); }
INLINE T FN(log10)(T a) { return FN(scale)(FN(log)(a), (R)CONSTANT(LOG10E)); }

OUTLINE T FN(log1p)(T a) {
    T far = FN(log)((T){1 + a.re, a.im});
    R near_zero = 0.5f * PART(log1p)(fma(a.im, a.im, a.re * (2 + a.re)));
    return (T){FN(exceeds)(a, 0.5f) ? far.re : near_zero, far.im};
}

/* As in NumPy, whole exponents below 100 multiply, so that (1 + i)^2 is exactly 2i. */
OUTLINE T FN(pow)(T a, T b) {
    MASK is_whole = b.im == 0 & b.re == trunc(b.re) & fabs(b.re) < 100, has_started = 0;
    T power = {(R)1, (R)0}, base = a;
    for (R left = is_whole ? fabs(b.re) : (R)0; PART(any)(left != 0); base = FN(square)(base)) {
        R halved = trunc(left * 0.5f);
        MASK is_odd = left != 2 * halved;
        power = FN(choose)(is_odd, FN(choose)(has_started, FN(multiply)(power, base), base), power);
        has_started |= is_odd;
        left = halved;
    }
    power = FN(choose)(b.re < 0, FN(reciprocal)(power), power);
    if (PART(any)(!is_whole))
        power = FN(choose)(is_whole, power, FN(exp)(FN(multiply)(b, FN(log)(a))));
    R of_zero = b.re > 0 ? (R)0 : (R)NAN;
    return FN(choose)(FN(is_zero)(a) & !FN(is_zero)(b), (T){of_zero, of_zero}, power);
}

/* Hyperbolic and circular functions */

/* sinh a if `is_sinh`, else cosh a: each scales the parts of cos y + i sin y by sinh x and cosh x.
 */
OUTLINE T FN(hyperbolic)(T a, int is_sinh) {
    MASK is_large = fabs(a.re) > EXP_LIMIT;
    R root = FN(exp_part)(fabs(a.re) * 0.5f);
    R even = is_large ? root * 0.5f : PART(cosh)(a.re);
    R odd = is_large ? copysign(even, a.re) : PART(sinh)(a.re);
    T factors = is_sinh ? (T){odd, even} : (T){even, odd};
    T turn = FN(turn)(a.im, IS_INFINITE(a.re) | factors.re == 0);
    T value = FN(scale)((T){factors.re * turn.re, factors.im * turn.im}, is_large ? root : (R)1);
    /* A zero factor beats an infinite or undefined one. */
    R zero = FN(with_sign)((R)0, factors.im) * FN(with_sign)((R)1, turn.im);
    return (T){value.re, factors.im == 0 | a.im == 0 ? zero : value.im};
}

INLINE T FN(sinh)(T a) { return FN(hyperbolic)(a, 1); }
INLINE T FN(cosh)(T a) { return FN(hyperbolic)(a, 0); }

OUTLINE T FN(tanh)(T a) {
    R tangent = PART(tan)(a.im), secant2 = 1 + tangent * tangent, sine = PART(sinh)(a.re);
    R bottom = 1 + secant2 * sine * sine;
    T value = {secant2 * sqrt(1 + sine * sine) * sine / bottom, tangent / bottom};
    R decay = FN(exp_part)(-fabs(a.re));
    T saturated = {copysign((R)1, a.re), 4 * tangent / secant2 * decay * decay};
    MASK is_infinite = IS_INFINITE(a.re);
    value = FN(choose)(fabs(a.re) > BITS / 3 & (IS_FINITE(a.im) | is_infinite), saturated, value);
    MASK is_real = a.im == 0 | (is_infinite & !IS_FINITE(a.im));
    return (T){a.re == 0 ? a.re : value.re, is_real ? FN(with_sign)((R)0, a.im) : value.im};
}

/* Swapping the parts is multiplying the conjugate by i, which turns each odd function into its
 * twin. */
INLINE T FN(sin)(T a) { return FN(swap)(FN(sinh)(FN(swap)(a))); }
INLINE T FN(tan)(T a) { return FN(swap)(FN(tanh)(FN(swap)(a))); }
INLINE T FN(cos)(T a) { return FN(cosh)((T){-a.im, a.re}); }

/* acos a if `is_acos`, else asin a. Their imaginary parts differ only in sign. */
OUTLINE T FN(arc)(T a, int is_acos) {
    T below = FN(sqrt)((T){1 - a.re, -a.im}), above = FN(sqrt)((T){1 + a.re, a.im});
    MASK is_large = FN(exceeds)(a, 1 / LIMIT(EPSILON));
    R height = is_large ? FN(log_abs)(a) + CONSTANT(LN2)
                        : PART(asinh)(below.re * above.im - below.im * above.re);
    if (is_acos) {
        T side = FN(choose)(is_large, (T){a.re, fabs(a.im)}, (T){above.re, below.re});
        R angle = PART(atan2)(side.im, side.re) * (is_large ? (R)1 : (R)2);
        return (T){a.re == 0 ? (R)CONSTANT(PI_2) : angle, FN(with_sign)(height, -a.im)};
    }
    R side = is_large ? fabs(a.im) : below.re * above.re - below.im * above.im;
    return (T){a.re == 0 ? a.re : PART(atan2)(a.re, side), FN(with_sign)(height, a.im)};
}

INLINE T FN(asin)(T a) { return FN(arc)(a, 0); }
INLINE T FN(acos)(T a) { return FN(arc)(a, 1); }
INLINE T FN(asinh)(T a) { return FN(swap)(FN(asin)(FN(swap)(a))); }

INLINE T FN(acosh)(T a) {
    T angle = FN(acos)(a);
    return (T){fabs(angle.im), FN(with_sign)(angle.re, a.im)};
}

OUTLINE T FN(atanh)(T a) {
    R x = fabs(a.re), y = fabs(a.im), gap = 1 - x;
    R re = 0.25f * PART(log1p)(4 * x / (gap * gap + y * y));
    R im = 0.5f * PART(atan2)(2 * y, gap * (1 + x) - y * y);
    /* At the pole y * y underflows, and far out it overflows. */
    re = gap == 0 & y < LIMIT(EPSILON) ? 0.5f * (CONSTANT(LN2) - FN(log_part)(y)) : re;
    MASK is_large = FN(exceeds)(a, 1 / LIMIT(EPSILON));
    R size = FN(abs)(FN(scale)(a, (R)0.5f));
    re = x == 0 | FN(has_infinity)(a) ? (R)0 : is_large ? x / size * 0.25f / size : re;
    im = y == INFINITY | (is_large & !FN(has_nan)(a)) ? (R)CONSTANT(PI_2) : im;
    return (T){FN(with_sign)(re, a.re), FN(with_sign)(im, a.im)};
}

INLINE T FN(atan)(T a) { return FN(swap)(FN(atanh)(FN(swap)(a))); }

#undef PART
#undef MASK
#undef LIMIT
#undef CONSTANT
#undef EXP_LIMIT
#undef IS_INFINITE
#undef IS_FINITE
