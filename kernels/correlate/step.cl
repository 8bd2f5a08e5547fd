/* One step of a correlation of the type T. */

INLINE T FN(multiply_add)(T a, T b, T sum) {
#if KIND == KIND_COMPLEX
    return (T){fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
#elif KIND == KIND_REAL
    return fma(a, b, sum);
#else
    return a * b + sum;
#endif
}

/* Whether the run of taps from `first` meets the signal for any output from `start` up to `end`. */
INLINE bool FN(meets_signal)(const correlate_plan *plan, long start, long end, long first) {
    return end + first + RUN > plan->before && start + first < plan->before + plan->length;
}
