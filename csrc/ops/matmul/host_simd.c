/* Instantiates host_loops.h for each type of sum. */
#include "ops/matmul/host.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define GLUE_(a, b) a##b
#define GLUE(a, b) GLUE_(a, b)
#define INTEGER_FMA(a, b, c) ((a) * (b) + (c))

/* A block of sums is two vectors wide, and leaves a few registers for the factors. */
#ifdef __AVX512F__
enum { VECTOR_BYTES = 64, ROWS = 8 };
#else
enum { VECTOR_BYTES = 32, ROWS = 6 };
#endif

// clang-format off
#define DTYPE uint32
#define PART uint32_t
#define PARTS 1
#define FMA INTEGER_FMA
#include "ops/matmul/host_loops.h"

#define DTYPE uint64
#define PART uint64_t
#define PARTS 1
#define FMA INTEGER_FMA
#include "ops/matmul/host_loops.h"

#define DTYPE float32
#define PART float
#define PARTS 1
#define FMA __builtin_fmaf
#include "ops/matmul/host_loops.h"

#define DTYPE float64
#define PART double
#define PARTS 1
#define FMA __builtin_fma
#include "ops/matmul/host_loops.h"

#define DTYPE complex64
#define PART float
#define PARTS 2
#define FMA __builtin_fmaf
#include "ops/matmul/host_loops.h"

#define DTYPE complex128
#define PART double
#define PARTS 2
#define FMA __builtin_fma
#include "ops/matmul/host_loops.h"

#define ROW(constant, name) [constant] = {multiply_##name, dot_##name}
const ct_product_loops CT_SIMD(ct_product_loops)[CT_DTYPE_COUNT] = {
    ROW(CT_UINT32, uint32),       ROW(CT_UINT64, uint64),
    ROW(CT_FLOAT32, float32),     ROW(CT_FLOAT64, float64),
    ROW(CT_COMPLEX64, complex64), ROW(CT_COMPLEX128, complex128),
};
// clang-format on
