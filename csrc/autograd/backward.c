/* The backward pass: the steps that the output came from, newest first. Their serials are a
 * topological order, so nothing recurses. */
#include <stdlib.h>

#include "autograd/adjoint.h"
#include "autograd/autograd.h"

#include "base/clock.h"
#include "base/hooks.h"
#include "tensor/storage.h"

/* The steps for which a finished gradient is left pending, so that the planner knows what else will
 * read the values beneath it. Any longer, and it would only keep those alive. */
enum { PATIENCE = 6 };

typedef struct node {
    ct_step *step;
    ct_storage **adjoints;          /* one for each of its results */
    bool wanted;                    /* its gradient is asked for */
    bool needed;                    /* it is wanted, or leads to one that is */
    bool is_end;                    /* nothing flows on from it */
    const struct node *last_reader; /* of an end: after that one, its adjoint is finished */
} node;

/* The finished gradient of a wanted node. */
typedef struct {
    node *node;
    uint64_t serial; /* of its adjoint's value */
    ct_tensor sum;
} total;

typedef struct {
    ct_step *output; /* retained, which keeps all the others */
    node *nodes;     /* oldest first */
    size_t count, capacity;
    ct_storage **adjoints; /* those of all the nodes */
    size_t adjoint_count;
    ct_tensor *g; /* this and the next have room for any one of the steps */
    ct_gradient *gradients;

    bool stops_at_inputs;
    bool forgets;  /* each step's saved values, once its rule has run */
    bool computes; /* whether to make totals, and compute them as the pass goes */
    total *totals; /* in the order in which they were finished */
    size_t total_count, computed;
} pass;

static ct_status append(pass *p, ct_step *step, uint64_t stamp) {
    if (!step || step->stamp == stamp)
        return CT_OK;
    if (p->count == p->capacity) {
        node *nodes = realloc(p->nodes, (2 * p->capacity + 64) * sizeof *nodes);
        if (!nodes)
            return CT_FAIL_HOST_MEMORY();
        p->nodes = nodes;
        p->capacity = 2 * p->capacity + 64;
    }
    step->stamp = stamp;
    p->nodes[p->count++] = (node){.step = step, .is_end = ct_step_is_leaf(step)};
    return CT_OK;
}

static int compare_nodes(const void *a, const void *b) {
    uint64_t first = ((const node *)a)->step->serial, second = ((const node *)b)->step->serial;
    return (first > second) - (first < second);
}

static node *find(const pass *p, ct_step *step) {
    return step ? bsearch(&(node){.step = step}, p->nodes, p->count, sizeof(node), compare_nodes)
                : NULL;
}

static ct_status make_room(pass *p) {
    size_t adjoints = 0, results = 1, inputs = 1, wanted = 0;
    for (const node *n = p->nodes; n < p->nodes + p->count; n++) {
        adjoints += (size_t)n->step->result_count;
        wanted += n->wanted;
        results = (size_t)ct_max((int64_t)results, n->step->result_count);
        inputs = (size_t)ct_max((int64_t)inputs, n->step->count);
    }
    p->adjoints = calloc(adjoints + 1, sizeof(ct_storage *));
    p->g = malloc(results * sizeof *p->g);
    p->gradients = malloc(inputs * sizeof *p->gradients);
    p->totals = malloc((wanted + 1) * sizeof *p->totals);
    if (!p->adjoints || !p->g || !p->gradients || !p->totals)
        return CT_FAIL_HOST_MEMORY();
    for (node *n = p->nodes; n < p->nodes + p->count; n++) {
        n->adjoints = p->adjoints + p->adjoint_count;
        p->adjoint_count += (size_t)n->step->result_count;
    }
    return CT_OK;
}

