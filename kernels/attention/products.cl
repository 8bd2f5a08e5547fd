/* The two products of attention on Hopper, each by a warpgroup for its 64 owned lines.
 *
 * In float32 both factors have three bfloat16 parts. Of the nine products of parts the six that
 * matter are computed, the smallest first. */
#include "attention/feed.cl"

#define TERMS (PARTS == 1 ? 1 : 6)
INLINE int left_part(int term) { return PARTS == 1 ? 0 : 0x001102 >> 4 * term & 3; }
INLINE int right_part(int term) { return PARTS == 1 ? 0 : 0x010120 >> 4 * term & 3; }

/* Wait until at most so many batches of steps are in flight. */
#define FINISH_ALL_BUT(count) ASM(SM90A "wgmma.wait_group.sync.aligned " #count ";\n" ::: "memory")

/* Keep the compiler from moving the uses of these numbers past this point, either way. */
INLINE void pin(float *x, int count) {
#pragma unroll
    for (int i = 0; i < count; i++)
        ASM("" : "+f"(x[i])::"memory");
}

/* Start the products of the owned lines with a tile of the others. */
INLINE void start_products(const feed *own, int consumer, const feed *other, float *products) {
    const ulong lines = describe(tile_of(own) + consumer * BLOCK_BYTES, true, 0);
    const ulong others = describe(tile_of(other), true, 0);
    begin_steps();
#pragma unroll
    for (int i = 0; i < TERMS * WIDTH / 16; i++) {
        int term = i / (WIDTH / 16), block = i / 4 % (WIDTH / 64), add = i > 0;
        ulong x = lines + (left_part(term) * WIDTH / 64 + block) * OWN * RUN_BYTES / 16 + i % 4 * 2;
        ulong y =
            others + (right_part(term) * WIDTH / 64 + block) * TILE_N * RUN_BYTES / 16 + i % 4 * 2;
        ASM("{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\n" SM90A
            "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) WGMMA_SHAPE
            " {" GLUE(NAMES_OF_, TILE_N) "}, %0, %1, add, 1, 1, 0, 0;\n}"
            : "+l"(x), "+l"(y), "+r"(add), GLUE(SUMS_OF_, TILE_N)(products));
    }
    end_steps();
}

/* Tensor cores truncate as they add, so in float32 they sum one tile, for STRIP columns at a time,
 * and ordinary additions do the rest. */
#ifdef INPUT
#define STRIP WIDTH
#else
#define STRIP 64
#endif
#define WEIGHTS_AFTER_64 "{%35, %36, %37, %38}"
#define WEIGHTS_AFTER_128 "{%67, %68, %69, %70}"
#define WEIGHTS_AFTER_256 "{%131, %132, %133, %134}"

INLINE void start_strip(const packed *weights, uint strip, bool adds, float *sums) {
    const uint to_next_block = TILE_N * RUN_BYTES / 16, high = describe(0, false, 0) >> 32;
    const uint first = (strip & 0x3ffff) / 16 + (to_next_block << 16);
    begin_steps();
#pragma unroll
    for (int i = 0; i < TERMS * TILE_N / 16; i++) {
        int term = i / (TILE_N / 16), step = i % (TILE_N / 16), add = adds || i > 0;
        const uint *x = weights->parts[left_part(term)] + 4 * step;
        uint low = first + right_part(term) * WIDTH / 64 * to_next_block + step * RUN_BYTES;
        uint top = high;
        ASM("{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\n.reg .b64 y;\nmov.b64 y, {%0, %1};\n"
            SM90A "wgmma.mma_async.sync.aligned.m64n" TEXT(STRIP) WGMMA_SHAPE
            " {" GLUE(NAMES_OF_, STRIP) "}, " GLUE(WEIGHTS_AFTER_, STRIP) ", y, add, 1, 1, 1;\n}"
            : "+r"(low), "+r"(top), "+r"(add), GLUE(SUMS_OF_, STRIP)(sums)
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]));
    }
    end_steps();
}

/* Start adding a tile's lines to the sums, by these weights. In float32 it also finishes. */
INLINE void start_weighted(const packed *weights, const feed *other, float *sums) {
#ifdef INPUT
    pin(sums, COLUMNS);
    start_strip(weights, tile_of(other), true, sums);
#else
#pragma unroll
    for (int block = 0; block < WIDTH / 64; block++) {
        float fresh[32];
        start_strip(weights, tile_of(other) + block * TILE_N * RUN_BYTES, false, fresh);
        FINISH_ALL_BUT(0);
        pin(fresh, 32);
#pragma unroll
        for (int i = 0; i < 32; i++)
            sums[32 * block + i] += fresh[i];
    }
#endif
}
