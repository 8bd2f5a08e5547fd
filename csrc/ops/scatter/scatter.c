/* The kernel scatters only to distinct places. Repeats are resolved first by a stable sort of the
 * offsets, rather than by atomics, so that the result is the same on every run. */
#include "ops/scatter/scatter.h"

#include "graph/mutate.h"
#include "ops/table.h"
#include "tensor/call.h"
#include "tensor/formula.h"
#include "tensor/overwrite.h"
#include "tensor/rule.h"
#include "tensor/storage.h"
#include "tensor/view.h"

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
static ct_status differentiate_assignment(ct_backward *backward) {
    const ct_tensor *offsets = NULL;
    ct_tensor *zero = ct_backward_temporary(backward);
    CT_TRY(differentiate_addition(backward));
    if (!backward->gradients[0].wanted)
        return CT_OK;
    CT_TRY(ct_backward_input(backward, 2, &offsets));
    CT_TRY(ct_tensor_constant(backward->step->device, backward->g->dtype, &(ct_layout){0},
                              ct_number_integer(0), zero));
    return ct_tensor_scatter(backward->g, offsets, zero, CT_SCATTER_UNIQUE, CT_OP_ADD);
}

static const ct_gradient_rule addition_rule = {.saves = saves_offsets,
                                               .apply = differentiate_addition};
static const ct_gradient_rule assignment_rule = {.saves = saves_offsets,
                                                 .apply = differentiate_assignment};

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

/* The intermediates of a scatter with repeats. All but the first two are flat. */
enum {
    KEYS,
    TYPED,
    FLAT_KEYS,
    FLAT_VALUES,
    SORTED,
    ORDER,
    VALUES,
    POSITIONS,
    NEXT,
    PLACES,
    TOTALS,
    OLD,
    NEW,
    PART_COUNT
};

static ct_status flatten(const ct_tensor *tensor, ct_tensor *out) {
    return ct_tensor_reshape(tensor, &(ct_layout){.ndim = 1, .shape = {-1}}, CT_COPY_ALWAYS, out);
}

/* Sort the values by place. PLACES keeps the last of each run of equal places, and drops the rest.
 */
static ct_status sort_by_place(const ct_tensor *all, const ct_tensor *places,
                               const ct_tensor *values, ct_tensor *t) {
    int64_t capacity = all->layout.shape[0], count = ct_layout_size(&places->layout);
    ct_input bounds[] = {ct_input_tensor(places), ct_input_number(ct_number_integer(capacity))};
    CT_TRY(ct_formula_evaluate("where((p >= 0) & (p < n), p, n)", "pn", bounds, &t[KEYS]));
    CT_TRY(flatten(&t[KEYS], &t[FLAT_KEYS]));
    CT_TRY(ct_tensor_call(&ct_sort_primitive, &(const ct_tensor *){&t[FLAT_KEYS]}, 1,
                          (int64_t[]){false, ct_log2_up(capacity + 1)}, &t[SORTED], NULL));
    CT_TRY(ct_tensor_copy_as(values, all->dtype, &places->layout, &t[TYPED]));
    CT_TRY(flatten(&t[TYPED], &t[FLAT_VALUES]));
    CT_TRY(ct_tensor_gather(&t[FLAT_VALUES], &t[ORDER], &t[VALUES]));
    CT_TRY(
        ct_tensor_offsets(ct_tensor_device(all), &(ct_layout){1, 1, {count}, {1}}, &t[POSITIONS]));
    CT_TRY(ct_tensor_gather(&t[SORTED], &t[POSITIONS], &t[NEXT]));
    ct_input runs[] = {ct_input_tensor(&t[SORTED]), ct_input_tensor(&t[NEXT]),
                       ct_input_tensor(&t[POSITIONS]), ct_input_number(ct_number_integer(count)),
                       bounds[1]};
    return ct_formula_evaluate("where((s != t) | (i == c), s, n)", "sticn", runs, &t[PLACES]);
}

/* Combine each run of VALUES, and then its total with the element that is there, into NEW. */
static ct_status combine_runs(const ct_tensor *all, ct_op op, ct_tensor *t) {
    ct_dtype dtype = ct_dtypes[all->dtype].arithmetic;
    int64_t scan[] = {all->dtype == CT_BOOL && op == CT_OP_ADD ? CT_OP_MAXIMUM : op, 0, dtype};
    ct_tensor wide;
    CT_TRY(ct_tensor_pack(&t[VALUES], dtype, &wide));
    ct_status status = ct_tensor_call(&ct_scan_primitive, (const ct_tensor *[]){&wide, &t[SORTED]},
                                      2, scan, &t[TOTALS], NULL);
    ct_tensor_clear(&wide);
    CT_TRY(status);
    CT_TRY(ct_tensor_gather(all, &t[PLACES], &t[OLD]));
    CT_TRY(ct_tensor_apply(op, (ct_input[]){ct_input_tensor(&t[OLD]), ct_input_tensor(&t[TOTALS])},
                           NULL, &t[NEW]));
    ct_tensor_clear(&t[OLD]);
    /* Computed now, these no longer read the target, which then need not be copied. */
    return ct_tensor_realize(&(const ct_tensor *){&t[NEW]}, 1);
}

static ct_status scatter(const ct_tensor *all, const ct_tensor *places, const ct_tensor *values,
                         ct_scatter_mode mode, ct_op op, ct_tensor *t) {
    static const char *const names[CT_OP_COUNT] = {[CT_OP_MULTIPLY] = "multiply.at",
                                                   [CT_OP_MAXIMUM] = "maximum.at",
                                                   [CT_OP_MINIMUM] = "minimum.at"};
    ct_step_spec spec = {.rule = &assignment_rule, .name = "indexed assignment"};
    if (mode != CT_SCATTER_UNIQUE)
        CT_TRY(sort_by_place(all, places, values, t));
    if (mode == CT_SCATTER_LAST) {
        places = &t[PLACES];
        values = &t[VALUES];
    } else if (mode == CT_SCATTER_COMBINE) {
        CT_TRY(combine_runs(all, op, t));
        spec = op == CT_OP_ADD ? (ct_step_spec){.rule = &addition_rule, .name = "add.at"}
                               : (ct_step_spec){.name = names[op]};
    }
    ct_step *step = NULL;
    CT_TRY(ct_overwrite_step(
        all, spec, (ct_input[]){ct_input_tensor(values), ct_input_tensor(places)}, &step));
    bool combined = mode == CT_SCATTER_COMBINE;
    return ct_overwrite_finish(
        all, step,
        scatter_distinct(all, combined ? &t[PLACES] : places, combined ? &t[NEW] : values));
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
    ct_tensor all, places, parts[PART_COUNT];
    CT_TRY(ct_tensor_locate(target, offsets, &all, &places));
    for (int i = 0; i < PART_COUNT; i++)
        parts[i].storage = NULL;
    bool empty = !ct_layout_size(&places.layout) || !all.layout.shape[0];
    ct_status status = empty ? CT_OK : scatter(&all, &places, values, mode, op, parts);
    for (int i = 0; i < PART_COUNT; i++)
        ct_tensor_clear(&parts[i]);
    ct_tensor_clear(&all);
    ct_tensor_clear(&places);
    return status;
}
