/* The backward pass: the steps that the output came from, newest first. Their serials are a
 * topological order, so nothing recurses. */
#include <stdlib.h>
#include <time.h>

#include "autograd/adjoint.h"
#include "autograd/autograd.h"
#include "autograd/rules.h"
#include "base/hooks.h"
#include "tensor/storage.h"

/* An adjoint in little space, as a tape may be long: its layout is set whenever it is used. */
typedef struct {
    ct_step *step;
    ct_storage *adjoint;
    bool wanted; /* its gradient is asked for */
    bool needed; /* it is wanted, or leads to one that is */
} node;

typedef struct {
    ct_step *output; /* retained, which keeps all the others */
    node *nodes;     /* oldest first */
    size_t count, capacity;
} pass;

static void take_adjoint(node *n, ct_tensor *out) {
    out->storage = n->adjoint;
    out->dtype = n->step->result.dtype;
    out->writable = true;
    out->detached = false;
    ct_link_layout(&n->step->result, &out->layout);
    n->adjoint = NULL;
}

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
        n->wanted |= !inputs && n->step->kind == CT_STEP_LEAF;
        n->needed = n->wanted;
        for (int i = 0; i < n->step->count; i++)
            n->needed |= n->step->links[i].history && find(p, n->step->links[i].history)->needed;
    }
    return CT_OK;
}

static ct_status check(const ct_tensor *output, const ct_tensor *seed,
                       const ct_tensor *const *inputs, int count) {
    if (!ct_tensor_has_history(output))
        return CT_FAIL(CT_ERR_RUNTIME,
                       "the output does not require gradients: nothing it was computed from does");
    if (output->dtype != output->storage->history->result.dtype)
        return CT_FAIL(CT_ERR_RUNTIME, "view has no gradient rule, from %s to %s",
                       ct_dtype_name(output->storage->history->result.dtype),
                       ct_dtype_name(output->dtype));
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
            inputs[i]->dtype != inputs[i]->storage->history->result.dtype)
            return CT_FAIL(CT_ERR_RUNTIME, "input %d does not require gradients", i);
    return seed ? ct_tensor_check_use("backward", seed, ct_tensor_device(output)) : CT_OK;
}

static ct_status plant_seed(pass *p, const ct_tensor *output, const ct_tensor *seed) {
    ct_tensor gradient, adjoint = {0};
    CT_TRY(seed ? ct_tensor_cast(seed, output->dtype, CT_ORDER_KEEP, &gradient)
                : ct_tensor_constant(p->output->device, output->dtype, &output->layout,
                                     ct_number_integer(1), &gradient));
    ct_status status = ct_adjoint_add(&adjoint, p->output, &output->layout, &gradient);
    find(p, p->output)->adjoint = adjoint.storage;
    ct_tensor_clear(&gradient);
    return status;
}

/* Pass a node's adjoint on to its links. A wanted node keeps a copy of it. */
static ct_status propagate(const pass *p, node *n) {
    ct_tensor adjoint, other = {0};
    take_adjoint(n, &adjoint);
    ct_status status = ct_adjoint_ensure(&adjoint, n->step);
    if (status == CT_OK && n->wanted) {
        status = ct_tensor_copy_as(&adjoint, adjoint.dtype, &adjoint.layout, &other);
        n->adjoint = other.storage;
    }
    for (int i = n->step->count - 1; i >= 0 && status == CT_OK; i--) {
        node *source = find(p, n->step->links[i].history);
        if (!source || !source->needed || (n->step->kind == CT_STEP_WRITE && i == 2))
            continue;
        take_adjoint(source, &other);
        status = ct_rule_apply(n->step, i, &adjoint, &other);
        source->adjoint = other.storage;
    }
    ct_tensor_clear(&adjoint);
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
    for (size_t n = 0; n < p->count; n++)
        ct_tensor_clear(&(ct_tensor){.storage = p->nodes[n].adjoint});
    free(p->nodes);
    ct_step_release(p->output);
}

/* Make the node's adjoint the sum of itself and the gradient accumulated so far, and compute it:
 * left pending, it would keep the whole pass's intermediates alive. */
static ct_status add_accumulated(node *n) {
    ct_tensor adjoint, old = {0};
    take_adjoint(n, &adjoint);
    ct_status status = CT_OK;
    if (n->step->gradient) {
        ct_tensor_alias(n->step->gradient, &old);
        status = ct_adjoint_add(&adjoint, n->step, &old.layout, &old);
    }
    if (status == CT_OK)
        status = ct_tensor_realize(&(const ct_tensor *){&adjoint}, 1);
    ct_tensor_clear(&old);
    n->adjoint = adjoint.storage;
    return status;
}

/* Every sum is computed before any is kept, so that a failure changes no `.grad`. */
static ct_status accumulate(const pass *p) {
    for (size_t n = p->count; n-- > 0;)
        CT_TRY(p->nodes[n].wanted ? add_accumulated(&p->nodes[n]) : CT_OK);
    for (size_t n = 0; n < p->count; n++) {
        if (!p->nodes[n].wanted)
            continue;
        ct_tensor adjoint;
        take_adjoint(&p->nodes[n], &adjoint);
        CT_TRY(ct_step_set_gradient(p->nodes[n].step, &adjoint));
    }
    return CT_OK;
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
    if (!n || !n->adjoint)
        return ct_tensor_constant(ct_tensor_device(input), input->dtype, &input->layout,
                                  ct_number_integer(0), out);
    ct_tensor window = {.storage = n->adjoint, .dtype = input->dtype, .layout = input->layout};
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
