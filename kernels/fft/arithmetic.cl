/* Complex arithmetic for transforms, in the precision that BITS selects. Unlike an elementwise op,
 * a transform has no rounding of NumPy's to match, so products use `fma`, which is faster and more
 * accurate. A number is a vector and not a struct, which some compilers leave in scratch memory. */

#ifndef LANES /* an attachment has brought these already */
#define LANES 1
#include "math/lanes.cl"
#endif

#if BITS == 32
typedef float S;
typedef float2 T;
#else
typedef double S;
typedef double2 T;
#endif

#include "fft/roots.cl"

/* A sum of negated lanes loses its sign in Intel's compiler for CPUs. NVIDIA's keeps a product. */
#if PTX
INLINE T conjugate(T a) { return (T)(a.x, -a.y); }
#else
INLINE T conjugate(T a) { return a * (T)(1, -1); }
#endif
INLINE T times_minus_i(T a) { return (T)(a.y, -a.x); }
INLINE T multiply(T a, T b) { return (T)(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }

/* a * b + c */
INLINE T multiply_add(T a, T b, T c) {
    return (T)(fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.x, b.y, fma(a.y, b.x, c.y)));
}

/* a * factor + c */
INLINE T scale_add(T a, S factor, T c) { return (T)(fma(a.x, factor, c.x), fma(a.y, factor, c.y)); }

/* The elements of a butterfly, of which only as many as its radix take registers. Functions take a
 * pointer to the whole array: Mesa leaves one that has decayed to a pointer in scratch memory. */
typedef T elements[31];

/* The transform, in place, of `length` <= 4 elements that lie `step` apart from `first` on. */
INLINE void short_transform(elements *v, int first, int step, int length) {
#define AT(i) (*v)[first + i * step]
    if (length == 2) {
        T difference = AT(0) - AT(1);
        AT(0) += AT(1);
        AT(1) = difference;
    } else if (length == 3) {
        S sine = 0.86602540378443864676;
        T sum = AT(1) + AT(2), turned = times_minus_i(AT(1) - AT(2));
        T middle = scale_add(sum, -0.5f, AT(0));
        AT(0) += sum;
        AT(1) = scale_add(turned, sine, middle);
        AT(2) = scale_add(turned, -sine, middle);
    } else if (length == 4) {
        T even_sum = AT(0) + AT(2), even_difference = AT(0) - AT(2);
        T odd_sum = AT(1) + AT(3), turned = times_minus_i(AT(1) - AT(3));
        AT(0) = even_sum + odd_sum;
        AT(1) = even_difference + turned;
        AT(2) = even_sum - odd_sum;
        AT(3) = even_difference - turned;
    }
#undef AT
}

/* A real signal of even length n is transformed as n / 2 complex pairs of neighbours. Given bins k
 * and n / 2 - k of that transform, and exp(-2 pi i k / n), this is twice bin k of the signal's own.
 * On conjugates, the same step also leads from the signal's bins back to those of the pairs. */
INLINE T untangle(T bin, T mirror, T root) {
    return multiply_add(times_minus_i(bin - conjugate(mirror)), root, bin + conjugate(mirror));
}
