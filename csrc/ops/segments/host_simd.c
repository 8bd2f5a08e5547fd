/* Instantiates host_loops.h for each type that kernels compute in. */
#include "ops/segments/host.h"

#include "base/op.h"

#include "base/arithmetic.h"

enum { ADD = CT_OP_ADD, MULTIPLY = CT_OP_MULTIPLY, MAXIMUM = CT_OP_MAXIMUM, STRIP = CPU_STRIP };

#define CT_TEMPLATE "ops/segments/host_loops.h"
#include "base/each_type.h"

const ct_segments_loop CT_SIMD(ct_segments_loops)[CT_DTYPE_COUNT] = {CT_FOR_EACH_TYPE(reduce)};
