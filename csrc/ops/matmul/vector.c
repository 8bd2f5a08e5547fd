/* The route for a matrix by a few vectors on a GPU: sharing the matrix among work-items.
 *
 * What decides the order of a sum is the same with a prologue as without. Only the loads in flight
 * and the lines of an item differ. */
#include "ops/matmul/route.h"

#include "kernels.h"

enum {
    LOAD_BYTES = 16,
    MOST_FLIGHT = 8,
    FLIGHT_BYTES = 128,          /* of an item */
    LOADS_PER_ITEM = 32,         /* enough to outweigh what a group does before and after */
    SHORT_READ_BYTES = 16 << 20, /* read in about the time that a second launch takes */
};

/* The elements of a chunk, which an item loads at once. For one vector, float32 takes two loads if
 * it can, so that a chunk of the 4-bit weights that it may be computed from still fills a word. */
static int chunk_width(const ct_matmul *matmul, bool dot) {
    const ct_geometry *g = &matmul->geometry;
    int size = ct_dtype_size(matmul->dtype), width = LOAD_BYTES / size;
    int64_t starts = g->a.offset | g->a.batch_stride | (dot ? g->k : g->a.count);
    if (dot)
        starts |= g->b.offset | g->b.batch_stride | (g->a.count > 1 ? g->a.line_stride : 0) |
                  (g->b.count > 1 ? g->b.line_stride : 0);
    else
        starts |= g->a.depth_stride;
    bool dense = dot ? g->a.depth_stride == 1 && g->b.depth_stride == 1 : g->a.line_stride == 1;
    if (!dense || starts % width)
        return 1;
    bool doubles = ct_dtype_is(matmul->dtype, CT_KIND_REAL) && size == 4 && g->b.count == 1;
    return doubles && starts / width % 2 == 0 ? 2 * width : width;
}

/* Returns the width of a chunk. */
static int divide_vector(ct_matmul *matmul) {
    ct_matmul_put_vector_last(matmul);
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units, vectors = g->b.count;
    bool dot = ct_lines_run_along_depth(&g->a);
    int width = chunk_width(matmul, dot);
    int64_t chunk_bytes = ct_max((int64_t)width * ct_dtype_size(matmul->dtype), LOAD_BYTES);
    int64_t flight = FLIGHT_BYTES / chunk_bytes;

    /* A line is shared among more items until every compute unit has a group. Across lines and
     * past a short read, cutting k does that better, as it leaves groups long runs of memory. */
    bool is_short = ct_matmul_operand_bytes(matmul) <= SHORT_READ_BYTES;
    int64_t members, tile;
    if (dot) {
        int64_t chunks = g->k / width, most = ct_min(ct_power_of_two_up(chunks), CT_MATMUL_GROUP);
        members = ct_min(ct_max(ct_power_of_two_up(chunks / LOADS_PER_ITEM), 8), most);
        while (members * flight < chunks && members < most &&
               ct_matmul_count_tiles(matmul, CT_MATMUL_GROUP / members, vectors) < 2 * units)
            members *= 2;
        tile = CT_MATMUL_GROUP / members;
    } else {
        int64_t across = ct_min(ct_power_of_two_up(g->a.count / width), 32);
        int64_t narrowest = width > 1 ? 2 : 8;
        while (is_short && across > narrowest &&
               ct_matmul_count_tiles(matmul, across * width, vectors) < units)
            across /= 2;
        members = CT_MATMUL_GROUP / across;
        tile = across * width;
    }
    int64_t shortest = members * (dot ? width : 1) * (is_short ? LOADS_PER_ITEM : flight);
    ct_matmul_divide(matmul, tile, vectors, (width > 1 ? 2 : 4) * units, shortest);
    return width;
}

ct_summation ct_summation_vector(ct_matmul matmul) {
    int64_t width = divide_vector(&matmul);
    const ct_geometry *g = &matmul.geometry;
    int64_t lanes = CT_MATMUL_GROUP * width / g->tile_m;
    int64_t chunk = ct_lines_run_along_depth(&g->a) ? width : 1;
    return (ct_summation){g->span, lanes, g->span, chunk, CT_MATRIX_FIRST};
}