static ct_status collect(pass *p, const ct_tensor *const *inputs, int count) {
    uint64_t stamp = ct_value_new_stamp();
    for (int i = 0; p->stops_at_inputs && i < count; i++)
        CT_TRY(append(p, inputs[i]->storage->history, stamp));
    for (size_t n = 0; n < p->count; n++)
        p->nodes[n].is_end = true;
    CT_TRY(append(p, p->output, stamp));
    for (size_t n = 0; n < p->count; n++)
        for (int i = 0; !p->nodes[n].is_end && i < p->nodes[n].step->count; i++)
            CT_TRY(append(p, p->nodes[n].step->links[i].history, stamp));
    assert(p->nodes);
    qsort(p->nodes, p->count, sizeof(node), compare_nodes);
    for (int i = 0; inputs && i < count; i++) {
        node *input = find(p, inputs[i]->storage->history);
        if (input)
            input->wanted = true;
    }
    for (node *n = p->nodes; n < p->nodes + p->count; n++) {
        n->wanted |= !inputs && ct_step_is_leaf(n->step);
        n->needed = n->wanted;
        for (int i = 0; !n->is_end && i < n->step->count; i++) {
            node *source = find(p, n->step->links[i].history);
            n->needed |= source && source->needed;
            if (source && source->is_end && source->wanted && !source->last_reader)
                source->last_reader = n;
        }
    }
    return make_room(p);
}

static ct_status check(const ct_tensor *output, const ct_tensor *seed,
                       const ct_tensor *const *inputs, int count) {
    if (!ct_tensor_has_history(output))
        return CT_FAIL(CT_ERR_RUNTIME,
                       "the output does not require gradients: nothing it was computed from does");
    if (!seed && ct_dtype_is(output->dtype, CT_KIND_COMPLEX))
        return CT_FAIL(CT_ERR_RUNTIME,
                       "a complex output needs a gradient; only a real one has a default");
    if (!seed && ct_layout_size(&output->layout) != 1)
        return CT_FAIL(
            CT_ERR_RUNTIME,
            "an output of shape %s needs a gradient; only one with one element has a default",
            ct_shape_text(&output->layout).text);
    if (seed && !ct_shape_equal(&seed->layout, &output->layout))
        return CT_FAIL(CT_ERR_VALUE, "the gradient's shape %s is not the output's, %s",
                       ct_shape_text(&seed->layout).text, ct_shape_text(&output->layout).text);
    for (int i = 0; inputs && i < count; i++)
        if (!ct_tensor_has_history(inputs[i]) ||
            !ct_step_allows_view(inputs[i]->storage->history, inputs[i]->dtype))
            return CT_FAIL(CT_ERR_RUNTIME, "input %d does not require gradients", i);
    return seed ? ct_tensor_check_use("backward", seed, ct_tensor_device(output)) : CT_OK;
}

static ct_status plant_seed(pass *p, const ct_tensor *output, const ct_tensor *seed) {
    ct_gradient *gradient = p->gradients;
    ct_dtype dtype = ct_gradient_dtype(output->dtype);
    ct_link link = ct_link_to(output);
    gradient->offsets.storage = NULL;
    CT_TRY(seed ? ct_tensor_cast(seed, dtype, CT_ORDER_KEEP, &gradient->values)
                : ct_tensor_constant(p->output->device, dtype, &output->layout,
                                     ct_number_integer(1), &gradient->values));
    link.history = p->output;
    ct_status status = ct_adjoint_add(find(p, p->output)->adjoints, &link, gradient);
    ct_tensor_clear(&gradient->values);
    return status;
}

/* Hand a node's adjoint over as `g`. A wanted node keeps it, and hands over a copy. */
static ct_status take_adjoint(node *n, int result, ct_tensor *g) {
    CT_TRY(ct_adjoint_window(&n->adjoints[result], &n->step->results[result], n->step->device, g));
    if (n->wanted)
        return ct_tensor_separate(g);
    ct_adjoint_clear(&n->adjoints[result]);
    return CT_OK;
}

static ct_status apply_rule(const pass *p, node *n) {
    ct_backward backward;
    backward.step = n->step;
    backward.g = p->g;
    backward.gradients = p->gradients;
    backward.used = 0;
    ct_status status = CT_OK;
    for (int i = 0; i < n->step->result_count; i++) {
        p->g[i].storage = NULL;
        if (status == CT_OK)
            status = take_adjoint(n, i, &p->g[i]);
    }
    if (status == CT_OK)
        status = n->step->rule ? n->step->rule->apply(&backward)
                               : CT_FAIL(CT_ERR_RUNTIME, "%s has no gradient rule", n->step->name);
    while (backward.used)
        ct_tensor_clear(&backward.temporaries[--backward.used]);
    for (int i = 0; i < n->step->result_count; i++)
        ct_tensor_clear(&p->g[i]);
    return status;
}

