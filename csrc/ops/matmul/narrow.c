/* The route for many short lines times one small matrix: see kernels/matmul/narrow.cl. */
#include "ops/launch.h"
#include "ops/matmul/route.h"

enum { CPU_LINES = 1 << 14, GPU_LINES = 4 * CT_GROUP /* in a task */ };

ct_status ct_route_narrow(ct_matmul matmul) {
    const ct_geometry *g = &matmul.geometry;
    bool is_left = g->a.count < g->b.count;
    int64_t width = ct_min(g->a.count, g->b.count);
    int64_t lines = ct_takes_cpu_shape(matmul.device) ? CPU_LINES : GPU_LINES;
    ct_matmul_divide(&matmul, is_left ? width : lines, is_left ? lines : width, 1, g->k);
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = ct_group_size(matmul.device)};
    CT_TRY(ct_matmul_get_kernel(&matmul, &kernel, "matmul_narrow", ct_cl_matmul_narrow,
                                "#define DEPTH %d\n#define WIDTH %d\n#define IS_LEFT %d\n",
                                (int)g->k, (int)width, is_left));
    return ct_matmul_launch(&matmul, &kernel);
}
