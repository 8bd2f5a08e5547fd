/* Every op on a 32- or 64-bit integer T (see type.cl), with NumPy's values. Overflow wraps, and
 * nothing here divides by zero or overflows a division, either of which can kill a CPU driver. */

#if KIND == KIND_SIGNED
#define UNSIGNED(x) AS(GLUE(u, S), x)
#else
#define UNSIGNED(x) (x)
#endif

INLINE T FN(add)(T a, T b) { return AS(S, UNSIGNED(a) + UNSIGNED(b)); }
INLINE T FN(subtract)(T a, T b) { return AS(S, UNSIGNED(a) - UNSIGNED(b)); }
INLINE T FN(multiply)(T a, T b) { return AS(S, UNSIGNED(a) * UNSIGNED(b)); }
INLINE T FN(negative)(T a) { return AS(S, -UNSIGNED(a)); }
INLINE T FN(positive)(T a) { return a; }
INLINE T FN(square)(T a) { return FN(multiply)(a, a); }
INLINE T FN(abs)(T a) { return a < 0 ? FN(negative)(a) : a; }
INLINE T FN(sign)(T a) { return a > 0 ? (T)1 : a < 0 ? (T)-1 : a; }
INLINE T FN(real)(T a) { return a; }
INLINE T FN(imag)(T a) { return (T)0; }
INLINE T FN(conj)(T a) { return a; }
INLINE T FN(maximum)(T a, T b) { return a > b ? a : b; }
INLINE T FN(minimum)(T a, T b) { return a < b ? a : b; }
INLINE T FN(where)(i32 condition, T a, T b) { return CONVERT(S, condition) != 0 ? a : b; }

INLINE i32 FN(equal)(T a, T b) { return TRUTH(a == b); }
INLINE i32 FN(not_equal)(T a, T b) { return TRUTH(a != b); }
INLINE i32 FN(less)(T a, T b) { return TRUTH(a < b); }
INLINE i32 FN(less_equal)(T a, T b) { return TRUTH(a <= b); }
INLINE i32 FN(greater)(T a, T b) { return TRUTH(a > b); }
INLINE i32 FN(greater_equal)(T a, T b) { return TRUTH(a >= b); }

INLINE T FN(bitwise_and)(T a, T b) { return a & b; }
INLINE T FN(bitwise_or)(T a, T b) { return a | b; }
INLINE T FN(bitwise_xor)(T a, T b) { return a ^ b; }
INLINE T FN(bitwise_invert)(T a) { return ~a; }

#if KIND == KIND_SIGNED && BITS == 32
INLINE T FN(logical_and)(T a, T b) { return a & b; }
INLINE T FN(logical_or)(T a, T b) { return a | b; }
INLINE T FN(logical_xor)(T a, T b) { return a ^ b; }
INLINE T FN(logical_not)(T a) { return a ^ 1; }
#endif

/* OpenCL takes a count modulo the width. NumPy shifts every bit out, for a negative count too. */
INLINE T FN(bitwise_left_shift)(T a, T b) { return UNSIGNED(b) < BITS ? a << b : (T)0; }
INLINE T FN(bitwise_right_shift)(T a, T b) {
    return UNSIGNED(b) < BITS ? a >> b : a < 0 ? (T)-1 : (T)0;
}

/* The floor of a / b, or 0 if b is 0. */
OUTLINE S FN(floor_divide_lane)(S a, S b) {
    if (b == 0)
        return 0;
#if KIND == KIND_SIGNED
    if (b == -1)
        return -(GLUE(u, S))a;
    S quotient = a / b;
    return quotient - ((a ^ b) < 0 && quotient * b != a);
#else
    return a / b;
#endif
}

/* No processor divides vectors of integers, so one copy of the scalar code serves every lane. */
INLINE T FN(floor_divide)(T a, T b) {
    LANEWISE(S) x = {a}, y = {b};
#if LANES == 4
#pragma unroll
#else
#pragma unroll 1
#endif
    for (int i = 0; i < LANES; i++)
        LANE(x, i) = FN(floor_divide_lane)(LANE(x, i), LANE(y, i));
    return x.all;
}

INLINE T FN(remainder)(T a, T b) {
    return b == 0 ? b : FN(subtract)(a, FN(multiply)(FN(floor_divide)(a, b), b));
}

/* 1 / a truncated, which leaves only 1 and -1. */
INLINE T FN(reciprocal)(T a) { return FN(abs)(a) == 1 ? a : (T)0; }

OUTLINE S FN(pow_lane)(S a, S b) {
    ulong base = a, power = 1;
    for (ulong exponent = b; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

/* A negative exponent is refused before it gets here. */
INLINE T FN(pow)(T a, T b) {
    LANEWISE(S) x = {a}, y = {b};
#pragma unroll 1
    for (int i = 0; i < LANES; i++)
        LANE(x, i) = FN(pow_lane)(LANE(x, i), LANE(y, i));
    return x.all;
}

#undef UNSIGNED
