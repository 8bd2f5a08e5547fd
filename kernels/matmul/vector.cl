/* A matrix times a few vectors on a GPU, at the speed of memory. The matrix is `a`, and is read in
 * aligned chunks of WIDTH neighbours; a group of GROUP items takes `tile_m` of its lines. VECTORS
 * may be more than there are: the last is then repeated.
 *
 * Each item keeps FLIGHT loads of a line in flight. They are made a turn of the loop ahead of their
 * use, or else compilers save registers by making them one at a time. */
#include "matmul/common.cl"

typedef union {
    CHUNK whole;
    element at[WIDTH];
#if HAS_PROLOGUE
    PROLOGUE_RAW computed;
#endif
} chunk;

/* Zeros, unless it is `inside`. */
INLINE chunk load_chunk(global const element *from, bool inside) {
    chunk loaded;
#if PTX && WIDTH > 1
#pragma unroll
    for (int i = 0; i < sizeof(chunk) / 16; i++) {
        uint x = 0, y = 0, z = 0, w = 0;
        __asm__ volatile("{\n.reg .pred inside;\nsetp.ne.b32 inside, %5, 0;\n"
                         "@inside ld.global.v4.b32 {%0, %1, %2, %3}, [%4];\n}"
                         : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
                         : "l"((global const uint4 *)from + i), "r"((int)inside)
                         : "memory");
        ((uint4 *)&loaded)[i] = (uint4)(x, y, z, w);
    }
#else
    loaded.whole = inside ? *(global const CHUNK *)from : (CHUNK)0;
#endif
    return loaded;
}

/* Where a chunk of the matrix is, and what its loads bring. With a prologue there are no zeros, so
 * a chunk that is not inside must be skipped. */
#if HAS_PROLOGUE
typedef int place;
typedef prologue_loads loads;
#define PLACE(offset) ((int)(offset))
#define STEP(at, step) ((at) + (int)(step))
#define FETCH(at, inside) prologue_fetch(PROLOGUE_ARGUMENTS, (inside) ? (at) : 0, WIDTH)
#define UNPACK(loaded) ((chunk){.computed = prologue_apply(PROLOGUE_ARGUMENTS, WIDTH, loaded)})
#define IS_SKIPPED(inside) (!(inside))
#else
typedef global const element *place;
typedef chunk loads;
#define PLACE(offset) (a + (offset))
#define STEP(at, step) step_pointer(at, step)
#define FETCH(at, inside) load_chunk(at, inside)
#define UNPACK(loaded) (loaded)
#define IS_SKIPPED(inside) false
#endif

/* Fetch the next FLIGHT chunks of a line, `step` elements apart, of which `left` are inside. */
INLINE void fetch_line(MATRIX_PARAMETERS, place *next, long step, int left, loads *held) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, *next = STEP(*next, step))
        held[j] = FETCH(*next, j < left);
#if PTX && HAS_PROLOGUE
    __asm__ volatile("" ::: "memory");
#endif
}

/* One vector is fetched ahead as the matrix is, since it may be just as long. Several are far
 * shorter than the matrix, and so are in the cache. */
#define FETCHES_VECTOR (VECTORS == 1 && LINES == 1)

INLINE long offset_of_vector(const geometry g, int vector) {
    return vector ? min((long)vector, g.b.count - 1) * g.b.line_stride : 0;
}

/* How many of `count` things, dealt out in turn to a power of two of members, go to this one. */
INLINE long dealt(long count, int member, int members) {
    return (count - member + members - 1) >> (31 - clz(members));
}

INLINE int in_flight(long left) { return clamp(left, 0L, (long)FLIGHT); }

/* Add up the `width` numbers of each of `members` items, `apart` from each other, in the first. */
INLINE void fold(local number *sums, int width, int member, int members, int apart) {
    local number *own = sums + get_local_id(0);
    for (int others = members / 2; others > 0; others /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < others)
            for (int i = 0; i < width; i++)
                own[i * GROUP] = ADD(own[i * GROUP], own[i * GROUP + others * apart]);
    }
}

INLINE number fold_chunk(number *totals) {
#pragma unroll
    for (int others = WIDTH / 2; others > 0; others /= 2)
#pragma unroll
        for (int i = 0; i < others; i++)
            totals[i] = ADD(totals[i], totals[i + others]);
    return totals[0];
}

