/* The portable route for GPUs: sizing its tiles. */
#include "ops/matmul/route.h"

#include "kernels.h"

enum { TILED_LOCAL_BYTES = 20 << 10 };

static int fit_tile(int64_t lines) { return lines <= 16 ? 16 : lines <= 32 ? 32 : 64; }

static void divide_tiled(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    /* The large tile takes registers for 64 sums, their factors, and the next slice. */
    bool has_registers = !ct_has_few_registers(&matmul->device->info);
    /* Products of 64-bit integers are emulated, in further registers. */
    bool is_emulated = matmul->dtype == CT_INT64 || matmul->dtype == CT_UINT64;
    int64_t rows = is_emulated && !has_registers ? ct_min(g->a.count, 32) : g->a.count;
    if (has_registers && ct_matmul_number_size(matmul->dtype) <= 4 &&
        ct_min(g->a.count, g->b.count) >= 128 && g->k >= 64 &&
        ct_matmul_count_tiles(matmul, 128, 128) >= units)
        ct_matmul_divide(matmul, 128, 128, units, 256);
    else if (ct_matmul_is_update(matmul))
        ct_matmul_divide(matmul, 64, 64, 4 * units, 256);
    else
        ct_matmul_divide(matmul, fit_tile(rows), fit_tile(g->b.count), 4 * units, 256);
}

ct_summation ct_summation_tiled(ct_matmul matmul) {
    divide_tiled(&matmul);
    return (ct_summation){matmul.geometry.span, 1, matmul.geometry.span, 1, CT_AS_GIVEN};
}

ct_status ct_route_tiled(ct_matmul matmul) {
    divide_tiled(&matmul);
    const ct_geometry *g = &matmul.geometry;
    int size = ct_matmul_number_size(matmul.dtype), tile_m = (int)g->tile_m,
        tile_n = (int)g->tile_n;
    bool is_update = ct_matmul_is_update(&matmul);
    bool is_cramped = ct_has_few_registers(&matmul.device->info);
    int depth = (g->k <= 32 && !is_update) || is_cramped ? 16 : 64;
    while ((tile_m + tile_n + 8) * depth * (int)ct_max(size, 4) > TILED_LOCAL_BYTES)
        depth /= 2;

    /* An item's sums lie in runs of up to four neighbours: see `owned_line`. */
    bool takes_runs = !ct_dtype_is(matmul.dtype, CT_KIND_COMPLEX);
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = CT_MATMUL_GROUP};
    ct_matmul_fit_epilogue(&matmul, takes_runs ? (int)ct_min(tile_n / 16, 4) : 1, g->b.count);
    CT_TRY(ct_matmul_get_kernel(&matmul, &kernel, "matmul_tiled", ct_cl_matmul_tiled,
                                "#define TILE_M %d\n#define TILE_N %d\n#define DEPTH %d\n"
                                "#define UNROLL %d\n#define IS_UPDATE %d\n",
                                tile_m, tile_n, depth, ct_matmul_unrolls(&matmul) ? 8 : 1,
                                is_update));
    return ct_matmul_launch(&matmul, &kernel);
}
