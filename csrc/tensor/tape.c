#include "tensor/tape.h"

#include <stdlib.h>
#include <string.h>

#include "tensor/derivative.h"
#include "tensor/formula.h"
#include "tensor/storage.h"

/* The result's place among a step's inputs, for `is_needed`. */
enum { RESULT = -1 };

/* Whether a rule will need the value of an input, or of the result. */
static bool is_needed(const ct_step_spec *entry, int which) {
    switch (entry->kind) {
    case CT_STEP_APPLY:
        for (int k = 0; k < entry->count; k++) {
            const char *formula = ct_derivative(entry->op, k);
            if (formula && ct_tape_tracks(entry->inputs[k].tensor) &&
                ct_formula_uses(formula, CT_DERIVATIVE_NAMES[2 + which]))
                return true;
        }
        return false;
    case CT_STEP_REDUCE:
    case CT_STEP_SCAN: return entry->op != CT_OP_ADD;
    case CT_STEP_MATMUL: return which != RESULT && ct_tape_tracks(entry->inputs[1 - which].tensor);
    case CT_STEP_GATHER: return which == 1;
    case CT_STEP_SCATTER: return which == 2;
    default: return false;
    }
}

/* Fill `link`, whose shape and strides go at `*numbers`. */
static ct_status make_link(const ct_tensor *tensor, bool saved, int64_t **numbers, ct_link *link) {
    ct_tensor copy = {0};
    const ct_layout *layout = &tensor->layout;
    link->dtype = tensor->dtype;
    link->ndim = layout->ndim;
    link->offset = layout->offset;
    link->shape = *numbers;
    link->strides = *numbers + layout->ndim;
    *numbers = link->strides + layout->ndim;
    memcpy(link->shape, layout->shape, (size_t)layout->ndim * sizeof(int64_t));
    memcpy(link->strides, layout->strides, (size_t)layout->ndim * sizeof(int64_t));
    if (saved && tensor->storage->value->shared) {
        /* Its buffer is written in place, whoever holds it. */
        ct_tensor all;
        ct_tensor_window(
            tensor, &(ct_layout){.ndim = 1, .shape = {ct_tensor_capacity(tensor)}, .strides = {1}},
            &all);
        all.detached = true;
        ct_status status = ct_tensor_cast(&all, all.dtype, CT_ORDER_C, &copy);
        ct_tensor_clear(&all);
        CT_TRY(status);
    }
    if (saved) {
        link->value = ct_value_retain((copy.storage ? &copy : tensor)->storage->value);
        link->value->saved = true;
    }
    ct_tensor_clear(&copy);
    return CT_OK;
}

ct_status ct_step_create(const ct_step_spec *entry, const ct_tensor *result, ct_step **out) {
    size_t axes = (size_t)result->layout.ndim;
    for (int i = 0; i < entry->count; i++)
        axes += entry->inputs[i].tensor ? (size_t)entry->inputs[i].tensor->layout.ndim : 0;
    ct_step *step = calloc(1, sizeof *step + (size_t)entry->count * sizeof(ct_link) +
                                  2 * axes * sizeof(int64_t));
    if (!step)
        return CT_FAIL_HOST_MEMORY();
    *step = (ct_step){.references = 1,
                      .device = ct_device_retain(ct_tensor_device(result)),
                      .kind = entry->kind,
                      .name = entry->name,
                      .op = entry->op,
                      .dtype = entry->dtype,
                      .axes = entry->axes,
                      .size = ct_layout_size(&result->layout),
                      .count = entry->count};
    int64_t *numbers = (int64_t *)(step->links + entry->count);
    ct_status status = make_link(result, is_needed(entry, RESULT), &numbers, &step->result);
    for (int i = 0; i < entry->count && status == CT_OK; i++) {
        const ct_tensor *tensor = entry->inputs[i].tensor;
        step->links[i].is_number = !tensor;
        step->links[i].number = entry->inputs[i].number;
        if (ct_tape_tracks(tensor))
            step->links[i].history = ct_step_retain(tensor->storage->history);
        if (tensor)
            status = make_link(tensor, is_needed(entry, i), &numbers, &step->links[i]);
    }
    step->serial = ct_value_new_stamp();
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
        for (int i = 0; i < step->count; i++) {
            drop(step->links[i].history, &dead);
            ct_value_release(step->links[i].value);
        }
        ct_value_release(step->result.value);
        if (step->gradient)
            ct_tensor_clear(step->gradient);
        ct_device_release(step->device);
        free(step->gradient);
        free(step);
    }
}

void ct_tape_abandon_gradient(const ct_storage *storage) {
    ct_tensor *gradient = storage->history ? storage->history->gradient : NULL;
    if (!gradient || !storage->lent_gradient || !gradient->storage->history)
        return;
    storage->history->gradient = NULL;
    ct_tensor_clear(gradient);
    free(gradient);
}

ct_status ct_tape_record(const ct_step_spec *entry, ct_tensor *result) {
    bool tracked = false;
    for (int i = 0; i < entry->count; i++)
        tracked |= ct_tape_tracks(entry->inputs[i].tensor);
    if (!tracked || !ct_dtype_is(result->dtype, CT_KINDS_INEXACT))
        return CT_OK;
    ct_status status = ct_step_create(entry, result, &result->storage->history);
    if (status != CT_OK)
        ct_tensor_clear(result);
    return status;
}

void ct_link_layout(const ct_link *link, ct_layout *out) {
    out->ndim = 0;
    out->offset = link->offset;
    for (int i = 0; i < link->ndim; i++)
        ct_layout_append(out, link->shape[i], link->strides[i]);
}
