/* The backward pass: the steps that the output came from, newest first. Their serials are a
 * topological order, so nothing recurses. */
#include <stdlib.h>
#include <time.h>

#include "autograd/adjoint.h"
#include "autograd/autograd.h"

#include "base/hooks.h"
#include "tensor/storage.h"

typedef struct {
    ct_step *step;
    ct_storage **adjoints; /* one for each of its results */
    bool wanted;           /* its gradient is asked for */
    bool needed;           /* it is wanted, or leads to one that is */
} node;

typedef struct {
    ct_step *output; /* retained, which keeps all the others */
    node *nodes;     /* oldest first */
    size_t count, capacity;
    ct_storage **adjoints; /* those of all the nodes */
    size_t adjoint_count;
    ct_tensor *g; /* this and the next have room for any one of the steps */
    ct_gradient *gradients;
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
    p->nodes[p->count++] = (node){.step = step};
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
    size_t adjoints = 0, results = 1, inputs = 1;
    for (const node *n = p->nodes; n < p->nodes + p->count; n++) {
        adjoints += (size_t)n->step->result_count;
        results = (size_t)ct_max((int64_t)results, n->step->result_count);
        inputs = (size_t)ct_max((int64_t)inputs, n->step->count);
    }
    p->adjoints = calloc(adjoints + 1, sizeof(ct_storage *));
    p->g = malloc(results * sizeof *p->g);
    p->gradients = malloc(inputs * sizeof *p->gradients);
    if (!p->adjoints || !p->g || !p->gradients)
        return CT_FAIL_HOST_MEMORY();
    for (node *n = p->nodes; n < p->nodes + p->count; n++) {
        n->adjoints = p->adjoints + p->adjoint_count;
        p->adjoint_count += (size_t)n->step->result_count;
    }
    return CT_OK;
}

static ct_status collect(pass *p, const ct_tensor *const *inputs, int count) {
    uint64_t stamp = ct_value_new_stamp();
    CT_TRY(append(p, p->output, stamp));
    for (size_t n = 0; n < p->count; n++)
        for (int i = 0; i < p->nodes[n].step->count; i++)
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
        for (int i = 0; i < n->step->count; i++)
            n->needed |= n->step->links[i].history && find(p, n->step->links[i].history)->needed;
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
    ct_status status = any_wanted ? apply_rule(p, n) : CT_OK;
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

/* On success, each wanted node has its adjoint. */
static ct_status run(pass *p, const ct_tensor *output, const ct_tensor *seed,
                     const ct_tensor *const *inputs, int count) {
    CT_TRY(check(output, seed, inputs, count));
    p->output = ct_step_retain(output->storage->history);
    CT_TRY(collect(p, inputs, count));
    CT_TRY(plant_seed(p, output, seed));
    for (size_t n = p->count; n-- > 0;)
        if (p->nodes[n].needed)
            CT_TRY(propagate(p, &p->nodes[n]));
    return CT_OK;
}

static void finish(pass *p) {
    for (size_t i = 0; i < p->adjoint_count; i++)
        ct_adjoint_clear(&p->adjoints[i]);
    free(p->adjoints);
    free(p->g);
    free(p->gradients);
    free(p->nodes);
    ct_step_release(p->output);
}

/* What becomes of a wanted node's `.grad`. */
typedef struct {
    node *node;
    uint64_t serial; /* of its adjoint's value */
    ct_tensor sum;
} total;

static int compare_totals(const void *a, const void *b) {
    uint64_t first = ((const total *)a)->serial, second = ((const total *)b)->serial;
    return (first > second) - (first < second);
}

/* The sum is computed now: left pending, it would keep the whole pass's intermediates alive. */
static ct_status add_accumulated(const pass *p, total *t) {
    ct_step *step = t->node->step;
    if (step->gradient) {
        ct_link link = *step->results;
        link.history = step;
        ct_tensor_alias(step->gradient, &p->gradients->values);
        p->gradients->offsets.storage = NULL;
        ct_status status = ct_adjoint_add(t->node->adjoints, &link, p->gradients);
        ct_tensor_clear(&p->gradients->values);
        CT_TRY(status);
    }
    CT_TRY(ct_adjoint_round(t->node->adjoints, step, &t->sum));
    return ct_tensor_realize(&(const ct_tensor *){&t->sum}, 1);
}

/* Every sum is computed before any is kept, so that a failure changes no `.grad`. They go in the
 * order in which they were recorded, which frees each intermediate soonest. */
static ct_status accumulate(const pass *p) {
    size_t count = 0;
    for (const node *n = p->nodes; n < p->nodes + p->count; n++)
        count += n->wanted;
    total *totals = calloc(count + 1, sizeof *totals), *next = totals;
    if (!totals)
        return CT_FAIL_HOST_MEMORY();
    for (node *n = p->nodes; n < p->nodes + p->count; n++)
        if (n->wanted) {
            next->node = n;
            next++->serial = *n->adjoints ? (*n->adjoints)->value->serial : 0;
        }
    qsort(totals, count, sizeof *totals, compare_totals);

    ct_status status = CT_OK;
    for (size_t i = 0; i < count && status == CT_OK; i++)
        status = add_accumulated(p, &totals[i]);
    for (size_t i = 0; i < count; i++) {
        if (status == CT_OK)
            status = ct_step_set_gradient(totals[i].node->step, &totals[i].sum);
        ct_tensor_clear(&totals[i].sum);
    }
    free(totals);
    return status;
}

static bool is_taken_by_another(const pass *p, const void *thread) {
    for (const node *n = p->nodes; n < p->nodes + p->count; n++)
        if (n->wanted && n->step->accumulator && n->step->accumulator != thread)
            return true;
    return false;
}

static void set_accumulator(const pass *p, const void *thread) {
    for (const node *n = p->nodes; n < p->nodes + p->count; n++)
        if (n->wanted)
            n->step->accumulator = thread;
}

/* Computing a sum may unlock, and whatever another thread added meanwhile would be overwritten.
 * So threads take turns at a gradient. Each takes all that it needs at once, and none deadlocks. */
static ct_status accumulate_in_turn(const pass *p) {
    static _Thread_local char this_thread;
    while (is_taken_by_another(p, &this_thread)) {
        void *token = ct_hooks.unlock();
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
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
                               const ct_tensor *const *inputs, int count) {
    pass p = {0};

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

ct_status ct_autograd_find_other_source(const ct_tensor *output, const ct_tensor *const *inputs,
                                        int count, uint64_t serial, bool *found) {
    pass p = {0};
    uint64_t stamp = ct_value_new_stamp();
    for (int i = 0; i < count; i++)
        if (inputs[i]->storage->history)
            inputs[i]->storage->history->stamp = stamp;
    ct_status status =
        ct_tensor_has_history(output) ? append(&p, output->storage->history, stamp) : CT_OK;
    *found = false;
    for (size_t n = 0; n < p.count && !*found; n++) {
        *found = p.nodes[n].step->serial < serial;
        for (int i = 0; i < p.nodes[n].step->count && status == CT_OK; i++)
            status = append(&p, p.nodes[n].step->links[i].history, stamp);
    }
    finish(&p);
    return status;
}
