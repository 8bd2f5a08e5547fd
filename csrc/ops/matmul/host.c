/* Products on the host, summed in the order of the route that the device would take. */
#include "ops/matmul/host.h"

#include "base/system.h"
#include "fusion/host/loops.h"
#include "fusion/host/walk.h"
#include "ops/matmul/route.h"

#include <string.h>

enum { PIECES_PER_RUN = 16 /* RUN in matmul/simple.cl */ };

typedef struct {
    ct_summation order;
    ct_dtype dtype, number; /* of the elements, and of their sums */
    int64_t size;           /* of a number */
    int64_t outputs;        /* of one product */
    const ct_product_loops *loops;
    ct_loop add;
    bool is_dot;
    char *copies[2], *raw, *panel, *lanes, *piece, *run, *total;
} product;

/* As wrapping makes no difference between the signs, integers are summed as unsigned ones. */
static ct_dtype number_of(ct_dtype dtype) {
    if (ct_dtype_is(dtype, CT_KINDS_EXACT))
        return ct_dtype_size(dtype) == 8 ? CT_UINT64 : CT_UINT32;
    return ct_dtypes[dtype].arithmetic;
}

static bool is_narrow(const product *p) { return ct_dtype_size(p->dtype) < p->size; }

static bool needs_copy(const product *p, const ct_lines *lines) {
    return is_narrow(p) || (p->is_dot && lines->depth_stride != 1);
}

/* Matrix `index` of an operand; or if there is a `copy`, that, filled with its numbers. */
static ct_host_lines read_matrix(const product *p, const ct_buffer *buffer, const ct_lines *lines,
                                 int64_t k, int64_t index, char *copy) {
    int64_t first = lines->offset + index * lines->batch_stride;
    if (!copy)
        return (ct_host_lines){buffer->data + first * p->size, lines->count, lines->line_stride,
                               lines->depth_stride};
    bool deep = p->is_dot || ct_lines_run_along_depth(lines);
    ct_layout layout;
    layout.ndim = 0;
    layout.offset = first;
    ct_layout_append(&layout, deep ? lines->count : k,
                     deep ? lines->line_stride : lines->depth_stride);
    ct_layout_append(&layout, deep ? k : lines->count,
                     deep ? lines->depth_stride : lines->line_stride);
    ct_walk walk;
    ct_walk_start_layout(&walk, buffer->data, p->dtype, &layout);
    ct_walk_load(&walk, 0, lines->count * k, is_narrow(p) ? p->raw : copy);
    if (is_narrow(p))
        ct_loops(p->dtype)->cast[p->number](copy, p->raw, NULL, NULL, lines->count * k);
    return (ct_host_lines){copy, lines->count, deep ? k : 1, deep ? 1 : lines->count};
}

/* Every `step`-th element of each line, from the one at `first`. */
static ct_host_lines thinned(const product *p, ct_host_lines lines, int64_t first, int64_t step) {
    lines.data += first * lines.depth_stride * p->size;
    lines.depth_stride *= step;
    return lines;
}

static void multiply_piece(const product *p, ct_host_lines a, ct_host_lines b, int64_t k,
                           char *out) {
    const ct_summation *order = &p->order;
    if (p->is_dot) {
        for (int64_t row = 0; row < b.count; row++)
            p->loops->dot(a, b.data + row * b.line_stride * p->size, k, order->lanes, order->run,
                          order->chunk, out + row * a.count * p->size);
        return;
    }
    /* The vectors are the rows, so that the host's vectors run across the matrix. */
    bool is_of_vector = order->factors != CT_AS_GIVEN;
    ct_host_lines rows = is_of_vector ? b : a, columns = is_of_vector ? a : b;
    bool is_swapped = order->factors == CT_MATRIX_FIRST;
    int64_t lanes = order->lanes, used = ct_min(lanes, k), bytes = p->outputs * p->size;
    for (int64_t lane = 0; lane < used; lane++)
        p->loops->multiply(thinned(p, rows, lane, lanes), thinned(p, columns, lane, lanes),
                           ct_divide_up(k - lane, lanes), order->run, is_swapped, p->panel,
                           lanes > 1 ? p->lanes + lane * bytes : out);
    for (int64_t half = lanes / 2; half; half /= 2) {
        if (used > half)
            p->add(p->lanes, p->lanes, p->lanes + half * bytes, NULL, (used - half) * p->outputs);
        used = ct_min(used, half);
    }
    if (lanes > 1)
        memcpy(out, p->lanes, bytes);
}