/* Pass a node's adjoints on to its links. */
static ct_status propagate(const pass *p, node *n) {
    const ct_step *step = n->step;
    bool any_wanted = false;
    for (int i = 0; i < step->count; i++) {
        const node *source = find(p, step->links[i].history);
        p->gradients[i].wanted = source && source->needed;
        p->gradients[i].values.storage = p->gradients[i].offsets.storage = NULL;
        any_wanted |= p->gradients[i].wanted;
    }
    n->step->appliers++;
    ct_status status = any_wanted ? apply_rule(p, n) : CT_OK;
    n->step->appliers--;
    if (p->forgets && any_wanted && status == CT_OK)
        ct_step_forget(n->step);
    for (int i = step->count - 1; i >= 0; i--) {
        const ct_link *link = &step->links[i];
        ct_gradient *gradient = &p->gradients[i];
        if (status == CT_OK && gradient->wanted)
            status =
                ct_adjoint_add(find(p, link->history)->adjoints + link->result, link, gradient);
        ct_tensor_clear(&gradient->values);
        ct_tensor_clear(&gradient->offsets);
    }
    return status;
}

/* ---- Totals. Left pending, they would keep the whole pass's intermediates alive. ---- */

/* Move a node's adjoint to a new total. It is rounded now, unless more will be added to it. */
static ct_status add_total(pass *p, node *n) {
    total *t = &p->totals[p->total_count++];
    t->node = n;
    t->serial = *n->adjoints ? (*n->adjoints)->value->serial : 0;
    t->sum.storage = NULL;
    n->wanted = false;
    if (!n->step->gradient && !p->stops_at_inputs)
        return ct_adjoint_round(n->adjoints, n->step, &t->sum);
    ct_status status = ct_adjoint_window(n->adjoints, n->step->results, n->step->device, &t->sum);
    ct_adjoint_clear(n->adjoints);
    return status;
}

static int compare_totals(const void *a, const void *b) {
    uint64_t first = ((const total *)a)->serial, second = ((const total *)b)->serial;
    return (first > second) - (first < second);
}

/* As the weight and the bias of a normalisation do, which sum over the same rows. */
static bool may_share_kernels(const total *a, const total *b) {
    const ct_value *first = a->sum.storage->value, *second = b->sum.storage->value;
    return first->device == second->device && first->size == second->size &&
           first->kind != CT_VALUE_CALL && second->kind != CT_VALUE_CALL;
}

/* They go in the order in which they were recorded, which frees each intermediate soonest. */
static ct_status compute(total *totals, size_t count) {
    qsort(totals, count, sizeof *totals, compare_totals);
    for (const total *t = totals; t < totals + count; t++) {
        const ct_tensor *sums[2] = {&t->sum};
        if (t + 1 < totals + count && may_share_kernels(t, t + 1))
            sums[1] = &(++t)->sum;
        CT_TRY(ct_tensor_realize(sums, sums[1] ? 2 : 1));
    }
    return CT_OK;
}

/* Make the totals that `n` has just finished, and compute those that have waited long enough. */
static ct_status advance_totals(pass *p, const node *n) {
    for (int i = 0; i < n->step->count; i++) {
        node *source = find(p, n->step->links[i].history);
        if (source && source->wanted && source->last_reader == n)
            CT_TRY(add_total(p, source));
    }
    size_t first = p->computed;
    while (p->computed < p->total_count && p->totals[p->computed].node->last_reader - n >= PATIENCE)
        p->computed++;
    return compute(p->totals + first, p->computed - first);
}

/* ---- Whole passes. ---- */

/* On success, each wanted node has its adjoint, or a total if the pass `computes`. */
static ct_status run(pass *p, const ct_tensor *output, const ct_tensor *seed,
                     const ct_tensor *const *inputs, int count) {
    CT_TRY(check(output, seed, inputs, count));
    p->output = ct_step_retain(output->storage->history);
    CT_TRY(collect(p, inputs, count));
    CT_TRY(plant_seed(p, output, seed));
    for (size_t i = p->count; i-- > 0;) {
        node *n = &p->nodes[i];
        if (n->needed && !n->is_end) {
            CT_TRY(propagate(p, n));
            CT_TRY(p->computes ? advance_totals(p, n) : CT_OK);
        }
    }
    for (node *n = p->nodes; p->computes && n < p->nodes + p->count; n++)
        CT_TRY(n->wanted ? add_total(p, n) : CT_OK);
    return CT_OK;
}

