/* Between the bits in memory and the types that kernels compute in.
 *
 * For each dtype, decode_ and encode_ convert from and to an unsigned type of its size. A dtype
 * narrower than its arithmetic type also has narrow_, the rounding that ends each of its ops. */

typedef VECTOR(uchar) bytes_1;
typedef VECTOR(ushort) bytes_2;
typedef u32 bytes_4;
typedef u64 bytes_8;
typedef struct {
    u64 low, high;
} bytes_16;

INLINE u32 low_half(u64 x) { return CONVERT(uint, x); }
INLINE u32 high_half(u64 x) { return CONVERT(uint, x >> 32); }
INLINE u64 join_halves(u32 low, u32 high) {
    return CONVERT(ulong, low) | CONVERT(ulong, high) << 32;
}

/* PoCL's mul_hi takes four multiplications, and NVIDIA's compiler cannot see through a convert. */
INLINE u32 high_product(u32 a, uint b) {
    return PTX ? mul_hi(a, (u32)b) : high_half(CONVERT(ulong, a) * (ulong)b);
}

INLINE i32 narrow_bool(i32 x) { return TRUTH(x != 0); }
INLINE i32 decode_bool(bytes_1 x) { return narrow_bool(CONVERT(int, x)); }
INLINE bytes_1 encode_bool(i32 x) { return CONVERT(uchar, x); }

INLINE i32 decode_int8(bytes_1 x) { return CONVERT(int, AS(char, x)); }
INLINE bytes_1 encode_int8(i32 x) { return CONVERT(uchar, AS(uint, x)); }
INLINE i32 narrow_int8(i32 x) { return decode_int8(encode_int8(x)); }

INLINE i32 decode_int16(bytes_2 x) { return CONVERT(int, AS(short, x)); }
INLINE bytes_2 encode_int16(i32 x) { return CONVERT(ushort, AS(uint, x)); }
INLINE i32 narrow_int16(i32 x) { return decode_int16(encode_int16(x)); }

INLINE u32 decode_uint8(bytes_1 x) { return CONVERT(uint, x); }
INLINE bytes_1 encode_uint8(u32 x) { return CONVERT(uchar, x); }
INLINE u32 narrow_uint8(u32 x) { return x & 0xffu; }

INLINE u32 decode_uint16(bytes_2 x) { return CONVERT(uint, x); }
INLINE bytes_2 encode_uint16(u32 x) { return CONVERT(ushort, x); }
INLINE u32 narrow_uint16(u32 x) { return x & 0xffffu; }

INLINE i32 decode_int32(bytes_4 x) { return AS(int, x); }
INLINE bytes_4 encode_int32(i32 x) { return AS(uint, x); }
INLINE u32 decode_uint32(bytes_4 x) { return x; }
INLINE bytes_4 encode_uint32(u32 x) { return x; }
INLINE i64 decode_int64(bytes_8 x) { return AS(long, x); }
INLINE bytes_8 encode_int64(i64 x) { return AS(ulong, x); }
INLINE u64 decode_uint64(bytes_8 x) { return x; }
INLINE bytes_8 encode_uint64(u64 x) { return x; }
INLINE f32 decode_float32(bytes_4 x) { return AS(float, x); }
INLINE bytes_4 encode_float32(f32 x) { return AS(uint, x); }

INLINE c64 decode_complex64(bytes_8 x) {
    return (c64){AS(float, low_half(x)), AS(float, high_half(x))};
}
INLINE bytes_8 encode_complex64(c64 z) { return join_halves(AS(uint, z.re), AS(uint, z.im)); }

#if HAS_DOUBLE
INLINE f64 decode_float64(bytes_8 x) { return AS(double, x); }
INLINE bytes_8 encode_float64(f64 x) { return AS(ulong, x); }
INLINE c128 decode_complex128(bytes_16 x) { return (c128){AS(double, x.low), AS(double, x.high)}; }
INLINE bytes_16 encode_complex128(c128 z) { return (bytes_16){AS(ulong, z.re), AS(ulong, z.im)}; }
#endif

#if PTX >= 80 && (LANES == 4 || LANES == 8)
/* Converting two at a time runs at four times the rate of converting one. */
INLINE uint encode_float16_pair(float2 x) {
    uint both;
    __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(x.s0), "f"(x.s1));
    return both;
}

INLINE float2 decode_float16_pair(uint both) {
    float low, high;
    __asm__("{.reg .b16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
            : "=f"(low), "=f"(high)
            : "r"(both));
    return (float2)(low, high);
}

INLINE float2 narrow_bfloat16_pair(float2 x) {
    uint both;
    __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(x.s0), "f"(x.s1));
    return as_float2((uint2)(both << 16, both & 0xffff0000u));
}

