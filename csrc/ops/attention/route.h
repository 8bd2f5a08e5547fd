/* What an attention route is, and the steps that routes share. Private to this folder. */
#pragma once

#include "attention/plan.cl"
#include "ops/launch.h"

/* In the order of the kernels' parameters. The forward pass has those before CT_ATTENTION_D_OUT. */
typedef enum {
    CT_ATTENTION_Q,
    CT_ATTENTION_K,
    CT_ATTENTION_V,
    CT_ATTENTION_MASK,
    CT_ATTENTION_SEEDS,
    CT_ATTENTION_OUT,
    CT_ATTENTION_STATISTICS,
    CT_ATTENTION_D_OUT,
    CT_ATTENTION_DQ,
    CT_ATTENTION_DK,
    CT_ATTENTION_DV,
    CT_ATTENTION_BUFFERS,
} ct_attention_buffer;

/* One pass on its way to the device. Its pointers are borrowed; a buffer it lacks is NULL. */
typedef struct {
    ct_device *device;
    ct_dtype dtype;
    bool is_backward;
    attention_plan plan;
    ct_buffer *buffers[CT_ATTENTION_BUFFERS];
    const char *label;
} ct_attention;

/* Queue the pass by the first route that suits it. Unlocks. */
ct_status ct_attention_run(ct_attention attention);

/* The name of that route. The buffers may be NULL. Unlocks. */
const char *ct_attention_route(const ct_attention *attention);

/* The routes. Each queues its own copy of the pass, and unlocks. */
typedef ct_status ct_attention_runner(ct_attention attention);
ct_attention_runner ct_attention_by_cpu_vector, ct_attention_by_panels, ct_attention_by_vector,
    ct_attention_by_tiles, ct_attention_by_mma, ct_attention_by_wgmma, ct_attention_by_tall_wgmma;

/* A number that is the same for two passes of one dtype only if they take the same kernels for
 * tensor cores. */
int ct_attention_variant(const ct_attention *attention);

/* Set `*agrees` to whether `route` is right on a sample that takes the same kernels as `attention`,
 * whose dtype is not float64. Unlocks. */
ct_status ct_attention_self_check(const ct_attention *attention, ct_attention_runner *route,
                                  bool *agrees);

/* The dtype that sums are kept in. */
static inline ct_dtype ct_attention_number(const ct_attention *attention) {
    return ct_dtypes[attention->dtype].arithmetic;
}

/* `value` in that dtype, as a plan holds it. */
static inline int64_t ct_attention_bits(const ct_attention *attention, double value) {
    ct_number number = ct_number_real(value);
    return (int64_t)ct_element_from_number(&number, ct_attention_number(attention)).bits[0];
}

static inline int64_t ct_attention_widest(const ct_attention *attention) {
    return ct_max(attention->plan.key_width, attention->plan.value_width);
}

/* Whether every line of `x` is dense, and starts at a multiple of `alignment` elements. */
static inline bool ct_attention_is_aligned(const attention_view *x, int64_t alignment) {
    return x->depth == 1 && (x->offset | x->batch | x->head | x->line) % alignment == 0;
}

typedef struct {
    ct_kernel *kernel;
    int64_t groups, group_size;
    int products;         /* how many its work comes to, of each query with each key that it sees */
    ct_argument extra[3]; /* after FORWARD_PARAMETERS or BACKWARD_PARAMETERS */
    int extra_count;
} ct_attention_kernel;

/* Never unlocks. */
ct_status ct_attention_launch(const ct_attention *attention, const ct_attention_kernel *kernel);

/* Launch a forward kernel on a GPU whose last parameter takes the results of the plan's pieces of
 * the keys, and merge those. Unlocks. */
ct_status ct_attention_launch_pieces(ct_attention attention, ct_attention_kernel kernel);

/* Queue the records of a backward pass on a GPU: see attention/records.cl. The caller releases
 * `*records`, also on failure. Unlocks. */
ct_status ct_attention_make_records(const ct_attention *attention, bool folds, ct_buffer **records);