static void finish(pass *p) {
    for (size_t i = 0; i < p->adjoint_count; i++)
        ct_adjoint_clear(&p->adjoints[i]);
    for (size_t i = 0; i < p->total_count; i++)
        ct_tensor_clear(&p->totals[i].sum);
    free(p->totals);
    free(p->adjoints);
    free(p->g);
    free(p->gradients);
    free(p->nodes);
    ct_step_release(p->output);
}

/* Add what `.grad` holds to a total, and round it. */
static ct_status add_accumulated(const pass *p, total *t) {
    ct_step *step = t->node->step;
    if (!step->gradient && t->sum.dtype == step->results->dtype)
        return CT_OK;
    ct_link link = *step->results;
    link.history = step;
    const ct_tensor *terms[] = {&t->sum, step->gradient};
    for (int i = 0; i < 2 && terms[i]; i++) {
        ct_tensor_alias(terms[i], &p->gradients->values);
        p->gradients->offsets.storage = NULL;
        ct_status status = ct_adjoint_add(t->node->adjoints, &link, p->gradients);
        ct_tensor_clear(&p->gradients->values);
        CT_TRY(status);
    }
    ct_tensor_clear(&t->sum);
    return ct_adjoint_round(t->node->adjoints, step, &t->sum);
}

/* Every sum is computed before any is kept, so that a failure changes no `.grad`. */
static ct_status accumulate(const pass *p) {
    for (size_t i = 0; i < p->total_count; i++)
        CT_TRY(add_accumulated(p, &p->totals[i]));
    CT_TRY(compute(p->totals, p->total_count));
    for (total *t = p->totals; t < p->totals + p->total_count; t++)
        CT_TRY(ct_step_set_gradient(t->node->step, &t->sum));
    return CT_OK;
}

static bool is_taken_by_another(const pass *p, const void *thread) {
    for (const total *t = p->totals; t < p->totals + p->total_count; t++)
        if (t->node->step->accumulator && t->node->step->accumulator != thread)
            return true;
    return false;
}

static void set_accumulator(const pass *p, const void *thread) {
    for (const total *t = p->totals; t < p->totals + p->total_count; t++)
        t->node->step->accumulator = thread;
}

/* Computing a sum may unlock, and whatever another thread added meanwhile would be overwritten.
 * So threads take turns at a gradient. Each takes all that it needs at once, and none deadlocks. */
static ct_status accumulate_in_turn(const pass *p) {
    static _Thread_local char this_thread;
    while (is_taken_by_another(p, &this_thread)) {
        void *token = ct_hooks.unlock();
        ct_clock_sleep((int64_t)100 * CT_MICROSECOND);
        ct_hooks.lock(token);
        if (ct_hooks.interrupted())
            return CT_ERR_INTERRUPTED;
    }
    set_accumulator(p, &this_thread);
    ct_status status = accumulate(p);
    set_accumulator(p, NULL);
    return status;
}

ct_status ct_autograd_backward(const ct_tensor *output, const ct_tensor *seed,
                               const ct_tensor *const *inputs, int count, bool retains_graph) {
    pass p = {.computes = true, .forgets = !retains_graph};

    ct_status status = run(&p, output, seed, inputs, count);
    if (status == CT_OK)
        status = accumulate_in_turn(&p);
    finish(&p);

    return status;
}

static ct_status gradient_of(const pass *p, const ct_tensor *input, ct_tensor *out) {
    const node *n = find(p, input->storage->history);
    if (!n || !*n->adjoints)
        return ct_tensor_constant(ct_tensor_device(input), input->dtype, &input->layout,
                                  ct_number_integer(0), out);
    ct_tensor window = {
        .storage = *n->adjoints, .dtype = ct_gradient_dtype(input->dtype), .layout = input->layout};
    return ct_tensor_cast(&window, input->dtype, CT_ORDER_KEEP, out);
}