/* Give each item of `matmul_dot` more lines, where the vectors' loads would otherwise outweigh the
 * matrix's, as far as its registers and the number of groups allow. Returns how many. */
static int share_vectors(ct_matmul *matmul, int width) {
    ct_geometry *g = &matmul->geometry;
    const ct_device_info *info = &matmul->device->info;
    int vectors = ct_matmul_count_vectors(matmul), lines = 1;
    int words = vectors * width * (int)ct_divide_up(ct_matmul_number_size(matmul->dtype), 4);
    while ((matmul->prologue || vectors > 1) && ct_matmul_unrolls(matmul) &&
           lines < info->item_registers / 64 && 8 * lines * words <= info->item_registers &&
           g->tasks >= 2 * lines * (int64_t)info->compute_units)
        lines *= 2;
    int64_t layers = g->tasks / g->tiles_m;
    g->tile_m *= lines;
    g->tiles_m = ct_divide_up(g->a.count, g->tile_m);
    g->tasks = layers * g->tiles_m;
    return lines;
}

/* The chunks of each of its `lines` that an item loads at a time. */
static int count_flight(const ct_matmul *matmul, int width, int lines, bool dot) {
    const ct_device_info *info = &matmul->device->info;
    const ct_attachment *prologue = matmul->prologue;
    int64_t bytes = prologue ? ct_attachment_bytes(prologue) * width / prologue->size
                             : (int64_t)width * ct_dtype_size(matmul->dtype);
    int64_t most = prologue ? 2 * MOST_FLIGHT / lines : MOST_FLIGHT;
    /* A sweep holds the vectors' elements too. */
    most = ct_min(most, dot ? MOST_FLIGHT : 2 * MOST_FLIGHT / ct_matmul_count_vectors(matmul));
    int64_t room = prologue && dot ? FLIGHT_BYTES / 2 : FLIGHT_BYTES;
    int64_t flight = ct_min(room / ct_power_of_two_up(ct_max(bytes, 1) * lines), most);
    if (!info->compute_capability) /* each element may then be held in a register of its own */
        flight = ct_min(flight, 64 / width);
    if (ct_has_few_registers(info))
        flight = prologue && dot ? 2 : flight / 2;
    return ct_matmul_unrolls(matmul) ? (int)ct_max(flight, 2) : 1;
}

ct_status ct_route_vector(ct_matmul matmul) {
    int width = divide_vector(&matmul), bytes = width * ct_dtype_size(matmul.dtype);
    const ct_geometry *g = &matmul.geometry;
    bool dot = ct_lines_run_along_depth(&g->a);
    int lines = dot ? share_vectors(&matmul, width) : 1;
    ct_matmul_fit_prologue(&matmul, width);
    if (matmul.prologue && dot)
        ct_attachment_note_lines(matmul.prologue, g->k);

    const char *chunk = width == 1 ? "ELEMENT" : bytes == LOAD_BYTES ? "uint4" : "uint8";
    int members = dot && matmul.prologue ? CT_MATMUL_GROUP * lines / (int)g->tile_m : 0;
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = CT_MATMUL_GROUP};
    CT_TRY(ct_matmul_get_kernel(
        &matmul, &kernel, dot ? "matmul_dot" : "matmul_sweep",
        dot ? ct_cl_matmul_dot : ct_cl_matmul_sweep,
        "#define GROUP %d\n#define WIDTH %d\n#define CHUNK %s\n#define CHUNK_WORDS %d\n"
        "#define FLIGHT %d\n#define LINES %d\n#define MEMBERS %d\n#define VECTORS %d\n",
        CT_MATMUL_GROUP, width, chunk, bytes / 4, count_flight(&matmul, width, lines, dot), lines,
        members, ct_matmul_count_vectors(&matmul)));
    return ct_matmul_launch(&matmul, &kernel);
}
