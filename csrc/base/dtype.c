#include "base/dtype.h"

#include <math.h>

#define ROW(constant, name, size, kind, arithmetic) {#name, size, CT_KIND_##kind, CT_##arithmetic},
const ct_dtype_info ct_dtypes[CT_DTYPE_COUNT] = {CT_DTYPES(ROW)};
#undef ROW

/* The bytes of the narrowest float that holds every value of `dtype`, or of its parts. */
static int float_size(ct_dtype dtype) {
    int size = ct_dtype_size(ct_dtype_real(dtype));
    return ct_dtype_is(dtype, CT_KINDS_INEXACT) ? size : (int)ct_min(2 * (int64_t)size, 8);
}

ct_dtype ct_dtype_promote(ct_dtype a, ct_dtype b) {
    if (ct_dtypes[a].kind > ct_dtypes[b].kind)
        return ct_dtype_promote(b, a);
    if (a == b || a == CT_BOOL)
        return b;
    if (ct_dtypes[a].kind == ct_dtypes[b].kind) {
        if (ct_dtype_size(a) == ct_dtype_size(b))
            return CT_FLOAT32;
        return ct_dtype_size(a) > ct_dtype_size(b) ? a : b;
    }
    if (ct_dtype_is(b, CT_KIND_SIGNED)) {
        if (ct_dtype_size(a) < ct_dtype_size(b))
            return b;
        return a == CT_UINT64 ? CT_FLOAT64 : (ct_dtype)(CT_INT16 + (a - CT_UINT8));
    }
    if (float_size(a) <= float_size(b))
        return b;
    if (ct_dtype_is(b, CT_KIND_COMPLEX))
        return CT_COMPLEX128;
    return float_size(a) == 4 ? CT_FLOAT32 : CT_FLOAT64;
}

bool ct_dtype_casts_within_kind(ct_dtype from, ct_dtype to) {
    return ct_dtypes[from].kind <= ct_dtypes[to].kind;
}

ct_dtype ct_dtype_real(ct_dtype dtype) {
    if (dtype == CT_COMPLEX64)
        return CT_FLOAT32;
    return dtype == CT_COMPLEX128 ? CT_FLOAT64 : dtype;
}

bool ct_number_fits(const ct_number *number, ct_dtype dtype) {
    if (!(number->kind & CT_KINDS_INTEGER) || !ct_dtype_is(dtype, CT_KINDS_INTEGER))
        return true;
    if (number->huge)
        return false;
    if (number->kind == CT_KIND_UNSIGNED && number->integer < 0)
        return dtype == CT_UINT64;
    int bits = 8 * ct_dtype_size(dtype);
    if (ct_dtype_is(dtype, CT_KIND_UNSIGNED))
        return number->integer >= 0 && (bits == 64 || number->integer >> bits == 0);
    int64_t sign = number->integer >> (bits - 1);
    return sign == 0 || sign == -1;
}

static bool is_integer(const ct_number *number) {
    return (number->kind & CT_KINDS_EXACT) && !number->huge;
}

static double real_part(const ct_number *number) {
    if (!is_integer(number))
        return number->real;
    return number->kind == CT_KIND_UNSIGNED ? (double)(uint64_t)number->integer
                                            : (double)number->integer;
}

/* As `real_part`, but a long integer is rounded to odd, so that it can be rounded again. */
static double real_part_to_narrow(const ct_number *number) {
    enum { DROPPED = (1 << 11) - 1 };
    ct_number odd = *number;
    uint64_t bits = (uint64_t)number->integer;
    if (is_integer(number) && fabs(real_part(number)) >= 0x1p53)
        odd.integer = (int64_t)((bits | ((bits & DROPPED) + DROPPED)) & ~(uint64_t)DROPPED);
    return real_part(&odd);
}

static int64_t integer_part(const ct_number *number) {
    if (is_integer(number))
        return number->integer;
    if (number->real >= 0x1p63 && number->real < 0x1p64)
        return (int64_t)(uint64_t)number->real;
    return fabs(number->real) < 0x1p63 ? (int64_t)number->real : INT64_MIN;
}

/* Round to `digits` bits, with nothing finer than 2^finest, overflowing from 2^limit. */
static float narrow(double value, int digits, int finest, int limit) {
    if (!isfinite(value))
        return (float)value;
    int exponent = 0;
    (void)frexp(value, &exponent);
    int unit = (int)ct_max(exponent - digits, finest);
    double rounded = ldexp(nearbyint(ldexp(value, -unit)), unit);
    return (float)(fabs(rounded) < ldexp(1, limit) ? rounded : copysign(INFINITY, value));
}

ct_element ct_element_from_number(const ct_number *number, ct_dtype dtype) {
    ct_element element = {{0, 0}};
    double real = real_part(number), imag = number->kind == CT_KIND_COMPLEX ? number->imag : 0;
    switch (dtype) {
    case CT_BOOL: element.int32 = real != 0 || imag != 0; break;
    case CT_INT8: element.int32 = (int)(int8_t)integer_part(number); break;
    case CT_INT16: element.int32 = (int16_t)integer_part(number); break;
    case CT_UINT8: element.int32 = (uint8_t)integer_part(number); break;
    case CT_UINT16: element.int32 = (uint16_t)integer_part(number); break;
    case CT_INT32:
    case CT_UINT32: element.int32 = (int32_t)integer_part(number); break;
    case CT_INT64:
    case CT_UINT64: element.int64 = integer_part(number); break;
    case CT_FLOAT16: element.float32[0] = narrow(real, 11, -24, 16); break;
    case CT_BFLOAT16: element.float32[0] = narrow(real_part_to_narrow(number), 8, -133, 128); break;
    case CT_COMPLEX64: element.float32[1] = (float)imag; /* fall through */
    case CT_FLOAT32: element.float32[0] = (float)real; break;
    case CT_COMPLEX128: element.float64[1] = imag; /* fall through */
    default: element.float64[0] = real;
    }
    return element;
}

uint64_t ct_dtype_infinity_bits(ct_dtype dtype) {
    switch (dtype) {
    case CT_FLOAT16: return 0x7C00;
    case CT_BFLOAT16: return 0x7F80;
    case CT_FLOAT32: return 0x7F800000;
    default: return 0x7FF0000000000000;
    }
}