ct_status ct_autograd_grad(const ct_tensor *output, const ct_tensor *seed,
                           const ct_tensor *const *inputs, int count, ct_tensor *gradients) {
    pass p = {0};

    for (int i = 0; i < count; i++)
        gradients[i].storage = NULL;
    ct_status status = run(&p, output, seed, inputs, count);
    for (int i = 0; i < count && status == CT_OK; i++)
        status = gradient_of(&p, inputs[i], &gradients[i]);
    for (int i = 0; i < count && status != CT_OK; i++)
        ct_tensor_clear(&gradients[i]);
    finish(&p);

    return status;
}

/* Each source shows the whole of its storage, in the order of memory, and so does its gradient. */
static ct_status gradients_of_sources(pass *p, const ct_tensor *const *sources, int count,
                                      ct_tensor *gradients) {
    CT_TRY(compute(p->totals, p->total_count));
    for (total *t = p->totals; t < p->totals + p->total_count; t++) {
        *t->node->adjoints = t->sum.storage;
        t->sum.storage = NULL;
    }
    for (int i = 0; i < count; i++) {
        ct_link whole = ct_link_to(sources[i]);
        CT_TRY(ct_adjoint_window(find(p, whole.history)->adjoints, &whole, whole.history->device,
                                 &gradients[i]));
    }
    return CT_OK;
}

ct_status ct_autograd_grad_of_sources(const ct_tensor *output, const ct_tensor *const *sources,
                                      int count, ct_tensor *gradients) {
    pass p = {.stops_at_inputs = true, .computes = !ct_hooks.is_recording()};

    for (int i = 0; i < count; i++)
        gradients[i].storage = NULL;
    ct_status status = run(&p, output, NULL, sources, count);
    if (status == CT_OK)
        status = gradients_of_sources(&p, sources, count, gradients);
    for (int i = 0; i < count && status != CT_OK; i++)
        ct_tensor_clear(&gradients[i]);
    finish(&p);

    return status;
}

/* Gather the steps that `output` came from, up to the ends: leaves, and those older than `serial`.
 * Steps that already have `stamp` are left out. */
static ct_status collect_since(pass *p, const ct_tensor *output, uint64_t serial, uint64_t stamp) {
    CT_TRY(ct_tensor_has_history(output) ? append(p, output->storage->history, stamp) : CT_OK);
    for (size_t n = 0; n < p->count; n++) {
        p->nodes[n].is_end |= p->nodes[n].step->serial < serial;
        for (int i = 0; !p->nodes[n].is_end && i < p->nodes[n].step->count; i++)
            CT_TRY(append(p, p->nodes[n].step->links[i].history, stamp));
    }
    return CT_OK;
}

ct_status ct_autograd_find_other_source(const ct_tensor *output, const ct_tensor *const *inputs,
                                        int count, uint64_t serial, bool *found) {
    pass p = {0};
    uint64_t stamp = ct_value_new_stamp();
    for (int i = 0; i < count; i++)
        if (inputs[i]->storage->history)
            inputs[i]->storage->history->stamp = stamp;
    ct_status status = collect_since(&p, output, serial, stamp);
    *found = false;
    for (size_t n = 0; n < p.count; n++)
        *found |= p.nodes[n].step->serial < serial;
    finish(&p);
    return status;
}

static ct_status stand_in_for(ct_step *step, ct_tensor *out) {
    ct_layout whole;
    if (step->result_count != 1)
        return CT_FAIL(CT_ERR_RUNTIME,
                       "checkpoint: the function must not differentiate %s, which "
                       "was computed before it",
                       step->name);
    ct_layout_vector(&whole, ct_link_size(step->results));
    CT_TRY(
        ct_tensor_constant(step->device, step->results->dtype, &whole, ct_number_integer(0), out));
    out->storage->history = ct_step_retain(step);
    return CT_OK;
}

ct_status ct_autograd_find_sources(const ct_tensor *output, uint64_t serial, ct_tensor **sources,
                                   int *count) {
    pass p = {0};
    ct_status status = collect_since(&p, output, serial, ct_value_new_stamp());
    *count = 0;
    *sources = calloc(p.count + 1, sizeof **sources);
    if (!*sources)
        status = CT_FAIL_HOST_MEMORY();
    for (size_t n = 0; n < p.count && status == CT_OK; n++)
        if (p.nodes[n].is_end)
            status = stand_in_for(p.nodes[n].step, *sources + (*count)++);
    while (status != CT_OK && *count)
        ct_tensor_clear(*sources + --*count);
    finish(&p);
    return status;
}
