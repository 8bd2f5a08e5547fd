/* The matmul route that takes a complex product through the real routes.
 *
 * With its parts side by side, a complex matrix is a real one of twice the width. So are A and the
 * result here. Each row of B becomes two: itself, for the real parts of a column of A, and i times
 * itself, for the imaginary parts. Those are the very multiply-adds of a complex product, in the
 * same order. */
#include "ops/matmul/route.h"

enum { BLOCK_ROWS = 8, CPU_BLOCK_COLUMNS = 64 }; /* that one item expands */

static int64_t count_expanded(const ct_geometry *g) { return g->b.batch_stride ? g->batch : 1; }

static ct_status expand(const ct_matmul *matmul, ct_buffer **out) {
    const ct_geometry *g = &matmul->geometry;
    int64_t matrices = count_expanded(g), n = g->b.count;
    int64_t bytes = matrices * 2 * g->k * n * ct_dtype_size(matmul->dtype);
    CT_TRY(ct_buffer_allocate(matmul->device, bytes, out));

    int32_t signs[] = {matmul->conjugates_a ? -1 : 1, matmul->conjugates_b ? -1 : 1};
    int32_t block[] = {BLOCK_ROWS, matmul->device->info.cpu_kernels ? CPU_BLOCK_COLUMNS : 1};
    ct_argument arguments[] = {CT_ARGUMENT(matrices),
                               CT_ARGUMENT(*g),
                               CT_ARGUMENT(signs),
                               CT_ARGUMENT(block),
                               CT_ARGUMENT_BUFFER(matmul->b),
                               CT_ARGUMENT_BUFFER(*out)};
    ct_launch launch = {arguments, CT_COUNT(arguments), .label = "matmul: copy",
                        .bytes = bytes + bytes / 2};
    int64_t items = matrices * ct_divide_up(g->k, block[0]) * ct_divide_up(n, block[1]);
    return ct_matmul_launch_simple(matmul, "matmul_expand", items, launch);
}

/* The product of the parts of A and the expanded B. */
ct_matmul ct_matmul_of_parts(ct_matmul matmul) {
    ct_geometry *g = &matmul.geometry;
    int64_t n = g->b.count;
    g->a = (ct_lines){g->a.count, 2 * g->a.offset, 2 * g->a.batch_stride, 2 * g->a.line_stride, 1};
    g->b = (ct_lines){2 * n, 0, count_expanded(g) > 1 ? 4 * g->k * n : 0, 1, 2 * n};
    g->out =
        (ct_target){2 * g->out.offset, 2 * g->out.batch_stride, 2 * g->out.pitch, g->out.subtracts};
    g->k *= 2;
    matmul.dtype = ct_dtype_real(matmul.dtype);
    matmul.precision = CT_PRECISION_FULL;
    matmul.has_pairs = true;
    return matmul;
}

bool ct_summation_real(ct_matmul matmul, ct_summation *out) {
    matmul = ct_matmul_of_parts(matmul);
    bool is_known = ct_matmul_summation(&matmul, out);
    out->span /= 2;
    out->run /= 2;
    return is_known;
}

ct_status ct_route_real(ct_matmul matmul) {
    ct_buffer *copy = NULL, *expanded = NULL;
    ct_status status = expand(&matmul, &expanded);
    if (status == CT_OK && matmul.geometry.a.depth_stride != 1)
        status = ct_matmul_repack(&matmul, &matmul.geometry.a, &matmul.a, true, 1, &copy);
    matmul.b = expanded;
    if (status == CT_OK)
        status = ct_matmul_run(ct_matmul_of_parts(matmul));
    ct_buffer_release(copy);
    ct_buffer_release(expanded);
    return status;
}
