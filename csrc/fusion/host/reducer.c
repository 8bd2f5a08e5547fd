#include "fusion/host/reducer.h"

#include "fusion/host/scalar.h"
#include "fusion/host/walk.h"

enum {
    RUN = 32,     /* steps, as in phase.cl */
    GROUP = 2048, /* likewise */
    WARP = 32,
    FAN_IN = 8, /* members that one round through local memory joins */
    EXACT_LANES = 64,
    SUM_BYTES = 64 << 10,
};

/* The core's lock guards these. */
static _Alignas(64) char sums[SUM_BYTES], groups[SUM_BYTES], totals[SUM_BYTES];

void ct_reducer_prepare(ct_reducer *reducer, const ct_device_info *device,
                        const ct_program *program, const ct_instruction *reduction,
                        int64_t length) {
    const ct_strategy *strategy = &program->strategy;
    ct_op op = reduction->op;
    reducer->loops = ct_loops_of_reduction(op, reduction->dtype);
    reducer->combine = ct_loops(reduction->dtype)->apply[op];
    reducer->dtype = reduction->dtype;
    reducer->size = ct_dtype_size(reduction->dtype);
    ct_scalar_store(reduction->dtype, &program->constants[reduction->slot], &reducer->identity);
    reducer->along = strategy->along;
    reducer->striped = strategy->striped;
    reducer->shuffles = device->compute_capability;
    reducer->lanes = strategy->along ? ct_kernel_lanes(device) : 1;
    reducer->team = 1 << strategy->team_shift;

    /* Where any order gives the same bits, take the one that suits the host. */
    reducer->is_exact = ct_op_is_exact(op, reduction->dtype);
    if (reducer->is_exact) {
        int most = reducer->size < 4 ? EXACT_LANES : EXACT_LANES / 4;
        reducer->lanes = strategy->along && length >= 2 * (int64_t)most ? most : 1;
        reducer->team = 1;
    }
}

static void reset(const ct_reducer *reducer, char *vector) {
    ct_walk_repeat(vector, &reducer->identity, reducer->size, 1, reducer->width);
}

void ct_reducer_begin(ct_reducer *reducer, int64_t row, int64_t rows) {
    reducer->width = (int64_t)reducer->team * (reducer->along ? reducer->lanes : rows);
    assert((row + 1) * reducer->width * reducer->size <= SUM_BYTES);
    reducer->run = sums + row * reducer->width * reducer->size;
    reducer->step = reducer->position = 0;
    reset(reducer, reducer->run);
}

/* Add the run that began at the step `start` to its group, and a full group to the total. */
static void close_run(const ct_reducer *reducer, int64_t start) {
    if (start)
        reducer->combine(groups, groups, reducer->run, NULL, reducer->width);
    else
        memcpy(groups, reducer->run, reducer->width * reducer->size);
    if (start % GROUP != GROUP - RUN)
        return;
    if (start < GROUP)
        reset(reducer, totals);
    reducer->combine(totals, totals, groups, NULL, reducer->width);
    reset(reducer, groups);
}

void ct_reducer_add(ct_reducer *reducer, const char *elements, int64_t count) {
    int64_t width = reducer->width;
    while (count) {
        if (!reducer->is_exact && !reducer->position && reducer->step && reducer->step % RUN == 0) {
            close_run(reducer, reducer->step - RUN);
            reset(reducer, reducer->run);
        }
        int64_t taken = ct_min(count, width - reducer->position), steps = 1;
        if (taken == width && count >= 2 * width)
            steps = ct_min(count / width, reducer->is_exact ? count : RUN - reducer->step % RUN);
        reducer->loops->accumulate(reducer->run + reducer->position * reducer->size, elements,
                                   taken, steps);
        reducer->position += taken;
        if (reducer->position == width) {
            reducer->position = 0;
            reducer->step += steps;
        }
        elements += taken * steps * reducer->size;
        count -= taken * steps;
    }
}

void ct_reducer_end(ct_reducer *reducer) {
    int64_t steps = reducer->step + (reducer->position > 0);
    if (reducer->is_exact || steps <= RUN)
        return;
    close_run(reducer, (steps - 1) / RUN * RUN);
    if (steps > GROUP - RUN)
        reducer->combine(reducer->run, totals, groups, NULL, reducer->width);
    else
        memcpy(reducer->run, groups, reducer->width * reducer->size);
}

static void fold_along(const ct_reducer *reducer, int64_t rows) {
    int64_t team = reducer->team, width = reducer->width, joined = 1;
    int64_t member = reducer->striped ? 1 : reducer->lanes, lane = reducer->striped ? team : 1;
    if (reducer->lanes != 4) {
        for (int64_t distance = width / 2; distance; distance /= 2)
            reducer->loops->combine(sums, distance, distance, 1, rows, width);
        return;
    }
    for (int64_t l = 1; l < reducer->lanes; l++)
        reducer->loops->combine(sums, l * lane, team, member, rows, width);
    while (joined < team) {
        int64_t count = reducer->shuffles && joined < WARP ? 2 : ct_min(FAN_IN, team / joined);
        for (int64_t i = 1; i < count; i++)
            reducer->loops->combine(sums, i * joined * member, team / (joined * count),
                                    joined * count * member, rows, width);
        joined *= count;
    }
}

static void fold_across(const ct_reducer *reducer, int64_t rows) {
    for (int64_t joined = 1; joined < reducer->team; joined *= FAN_IN) {
        int64_t count = ct_min(FAN_IN, reducer->team / joined);
        for (int64_t i = 1; i < count; i++)
            reducer->loops->combine(sums, i * joined * rows, rows, 1,
                                    reducer->team / (joined * count), joined * count * rows);
    }
}

void ct_reducer_fold(const ct_reducer *reducer, int64_t rows, char *results) {
    (reducer->along ? fold_along : fold_across)(reducer, rows);
    ct_layout layout;
    ct_layout_vector(&layout, rows);
    layout.strides[0] = reducer->along ? reducer->width : 1;
    ct_walk firsts;
    ct_walk_start_layout(&firsts, sums, reducer->dtype, &layout);
    ct_walk_load(&firsts, 0, rows, results);
}
