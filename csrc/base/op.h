/* The op table: every elementwise operation, once.
 *
 * A row yields the enum constant, the metadata and the Python function. The arithmetic is
 * `<name>_<type>` in kernels/, for every kind in the row's `computes` column. */
#pragma once

#include "base/dtype.h"

/* How the operands' common dtype becomes the dtype computed in, and the dtype of the result. */
typedef enum {
    CT_RULE_SAME,      /* the common dtype */
    CT_RULE_NUMBER,    /* the same, but bool becomes int8 */
    CT_RULE_FLOAT,     /* an exact dtype becomes the smallest float that holds it */
    CT_RULE_DIVIDE,    /* an exact dtype becomes the default float */
    CT_RULE_ROUND,     /* an exact dtype is already the answer */
    CT_RULE_PART,      /* a complex dtype gives a real result */
    CT_RULE_COMPARE,   /* the common dtype; the result is bool */
    CT_RULE_PREDICATE, /* as CT_RULE_FLOAT; the result is bool */
    CT_RULE_LOGICAL,   /* every operand becomes bool */
    CT_RULE_SELECT,    /* the first operand becomes bool, and the others take their common dtype */
    CT_RULE_PAIR,      /* a real dtype of at least 32 bits; the result is complex */
    CT_RULE_BITS,      /* every operand becomes uint64 */
} ct_dtype_rule;

