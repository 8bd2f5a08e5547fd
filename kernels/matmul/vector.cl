/* What dot.cl and sweep.cl share: a matrix times a few vectors on a GPU, at the speed of memory. The
 * matrix is `a`, and is read in aligned chunks of WIDTH neighbours; a group of GROUP items takes `tile_m` of its lines. VECTORS
 * may be more than there are: the last is then repeated.
 *
 * Each item keeps FLIGHT loads of a line in flight. They are made a turn of the loop ahead of their
 * use, or else compilers save registers by making them one at a time. */
#include "matmul/common.cl"

typedef CHUNK chunk;

/* Zeros, unless it is `inside`. */
INLINE chunk load_chunk(global const element *from, bool inside) {
#if PTX && WIDTH > 1
    uint words[sizeof(chunk) / 4] = {0};
#pragma unroll
    for (int i = 0; i < sizeof(chunk) / 4; i += 4)
        __asm__ volatile("{\n.reg .pred inside;\nsetp.ne.b32 inside, %5, 0;\n"
                         "@inside ld.global.v4.b32 {%0, %1, %2, %3}, [%4];\n}"
                         : "+r"(words[i]), "+r"(words[i + 1]), "+r"(words[i + 2]), "+r"(words[i + 3])
                         : "l"((global const uint *)from + i), "r"((int)inside)
                         : "memory");
    return GLUE(vload, CHUNK_WORDS)(0, words);
#else
    return inside ? *(global const chunk *)from : (chunk)0;
#endif
}

INLINE void widen_chunk(chunk x, number *numbers) {
#if WIDTH == 1
    numbers[0] = widen(x);
#elif defined(PART)
    numbers[0] = as_float2(x.lo), numbers[1] = as_float2(x.hi);
#else
    element elements[WIDTH];
    GLUE(vstore, WIDTH)(GLUE(as_, GLUE(ELEMENT, WIDTH))(x), 0, elements);
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
        numbers[i] = widen(elements[i]);
#endif
}

#if HAS_PROLOGUE
/* Or a compiler would move the loads that end a turn to the start of the next. */
#if PTX
#define KEEP_LOADS_AHEAD() __asm__ volatile("" ::: "memory")
#else
#define KEEP_LOADS_AHEAD()
#endif

INLINE chunk compute_chunk(PROLOGUE_PARAMETERS, prologue_loads loads) {
    return GLUE(as_, CHUNK)(prologue_apply(PROLOGUE_ARGUMENTS, WIDTH, loads));
}
#endif

/* Fetch the next FLIGHT chunks, `step` elements apart, of which `left` are inside. */
INLINE void fetch_chunks(global const element **next, long step, int left, chunk *held) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, *next = step_pointer(*next, step))
        held[j] = load_chunk(*next, j < left);
}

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
