/* A scatter's checks, its step on the tape, and its gradients. A fused kernel writes to distinct
 * places; repeats.h has the ways for those that may repeat. */
#include "ops/scatter/scatter.h"

#include "graph/mutate.h"
#include "ops/scatter/repeats.h"
#include "tensor/formula.h"
#include "tensor/overwrite.h"
#include "tensor/rule.h"
#include "tensor/storage.h"

/* A scatter's inputs are the whole storage before it, the values, and the offsets. */
static bool saves_offsets(const ct_step *step, int input) {
    (void)step;
    return input == 2;
}

static ct_status differentiate_addition(ct_backward *backward) {
    const ct_tensor *offsets = NULL;
    CT_TRY(ct_backward_input(backward, 2, &offsets));
    if (backward->gradients[0].wanted)
        ct_tensor_alias(backward->g, &backward->gradients[0].values);
    if (!backward->gradients[1].wanted)
        return CT_OK;
    return ct_tensor_gather(backward->g, offsets, &backward->gradients[1].values);
}

/* What was overwritten gets nothing. */
static ct_status clear_overwritten(ct_backward *backward) {
    const ct_tensor *offsets = NULL;
    ct_tensor *zero = ct_backward_temporary(backward);
    if (!backward->gradients[0].wanted)
        return CT_OK;
    CT_TRY(ct_backward_input(backward, 2, &offsets));
    CT_TRY(ct_tensor_constant(backward->step->device, backward->g->dtype, &(ct_layout){0},
                              ct_number_integer(0), zero));
    return ct_tensor_scatter(backward->g, offsets, zero, CT_SCATTER_UNIQUE, CT_OP_ADD);
}

static ct_status differentiate_assignment(ct_backward *backward) {
    CT_TRY(differentiate_addition(backward));
    return clear_overwritten(backward);
}

/* Nor does a value that a later one replaced. Scattering their positions shows which those are. */
static ct_status differentiate_last(ct_backward *backward) {
    ct_gradient *of_values = &backward->gradients[1];
    CT_TRY(differentiate_addition(backward));
    if (!of_values->wanted)
        return clear_overwritten(backward);
    ct_device *device = backward->step->device;
    const ct_tensor *offsets = NULL;
    CT_TRY(ct_backward_input(backward, 2, &offsets));
    ct_layout order = offsets->layout;
    ct_layout_pack(&order);
    ct_tensor *positions = ct_backward_temporary(backward), *last = ct_backward_temporary(backward);
    ct_tensor *winners = ct_backward_temporary(backward), *kept = ct_backward_temporary(backward);
    CT_TRY(ct_tensor_offsets(device, &order, positions));
    CT_TRY(ct_tensor_empty(device, ct_layout_size(&order) <= INT32_MAX ? CT_INT32 : CT_INT64,
                           &backward->g->layout, last));
    CT_TRY(ct_tensor_scatter(last, offsets, positions, CT_SCATTER_LAST, CT_OP_ADD));
    CT_TRY(ct_tensor_gather(last, offsets, winners));
    ct_input inputs[] = {ct_input_tensor(&of_values->values), ct_input_tensor(winners),
                         ct_input_tensor(positions)};
    CT_TRY(ct_formula_evaluate("where(w == p, g, 0)", "gwp", inputs, kept));
    ct_tensor_replace(&of_values->values, kept);
    return clear_overwritten(backward);
}

static const ct_gradient_rule addition_rule = {.saves = saves_offsets,
                                               .apply = differentiate_addition};
static const ct_gradient_rule assignment_rule = {.saves = saves_offsets,
                                                 .apply = differentiate_assignment};
static const ct_gradient_rule last_rule = {.saves = saves_offsets, .apply = differentiate_last};

