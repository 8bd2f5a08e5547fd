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

/* A float32 that narrows to the float16 nearest to `x`. */
INLINE f32 FN(to_f16)(T x) {
#if KIND == KIND_REAL && BITS == 64
    /* Rounding to odd first makes the second rounding act like the only one. */
    u64 bits = AS(ulong, x), dropped = (u64)0x1fffffff;
    x = AS(double, (bits | ((bits & dropped) + dropped)) & ~dropped);
#endif
    return CONVERT(float, x);
}
