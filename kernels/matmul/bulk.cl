/* Filling a ring through Hopper's bulk copy engine, which also pads the operands' edges with zeros.
 * Include this after ring.cl. */

#define DEPTH (RUN_BYTES / (int)sizeof(element))
#define A_BYTES (TILE_M * RUN_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * RUN_BYTES)
#define MAP_BYTES 128

/* The copy engine's code for the element type. It rounds to TF32, where `wgmma` would truncate. */
#if defined(TF32)
#define MAP_ELEMENT "11"
#elif defined(FORMAT_float64)
#define MAP_ELEMENT "4"
#else
#define MAP_ELEMENT "1"
#endif

#define SET(field, type) SM90A "tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], "

/* Each warp that copies does this first. Some assemblers let copies overtake the fence unless a
 * wait follows it. */
INLINE void acquire_map(global const uchar *map) {
    ASM(SM90A "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;\n"
        SM90A "cp.async.bulk.commit_group;\n"
        SM90A "cp.async.bulk.wait_group.read 0;\n"
        :
        : "l"(map)
        : "memory");
}

/* Describe an operand to the copy engine as matrices of runs, of which a copy brings `runs`.
 * OpenCL has no call that makes such a tensor map, so the first warp fills it in at `draft`, in
 * shared memory, and publishes it at `map`. */
INLINE void publish_map(const geometry g, const lines x, global const element *base, bool deep,
                        int runs, local uint *draft, global uchar *map) {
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
            : "r"(at), "l"(base + x.offset), "r"(DEPTH), "r"(runs),
              "r"((int)(deep ? g.k : x.count)), "r"((int)(deep ? x.count : g.k)),
              "r"(x.batch_stride ? (int)g.batch : 1), "l"(pitch),
              "l"(x.batch_stride ? x.batch_stride * (long)sizeof(element) : pitch)
            : "memory");
    }
    ASM("bar.warp.sync -1;\n"
        SM90A "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
              ".sync.aligned [%0], [%1], 128;\n"
        :
        : "l"(map), "r"(at)
        : "memory");
    acquire_map(map);
}

/* Arrive at `barrier`, which is then also to wait for copies of so many bytes. */
INLINE void expect_bytes(uint barrier, int bytes) {
    ASM(SM90A "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;\n"
        :
        : "r"(barrier), "r"(bytes)
        : "memory");
}

INLINE void copy_runs(global const uchar *map, bool deep, int matrix, int line, int depth, uint to,
                      uint barrier) {
    ASM(SM90A "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::"
              "bytes [%0], [%1, {%2, %3, %4}], [%5];\n"
        :
        : "r"(to), "l"(map), "r"(deep ? depth : line), "r"(deep ? line : depth), "r"(matrix),
          "r"(barrier)
        : "memory");
}
