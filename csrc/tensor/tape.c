#include "tensor/tape.h"

#include <stdlib.h>
#include <string.h>

#include "tensor/rule.h"
#include "tensor/storage.h"

/* A window on less than this share of a storage is saved alone, so the rest can be overwritten. */
enum { SMALL_PART = 4 };

/* A value that keeps what `tensor` shows now. */
static ct_status save(const ct_tensor *tensor, ct_link *link) {
    ct_tensor window, copy = {0};
    int64_t capacity = ct_tensor_capacity(tensor);
    link->is_compact = ct_layout_size(&tensor->layout) <= capacity / SMALL_PART &&
                       !ct_value_is_free(tensor->storage->value);
    /* A shared buffer is written in place, whoever holds it. */
    if (link->is_compact || tensor->storage->value->shared) {
        ct_layout whole = {.ndim = 1, .shape = {capacity}, .strides = {1}};
        ct_tensor_window(tensor, link->is_compact ? &tensor->layout : &whole, &window);
        ct_tensor_detach(&window);
        ct_status status = ct_tensor_cast(&window, window.dtype, CT_ORDER_C, &copy);
        ct_tensor_clear(&window);
        CT_TRY(status);
    }
    link->value = ct_value_retain((copy.storage ? &copy : tensor)->storage->value);
    link->value->saved = true;
    ct_tensor_clear(&copy);
    return CT_OK;
}

/* Fill in the window of `link`, whose shape and strides go at `*numbers`. */
static void describe(ct_link *link, ct_dtype dtype, const ct_layout *layout, int64_t **numbers) {
    link->dtype = dtype;
    link->ndim = layout->ndim;
    link->offset = layout->offset;
    link->shape = *numbers;
    link->strides = *numbers + layout->ndim;
    *numbers = link->strides + layout->ndim;
    memcpy(link->shape, layout->shape, (size_t)layout->ndim * sizeof(int64_t));
    memcpy(link->strides, layout->strides, (size_t)layout->ndim * sizeof(int64_t));
}

/* One block holds the step, its links, their `axes` lengths and strides, and the attributes. */
static ct_step *allocate(const ct_step_spec *spec, const ct_tensor *results, int result_count,
                         size_t axes, int64_t **numbers) {
    for (int i = 0; i < result_count; i++)
        axes += (size_t)results[i].layout.ndim;
    size_t links = (size_t)spec->count + (size_t)result_count;
    ct_step *step = calloc(1, sizeof *step + links * sizeof(ct_link) + 2 * axes * sizeof(int64_t) +
                                  spec->attribute_bytes);
    if (!step)
        return NULL;
    *numbers = (int64_t *)(step->links + links);
    *step = (ct_step){.references = 1,
                      .serial = ct_value_new_stamp(),
                      .device = ct_device_retain(ct_tensor_device(results)),
                      .rule = spec->rule,
                      .name = spec->name,
                      .attributes = *numbers + 2 * axes,
                      .count = spec->count,
                      .result_count = result_count,
                      .results = step->links + spec->count};
    if (spec->attribute_bytes)
        memcpy(step->attributes, spec->attributes, spec->attribute_bytes);
    if (spec->rule && spec->rule->retain)
        spec->rule->retain(step->attributes);
    for (int i = 0; i < result_count; i++)
        describe(&step->results[i], results[i].dtype, &results[i].layout, numbers);
    return step;
}

ct_status ct_step_create(const ct_step_spec *spec, const ct_tensor *results, int result_count,
                         ct_step **out) {
    size_t axes = 0;
    int64_t *numbers = NULL;
    for (int i = 0; i < spec->count; i++)
        axes += spec->inputs[i].tensor ? (size_t)spec->inputs[i].tensor->layout.ndim : 0;
    ct_step *step = allocate(spec, results, result_count, axes, &numbers);
    if (!step)
        return CT_FAIL_HOST_MEMORY();

    for (int i = 0; i < spec->count; i++) {
        const ct_tensor *tensor = spec->inputs[i].tensor;
        step->links[i].is_number = !tensor;
        step->links[i].number = spec->inputs[i].number;
        if (ct_tape_tracks(tensor))
            step->links[i].history = ct_step_retain(tensor->storage->history);
        if (tensor)
            describe(&step->links[i], tensor->dtype, &tensor->layout, &numbers);
    }

    ct_status status = CT_OK;
    if (spec->rule && spec->rule->saves) {
        for (int i = 0; i < spec->count && status == CT_OK; i++)
            if (spec->inputs[i].tensor && spec->rule->saves(step, i))
                status = save(spec->inputs[i].tensor, &step->links[i]);
        for (int i = 0; i < result_count && status == CT_OK; i++)
            if (spec->rule->saves(step, CT_RESULTS))
                status = save(&results[i], &step->results[i]);
    }
    if (status != CT_OK)
        ct_step_release(step);
    *out = status == CT_OK ? step : NULL;
    return status;
}

