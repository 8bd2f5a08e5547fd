/* A matrix times a vector on a GPU, at the speed of memory. The matrix is `a`, and is read in
 * aligned chunks of WIDTH neighbours; a group of GROUP items takes `tile_m` of its lines.
 *
 * Each item keeps FLIGHT loads in flight. They are made a turn of the loop ahead of their use, or
 * else compilers save registers by making them one at a time. */
#include "matmul/common.cl"

typedef union {
    CHUNK whole;
    element at[WIDTH];
} chunk;

INLINE chunk load_chunk(global const element *from, bool inside) {
    chunk loaded;
#if PTX && WIDTH > 1
    uint x = 0, y = 0, z = 0, w = 0;
    __asm__ volatile("{\n.reg .pred inside;\nsetp.ne.b32 inside, %5, 0;\n"
                     "@inside ld.global.v4.b32 {%0, %1, %2, %3}, [%4];\n}"
                     : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
                     : "l"(from), "r"((int)inside)
                     : "memory");
    loaded.whole = (uint4)(x, y, z, w);
#else
    loaded.whole = inside ? *(global const CHUNK *)from : (CHUNK)0;
#endif
    return loaded;
}

/* The chunks that an item has yet to load, `step` elements apart. */
typedef struct {
    global const element *next;
    long step;
} stream;

INLINE void fetch_chunks(stream *s, int left, chunk *held) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, s->next = step_pointer(s->next, s->step))
        held[j] = load_chunk(s->next, j < left);
}

INLINE void fetch_elements(stream *s, int left, element *held) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, s->next = step_pointer(s->next, s->step))
        held[j] = j < left ? *s->next : (element)0;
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

/* Chunks lie along k, in the vector too. A team of neighbouring items shares each line. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_dot(PRODUCT_PARAMETERS) {
    local number sums[GROUP];
    int item = get_local_id(0), members = GROUP / (int)g.tile_m;
    int line = item / members, member = item % members;
    long a_step = WIDTH * g.a.depth_stride, b_step = WIDTH * g.b.depth_stride;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        bool inside = t.row + line < g.a.count;
        long left = inside ? dealt(t.depth / WIDTH, member, members) : 0;
        stream x = {a + t.a + line * g.a.line_stride + member * a_step, members * a_step};
        stream y = {b + t.b + member * b_step, members * b_step};
        chunk u[FLIGHT], v[FLIGHT];
        fetch_chunks(&x, in_flight(left), u);
        fetch_chunks(&y, in_flight(left), v);
        number totals[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            totals[i] = 0;
        while (left > 0) {
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                number sum = 0;
#pragma unroll
                for (int j = 0; j < FLIGHT; j++)
                    sum = MULTIPLY_ADD(widen(u[j].at[i]), widen(v[j].at[i]), sum);
                totals[i] = ADD(totals[i], sum);
            }
            left -= FLIGHT;
            fetch_chunks(&x, in_flight(left), u);
            fetch_chunks(&y, in_flight(left), v);
        }
        #pragma unroll
        for (int others = WIDTH / 2; others > 0; others /= 2)
#pragma unroll
            for (int i = 0; i < others; i++)
                totals[i] = ADD(totals[i], totals[i + others]);
        sums[item] = totals[0];
        fold(sums, 1, member, members, 1);
        if (member == 0 && inside)
            store(g, out, t.out + line, sums[item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Chunks lie across lines. Neighbouring items take neighbouring chunks; the rest share out k. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_sweep(PRODUCT_PARAMETERS) {
    local number sums[WIDTH * GROUP];
    int item = get_local_id(0), across = (int)g.tile_m / WIDTH, members = GROUP / across;
    int line = item % across * WIDTH, member = item / across;
    long a_step = g.a.depth_stride, b_step = g.b.depth_stride;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        bool inside = t.row + line < g.a.count;
        long left = inside ? dealt(t.depth, member, members) : 0;
        stream x = {a + t.a + line * g.a.line_stride + member * a_step, members * a_step};
        stream y = {b + t.b + member * b_step, members * b_step};
        chunk u[FLIGHT];
        element v[FLIGHT];
        fetch_chunks(&x, in_flight(left), u);
        fetch_elements(&y, in_flight(left), v);
        number totals[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            totals[i] = 0;
        while (left > 0) {
#pragma unroll
            for (int i = 0; i < FLIGHT * WIDTH; i++) {
                number p = widen(u[i / WIDTH].at[i % WIDTH]), q = widen(v[i / WIDTH]);
                totals[i % WIDTH] = MULTIPLY_ADD(p, q, totals[i % WIDTH]);
            }
            left -= FLIGHT;
            fetch_chunks(&x, in_flight(left), u);
            fetch_elements(&y, in_flight(left), v);
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            sums[i * GROUP + item] = totals[i];
        fold(sums, WIDTH, member, members, across);
        if (member == 0 && inside)
            for (int i = 0; i < WIDTH; i++)
                store(g, out, t.out + line + i, sums[i * GROUP + item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
