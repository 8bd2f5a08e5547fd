/* A reduction on the host, in the very order that kernels/fusion/phase.cl takes on the device.
 *
 * There, every lane of every member of a team has a sum of its own. Here those sums are one wide
 * vector, into which the elements are dealt in turn; it is folded at the end. */
#pragma once

#include "fusion/host/loops.h"
#include "fusion/program.h"

typedef struct {
    const ct_reduction_loops *loops;
    ct_loop combine;
    ct_dtype dtype;
    int size;
    ct_element identity; /* as it is in memory */
    bool along, striped, shuffles, is_exact;
    int lanes, team;

    /* Of the elements being dealt. */
    char *run;
    int64_t width, step, position;
} ct_reducer;

void ct_reducer_prepare(ct_reducer *reducer, const ct_device_info *device,
                        const ct_program *program, const ct_instruction *reduction, int64_t length);

/* Begin the sums of row number `row` of a group. If the lanes run across the rows, one call begins
 * all `rows` of them, and `row` is 0. */
void ct_reducer_begin(ct_reducer *reducer, int64_t row, int64_t rows);
void ct_reducer_add(ct_reducer *reducer, const char *elements, int64_t count);
void ct_reducer_end(ct_reducer *reducer);

/* Fold the sums of a group's rows into their results. */
void ct_reducer_fold(const ct_reducer *reducer, int64_t rows, char *results);
