/* Casts from the integer or real type T. The generator narrows the result to the exact dtype. */

#if KIND == KIND_REAL
/* C leaves these undefined out of range. They give what NumPy gives on x86-64, on every device. */
INLINE i32 FN(to_i32)(T x) {
    return CONVERT(int, fabs(x) < (S)0x1p31f ? x : (T)((S)-0x1p31f));
}

INLINE i64 FN(to_i64)(T x) {
    return CONVERT(long, fabs(x) < (S)0x1p63f ? x : (T)((S)-0x1p63f));
}

INLINE u32 FN(to_u32)(T x) { return low_half(AS(ulong, FN(to_i64)(x))); }

INLINE u64 FN(to_u64)(T x) {
    return AS(ulong, FN(to_i64)(x >= (S)0x1p63f ? x - (S)0x1p64f : x));
}
#else
INLINE i32 FN(to_i32)(T x) { return AS(int, CONVERT(uint, x)); }
INLINE u32 FN(to_u32)(T x) { return CONVERT(uint, x); }
INLINE i64 FN(to_i64)(T x) { return AS(long, CONVERT(ulong, x)); }
INLINE u64 FN(to_u64)(T x) { return CONVERT(ulong, x); }
#endif

INLINE f32 FN(to_f32)(T x) { return CONVERT(float, x); }

#if HAS_DOUBLE
INLINE f64 FN(to_f64)(T x) { return CONVERT(double, x); }
#endif

/* A float32 that narrows to the float16 or bfloat16 nearest to `x`. It has 13 bits, of which the
 * last is set if any were dropped: after such a rounding to odd, the next acts like the only one. */
#define TO_ODD(bits, dropped) (((bits) | (((bits) & (dropped)) + (dropped))) & ~(dropped))
INLINE f32 FN(to_f16)(T x) {
#if KIND != KIND_REAL
    f32 leading_bit = AS(float, AS(uint, CONVERT(float, x)) & 0x7f800000u);
    T dropped = CONVERT(S, leading_bit > 0x1p12f ? leading_bit * 0x1p-12f : (f32)1) - 1;
    x = TO_ODD(x, dropped);
#elif BITS == 64
    x = AS(double, TO_ODD(AS(ulong, x), (u64)0xffffffffff));
#endif
    return CONVERT(float, x);
}
#undef TO_ODD
