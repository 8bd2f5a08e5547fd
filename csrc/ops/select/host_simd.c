/* Instantiates select/row.cl for each size of element. */
#include "ops/select/host.h"

#include "base/opencl_c.h"

#include "math/lanes.cl"

#define OF(name) GLUE(name##_, WORD)

#define WORD uchar
#include "select/row.cl"
#undef WORD

#define WORD ushort
#include "select/row.cl"
#undef WORD

#define WORD uint
#include "select/row.cl"
#undef WORD

#define WORD ulong
#include "select/row.cl"
#undef WORD

void CT_SIMD(ct_select_rows)(int size, const void *input, const int64_t *ranks, void *scratch,
                             void *out, int64_t *indices, const select_plan *plan) {
    switch (size) {
    case 1: select_rows_uchar(input, ranks, scratch, out, indices, plan, 0, 1); break;
    case 2: select_rows_ushort(input, ranks, scratch, out, indices, plan, 0, 1); break;
    case 4: select_rows_uint(input, ranks, scratch, out, indices, plan, 0, 1); break;
    default: select_rows_ulong(input, ranks, scratch, out, indices, plan, 0, 1);
    }
}
