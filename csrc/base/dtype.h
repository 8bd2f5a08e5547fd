/* The fifteen dtypes, NumPy's promotion between them, and single elements on the host. */
#pragma once

#include "base/common.h"

/* Bits, so that a set of kinds is a mask; ordered as promotion is. */
typedef enum {
    CT_KIND_BOOL = 1,
    CT_KIND_UNSIGNED = 2,
    CT_KIND_SIGNED = 4,
    CT_KIND_REAL = 8,
    CT_KIND_COMPLEX = 16,
} ct_kind;

enum {
    CT_KINDS_INTEGER = CT_KIND_UNSIGNED | CT_KIND_SIGNED,
    CT_KINDS_EXACT = CT_KIND_BOOL | CT_KINDS_INTEGER,
    CT_KINDS_INEXACT = CT_KIND_REAL | CT_KIND_COMPLEX,
    CT_KINDS_REAL_NUMBER = CT_KINDS_INTEGER | CT_KIND_REAL,
    CT_KINDS_NUMBER = CT_KINDS_INTEGER | CT_KINDS_INEXACT,
    CT_KINDS_ALL = CT_KIND_BOOL | CT_KINDS_NUMBER,
};

/* Constant, NumPy's name, bytes, kind, and the dtype that kernels compute it in. */
#define CT_DTYPES(X)                               \
    X(BOOL, bool, 1, BOOL, INT32)                  \
    X(INT8, int8, 1, SIGNED, INT32)                \
    X(INT16, int16, 2, SIGNED, INT32)              \
    X(INT32, int32, 4, SIGNED, INT32)              \
    X(INT64, int64, 8, SIGNED, INT64)              \
    X(UINT8, uint8, 1, UNSIGNED, UINT32)           \
    X(UINT16, uint16, 2, UNSIGNED, UINT32)         \
    X(UINT32, uint32, 4, UNSIGNED, UINT32)         \
    X(UINT64, uint64, 8, UNSIGNED, UINT64)         \
    X(FLOAT16, float16, 2, REAL, FLOAT32)          \
    X(BFLOAT16, bfloat16, 2, REAL, FLOAT32)        \
    X(FLOAT32, float32, 4, REAL, FLOAT32)          \
    X(FLOAT64, float64, 8, REAL, FLOAT64)          \
    X(COMPLEX64, complex64, 8, COMPLEX, COMPLEX64) \
    X(COMPLEX128, complex128, 16, COMPLEX, COMPLEX128)

#define CT_DTYPE_CONSTANT(constant, ...) CT_##constant,
typedef enum {
    CT_DTYPES(CT_DTYPE_CONSTANT) CT_DTYPE_COUNT,
    CT_DTYPE_AUTO = CT_DTYPE_COUNT, /* as an argument: let the operation choose */
} ct_dtype;
#undef CT_DTYPE_CONSTANT

typedef struct {
    const char *name;
    int size;
    ct_kind kind;
    ct_dtype arithmetic;
} ct_dtype_info;

extern const ct_dtype_info ct_dtypes[CT_DTYPE_COUNT];

static inline const char *ct_dtype_name(ct_dtype dtype) { return ct_dtypes[dtype].name; }
static inline int ct_dtype_size(ct_dtype dtype) { return ct_dtypes[dtype].size; }
static inline bool ct_dtype_is(ct_dtype dtype, int kinds) { return ct_dtypes[dtype].kind & kinds; }
static inline bool ct_dtype_is_double(ct_dtype dtype) {
    return dtype == CT_FLOAT64 || dtype == CT_COMPLEX128;
}

/* NumPy's `promote_types`. bfloat16 with float16, for which NumPy has no answer, is float32. */
ct_dtype ct_dtype_promote(ct_dtype a, ct_dtype b);

/* NumPy's `can_cast(from, to, "same_kind")`. */
bool ct_dtype_casts_within_kind(ct_dtype from, ct_dtype to);

/* The dtype of each part of a complex dtype; any other dtype is its own. */
ct_dtype ct_dtype_real(ct_dtype dtype);

/* How a real float dtype stores +inf. */
uint64_t ct_dtype_infinity_bits(ct_dtype dtype);

/* A number that has not been given a dtype, such as a Python scalar. */
typedef struct {
    ct_kind kind;
    /* Bool and signed use `integer`; unsigned, for 2^63 and up, its bits. */
    int64_t integer;
    /* An integer beyond 64 bits is CT_KIND_SIGNED with `huge` set and its value in `real`, which is
     * infinite beyond a double's range. Of two such operands, `integer` tells which is larger. */
    bool huge;
    double real, imag;
} ct_number;

static inline ct_number ct_number_integer(int64_t value) {
    return (ct_number){.kind = CT_KIND_SIGNED, .integer = value};
}
static inline ct_number ct_number_real(double value) {
    return (ct_number){.kind = CT_KIND_REAL, .real = value};
}

/* Whether `dtype` holds the integer `number` unchanged; true unless both are integers. */
bool ct_number_fits(const ct_number *number, ct_dtype dtype);

/* One element, rounded to its dtype and held as that dtype's arithmetic type. Unused bytes are 0.
 */
typedef union {
    uint64_t bits[2];
    int32_t int32;
    int64_t int64;
    float float32[2];
    double float64[2];
} ct_element;

/* Convert as C would: integers wrap, floats round to nearest or truncate towards zero. */
ct_element ct_element_from_number(const ct_number *number, ct_dtype dtype);
