/* Uniform numbers into standard normal ones; part of real.cl.
 *
 * A seed must give the same bits on every device, so this uses only what OpenCL rounds exactly:
 * + - * and fma. As in Giles, "Approximating the erfinv function", the quantile over 1 - |p| is
 * smooth in w = -log(|p| (2 - |p|)) near the centre, and in sqrt(w) in the tails. The result is
 * good to 5e-7 in float and 3e-14 in double. */

/* The z, with the sign of p, such that a normal number lies beyond +-z with probability |p|.
 * For 2^(1 - BITS) <= |p| <= 1. */
INLINE T FN(normal)(T p) {
    const S tail_middle = BITS == 32 ? 3.5f : 4.5f;
    const WORD root_guess = BITS == 32 ? 0x5F3759DF : 0x5FE6EB50C7B537A9;
    T chance = fabs(p), exponent;
    T fraction = FN(split_for_log)(chance * (2 - chance), &exponent);
    T w = -fma(exponent, (T)CONSTANT(LN2), fraction * POLYNOMIAL(fraction, normal_log_terms));
    T ratio = POLYNOMIAL(w - 3.125f, normal_centre_terms);
    if (ANY(w > 6.25f)) {
        T inverse_root = AS(S, root_guess - (AS(WORD, w) >> 1));
        UNROLLED
        for (int i = 0; i < 4; i++)
            inverse_root *= fma(-0.5f * w * inverse_root, inverse_root, (T)1.5f);
        ratio = w > 6.25f ? POLYNOMIAL(w * inverse_root - tail_middle, normal_tail_terms) : ratio;
    }
    return copysign(ratio * (1 - chance), p);
}
