/* The matmul route through CLBlast.
 *
 * Only its plain product is used, one matrix at a time: its batched product can ignore offsets, and
 * its matrix-vector product keeps the NaNs that the result held before. */
#include "ops/matmul/route.h"

#include "runtime/clblast.h"

/* One past the last index of any matrix of `lines`, which are pitched. */
static int64_t reach(const ct_geometry *g, const ct_lines *lines) {
    int64_t runs = ct_lines_run_along_depth(lines) ? lines->count : g->k;
    return lines->offset + (g->batch - 1) * lines->batch_stride + runs * ct_lines_pitch(lines);
}

static bool is_readable(const ct_geometry *g, const ct_lines *lines) {
    return ct_lines_are_pitched(lines, g->k, 1) && reach(g, lines) <= INT32_MAX;
}

/* The matrix at `index` of the batch; of an operand that is not readable, that of its copy. */
static ct_clblast_matrix select_matrix(const ct_geometry *g, const ct_lines *lines,
                                       ct_buffer *buffer, int64_t index) {
    bool deep = ct_lines_run_along_depth(lines);
    ct_clblast_matrix matrix = {buffer, 0, deep ? g->k : lines->count, deep == (lines == &g->b)};
    if (is_readable(g, lines)) {
        matrix.offset = lines->offset + index * lines->batch_stride;
        matrix.pitch = ct_lines_pitch(lines);
    }
    return matrix;
}

static ct_clblast_gemm select_product(const ct_matmul *matmul, int64_t index) {
    const ct_geometry *g = &matmul->geometry;
    return (ct_clblast_gemm){
        .dtype = matmul->dtype,
        .m = g->a.count,
        .n = g->b.count,
        .k = g->k,
        .a = select_matrix(g, &g->a, matmul->a, index),
        .b = select_matrix(g, &g->b, matmul->b, index),
        .c = {matmul->out, index * g->a.count * g->b.count, g->b.count, false},
    };
}

bool ct_clblast_can_run(const ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t m = g->a.count, n = g->b.count, operand_bytes = ct_matmul_operand_bytes(matmul);
    int64_t largest = g->batch * ct_max(m * n, ct_max(m, n) * g->k), padded_bytes;
    if (ct_matmul_is_update(matmul) || !ct_clblast_is_available() || largest > INT32_MAX)
        return false;
    /* The last of a batch has offsets, and so needs the most. */
    ct_clblast_gemm last = select_product(matmul, g->batch - 1);
    if (ct_clblast_measure(matmul->device, &last, &padded_bytes) != CT_OK)
        return false;
    bool in_place = is_readable(g, &g->a) && is_readable(g, &g->b);
    return padded_bytes <= (in_place ? 3 : 2) * operand_bytes &&
           padded_bytes / ct_dtype_size(matmul->dtype) <= INT32_MAX;
}

bool ct_clblast_is_large(const ct_matmul *matmul) {
    return ct_clblast_takes_large_path(matmul->device, select_product(matmul, 0));
}

static ct_status make_readable(ct_matmul *matmul, ct_lines *lines, ct_buffer **buffer,
                               ct_buffer **copy) {
    if (is_readable(&matmul->geometry, lines))
        return CT_OK;
    return ct_matmul_repack(matmul, lines, buffer, ct_lines_run_along_depth(lines), 1, copy);
}

ct_status ct_route_clblast(ct_matmul matmul) {
    ct_geometry *g = &matmul.geometry;
    ct_buffer *copy_a = NULL, *copy_b = NULL;
    ct_status status = make_readable(&matmul, &g->a, &matmul.a, &copy_a);
    if (status == CT_OK)
        status = make_readable(&matmul, &g->b, &matmul.b, &copy_b);
    for (int64_t index = 0; status == CT_OK && index < g->batch; index++) {
        ct_clblast_gemm one = select_product(&matmul, index);
        status = ct_clblast_multiply(matmul.device, &one);
    }
    ct_buffer_release(copy_a);
    ct_buffer_release(copy_b);
    return status;
}