static ct_status scatter_distinct(const ct_tensor *all, const ct_tensor *places,
                                  const ct_tensor *values) {
    ct_write write = {0};
    ct_status status = ct_overwrite_operand(values, all->dtype, &places->layout, &write.values);
    if (status == CT_OK)
        status = ct_overwrite_operand(places, CT_INT64, &places->layout, &write.offsets);
    if (status == CT_OK)
        status = ct_graph_write(&all->storage->value, &write);
    ct_value_release(write.values);
    ct_value_release(write.offsets);
    return status;
}

static ct_status scatter_sorted(const ct_tensor *all, const ct_tensor *places,
                                const ct_tensor *values, ct_op op) {
    ct_tensor distinct, totals;
    ct_status status = ct_scatter_resolve(all, places, values, op, &distinct, &totals);
    if (status == CT_OK)
        status = scatter_distinct(all, &distinct, &totals);
    ct_tensor_clear(&distinct);
    ct_tensor_clear(&totals);
    return status;
}

static ct_step_spec spec_of(ct_scatter_mode mode, ct_op op) {
    static const char *const names[CT_OP_COUNT] = {[CT_OP_ADD] = "add.at",
                                                   [CT_OP_MULTIPLY] = "multiply.at",
                                                   [CT_OP_MAXIMUM] = "maximum.at",
                                                   [CT_OP_MINIMUM] = "minimum.at"};
    if (mode == CT_SCATTER_COMBINE)
        return (ct_step_spec){.rule = op == CT_OP_ADD ? &addition_rule : NULL, .name = names[op]};
    return (ct_step_spec){.rule = mode == CT_SCATTER_LAST ? &last_rule : &assignment_rule,
                          .name = "indexed assignment"};
}

/* The `places` in `all` are the `offsets` from `start`. */
static ct_status scatter(const ct_tensor *all, const ct_tensor *places, const ct_tensor *offsets,
                         int64_t start, const ct_tensor *values, ct_scatter_mode mode, ct_op op) {
    ct_step *step = NULL;
    CT_TRY(ct_overwrite_step(all, spec_of(mode, op),
                             (ct_input[]){ct_input_tensor(values), ct_input_tensor(places)},
                             &step));
    ct_status status;
    if (mode == CT_SCATTER_UNIQUE)
        status = scatter_distinct(all, places, values);
    else if (mode == CT_SCATTER_LAST)
        status = ct_scatter_directly(all, offsets, start, values, CT_OP_COUNT);
    else if (ct_scatter_can_combine(all, ct_layout_size(&places->layout), op))
        status = ct_scatter_directly(all, offsets, start, values, op);
    else
        status = scatter_sorted(all, places, values, op);
    return ct_overwrite_finish(all, step, status);
}

ct_status ct_tensor_scatter(const ct_tensor *target, const ct_tensor *offsets,
                            const ct_tensor *values, ct_scatter_mode mode, ct_op op) {
    int64_t strides[CT_MAX_AXES];
    CT_TRY(ct_overwrite_check(target, values));
    if (!ct_layout_broadcast(&values->layout, &offsets->layout, strides))
        return CT_FAIL(
            CT_ERR_VALUE,
            "shape mismatch: values of shape %s could not be broadcast to the indexed shape %s",
            ct_shape_text(&values->layout).text, ct_shape_text(&offsets->layout).text);
    /* One value written twice to one place must still get that place's gradient once. */
    if (mode == CT_SCATTER_UNIQUE && ct_tape_tracks(values) &&
        (ct_layout_may_repeat(&values->layout) ||
         !ct_shape_equal(&values->layout, &offsets->layout)))
        mode = CT_SCATTER_LAST;
    ct_tensor all, places;
    CT_TRY(ct_tensor_locate(target, offsets, &all, &places));
    bool empty = !ct_layout_size(&places.layout) || !all.layout.shape[0];
    ct_status status =
        empty ? CT_OK : scatter(&all, &places, offsets, target->layout.offset, values, mode, op);
    ct_tensor_clear(&all);
    ct_tensor_clear(&places);
    return status;
}
