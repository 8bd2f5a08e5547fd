/* What Hopper's kernels share: a ring of STAGES in shared memory, which eight warps consume.
 *
 * Operands lie there in runs of 128 bytes, which go along k in a deep operand, and else across. The
 * 16-byte chunk c of run r is at 128 r + 16 (c ^ r % 8). */
#include "matmul/fragments.cl"

/* Hides the rest of its line from the compiler: see CT_HOPPER_MARKER in csrc/runtime/kernel.h. */
#define SM90A "//sm_90a "

#define TILE_M 128
#ifndef CONSUMING_WARPS
#define CONSUMING_WARPS 8
#endif
#define RUN_BYTES 128
#define BLOCK_ALIGNMENT 1024

/* Each stage has two barriers: one completes when it has been filled, the other when drained. */
typedef struct {
    uint barriers;
    int stage, phase;
} ring;

INLINE uint filled(const ring *r, int stage) { return r->barriers + 16 * stage; }
INLINE uint drained(const ring *r, int stage) { return r->barriers + 16 * stage + 8; }

/* The whole group calls this. A stage counts as filled after `producers` arrivals. */
INLINE ring open_ring(local ulong *barriers, int producers) {
    ring r = {SHARED_ADDRESS(barriers), 0, 0};
    int stage = get_local_id(0);
    if (stage < STAGES) {
        ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(filled(&r, stage)), "r"(producers));
        ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(drained(&r, stage)),
            "r"(CONSUMING_WARPS));
        ASM(SM90A "fence.proxy.async;\n" ::: "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return r;
}

INLINE void advance(ring *r) {
    if (++r->stage == STAGES) {
        r->stage = 0;
        r->phase ^= 1;
    }
}

/* A new barrier counts as having completed phase 1, so a producer's first round does not wait. */
INLINE void await(uint barrier, int phase) {
    ASM("{\n.reg .pred done;\nagain:\n"
        SM90A "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
        "@!done bra again;\n}" ::"r"(barrier),
        "r"(phase)
        : "memory");
}

/* One arrival for the whole warp. */
INLINE void arrive(uint barrier) {
    ASM("{\n.reg .pred first;\nsetp.eq.u32 first, %1, 0;\nbar.warp.sync -1;\n"
        "@first mbarrier.arrive.shared.b64 _, [%0];\n}" ::"r"(barrier),
        "r"((uint)get_local_id(0) % 32)
        : "memory");
}
