/* Uniform numbers into standard normal ones; part of real.cl.
 *
 * A seed must give the same bits on every device, so this uses only what OpenCL rounds exactly:
 * + - * and fma. As in Giles, "Approximating the erfinv function", the quantile over 1 - |p| is
 * smooth in w = -log(|p| (2 - |p|)) near the centre, and in sqrt(w) in the tails. The polynomials
 * are Chebyshev fits, good to 5e-7 in float and 3e-14 in double. */

/* The z, with the sign of p, such that a normal number lies beyond +-z with probability |p|.
 * For 2^(1 - BITS) <= |p| <= 1. */
INLINE T FN(normal)(T p) {
#if BITS == 32
    const S log_terms[] = {1.0f, -0.49999997f, 0.33334193f, -0.25001353f, 0.19955933f, -0.16577993f, 0.14977401f, -0.14269258f, 0.08533313f};
    const S centre_terms[] = {2.3386207f, 0.33963704f, -0.008533243f, -0.0010503541f, 0.00026455772f, -1.8589788e-05f, -2.1123365e-06f, 4.58752e-07f, -1.4471572e-08f};
    const S tail_terms[] = {4.717088f, 1.4246323f, 0.004655098f, -0.0028940141f, 0.0014459089f, -0.0010225239f, 0.0007784712f, -0.00027322207f};
    const S tail_middle = 3.5f;
    const WORD root_guess = 0x5F3759DF;
#else
    const S log_terms[] = {1.0, -0.5000000000000004, 0.33333333333332743, -0.24999999999974418, 0.20000000000149037, -0.1666666667138451, 0.14285714273397784, -0.12499999601468635, 0.11111111418906434, -0.10000018224285462, 0.09090917973087682, -0.08332850783237133, 0.0769159854322757, -0.07150262128235735, 0.06684296177196371, -0.061900598300090454, 0.056666906356964954, -0.05707612212605521, 0.0652589937253437, -0.059241499774533246, 0.025489911800405576};
    const S centre_terms[] = {2.338620710026593, 0.3396349587011389, -0.008532899177268757, -0.001047511569485382, 0.0002640820495474566, -1.9632852864329775e-05, -1.931065040514895e-06, 5.988894869140176e-07, -4.111172885960201e-08, -5.816180709117321e-09, 1.4866469703719082e-09, -7.65695838611443e-11, -1.8352087508984784e-11, 3.720065404608353e-12, -1.148115059715793e-13, -5.6586046712459645e-14, 9.328729249848027e-15, -5.69675689717853e-17, -1.8408716141787847e-16, 2.2025414916964945e-17, 1.626377065902945e-18, -4.949188055590375e-19, -1.5747038487797289e-21, 4.583048198098026e-21};
    const S tail_terms[] = {6.144409766405875, 1.42868491089458, 0.00046307357011261135, -0.0006084564103585932, 0.0002092203828990526, -5.801054468479718e-05, 1.5690277706482383e-05, -5.092109581119919e-06, 2.320008842049474e-06, -1.2856615384320303e-06, 6.892791434296564e-07, -3.1608591760197857e-07, 1.1309595056735311e-07, -2.4552832590321607e-08, -2.1744785034035116e-09, 4.3823790444201126e-09, -1.9817622807571807e-09, 6.811466466598132e-10, -1.7175918714230457e-10, -4.2984945371507714e-11, 5.265354215747692e-11, -1.015259589857773e-11, -2.8081727081548304e-12, 1.040515312782034e-12, 1.5157518291319056e-14, -2.3594223781703504e-14};
    const S tail_middle = 4.5;
    const WORD root_guess = 0x5FE6EB50C7B537A9;
#endif
    T chance = fabs(p), exponent;
    T fraction = FN(split_for_log)(chance * (2 - chance), &exponent);
    T w = -fma(exponent, (T)CONSTANT(LN2), fraction * POLYNOMIAL(fraction, log_terms));
    T ratio = POLYNOMIAL(w - 3.125f, centre_terms);
    if (any(w > 6.25f)) {
        T inverse_root = AS(S, root_guess - (AS(WORD, w) >> 1));
#pragma unroll
        for (int i = 0; i < 4; i++)
            inverse_root *= fma(-0.5f * w * inverse_root, inverse_root, (T)1.5f);
        ratio = w > 6.25f ? POLYNOMIAL(w * inverse_root - tail_middle, tail_terms) : ratio;
    }
    return copysign(ratio * (1 - chance), p);
}
