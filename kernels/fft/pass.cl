/* One pass of a Fourier transform: every element is read once and written once. A group transforms
 * LINES lines of LENGTH elements, in STAGES stages of butterflies in registers, between which the
 * elements change hands through a tile of local memory. Transforms are forward; an inverse is the
 * conjugate of the transform of the conjugate.
 *
 * csrc/ops/fft/plan.h explains the macros that shape a pass. */

#include "fft/arithmetic.cl"
#include "fft/access.cl"

#define DRAINS (STAGED || WRITES == UNTANGLED)
#define TURN (CONVOLVES ? STAGES / 2 : STAGES) /* the stage at which a convolution turns back */

/* A group works through `count` tasks for each of its lines in rounds of one for each item. */
#define COUNT_ROUNDS(count) ((LINES * (count) + GROUP - 1) / GROUP)
#define EACH_ROUND UNROLLED for (int round = 0; round < ROUNDS; round++)
#define EACH_ELEMENT UNROLLED for (int r = 0; r < RADIX; r++)

/* A line and an index below `count`, for this work-item in one round. Neighbouring items go along
 * a line or across the lines, whichever lies together in memory. Items left over in the last round
 * repeat the last task, so that only their writes need a guard. */
INLINE int2 assign(int round, uint count, bool across) {
    uint item = get_local_id(0), task = round * GROUP + item;
    if ((round + 1) * GROUP > LINES * count)
        task = min(task, LINES * count - 1);
    else if (across && GROUP % LINES == 0)
        return (int2)(item % LINES, round * (GROUP / LINES) + item / LINES);
    else if (!across && GROUP % count == 0)
        return (int2)(round * (GROUP / count) + item / count, item % count);
    return across ? (int2)(task % LINES, task / LINES) : (int2)(task / count, task % count);
}

INLINE bool is_assigned(int round, uint count) {
    uint task = round * GROUP + (uint)get_local_id(0);
    return (round + 1) * GROUP <= LINES * count || task < LINES * count;
}

/* The elements of a line that are not known to be a convolution's padding. */
#define USED (CONVOLVES ? (RADIX_0 + 1) / 2 * (LENGTH / RADIX_0) : LENGTH)

#if STAGED
/* Copy the lines to the tile in the order of memory. */
INLINE void fill(PARAMETERS, local T *tile) {
    enum { COUNT = USED, ROUNDS = COUNT_ROUNDS(COUNT) };
    T v[ROUNDS];
    EACH_ROUND {
        int2 task = assign(round, COUNT, false);
        v[round] = load(ARGUMENTS, locate(ARGUMENTS, task.x), task.y);
    }
    EACH_ROUND {
        int2 task = assign(round, COUNT, false);
        if (is_assigned(round, COUNT))
            tile[task.x * PITCH + task.y] = v[round];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Copy them from it. */
INLINE void drain(PARAMETERS, local T *tile) {
    enum { COUNT = USED, ROUNDS = COUNT_ROUNDS(COUNT) };
    EACH_ROUND {
        int2 task = assign(round, COUNT, false);
        place at = locate(ARGUMENTS, task.x);
        if (is_assigned(round, COUNT) && EXISTS(at))
            store(ARGUMENTS, at, task.y, tile[task.x * PITCH + task.y]);
    }
}
#endif

#if WRITES == UNTANGLED
/* Store the bins of real signals, from those of their pairs in the tile. A task is a bin and its
 * mirror image, and the first one also takes the middle bin, which is its own. */
INLINE void drain_untangled(PARAMETERS, local T *tile) {
    enum { COUNT = (USED + 1) / 2, ROUNDS = COUNT_ROUNDS(COUNT) };
    int length = SIGNAL_LENGTH;
    EACH_ROUND {
        int2 task = assign(round, COUNT, LAST_ACROSS && !STAGED);
        place at = locate(ARGUMENTS, task.x);
        local T *line = tile + task.x * PITCH;
        int k = min(task.y, length / 2), opposite = k ? length - k : 0;
        T bin = line[k], mirror = line[opposite], root = real_twiddle(ARGUMENTS, k);
        if (is_assigned(round, COUNT) && EXISTS(at) && 2 * task.y < length) {
            encode(ARGUMENTS, at, k, untangle(bin, mirror, root));
            encode(ARGUMENTS, at, length - k, untangle(mirror, bin, -conjugate(root)));
            if (k == 0 && length % 2 == 0)
                encode(ARGUMENTS, at, length / 2, 2 * conjugate(line[length / 2]));
        }
    }
}
#endif

#define NAME(name) GLUE(name##_, STAGE)
#define RADIX GLUE(RADIX_, STAGE)

/* The product of the radices of the stages from `from` up to `to`. */
#define FACTOR(stage, from, to) (stage >= (from) && stage < (to) ? RADIX_##stage : 1)
#define PRODUCT(from, to)                                                                    \
    (FACTOR(0, from, to) * FACTOR(1, from, to) * FACTOR(2, from, to) * FACTOR(3, from, to) * \
     FACTOR(4, from, to) * FACTOR(5, from, to))

#define STAGE 0
#include "fft/stage.cl"
#define STAGE 1
#include "fft/stage.cl"
#define STAGE 2
#include "fft/stage.cl"
#define STAGE 3
#include "fft/stage.cl"
#define STAGE 4
#include "fft/stage.cl"
#define STAGE 5
#include "fft/stage.cl"
#define STAGE 6
#include "fft/stage.cl"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void fft_pass(PARAMETERS) {
    local T tile[STAGES > 1 || DRAINS ? LINES * PITCH : 1];
#if STAGED
    fill(ARGUMENTS, tile);
#endif
    stage_0(ARGUMENTS, tile);
    stage_1(ARGUMENTS, tile);
    stage_2(ARGUMENTS, tile);
    stage_3(ARGUMENTS, tile);
    stage_4(ARGUMENTS, tile);
    stage_5(ARGUMENTS, tile);
    stage_6(ARGUMENTS, tile);
#if WRITES == UNTANGLED
    drain_untangled(ARGUMENTS, tile);
#elif STAGED
    drain(ARGUMENTS, tile);
#endif
}
