/* Instantiates dtype_loops.h for each dtype, over the arithmetic of kernels/math. */
#include "fusion/host/loops.h"

#include "base/arithmetic.h"

#undef bool /* here it is also the name of a dtype */
typedef _Bool bool;

// clang-format off
#define DTYPE bool
#define T i32
#define IS_BOOL
#define NARROW uchar
#include "fusion/host/dtype_loops.h"

#define DTYPE int8
#define T i32
#define IS_SIGNED
#define NARROW uchar
#include "fusion/host/dtype_loops.h"

#define DTYPE int16
#define T i32
#define IS_SIGNED
#define NARROW ushort
#include "fusion/host/dtype_loops.h"

#define DTYPE int32
#define T i32
#define IS_SIGNED
#include "fusion/host/dtype_loops.h"

#define DTYPE int64
#define T i64
#define IS_SIGNED
#include "fusion/host/dtype_loops.h"

#define DTYPE uint8
#define T u32
#define IS_UNSIGNED
#define NARROW uchar
#include "fusion/host/dtype_loops.h"

#define DTYPE uint16
#define T u32
#define IS_UNSIGNED
#define NARROW ushort
#include "fusion/host/dtype_loops.h"

#define DTYPE uint32
#define T u32
#define IS_UNSIGNED
#include "fusion/host/dtype_loops.h"

#define DTYPE uint64
#define T u64
#define IS_UNSIGNED
#define HAS_RANDOM
#include "fusion/host/dtype_loops.h"

#define DTYPE float16
#define T f32
#define IS_HALF
#define NARROW ushort
#define STEP nextafter_f16
#include "fusion/host/dtype_loops.h"

#define DTYPE bfloat16
#define T f32
#define IS_HALF
#define NARROW ushort
#define STEP nextafter_bf16
#include "fusion/host/dtype_loops.h"

#define DTYPE float32
#define T f32
#define IS_REAL
#define PAIR c64
#include "fusion/host/dtype_loops.h"

#define DTYPE float64
#define T f64
#define IS_REAL
#define PAIR c128
#include "fusion/host/dtype_loops.h"

#define DTYPE complex64
#define T c64
#define IS_COMPLEX
#define PART f32
#include "fusion/host/dtype_loops.h"

#define DTYPE complex128
#define T c128
#define IS_COMPLEX
#define PART f64
#include "fusion/host/dtype_loops.h"

// clang-format on

#define ROW(constant, name, ...) &loops_##name,
const ct_dtype_loops_pointer CT_SIMD(ct_loops)[CT_DTYPE_COUNT] = {CT_DTYPES(ROW)};