/* Constant, name, operands, rule, the kinds it computes in, and rough cost in additions. */
#define CT_OPS(X)                                                               \
    X(ABS, abs, 1, PART, CT_KINDS_ALL, 1)                                       \
    X(ACOS, acos, 1, FLOAT, CT_KINDS_INEXACT, 30)                               \
    X(ACOSH, acosh, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(ADD, add, 2, SAME, CT_KINDS_ALL, 1)                                       \
    X(ASIN, asin, 1, FLOAT, CT_KINDS_INEXACT, 30)                               \
    X(ASINH, asinh, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(ATAN, atan, 1, FLOAT, CT_KINDS_INEXACT, 30)                               \
    X(ATAN2, atan2, 2, FLOAT, CT_KIND_REAL, 30)                                 \
    X(ATANH, atanh, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(BITWISE_AND, bitwise_and, 2, SAME, CT_KINDS_EXACT, 1)                     \
    X(BITWISE_INVERT, bitwise_invert, 1, SAME, CT_KINDS_EXACT, 1)               \
    X(BITWISE_LEFT_SHIFT, bitwise_left_shift, 2, NUMBER, CT_KINDS_INTEGER, 1)   \
    X(BITWISE_OR, bitwise_or, 2, SAME, CT_KINDS_EXACT, 1)                       \
    X(BITWISE_RIGHT_SHIFT, bitwise_right_shift, 2, NUMBER, CT_KINDS_INTEGER, 1) \
    X(BITWISE_XOR, bitwise_xor, 2, SAME, CT_KINDS_EXACT, 1)                     \
    X(CEIL, ceil, 1, ROUND, CT_KIND_REAL, 1)                                    \
    X(CONJ, conj, 1, NUMBER, CT_KINDS_NUMBER, 1)                                \
    X(COPYSIGN, copysign, 2, FLOAT, CT_KIND_REAL, 1)                            \
    X(COS, cos, 1, FLOAT, CT_KINDS_INEXACT, 20)                                 \
    X(COSH, cosh, 1, FLOAT, CT_KINDS_INEXACT, 20)                               \
    X(DIVIDE, divide, 2, DIVIDE, CT_KINDS_INEXACT, 8)                           \
    X(EQUAL, equal, 2, COMPARE, CT_KINDS_ALL, 1)                                \
    X(ERF, erf, 1, FLOAT, CT_KIND_REAL, 20)                                     \
    X(EXP, exp, 1, FLOAT, CT_KINDS_INEXACT, 10)                                 \
    X(EXPM1, expm1, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(FLOOR, floor, 1, ROUND, CT_KIND_REAL, 1)                                  \
    X(FLOOR_DIVIDE, floor_divide, 2, NUMBER, CT_KINDS_REAL_NUMBER, 30)          \
    X(GREATER, greater, 2, COMPARE, CT_KINDS_ALL, 1)                            \
    X(GREATER_EQUAL, greater_equal, 2, COMPARE, CT_KINDS_ALL, 1)                \
    X(HYPOT, hypot, 2, FLOAT, CT_KIND_REAL, 20)                                 \
    X(IMAG, imag, 1, PART, CT_KINDS_ALL, 0)                                     \
    X(ISFINITE, isfinite, 1, PREDICATE, CT_KINDS_INEXACT, 1)                    \
    X(ISINF, isinf, 1, PREDICATE, CT_KINDS_INEXACT, 1)                          \
    X(ISNAN, isnan, 1, PREDICATE, CT_KINDS_INEXACT, 1)                          \
    X(LESS, less, 2, COMPARE, CT_KINDS_ALL, 1)                                  \
    X(LESS_EQUAL, less_equal, 2, COMPARE, CT_KINDS_ALL, 1)                      \
    X(LOG, log, 1, FLOAT, CT_KINDS_INEXACT, 20)                                 \
    X(LOG10, log10, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(LOG1P, log1p, 1, FLOAT, CT_KINDS_INEXACT, 20)                             \
    X(LOG2, log2, 1, FLOAT, CT_KINDS_INEXACT, 20)                               \
    X(LOGADDEXP, logaddexp, 2, FLOAT, CT_KIND_REAL, 40)                         \
    X(LOGICAL_AND, logical_and, 2, LOGICAL, CT_KIND_BOOL, 1)                    \
    X(LOGICAL_NOT, logical_not, 1, LOGICAL, CT_KIND_BOOL, 1)                    \
    X(LOGICAL_OR, logical_or, 2, LOGICAL, CT_KIND_BOOL, 1)                      \
    X(LOGICAL_XOR, logical_xor, 2, LOGICAL, CT_KIND_BOOL, 1)                    \
    X(MAXIMUM, maximum, 2, SAME, CT_KINDS_ALL, 1)                               \
    X(MINIMUM, minimum, 2, SAME, CT_KINDS_ALL, 1)                               \
    X(MULTIPLY, multiply, 2, SAME, CT_KINDS_ALL, 1)                             \
    X(NEGATIVE, negative, 1, SAME, CT_KINDS_NUMBER, 1)                          \
    X(NEXTAFTER, nextafter, 2, FLOAT, CT_KIND_REAL, 8)                          \
    X(NOT_EQUAL, not_equal, 2, COMPARE, CT_KINDS_ALL, 1)                        \
    X(POSITIVE, positive, 1, SAME, CT_KINDS_NUMBER, 0)                          \
    X(POW, pow, 2, NUMBER, CT_KINDS_NUMBER, 60)                                 \
    X(REAL, real, 1, PART, CT_KINDS_ALL, 0)                                     \
    X(RECIPROCAL, reciprocal, 1, NUMBER, CT_KINDS_NUMBER, 8)                    \
    X(REMAINDER, remainder, 2, NUMBER, CT_KINDS_REAL_NUMBER, 30)                \
    X(ROUND, round, 1, ROUND, CT_KINDS_INEXACT, 1)                              \
    X(SIGN, sign, 1, SAME, CT_KINDS_NUMBER, 2)                                  \
    X(SIGNBIT, signbit, 1, PREDICATE, CT_KIND_REAL, 1)                          \
    X(SIN, sin, 1, FLOAT, CT_KINDS_INEXACT, 20)                                 \
    X(SINH, sinh, 1, FLOAT, CT_KINDS_INEXACT, 20)                               \
    X(SQRT, sqrt, 1, FLOAT, CT_KINDS_INEXACT, 8)                                \
    X(SQUARE, square, 1, NUMBER, CT_KINDS_NUMBER, 1)                            \
    X(SUBTRACT, subtract, 2, SAME, CT_KINDS_NUMBER, 1)                          \
    X(TAN, tan, 1, FLOAT, CT_KINDS_INEXACT, 30)                                 \
    X(TANH, tanh, 1, FLOAT, CT_KINDS_INEXACT, 20)                               \
    X(TRUNC, trunc, 1, ROUND, CT_KIND_REAL, 1)                                  \
    X(WHERE, where, 3, SELECT, CT_KINDS_ALL, 1)                                 \
    /* The rest are the library's own building blocks. */                       \
    X(COMPLEX, complex, 2, PAIR, CT_KIND_REAL, 0)                               \
    X(NORMAL, normal, 1, SAME, CT_KIND_REAL, 40)                                \
    X(PHILOX32, philox32, 3, BITS, CT_KIND_UNSIGNED, 30)                        \
    X(PHILOX64, philox64, 3, BITS, CT_KIND_UNSIGNED, 60)

#define CT_OP_CONSTANT(constant, ...) CT_OP_##constant,
typedef enum { CT_OPS(CT_OP_CONSTANT) CT_OP_COUNT } ct_op;
#undef CT_OP_CONSTANT

/* Ops from here on have no public function. */
#define CT_OP_FIRST_PRIVATE CT_OP_COMPLEX

typedef struct {
    const char *name;
    int arity;
    ct_dtype_rule rule;
    int computes;
    int cost;
} ct_op_info;

extern const ct_op_info ct_ops[CT_OP_COUNT];

/* The dtype that `op` gives when it computes in `dtype`. */
ct_dtype ct_op_result(ct_op op, ct_dtype dtype);

/* What a reduction by `op` (add, multiply, maximum or minimum) starts from. */
ct_element ct_op_identity(ct_op op, ct_dtype dtype);

/* The same, but -0 for a sum of floats: adding 0 would turn -0 into 0. */
ct_element ct_op_neutral(ct_op op, ct_dtype dtype);

/* Whether combining elements by `op` gives the same bits in any order. */
static inline bool ct_op_is_exact(ct_op op, ct_dtype dtype) {
    return ct_dtype_is(dtype, CT_KINDS_EXACT) ||
           (ct_dtype_is(dtype, CT_KIND_REAL) && (op == CT_OP_MAXIMUM || op == CT_OP_MINIMUM));
}
