/* Products of 16-bit floats, and of float32 as TF32, on Hopper. A group stays on its multiprocessor
 * and takes tile after tile. One item feeds the ring through the bulk copy engine, which also pads
 * the operands' edges with zeros. */
#include "matmul/hopper.cl"

#define DEPTH (RUN_BYTES / (int)sizeof(element))
#define A_BYTES (TILE_M * RUN_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * RUN_BYTES)
#define MAP_BYTES 128

/* The copy engine's code for the element type. It rounds to TF32, where `wgmma` would truncate. */
#ifdef TF32
#define MAP_ELEMENT "11"
#else
#define MAP_ELEMENT "1"
#endif

#define SET(field, type) SM90A "tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], "

/* The lines that one copy brings. */
INLINE int box_lines(bool deep, int tile) { return deep ? tile : 64; }

/* Describe an operand to the copy engine as matrices of runs. OpenCL has no call that makes such a
 * tensor map, so one warp fills it in at `draft`, in shared memory, and publishes it at `map`. */
INLINE void publish_map(const geometry g, const lines x, global const element *base, bool deep,
                        int tile, local uint *draft, global uchar *map) {
    uint at = SHARED_ADDRESS(draft);
    long pitch = (deep ? x.line_stride : x.depth_stride) * sizeof(element);
    draft[get_local_id(0)] = 0;
    ASM("bar.warp.sync -1;" ::: "memory");
    if (get_local_id(0) == 0) {
        ASM(SET("global_address", "b64") "%1;\n"
            SET("rank", "b32") "2;\n"
            SET("box_dim", "b32") "0, %2;\n"
            SET("box_dim", "b32") "1, %3;\n"
            SET("box_dim", "b32") "2, 1;\n"
            SET("global_dim", "b32") "0, %4;\n"
            SET("global_dim", "b32") "1, %5;\n"
            SET("global_dim", "b32") "2, %6;\n"
            SET("global_stride", "b64") "0, %7;\n"
            SET("global_stride", "b64") "1, %8;\n"
            SET("element_stride", "b32") "0, 1;\n"
            SET("element_stride", "b32") "1, 1;\n"
            SET("element_stride", "b32") "2, 1;\n"
            SET("elemtype", "b32") MAP_ELEMENT ";\n"
            SET("interleave_layout", "b32") "0;\n"
            SET("swizzle_mode", "b32") "3;\n"
            SET("fill_mode", "b32") "0;\n"
            :
            : "r"(at), "l"(base + x.offset), "r"(DEPTH), "r"(box_lines(deep, tile)),
              "r"((int)(deep ? g.k : x.count)), "r"((int)(deep ? x.count : g.k)),
              "r"(x.batch_stride ? (int)g.batch : 1), "l"(pitch),
              "l"(x.batch_stride ? x.batch_stride * (long)sizeof(element) : pitch)
            : "memory");
    }
    /* Some assemblers let copies overtake the acquiring fence unless a wait follows it. */
    ASM("bar.warp.sync -1;\n"
        SM90A "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
              ".sync.aligned [%0], [%1], 128;\n"
        SM90A "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;\n"
        SM90A "cp.async.bulk.commit_group;\n"
        SM90A "cp.async.bulk.wait_group.read 0;\n"
        :
        : "l"(map), "r"(at)
        : "memory");
}

INLINE void copy_slice(global const uchar *map, bool deep, int tile, int matrix, int line,
                       int depth, uint to, uint barrier) {
#pragma unroll
    for (int i = 0; i < tile; i += box_lines(deep, tile))
        ASM(SM90A "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::"
                  "bytes [%0], [%1, {%2, %3, %4}], [%5];\n"
            :
            : "r"(to + i * RUN_BYTES), "l"(map), "r"(deep ? depth : line + i),
              "r"(deep ? line + i : depth), "r"(matrix), "r"(barrier)
            : "memory");
}

INLINE void produce(const geometry g, global const uchar *maps, ring r, uint stages) {
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        for (int depth = t.start; depth < (int)(t.start + t.depth); depth += DEPTH, advance(&r)) {
            uint to = stages + r.stage * STAGE_BYTES, barrier = filled(&r, r.stage);
            await(drained(&r, r.stage), r.phase ^ 1);
            ASM(SM90A "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;\n"
                :
                : "r"(barrier), "r"(STAGE_BYTES)
                : "memory");
            copy_slice(maps, A_DEEP, TILE_M, g.a.batch_stride ? t.batch : 0, t.row, depth, to,
                       barrier);
            copy_slice(maps + MAP_BYTES, B_DEEP, TILE_N, g.b.batch_stride ? t.batch : 0, t.column,
                       depth, to + A_BYTES, barrier);
        }
    }
}

INLINE void consume(const geometry g, global void *out, ring r, uint stages, int block) {
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        float sums[SUMS];
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            sums[i] = 0;
        int previous = -1;
#pragma unroll 1
        for (int left = t.depth; left > 0; left -= DEPTH, advance(&r)) {
            uint stage = stages + r.stage * STAGE_BYTES;
            await(filled(&r, r.stage), r.phase);
            begin_steps();
#pragma unroll
            for (int step = 0; step < 4; step++)
                multiply_step(stage + block * BLOCK_BYTES, stage + A_BYTES, step, true, sums);
            end_steps();
            finish_earlier_steps();
            if (previous >= 0)
                arrive(drained(&r, previous));
            previous = r.stage;
        }
        finish_steps(sums);
        arrive(drained(&r, previous));
        store_fragments(g, t, out, get_warp_row(), 0, sums, TILE_N / 8);
    }
}

/* `maps` has room for two tensor maps for each group. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
matmul_wgmma(PRODUCT_PARAMETERS, global uchar *maps) {
    local uchar memory[STAGES * STAGE_BYTES] __attribute__((aligned(BLOCK_ALIGNMENT)));
    local uint drafts[2][MAP_BYTES / 4] __attribute__((aligned(MAP_BYTES)));
    local ulong barriers[2 * STAGES];
    ring r = open_ring(barriers, 1);
    int warpgroup = get_warpgroup();
    if (warpgroup > 0) {
        consume(g, out, r, SHARED_ADDRESS(memory), warpgroup - 1);
    } else if (get_local_id(0) < 32) {
        maps += get_group_id(0) * 2 * MAP_BYTES;
        publish_map(g, g.a, a, A_DEEP, TILE_M, drafts[0], maps);
        publish_map(g, g.b, b, B_DEEP, TILE_N, drafts[1], maps + MAP_BYTES);
        if (get_local_id(0) == 0)
            produce(g, maps, r, SHARED_ADDRESS(memory));
    }
}
