/* Which route a pass of attention takes: the first in `routes` that suits it.
 *
 * The routes for tensor cores rest on more than OpenCL promises, so each variant of their kernels
 * must first get a sample right. One that does not is dropped for that device, with a warning. */
#include "ops/attention/route.h"

#include "ops/self_check.h"

#include <stdlib.h>

enum { GPU_FEW_QUERIES = 16 };

static bool is_for_cpu(const ct_attention *a) { return ct_takes_cpu_shape(a->device); }

static bool has_few_queries(const ct_attention *a, int most) {
    return !a->is_backward && a->plan.queries <= most && ct_attention_widest(a) <= VECTOR_WIDEST;
}

static bool suits_cpu_vector(const ct_attention *a) {
    return is_for_cpu(a) && has_few_queries(a, CPU_FEW_QUERIES);
}

/* The multiply-adds of one product of all the queries with all the keys. */
static double count_steps(const ct_attention *a) {
    const attention_plan *p = &a->plan;
    return (double)p->batches * p->heads * p->queries * p->keys * (double)ct_attention_widest(a);
}

/* The compute capability, if the kernels for tensor cores can take the pass; else 0. They count
 * chunks of eight elements, and step through a mask, in 32 bits. */
static int tensor_cores(const ct_attention *a) {
    const attention_plan *p = &a->plan;
    int64_t widest = ct_attention_widest(a);
    bool fits = widest <= (a->dtype == CT_FLOAT32 || a->is_backward ? 128 : 256) &&
                (p->key_width | p->value_width) % 8 == 0;
    bool is_indexable = count_steps(a) / (double)ct_min(p->queries, p->keys) <= 0x1p32 &&
                        (ct_abs(p->mask.line) | ct_abs(p->mask.depth)) <= INT32_MAX;
    const ct_device_info *info = &a->device->info;
    return info->matmul == CT_MATMUL_AUTO && fits && is_indexable ? info->compute_capability : 0;
}

static bool suits_mma(const ct_attention *a) {
    return tensor_cores(a) >= 80 && ct_dtype_size(a->dtype) == 2;
}

static bool suits_vector(const ct_attention *a) {
    return has_few_queries(a, GPU_FEW_QUERIES) && !suits_mma(a);
}

/* It takes longer to start than the others, and unlike `mma` it cannot cut the keys of few queries.
 * Drivers before 555 take a tensor map's strides in other units. */
static bool suits_wgmma(const ct_attention *a) {
    const attention_plan *p = &a->plan;
    int64_t queries = (int64_t)p->batches * p->heads * p->queries;
    bool fills = p->queries > 64 && queries >= 32 * (int64_t)a->device->info.compute_units;
    return tensor_cores(a) == 90 && strtol(a->device->info.driver, NULL, 10) >= 555 &&
           a->dtype != CT_FLOAT64 && count_steps(a) >= 0x1p26 && (fills || !suits_mma(a));
}

/* Narrow heads leave the tensor cores idle unless a third warpgroup finds weights too. Its tiles of
 * 192 queries take a quarter longer than those of 128, but waste more under a causal mask. */
static bool suits_tall_wgmma(const ct_attention *a) {
    const attention_plan *p = &a->plan;
    int64_t heads = (int64_t)p->batches * p->heads, units = a->device->info.compute_units;
    int64_t tall = ct_divide_up(heads * ct_divide_up(p->queries, 192), units);
    int64_t low = ct_divide_up(heads * ct_divide_up(p->queries, 128), units);
    bool is_plain = !a->is_backward && !p->is_causal && !p->mask_kind && !p->drops;
    return is_plain && a->dtype != CT_FLOAT32 && ct_attention_widest(a) <= 64 &&
           5 * tall < 4 * low && suits_wgmma(a);
}

typedef struct {
    const char *name, *labels[2];
    bool (*suits)(const ct_attention *); /* NULL if everything does */
    ct_attention_runner *run;
    bool is_checked;
} route;

#define NAMED(name) \
    name, { "attention: " name, "attention_backward: " name }

static const route routes[] = {
    {NAMED("vector"), suits_cpu_vector, ct_attention_by_cpu_vector, false},
    {NAMED("panels"), is_for_cpu, ct_attention_by_panels, false},
    {NAMED("vector"), suits_vector, ct_attention_by_vector, false},
    {NAMED("wgmma"), suits_tall_wgmma, ct_attention_by_tall_wgmma, true},
    {NAMED("wgmma"), suits_wgmma, ct_attention_by_wgmma, true},
    {NAMED("mma"), suits_mma, ct_attention_by_mma, true},
    {NAMED("tiled"), NULL, ct_attention_by_tiles, false},
};

/* ---- The self-check ---- */

typedef enum { UNTRIED, PASSED, FAILED } outcome;

/* By device's index, route, dtype and variant, as they hold for all of a device's handles. */
static ct_map outcomes;

/* Fails only for reasons that are not the route's fault. */
static ct_status passes_self_check(const ct_attention *attention, const route *candidate,
                                   bool *passes) {
    int key[] = {attention->device->info.index, (int)(candidate - routes), attention->dtype,
                 ct_attention_variant(attention)};
    outcome *known = ct_map_insert(&outcomes, key, sizeof key, sizeof *known);
    if (!known)
        return CT_FAIL_HOST_MEMORY();
    *passes = *known == PASSED;
    if (*known != UNTRIED)
        return CT_OK;

    ct_status status = ct_attention_self_check(attention, candidate->run, passes);
    if (status != CT_OK && status != CT_ERR_DEVICE)
        return status;
    *passes &= status == CT_OK;
    *known = *passes ? PASSED : FAILED;
    if (!*passes)
        ct_warn_of_failed_check("attention", candidate->name, attention->dtype, attention->device,
                                status);
    return CT_OK;
}

/* On failure `*chosen` is the route that could not be checked. */
static ct_status choose(const ct_attention *attention, const route **chosen) {
    for (*chosen = routes; (*chosen)->suits; ++*chosen) {
        bool is_fit = (*chosen)->suits(attention);
        if (is_fit && (*chosen)->is_checked)
            CT_TRY(passes_self_check(attention, *chosen, &is_fit));
        if (is_fit)
            break;
    }
    return CT_OK;
}

/* ---- Running them ---- */

ct_status ct_attention_run(ct_attention attention) {
    const route *chosen;
    CT_TRY(choose(&attention, &chosen));
    attention.label = chosen->labels[attention.is_backward];
    return chosen->run(attention);
}

const char *ct_attention_route(const ct_attention *attention) {
    const route *chosen;
    (void)choose(attention, &chosen); /* what stops a self-check now will stop the run too */
    return chosen->name;
}
