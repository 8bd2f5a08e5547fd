/* How a reduction's work is shared out, which fixes the order in which it combines elements.
 *
 * It is chosen when the reduction is recorded, from its sizes and its operand's layout alone. So
 * what the reduction is later fused with cannot change its bits. */
#pragma once

#include "runtime/device.h"

/* A reduction this short combines its elements one after another, so it can be written out. */
enum { CT_SEQUENTIAL_LENGTH = 4 };

typedef struct {
    bool along;   /* a vector's lanes run along the reduced axes, not across the results */
    bool striped; /* if along: they lie a team apart, for rows that vectors would not align with */
    int team_shift;     /* 2^team_shift work-items share a result */
    int64_t splits;     /* if more than 1, the result has this many partial results, outermost */
    int64_t chunk;      /* the elements in each */
    int64_t total_size; /* all the elements reduced, here or on the way to partial results */
} ct_strategy;

/* The elements in a vector; the work-items in a group, and in a warp, which load together. */
static inline int ct_kernel_lanes(const ct_device_info *device) {
    return device->cpu_kernels ? 16 : 4;
}
int ct_kernel_group(const ct_device_info *device);
static inline int ct_kernel_warp(const ct_device_info *device) {
    return (int)ct_min(ct_kernel_group(device), device->subgroup_width);
}

/* Vectors that a CPU's work-item takes at each step across many long columns. */
enum { CT_COLUMN_TILE = 64 };

/* For `rows` results of `length` elements each, which are neighbours in memory if `contiguous`. */
ct_strategy ct_strategy_choose(const ct_device_info *device, int64_t rows, int64_t length,
                               bool contiguous);

/* Whether two reductions of one length can share a kernel. */
static inline bool ct_strategy_equal(const ct_strategy *a, const ct_strategy *b) {
    return a->along == b->along && a->striped == b->striped && a->team_shift == b->team_shift &&
           a->splits == b->splits;
}