/* A list of `X(word, lanes)` for each two lanes, and the word that holds their 16-bit floats. */
#if LANES == 4
#define PAIRS_OF_LANES uint2
#define EACH_PAIR(X) X(s0, s01), X(s1, s23)
#else
#define PAIRS_OF_LANES uint4
#define EACH_PAIR(X) X(s0, s01), X(s1, s23), X(s2, s45), X(s3, s67)
#endif
#define ENCODE_PAIR(word, lanes) encode_float16_pair(x.lanes)
#define DECODE_PAIR(word, lanes) decode_float16_pair(GLUE(as_, PAIRS_OF_LANES)(x).word)
#define NARROW_PAIR(word, lanes) narrow_bfloat16_pair(x.lanes)
#define COMBINE_PAIR(word, lanes) \
    combine_pairs(which, GLUE(as_, PAIRS_OF_LANES)(a).word, GLUE(as_, PAIRS_OF_LANES)(b).word)

INLINE bytes_2 encode_float16(f32 x) {
    return AS(ushort, (PAIRS_OF_LANES)(EACH_PAIR(ENCODE_PAIR)));
}
INLINE f32 decode_float16(bytes_2 x) { return (f32)(EACH_PAIR(DECODE_PAIR)); }
INLINE f32 narrow_bfloat16(f32 x) { return (f32)(EACH_PAIR(NARROW_PAIR)); }

INLINE uint combine_pairs(char which, uint a, uint b) {
    uint both;
    if (which == '+')
        __asm__("add.rn.f16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
    else if (which == '-')
        __asm__("sub.rn.f16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
    else
        __asm__("mul.rn.f16x2 %0, %1, %2;" : "=r"(both) : "r"(a), "r"(b));
    return both;
}

#define PACKED(sign, operator) \
    const char which = sign;   \
    return AS(ushort, (PAIRS_OF_LANES)(EACH_PAIR(COMBINE_PAIR)))
#else
#if PTX && LANES == 1
INLINE bytes_2 encode_float16(f32 x) {
    ushort bits;
    __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

INLINE f32 decode_float16(bytes_2 x) {
    float wide;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
}
#elif defined(SPILLS_EASILY) && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
INLINE bytes_2 encode_float16(f32 x) { return AS(ushort, GLUE(VECTOR(convert_half), _rte)(x)); }
INLINE f32 decode_float16(bytes_2 x) { return CONVERT(float, AS(half, x)); }
#else
INLINE bytes_2 encode_float16(f32 x) {
    bytes_2 bits;
    GLUE(VECTOR(vstore_half), _rte)(x, 0, (half *)&bits);
    return bits;
}

INLINE f32 decode_float16(bytes_2 x) { return VECTOR(vload_half)(0, (const half *)&x); }
#endif

INLINE f32 narrow_bfloat16(f32 x) {
    u32 bits = AS(uint, x);
    u32 nearest = bits + 0x7fffu + (bits >> 16 & 1u);
    return AS(float, (x == x ? nearest : bits | 0x400000u) & 0xffff0000u);
}

#define PACKED(sign, operator) return encode_float16(decode_float16(a) operator decode_float16(b))
#endif

/* Arithmetic on float16 as it is stored. float32 has so many more bits that rounding twice gives
 * the same result. */
INLINE bytes_2 add_packed(bytes_2 a, bytes_2 b) { PACKED('+', +); }
INLINE bytes_2 subtract_packed(bytes_2 a, bytes_2 b) { PACKED('-', -); }
INLINE bytes_2 multiply_packed(bytes_2 a, bytes_2 b) { PACKED('*', *); }
INLINE bytes_2 square_packed(bytes_2 a) { return multiply_packed(a, a); }

INLINE f32 narrow_float16(f32 x) { return decode_float16(encode_float16(x)); }
INLINE f32 decode_bfloat16(bytes_2 x) {
#if PTX && LANES == 1
    float wide; /* given a shift, the compiler moves it up to the load, and waits there */
    __asm__("{.reg .b16 zero; mov.b16 zero, 0; mov.b32 %0, {zero, %1};}" : "=f"(wide) : "h"(x));
    return wide;
#else
    return AS(float, CONVERT(uint, x) << 16);
#endif
}
INLINE bytes_2 encode_bfloat16(f32 x) { return CONVERT(ushort, AS(uint, x) >> 16); }

/* nextafter is the one op that rounding cannot bring down from float32. */
INLINE bytes_2 step_towards(bytes_2 bits, f32 a, f32 b) {
    u32 moved = CONVERT(uint, bits) + ((a < b) == (a > 0.0f) ? (u32)1 : (u32)0xffff);
    return CONVERT(ushort, a == 0.0f ? (AS(uint, b) >> 16 & 0x8000u) | 1u : moved);
}

INLINE f32 settle_step(f32 stepped, f32 a, f32 b) {
    return (a < b) | (a > b) ? stepped : a == b ? b : a + b;
}

INLINE f32 nextafter_f16(f32 a, f32 b) {
    return settle_step(decode_float16(step_towards(encode_float16(a), a, b)), a, b);
}

INLINE f32 nextafter_bf16(f32 a, f32 b) {
    return settle_step(decode_bfloat16(step_towards(encode_bfloat16(a), a, b)), a, b);
}