#if IS_DOT
/* Chunks lie along k, in the vectors too. A team of neighbouring items shares LINES lines. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_dot(PRODUCT_PARAMETERS) {
    local number sums[VECTORS * LINES * GROUP];
    int item = get_local_id(0), members = GROUP * LINES / (int)g.tile_m;
    int line = item / members * LINES, member = item % members;
    long a_step = WIDTH * g.a.depth_stride, b_step = WIDTH * g.b.depth_stride;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        int lines = min(g.a.count - t.row - line, (long)LINES);
        long left = lines > 0 ? dealt(t.depth / WIDTH, member, members) : 0;
        place x[LINES];
        number totals[VECTORS * LINES][WIDTH];
#pragma unroll
        for (int i = 0; i < LINES; i++)
            x[i] = PLACE(t.a + (line + min(i, lines - 1)) * g.a.line_stride + member * a_step);
#pragma unroll
        for (int i = 0; i < VECTORS * LINES * WIDTH; i++)
            totals[i / WIDTH][i % WIDTH] = 0;

        global const element *y = b + t.b + member * b_step;
        loads held[LINES][FLIGHT];
        chunk ahead[FLIGHT];
#define FETCH_TURN()                                                                        \
    _Pragma("unroll") for (int i = 0; i < LINES; i++)                                       \
        fetch_line(MATRIX, &x[i], members * a_step, in_flight(left), held[i]);              \
    _Pragma("unroll") for (int j = 0; j < FLIGHT * FETCHES_VECTOR; j++) {                   \
        ahead[j] = load_chunk(y, j < in_flight(left));                                      \
        y = step_pointer(y, members * b_step);                                              \
    }
        FETCH_TURN();
        while (left > 0) {
#pragma unroll
            for (int j = 0; j < FLIGHT; j++) {
                bool inside = j < in_flight(left);
                if (IS_SKIPPED(inside))
                    continue;
                chunk u[LINES];
#pragma unroll
                for (int i = 0; i < LINES; i++)
                    u[i] = UNPACK(held[i][j]);
#pragma unroll
                for (int v = 0; v < VECTORS; v++) {
                    chunk w = FETCHES_VECTOR ? ahead[j]
                                             : load_chunk(y + offset_of_vector(g, v), inside);
#pragma unroll
                    for (int i = 0; i < LINES * WIDTH; i++) {
                        number *total = &totals[v * LINES + i / WIDTH][i % WIDTH];
                        *total = MULTIPLY_ADD(widen(u[i / WIDTH].at[i % WIDTH]),
                                              widen(w.at[i % WIDTH]), *total);
                    }
                }
                y += FETCHES_VECTOR ? 0 : members * b_step;
            }
            left -= FLIGHT;
            FETCH_TURN();
        }

#pragma unroll
        for (int i = 0; i < VECTORS * LINES; i++)
            sums[i * GROUP + item] = fold_chunk(totals[i]);
        fold(sums, VECTORS * LINES, member, members, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = member; i < min(g.b.count, (long)VECTORS) * LINES; i += members)
            if (i % LINES < lines)
                store(g, OUTPUT, results_of_vector(g, t, i / LINES) + line + i % LINES,
                      sums[i * GROUP + item - member]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#else
/* Fetch the next FLIGHT elements of each vector. */
INLINE void fetch_elements(const geometry g, global const element **next, long step, int left,
                           element held[FLIGHT][VECTORS]) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, *next = step_pointer(*next, step))
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            held[j][v] = j < left ? (*next)[offset_of_vector(g, v)] : (element)0;
}

/* Chunks lie across lines. Neighbouring items take neighbouring chunks; the rest share out k. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_sweep(PRODUCT_PARAMETERS) {
    local number sums[WIDTH * GROUP];
    int item = get_local_id(0), across = (int)g.tile_m / WIDTH, members = GROUP / across;
    int line = item % across * WIDTH, member = item / across;
    long a_step = g.a.depth_stride, b_step = g.b.depth_stride;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        long left = t.row + line < g.a.count ? dealt(t.depth, member, members) : 0;
        place x = PLACE(t.a + line * g.a.line_stride + member * a_step);
        global const element *y = b + t.b + member * b_step;
        loads held[FLIGHT];
        element w[FLIGHT][VECTORS];
        fetch_line(MATRIX, &x, members * a_step, in_flight(left), held);
        fetch_elements(g, &y, members * b_step, in_flight(left), w);
        number totals[VECTORS][WIDTH];
#pragma unroll
        for (int i = 0; i < VECTORS * WIDTH; i++)
            totals[i / WIDTH][i % WIDTH] = 0;
        while (left > 0) {
#pragma unroll
            for (int j = 0; j < FLIGHT; j++) {
                if (IS_SKIPPED(j < in_flight(left)))
                    continue;
                chunk u = UNPACK(held[j]);
#pragma unroll
                for (int i = 0; i < VECTORS * WIDTH; i++) {
                    number *total = &totals[i / WIDTH][i % WIDTH];
                    *total = MULTIPLY_ADD(widen(u.at[i % WIDTH]), widen(w[j][i / WIDTH]), *total);
                }
            }
            left -= FLIGHT;
            fetch_line(MATRIX, &x, members * a_step, in_flight(left), held);
            fetch_elements(g, &y, members * b_step, in_flight(left), w);
        }

#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                sums[i * GROUP + item] = totals[v][i];
            fold(sums, WIDTH, member, members, across);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = item; v < g.b.count && i < min(g.tile_m, g.a.count - t.row); i += GROUP)
                store(g, OUTPUT, results_of_vector(g, t, v) + i,
                      sums[i % WIDTH * GROUP + i / WIDTH]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
#endif