static void drop(ct_step *step, ct_step **dead) {
    if (step && !--step->references) {
        step->next = *dead;
        *dead = step;
    }
}

void ct_step_release(ct_step *step) {
    ct_step *dead = NULL;
    drop(step, &dead);
    while (dead) {
        step = dead;
        dead = step->next;
        for (int i = 0; i < step->count + step->result_count; i++) {
            drop(step->links[i].history, &dead);
            ct_value_release(step->links[i].value);
        }
        if (step->rule && step->rule->release)
            step->rule->release(step->attributes);
        if (step->gradient)
            ct_tensor_clear(step->gradient);
        ct_device_release(step->device);
        free(step->gradient);
        free(step);
    }
}

static ct_status refuse(ct_backward *backward) {
    return CT_FAIL(CT_ERR_RUNTIME,
                   "the values that the gradient of %s needs were freed by an earlier "
                   "backward(retain_graph=False)",
                   backward->step->name);
}

void ct_step_forget(ct_step *step) {
    static const ct_gradient_rule forgotten = {.apply = refuse};
    if (step->appliers || !step->rule)
        return;
    bool held_any = step->rule->release;
    if (step->rule->release)
        step->rule->release(step->attributes);
    for (int i = 0; i < step->count + step->result_count; i++) {
        held_any |= step->links[i].value != NULL;
        ct_value_release(step->links[i].value);
        step->links[i].value = NULL;
    }
    step->rule = held_any ? &forgotten : step->rule;
}

void ct_storage_set_history(ct_storage *storage, ct_step *history) {
    ct_step *old = storage->history;
    storage->history = history;
    /* Nothing can read the old step's `.grad` now. If that is itself on the tape, as after
     * `x.grad[:1] += x[:1]`, it may hold the step that holds it. */
    if (old && old->gradient && storage->lent_gradient && old->gradient->storage->history) {
        ct_tensor *gradient = old->gradient;
        old->gradient = NULL;
        ct_tensor_clear(gradient);
        free(gradient);
    }
    ct_step_release(old);
}

ct_status ct_tape_append_copy(const ct_link *link, ct_tensor *copy) {
    int64_t *numbers = NULL;
    ct_step_spec spec = {&ct_copy_rule, link->history->name, .count = 1};
    ct_step *step = allocate(&spec, copy, 1, (size_t)link->ndim, &numbers);
    if (!step)
        return CT_FAIL_HOST_MEMORY();
    ct_layout layout;
    ct_link_layout(link, &layout);
    describe(step->links, link->dtype, &layout, &numbers);
    step->links[0].history = ct_step_retain(link->history);
    step->links[0].result = link->result;
    copy->storage->history = step;
    return CT_OK;
}

ct_status ct_tape_append(const ct_step_spec *spec, ct_tensor *results, int result_count) {
    if (result_count == 1 && !ct_dtype_is(results->dtype, CT_KINDS_INEXACT))
        return CT_OK;
    ct_step *step = NULL;
    ct_status status = ct_step_create(spec, results, result_count, &step);
    for (int i = 0; i < result_count && status == CT_OK; i++) {
        ct_link link = step->results[i];
        link.history = step;
        link.result = i;
        if (result_count == 1)
            results->storage->history = ct_step_retain(step);
        else if (ct_dtype_is(link.dtype, CT_KINDS_INEXACT))
            status = ct_tape_append_copy(&link, &results[i]);
    }
    ct_step_release(step);
    for (int i = 0; i < result_count && status != CT_OK; i++)
        ct_tensor_clear(&results[i]);
    return status;
}

void ct_link_layout(const ct_link *link, ct_layout *out) {
    out->ndim = 0;
    out->offset = link->offset;
    for (int i = 0; i < link->ndim; i++)
        ct_layout_append(out, link->shape[i], link->strides[i]);
}

int64_t ct_link_size(const ct_link *link) {
    int64_t size = 1;
    for (int i = 0; i < link->ndim; i++)
        size *= link->shape[i];
    return size;
}
