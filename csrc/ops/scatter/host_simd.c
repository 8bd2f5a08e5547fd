/* Instantiates host_loops.h for each format. */
#include "ops/scatter/engine.h"

#include "base/opencl_c.h"

#include <stdlib.h>
#include <string.h>

// clang-format off
#include "math/lanes.cl"
#include "math/storage.cl"
// clang-format on

enum { BATCH = CPU_BATCH, BLOCK = CT_SCATTER_BLOCK };

#define KIND KIND_SIGNED
#define BITS 64
#include "math/type.cl"
#include "search/read.cl"

/* The host passes the scatter itself in place of its edges, whose type is not known until it runs.
 */
#define HAS_EDGES (((const ct_scatter *)edges)->edges != NULL)

static void read_block(const void *keys, const void *edges, const scatter_plan *plan, int64_t first,
                       int count, int64_t *places) {
    const ct_scatter *scatter = edges;
    if (!scatter->edges) {
        read_run_i64(keys, plan->keys, first, count, places);
        return;
    }
    ct_binning_loop bin = CT_SIMD(ct_binning_loops)[scatter->edge_dtype];
    bin(scatter->edges->data + plan->edges_offset * ct_dtype_size(scatter->edge_dtype),
        plan->places + 1, keys, plan->keys, first, count, places);
}

/* Bins for the places: each place itself if there are few, and otherwise those that occur. */
typedef struct {
    int64_t count;
    int64_t *bins;   /* of each element; `count` for one that goes nowhere */
    int64_t *places; /* of each bin; NULL if they are the same */
    void *memory;    /* for the caller to free, also on failure */
} numbering;

static bool number_places(const ct_scatter *scatter, numbering *out) {
    const scatter_plan *plan = &scatter->plan;
    int64_t count = plan->keys.count, room = count + BATCH;
    int bits = plan->places > 2 * count ? ct_log2_up(2 * count) : 0;
    int64_t *bins = malloc((room + (bits ? count + ((int64_t)1 << bits) : 0)) * sizeof *bins);
    *out = (numbering){bits ? count : plan->places, bins, bins && bits ? bins + room : NULL, bins};
    if (!bins)
        return false;
    for (int64_t first = 0; first < count; first += BLOCK)
        read_block(scatter->keys->data, scatter, plan, first, min(count - first, BLOCK),
                   bins + first);

    /* An entry of the hash table is 1 + the first element of a place, whose position is its bin. */
    int64_t *table = bits ? memset(out->places + count, 0, sizeof *table << bits) : NULL;
    for (int64_t i = 0; i < count; i++) {
        ulong place = (ulong)bins[i] + plan->start;
        bins[i] = place < plan->places ? place : out->count;
        if (!bits || place >= plan->places)
            continue;
        ulong entry = place * 0x9e3779b97f4a7c15 >> (64 - bits);
        while (table[entry] && out->places[table[entry] - 1] != place)
            entry = (entry + 1) & (((int64_t)1 << bits) - 1);
        table[entry] = table[entry] ? table[entry] : i + 1;
        out->places[i] = place;
        bins[i] = table[entry] - 1;
    }
    return true;
}

// clang-format off
#define IS_REAL 0
#define IS_BFLOAT 0
#define SIZE 1
#include "ops/scatter/host_loops.h"
#define SIZE 2
#include "ops/scatter/host_loops.h"
#define SIZE 4
#include "ops/scatter/host_loops.h"
#define SIZE 8
#include "ops/scatter/host_loops.h"

#undef IS_REAL
#define IS_REAL 1
#define SIZE 2
#include "ops/scatter/host_loops.h"
#define SIZE 4
#include "ops/scatter/host_loops.h"
#define SIZE 8
#include "ops/scatter/host_loops.h"

#undef IS_BFLOAT
#define IS_BFLOAT 1
#define SIZE 2
#include "ops/scatter/host_loops.h"
// clang-format on

const ct_scatter_loops CT_SIMD(ct_scatter_formats)[CT_DTYPE_COUNT] = {
    [CT_UINT8] = {work_on_host_uchar, NULL},
    [CT_UINT16] = {work_on_host_ushort, NULL},
    [CT_UINT32] = {work_on_host_uint, NULL},
    [CT_UINT64] = {work_on_host_ulong, NULL},
    [CT_FLOAT16] = {work_on_host_float16, add_in_fixed_point_float16},
    [CT_BFLOAT16] = {work_on_host_bfloat16, add_in_fixed_point_bfloat16},
    [CT_FLOAT32] = {work_on_host_float32, add_in_fixed_point_float32},
    [CT_FLOAT64] = {work_on_host_float64, add_in_fixed_point_float64},
};