static void multiply(const product *p, ct_host_lines a, ct_host_lines b, int64_t k, char *out) {
    int64_t span = p->order.span, bytes = p->outputs * p->size;
    if (k <= span) {
        multiply_piece(p, a, b, k, out);
        return;
    }
    memset(out, 0, bytes);
    for (int64_t first = 0; first < k; first += PIECES_PER_RUN * span) {
        memset(p->run, 0, bytes);
        for (int64_t start = first; start < ct_min(k, first + PIECES_PER_RUN * span);
             start += span) {
            multiply_piece(p, thinned(p, a, start, 1), thinned(p, b, start, 1),
                           ct_min(span, k - start), p->piece);
            p->add(p->run, p->run, p->piece, NULL, p->outputs);
        }
        p->add(out, out, p->run, NULL, p->outputs);
    }
}

/* Give each scratch array its place from `base` on, and return their total size. */
static int64_t lay_out(product *p, const ct_geometry *g, char *base) {
    int64_t line = g->k * p->size, result = p->outputs * p->size, end = 0;
    const struct {
        char **place;
        int64_t bytes;
    } arrays[] = {
        {&p->copies[0], needs_copy(p, &g->a) * g->a.count * line},
        {&p->copies[1], needs_copy(p, &g->b) * g->b.count * line},
        {&p->raw, is_narrow(p) * ct_max(g->a.count, g->b.count) * line},
        {&p->panel, !p->is_dot * p->order.span * CT_PANEL_BYTES},
        {&p->lanes, (!p->is_dot && p->order.lanes > 1) * p->order.lanes * result},
        {&p->piece, (g->k > p->order.span) * result},
        {&p->run, (g->k > p->order.span) * result},
        {&p->total, is_narrow(p) * result},
    };
    for (size_t i = 0; i < CT_COUNT(arrays); i++) {
        *arrays[i].place = base && arrays[i].bytes ? base + end : NULL;
        end += (arrays[i].bytes + 63) & -64;
    }
    return end;
}

ct_status ct_matmul_run_on_host(ct_matmul matmul) {
    const ct_geometry *g = &matmul.geometry;
    if (!g->k) {
        memset(matmul.out->data, 0, matmul.out->size);
        return CT_OK;
    }
    product p;
    (void)ct_matmul_summation(&matmul, &p.order);
    if (p.order.factors != CT_AS_GIVEN)
        ct_matmul_put_vector_last(&matmul);
    p.dtype = matmul.dtype;
    p.number = number_of(p.dtype);
    p.size = ct_dtype_size(p.number);
    p.outputs = g->a.count * g->b.count;
    p.loops = &CT_SIMD_CHOOSE(ct_product_loops)[p.number];
    p.add = ct_loops(p.number)->apply[CT_OP_ADD];
    p.is_dot = p.order.factors != CT_AS_GIVEN && ct_lines_run_along_depth(&g->a);

    _Alignas(64) char few[16 << 10];
    int64_t bytes = lay_out(&p, g, NULL);
    char *many = bytes > (int64_t)sizeof few ? ct_memory_allocate(bytes) : NULL;
    if (bytes > (int64_t)sizeof few && !many)
        return CT_FAIL_HOST_MEMORY();
    lay_out(&p, g, many ? many : few);
    for (int64_t index = 0; index < g->batch; index++) {
        char *out = matmul.out->data + index * p.outputs * ct_dtype_size(p.dtype);
        multiply(&p, read_matrix(&p, matmul.a, &g->a, g->k, index, p.copies[0]),
                 read_matrix(&p, matmul.b, &g->b, g->k, index, p.copies[1]), g->k,
                 p.total ? p.total : out);
        if (p.dtype == CT_BOOL)
            ct_loops(p.number)->apply[CT_OP_SIGN](p.total, p.total, NULL, NULL, p.outputs);
        if (p.total)
            ct_loops(p.number)->cast[p.dtype](out, p.total, NULL, NULL, p.outputs);
    }
    ct_memory_free(many);
    return CT_OK;
}
