/* Which route a pass of attention takes: the first in `routes` that suits it. */
#include "ops/attention/route.h"

enum { GPU_FEW_QUERIES = 16 };

static bool is_for_cpu(const ct_attention *a) { return ct_takes_cpu_shape(a->device); }

static bool has_few_queries(const ct_attention *a, int most) {
    return !a->is_backward && a->plan.queries <= most && ct_attention_widest(a) <= VECTOR_WIDEST;
}

static bool suits_cpu_vector(const ct_attention *a) {
    return is_for_cpu(a) && has_few_queries(a, CPU_FEW_QUERIES);
}

static bool suits_vector(const ct_attention *a) { return has_few_queries(a, GPU_FEW_QUERIES); }

typedef struct {
    const char *name, *labels[2];
    bool (*suits)(const ct_attention *); /* NULL if everything does */
    ct_attention_runner *run;
} route;

#define NAMED(name) \
    name, { "attention: " name, "attention_backward: " name }

static const route routes[] = {
    {NAMED("vector"), suits_cpu_vector, ct_attention_by_cpu_vector},
    {NAMED("panels"), is_for_cpu, ct_attention_by_panels},
    {NAMED("vector"), suits_vector, ct_attention_by_vector},
    {NAMED("tiled"), NULL, ct_attention_by_tiles},
};

static ct_status choose(const ct_attention *attention, const route **chosen) {
    for (*chosen = routes; (*chosen)->suits && !(*chosen)->suits(attention);)
        ++*chosen;
    return CT_OK;
}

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
