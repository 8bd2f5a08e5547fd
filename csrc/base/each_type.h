/* Includes the file that CT_TEMPLATE names once for each type that kernels compute in, with T and
 * FN selected as by math/type.cl. For files that end in _simd.c, after base/arithmetic.h. */

/* The entries of a table, by dtype, of the template's function `name`. */
#define CT_FOR_EACH_TYPE(name)                                                      \
    [CT_INT32] = name##_i32, [CT_INT64] = name##_i64, [CT_UINT32] = name##_u32,     \
    [CT_UINT64] = name##_u64, [CT_FLOAT32] = name##_f32, [CT_FLOAT64] = name##_f64, \
    [CT_COMPLEX64] = name##_c64, [CT_COMPLEX128] = name##_c128

// clang-format off
#define KIND KIND_SIGNED
#define BITS 32
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_SIGNED
#define BITS 64
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_UNSIGNED
#define BITS 32
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_UNSIGNED
#define BITS 64
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_REAL
#define BITS 32
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_REAL
#define BITS 64
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_COMPLEX
#define BITS 32
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#define KIND KIND_COMPLEX
#define BITS 64
#include "math/type.cl"
#include CT_TEMPLATE
#undef KIND
#undef BITS

#undef CT_TEMPLATE
// clang-format on
