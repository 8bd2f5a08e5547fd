/* Instantiates host_loops.h for each type that kernels compute in. */
#include "ops/scan/host.h"

#include "base/op.h"

#include "base/arithmetic.h"

enum { ADD = CT_OP_ADD, MULTIPLY = CT_OP_MULTIPLY, MAXIMUM = CT_OP_MAXIMUM, STRIP = CPU_STRIP };

// clang-format off
#define KIND KIND_SIGNED
#define BITS 32
#include "ops/scan/host_loops.h"

#define KIND KIND_SIGNED
#define BITS 64
#include "ops/scan/host_loops.h"

#define KIND KIND_UNSIGNED
#define BITS 32
#include "ops/scan/host_loops.h"

#define KIND KIND_UNSIGNED
#define BITS 64
#include "ops/scan/host_loops.h"

#define KIND KIND_REAL
#define BITS 32
#include "ops/scan/host_loops.h"

#define KIND KIND_REAL
#define BITS 64
#include "ops/scan/host_loops.h"

#define KIND KIND_COMPLEX
#define BITS 32
#include "ops/scan/host_loops.h"

#define KIND KIND_COMPLEX
#define BITS 64
#include "ops/scan/host_loops.h"

// clang-format on

const ct_scan_loop CT_SIMD(ct_scan_loops)[CT_DTYPE_COUNT] = {
    [CT_INT32] = scan_i32,     [CT_INT64] = scan_i64,       [CT_UINT32] = scan_u32,
    [CT_UINT64] = scan_u64,    [CT_FLOAT32] = scan_f32,     [CT_FLOAT64] = scan_f64,
    [CT_COMPLEX64] = scan_c64, [CT_COMPLEX128] = scan_c128,
};
