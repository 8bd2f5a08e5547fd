/* Plans a scatter for kernels/scatter/gpu.cl, which says what each step is for. */
#include "ops/launch.h"
#include "ops/scatter/engine.h"

enum { CLEAR, LEAD, SURVEY, RAISE, ADD, SETTLE };
enum {
    HEADER_WORDS = 32,        /* a whole cache line, so that no bin lies across two */
    PLACES_PER_ELEMENT = 2,   /* beyond which a hash table is cheaper than a bin for every place */
    SCRATCH_PER_ELEMENT = 64, /* bytes, at the most */
    ELEMENTS_PER_GROUP = 4 * GPU_BATCH * CT_GROUP, /* that repay emptying its cache */
    GROUPS_PER_UNIT = 6,
    ATOMIC_COST = 512, /* in additions, of one that misses the cache */
    HOPPER_WINDOW_BYTES = 24 << 20,
    MOST_PASSES = 6,
    MOST_PASSES_OF_DOUBLES = 5,
};

int64_t ct_scatter_gpu_limit(const ct_device *device) {
    return ct_min(1 << 29, device->info.max_buffer_bytes / SCRATCH_PER_ELEMENT);
}

void ct_scatter_list_gpu_kernels(const ct_scatter *scatter, const char **names) {
    bool is_real = ct_dtype_is(scatter->format, CT_KIND_REAL), adds = scatter->mode == SCATTER_ADD;
    names[CLEAR] = "scatter_clear";
    names[LEAD] = "scatter_lead";
    names[SURVEY] = is_real ? "scatter_survey" : NULL;
    names[RAISE] = is_real || !adds ? "scatter_raise" : NULL;
    names[ADD] = adds ? "scatter_add" : NULL;
    names[SETTLE] = "scatter_settle";
}

static ct_status clear(ct_scatter scatter, ct_buffer *buffer, int64_t words) {
    scatter.plan.bins = words;
    int64_t groups = ct_min(ct_divide_up(words, 4 * CT_GROUP), 1 << 20);
    return ct_scatter_launch(&scatter, CLEAR, "clear", groups, buffer, 4 * words);
}

/* The groups loop over the elements. Under a watchdog, each piece of the launch gets a full set. */
static ct_status take_elements(ct_scatter scatter, int kernel, const char *step,
                               ct_buffer *scratch) {
    int64_t count = scatter.plan.keys.count, bytes = ct_scatter_input_bytes(&scatter);
    scatter.atomics_cost = (double)count * ATOMIC_COST;
    ct_launch cost = {.bytes = bytes, .hidden_operations = scatter.atomics_cost};
    int64_t pieces = 1 + (int64_t)ct_launch_length(scatter.device, &cost);
    int64_t groups = ct_min(ct_divide_up(count, ELEMENTS_PER_GROUP),
                            pieces * GROUPS_PER_UNIT * scatter.device->info.compute_units);
    return ct_scatter_launch(&scatter, kernel, step, groups, scratch, bytes);
}

/* Atomics that miss the cache are so slow that it pays to read the elements once for each window of
 * the bins that fits. No driver tells the size of that cache, so this is only for a known one. */
static ct_status add(ct_scatter scatter, int64_t bin_bytes, ct_buffer *scratch) {
    scatter_plan *plan = &scatter.plan;
    int64_t passes = ct_divide_up(plan->bins * bin_bytes, HOPPER_WINDOW_BYTES);
    /* A pass costs more with two limbs, and far more with a search among edges. */
    int64_t most = scatter.edges ? 1 : bin_bytes > 8 ? MOST_PASSES_OF_DOUBLES : MOST_PASSES;
    bool pays = scatter.device->info.compute_capability == 90 && passes <= most &&
                plan->keys.count >= 2 * plan->bins;
    plan->window = ct_divide_up(plan->bins, pays ? passes : 1);
    for (plan->first_bin = 0; plan->first_bin < plan->bins; plan->first_bin += plan->window)
        CT_TRY(take_elements(scatter, ADD, "add", scratch));
    return CT_OK;
}

static bool has_long_keys(const ct_scatter *scatter) {
    return scatter->mode == SCATTER_EXTREME && scatter->format == CT_UINT64;
}

/* Returns the size of the scratch buffer, in words. All that lies before the leaders starts as 0.
 */
static int64_t lay_out(ct_scatter *scatter) {
    scatter_plan *plan = &scatter->plan;
    int64_t count = plan->keys.count;
    if (plan->places > PLACES_PER_ELEMENT * count) {
        plan->bins = count;
        plan->table_size = ct_power_of_two_up(2 * count);
    }
    bool is_real = ct_dtype_is(scatter->format, CT_KIND_REAL);
    int words = ct_dtype_size(scatter->format) == 8 ? 2 : 1;
    int limb_words = is_real ? 2 * words : scatter->kernels[ADD] ? words : 0;
    plan->limbs = HEADER_WORDS;
    plan->wraps = plan->limbs + plan->bins * limb_words;
    plan->tops = plan->wraps + plan->bins * (is_real ? words : has_long_keys(scatter));
    plan->table = plan->tops + plan->bins * (scatter->kernels[RAISE] != NULL);
    plan->leaders = plan->table + plan->table_size;
    return plan->leaders + (plan->table_size ? count : 0);
}

static ct_status run_steps(ct_scatter *scatter, ct_buffer *scratch) {
    scatter_plan *plan = &scatter->plan;
    int64_t every_bin = ct_divide_up(plan->bins, CT_GROUP);
    CT_TRY(clear(*scatter, scratch, plan->leaders));
    if (plan->table_size)
        CT_TRY(ct_scatter_launch(scatter, LEAD, "lead", every_bin, scratch,
                                 plan->keys.count * (plan->keys.size + 4)));
    if (scatter->kernels[SURVEY])
        CT_TRY(take_elements(*scatter, SURVEY, "survey", scratch));
    for (plan->step = 0; scatter->kernels[RAISE] && plan->step <= has_long_keys(scatter);
         plan->step++)
        CT_TRY(take_elements(*scatter, RAISE, "raise", scratch));
    if (scatter->kernels[ADD])
        CT_TRY(add(*scatter, 4 * (plan->wraps - plan->limbs) / plan->bins, scratch));
    return ct_scatter_launch(scatter, SETTLE, "settle", every_bin, scratch, 4 * plan->table);
}

ct_status ct_scatter_run_on_gpu(ct_scatter scatter) {
    scatter.plan.bins = scatter.plan.places;
    if (scatter.clears)
        CT_TRY(clear(scatter, scatter.target, scatter.target->size / 4));
    if (scatter.mode == SCATTER_ADD && scatter.plan.places <= INT32_MAX &&
        (scatter.format == CT_UINT32 || scatter.format == CT_UINT64))
        return add(scatter, ct_dtype_size(scatter.format), NULL);

    ct_buffer *scratch;
    CT_TRY(ct_buffer_allocate(scatter.device, 4 * lay_out(&scatter), &scratch));
    ct_status status = run_steps(&scatter, scratch);
    ct_buffer_release(scratch);
    return status;
}
