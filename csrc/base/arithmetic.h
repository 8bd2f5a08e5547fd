/* The kernels' arithmetic for every type, as plain C. For files that end in _simd.c. */
#pragma once

#include "base/opencl_c.h"

// clang-format off
#include "math/lanes.cl"
#include "math/storage.cl"
#include "math/random.cl"

#define KIND KIND_SIGNED
#define BITS 32
#include "math/type.cl"
#include "math/integer.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_SIGNED
#define BITS 64
#include "math/type.cl"
#include "math/integer.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_UNSIGNED
#define BITS 32
#include "math/type.cl"
#include "math/integer.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_UNSIGNED
#define BITS 64
#include "math/type.cl"
#include "math/integer.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_REAL
#define BITS 32
#include "math/type.cl"
#include "math/real.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_REAL
#define BITS 64
#include "math/type.cl"
#include "math/real.cl"
#include "math/cast.cl"
#undef KIND
#undef BITS

#define KIND KIND_COMPLEX
#define BITS 32
#include "math/type.cl"
#include "math/complex.cl"
#undef KIND
#undef BITS

#define KIND KIND_COMPLEX
#define BITS 64
#include "math/type.cl"
#include "math/complex.cl"
#undef KIND
#undef BITS

#undef T
#undef S
#undef R
// clang-format on
