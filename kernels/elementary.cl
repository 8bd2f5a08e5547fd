/* The transcendental functions of a real T; part of real.cl. All but the commonest are kept out of
 * line, so that a kernel holds one copy of each however often it is used. */

/* c[0] + c[1] x + ..., for an array `c` of constants. */
#define POLYNOMIAL(x, c) FN(polynomial)(x, c, sizeof(c) / sizeof(S))

INLINE T FN(polynomial)(T x, const S *c, int count) {
    T sum = (T)c[count - 1];
#pragma unroll
    for (int i = count - 2; i >= 0; i--)
        sum = fma(sum, x, (T)c[i]);
    return sum;
}

/* Write a normal a > 0 as (1 + f) 2^exponent with 1 + f in [sqrt(1/2), sqrt(2)), and return f. */
INLINE T FN(split_for_log)(T a, T *exponent) {
    const int shift = LIMIT(MANT_DIG) - 1;
    MASK steps = (AS(WORD, a) - AS(WORD, (T)CONSTANT(SQRT1_2))) >> shift;
    *exponent = CONVERT(S, CONVERT(int, steps));
    return AS(S, AS(WORD, a) - (steps << shift)) - 1;
}

INLINE T FN(exp)(T a) { return exp(a); }
INLINE T FN(log)(T a) { return log(a); }
INLINE T FN(tanh)(T a) { return tanh(a); }
INLINE T FN(erf)(T a) { return erf(a); }
OUTLINE T FN(sin)(T a) { return sin(a); }
OUTLINE T FN(cos)(T a) { return cos(a); }
OUTLINE T FN(tan)(T a) { return tan(a); }
OUTLINE T FN(asin)(T a) { return asin(a); }
OUTLINE T FN(acos)(T a) { return acos(a); }
OUTLINE T FN(atan)(T a) { return atan(a); }
OUTLINE T FN(atan2)(T a, T b) { return atan2(a, b); }
OUTLINE T FN(sinh)(T a) { return sinh(a); }
OUTLINE T FN(cosh)(T a) { return cosh(a); }
OUTLINE T FN(asinh)(T a) { return asinh(a); }
OUTLINE T FN(acosh)(T a) { return acosh(a); }
OUTLINE T FN(atanh)(T a) { return atanh(a); }
OUTLINE T FN(expm1)(T a) { return expm1(a); }
OUTLINE T FN(log1p)(T a) { return log1p(a); }
OUTLINE T FN(log2)(T a) { return log2(a); }
OUTLINE T FN(log10)(T a) { return log10(a); }
OUTLINE T FN(hypot)(T a, T b) { return hypot(a, b); }
OUTLINE T FN(general_pow)(T a, T b) { return pow(a, b); }
