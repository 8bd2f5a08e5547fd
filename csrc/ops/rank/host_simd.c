/* Instantiates host_loops.h for each size of key. */
#include "ops/rank/host.h"

#include <string.h>

#define OF(name) CT_SIMD_JOIN(name, WORD)

enum { TILE = 256 };

#define WORD uint32_t
#include "ops/rank/host_loops.h"
#undef WORD

#define WORD uint64_t
#include "ops/rank/host_loops.h"
#undef WORD

void CT_SIMD(ct_rank_windows)(int size, const void *keys, const int64_t *offsets, void *out,
                              const rank_plan *plan) {
    if (size == 4)
        rank_windows_uint32_t(keys, offsets, out, plan);
    else
        rank_windows_uint64_t(keys, offsets, out, plan);
}
