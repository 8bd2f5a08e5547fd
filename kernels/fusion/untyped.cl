/* An `untyped` holds a vector of any type as planes of 32 bits, least significant first, so that
 * code which only moves lanes about need not know the type. Constants arrive in this form too. */

typedef struct {
    u32 plane[UNTYPED_PLANES];
} untyped;

/* Mesa keeps an array in memory if it has an initialiser that is not constant. */
INLINE untyped pack_planes(u32 first, u32 second) {
    untyped x;
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++)
        x.plane[p] = p == 0 ? first : p == 1 ? second : (u32)0;
    return x;
}

INLINE untyped pack_u32(u32 x) { return pack_planes(x, 0); }
INLINE untyped pack_i32(i32 x) { return pack_u32(AS(uint, x)); }
INLINE untyped pack_f32(f32 x) { return pack_u32(AS(uint, x)); }
INLINE untyped pack_u64(u64 x) { return pack_planes(low_half(x), high_half(x)); }
INLINE untyped pack_i64(i64 x) { return pack_u64(AS(ulong, x)); }
INLINE untyped pack_c64(c64 z) { return pack_planes(AS(uint, z.re), AS(uint, z.im)); }
INLINE untyped pack_untyped(untyped x) { return x; }

INLINE u32 unpack_u32(untyped x) { return x.plane[0]; }
INLINE i32 unpack_i32(untyped x) { return AS(int, x.plane[0]); }
INLINE f32 unpack_f32(untyped x) { return AS(float, x.plane[0]); }
INLINE u64 unpack_u64(untyped x) { return join_halves(x.plane[0], x.plane[1]); }
INLINE i64 unpack_i64(untyped x) { return AS(long, unpack_u64(x)); }
INLINE c64 unpack_c64(untyped x) { return (c64){AS(float, x.plane[0]), AS(float, x.plane[1])}; }
INLINE untyped unpack_untyped(untyped x) { return x; }

#if HAS_DOUBLE
INLINE untyped pack_f64(f64 x) { return pack_u64(AS(ulong, x)); }
INLINE f64 unpack_f64(untyped x) { return AS(double, unpack_u64(x)); }
#endif

#if HAS_DOUBLE && UNTYPED_PLANES == 4
INLINE untyped pack_c128(c128 z) {
    bytes_16 x = encode_complex128(z);
    untyped packed = pack_u64(x.low);
    packed.plane[2] = low_half(x.high);
    packed.plane[3] = high_half(x.high);
    return packed;
}

INLINE c128 unpack_c128(untyped x) {
    return decode_complex128((bytes_16){unpack_u64(x), join_halves(x.plane[2], x.plane[3])});
}
#endif

INLINE untyped where_untyped(i32 condition, untyped a, untyped b) {
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++)
        a.plane[p] = condition != 0 ? a.plane[p] : b.plane[p];
    return a;
}

/* Every lane takes the value of the lane `from`. */
INLINE untyped untyped_splat(untyped x, int from) {
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++) {
        u32 v = x.plane[p];
        x.plane[p] = (u32)(from == 0 ? v.s0 : from == 1 ? v.s1 : from == 2 ? v.s2 : v.s3);
    }
    return x;
}

#if LANES == 16
/* The first `distance` lanes take the values of the next `distance`. */
INLINE untyped untyped_shift(untyped x, int distance) {
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++) {
        u32 v = x.plane[p];
        x.plane[p] = distance == 8   ? v.s89abcdef89abcdef
                     : distance == 4 ? v.s4567456745674567
                     : distance == 2 ? v.s2323232323232323
                                     : v.s1111111111111111;
    }
    return x;
}
#endif
