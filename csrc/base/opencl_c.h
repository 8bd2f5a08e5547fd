/* As much of OpenCL C as lets kernels/ be compiled as plain C, on one lane, with the same bits. The
 * compiler must let signed integers wrap, and must not contract multiplies and adds.
 *
 * OpenCL's `long` has 64 bits, and Windows' has 32. So C calls that type `int64_t`, and where it is
 * not `long`, setup.py compiles a copy of kernels/ that says so too. */
#pragma once

#include "base/common.h"

#include <float.h>
#include <math.h>

typedef unsigned char uchar;
typedef unsigned short ushort, half;
typedef unsigned int uint;
typedef uint64_t ulong;

#define constant const
#define global
#define LANES 1
#define HAS_DOUBLE 1
#define PTX 0
#define OUTLINE static inline
#define UNROLLED _Pragma("GCC unroll 32")

#define M_2_PI_F ((float)M_2_PI)
#define M_LN2_F ((float)M_LN2)
#define M_LOG10E_F ((float)M_LOG10E)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_PI_2_F ((float)M_PI_2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)
// clang-format off
#define BIT_CAST(type, x) ({ __auto_type bits_ = (x); (union { __typeof__(bits_) from; type to; }){bits_}.to; })
#define as_char(x) BIT_CAST(char, x)
#define as_short(x) BIT_CAST(short, x)
#define as_int(x) BIT_CAST(int, x)
#define as_uint(x) BIT_CAST(uint, x)
#define as_long(x) BIT_CAST(int64_t, x)
#define as_ulong(x) BIT_CAST(ulong, x)
#define as_float(x) BIT_CAST(float, x)
#define as_double(x) BIT_CAST(double, x)
#define convert_uchar(x) ((uchar)(x))
#define convert_ushort(x) ((ushort)(x))
#define convert_int(x) ((int)(x))
#define convert_uint(x) ((uint)(x))
#define convert_long(x) ((int64_t)(x))
#define convert_ulong(x) ((ulong)(x))
#define convert_float(x) ((float)(x))
#define convert_double(x) ((double)(x))

#define as_int64_t as_long
#define as_uint64_t as_ulong
#define convert_int64_t convert_long
#define convert_uint64_t convert_ulong

#define ceil(x) _Generic((x), float: __builtin_ceilf, default: __builtin_ceil)(x)
#define fabs(x) _Generic((x), float: __builtin_fabsf, default: __builtin_fabs)(x)
#define floor(x) _Generic((x), float: __builtin_floorf, default: __builtin_floor)(x)
#define rint(x) _Generic((x), float: __builtin_rintf, default: __builtin_rint)(x)
#define sqrt(x) _Generic((x), float: __builtin_sqrtf, default: __builtin_sqrt)(x)
#define trunc(x) _Generic((x), float: __builtin_truncf, default: __builtin_trunc)(x)
#define copysign(x, y) _Generic((x), float: __builtin_copysignf, default: __builtin_copysign)(x, y)
#define fma(x, y, z) _Generic((x), float: __builtin_fmaf, default: __builtin_fma)(x, y, z)
#define mul_hi(a, b) ((__typeof__(a))((unsigned __int128)(a) * (b) >> 8 * sizeof(a)))
#define clz(x) __builtin_clzll(x)
#define min(a, b) ((a) < (b) ? (a) : (b))
// clang-format on

/* Neither conversion branches, so that loops of them are vectorised. */
static inline float vload_half(size_t offset, const half *from) {
    uint bits = from[offset], shifted = (bits & 0x7fff) << 13;
    uint normal = shifted + (shifted >= 0x7c00 << 13 ? 0x70000000 : 0x38000000);
    uint tiny = as_uint(as_float(shifted + 0x38800000) - 0x1p-14f);
    return as_float((shifted < 0x0400 << 13 ? tiny : normal) | (bits & 0x8000) << 16);
}

static inline void vstore_half_rte(float x, size_t offset, half *to) {
    uint size = as_uint(x) & 0x7fffffff;
    uint normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    uint tiny = as_uint(as_float(size) + 0.5f) - as_uint(0.5f); /* the addition does the rounding */
    uint special = size > 0x7f800000 ? 0x7e00 | (size >> 13 & 0x3ff) : 0x7c00;
    uint bits = size >= 0x47800000 ? special : size < 0x38800000 ? tiny : normal;
    to[offset] = (half)(bits | (as_uint(x) >> 16 & 0x8000));
}
