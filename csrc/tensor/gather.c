/* The kernel scatters only to distinct places. Repeats are resolved first by a stable sort of the
 * offsets, rather than by atomics, so that the result is the same on every run. */
#include "tensor/gather.h"

#include "graph/mutate.h"
#include "tensor/formula.h"
#include "tensor/ordering.h"
#include "tensor/overwrite.h"
#include "tensor/storage.h"
#include "tensor/view.h"

/* A window on all of `tensor`'s storage, and the offsets as int64 into that. */
static ct_status make_absolute(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *all,
                               ct_tensor *places) {
    all->storage = places->storage = NULL;
    CT_TRY(ct_tensor_check_use("indexing", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_tensor_check_use("indexing", offsets, ct_tensor_device(tensor)));
    if (!ct_dtype_is(offsets->dtype, CT_KINDS_INTEGER) || offsets->dtype == CT_UINT64)
        return CT_FAIL(CT_ERR_TYPE, "offsets must be of a dtype that int64 holds, not %s",
                       ct_dtype_name(offsets->dtype));
    ct_input start = {.number = ct_number_integer(tensor->layout.offset), .dtype = CT_INT64};
    CT_TRY(ct_tensor_apply_fused(CT_OP_ADD, (ct_input[]){ct_input_tensor(offsets), start}, NULL,
                                 places));
    ct_tensor_window(tensor,
                     &(ct_layout){.ndim = 1, .shape = {ct_tensor_capacity(tensor)}, .strides = {1}},
                     all);
    return CT_OK;
}

static ct_status gather(const ct_tensor *all, const ct_tensor *places, ct_tensor *out) {
    ct_device *device = ct_tensor_device(all);
    const ct_layout *layout = &places->layout;
    CT_TRY(ct_tensor_check_new(device, all->dtype, layout));
    ct_operand sources[2] = {
        [1] = {.value = all->storage->value, .dtype = all->dtype, .cast = all->dtype}};
    ct_tensor_operand(places, CT_INT64, layout, &sources[0]);
    CT_TRY(all->layout.shape[0]
               ? ct_tensor_record(
                     device, &(ct_recipe){CT_VALUE_GATHER, 0, all->dtype, layout, sources, 2}, out)
               : ct_tensor_constant(device, all->dtype, layout, ct_number_integer(0), out));
    ct_input inputs[] = {ct_input_tensor(all), ct_input_tensor(places)};
    return ct_tape_record(
        &(ct_step_spec){.kind = CT_STEP_GATHER, .name = "indexing", .inputs = inputs, .count = 2},
        out);
}

ct_status ct_tensor_gather(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *out) {
    ct_tensor all, places;
    out->storage = NULL;
    CT_TRY(make_absolute(tensor, offsets, &all, &places));
    ct_status status = gather(&all, &places, out);
    ct_tensor_clear(&all);
    ct_tensor_clear(&places);
    return status;
}

void ct_tensor_note_bounds(const ct_tensor *indices, int64_t lowest, int64_t highest) {
    if (ct_tensor_is_whole(indices))
        indices->storage->bounds = (ct_bounds){true, indices->dtype, lowest, highest};
}

bool ct_tensor_is_known_within(const ct_tensor *indices, int64_t lowest, int64_t highest) {
    const ct_bounds *bounds = &indices->storage->bounds;
    return bounds->known && !indices->storage->value->shared && bounds->dtype == indices->dtype &&
           bounds->lowest >= lowest && bounds->highest <= highest;
}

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
    CT_TRY(ct_formula_evaluate("where(p >= 0 & p < n, p, n)", "pn", bounds, &t[KEYS]));
    CT_TRY(flatten(&t[KEYS], &t[FLAT_KEYS]));
    CT_TRY(ct_tensor_run_sort((ct_sort){.key_bits = ct_log2_up(capacity + 1)}, &t[FLAT_KEYS],
                              &t[SORTED], &t[ORDER]));
    CT_TRY(ct_tensor_copy_as(values, all->dtype, &places->layout, &t[TYPED]));
    CT_TRY(flatten(&t[TYPED], &t[FLAT_VALUES]));
    CT_TRY(ct_tensor_gather(&t[FLAT_VALUES], &t[ORDER], &t[VALUES]));
    CT_TRY(
        ct_tensor_offsets(ct_tensor_device(all), &(ct_layout){1, 1, {count}, {1}}, &t[POSITIONS]));
    CT_TRY(ct_tensor_gather(&t[SORTED], &t[POSITIONS], &t[NEXT]));
    ct_input runs[] = {ct_input_tensor(&t[SORTED]), ct_input_tensor(&t[NEXT]),
                       ct_input_tensor(&t[POSITIONS]), ct_input_number(ct_number_integer(count)),
                       bounds[1]};
    return ct_formula_evaluate("where(s != t | i == c, s, n)", "sticn", runs, &t[PLACES]);
}

/* Combine each run of VALUES, and then its total with the element that is there, into NEW. */
static ct_status combine_runs(const ct_tensor *all, ct_op op, ct_tensor *t) {
    ct_scan scan = {.op = all->dtype == CT_BOOL && op == CT_OP_ADD ? CT_OP_MAXIMUM : op,
                    .dtype = ct_dtypes[all->dtype].arithmetic,
                    .outer = 1,
                    .length = t[SORTED].layout.shape[0],
                    .inner = 1};
    ct_tensor wide;
    CT_TRY(ct_tensor_pack(&t[VALUES], scan.dtype, &wide));
    ct_status status = ct_tensor_run_scan(scan, &wide, &t[SORTED], &t[TOTALS]);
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
    ct_step_spec entry = {.kind = CT_STEP_SCATTER, .name = "indexed assignment", .op = CT_OP_COUNT};
    if (mode != CT_SCATTER_UNIQUE)
        CT_TRY(sort_by_place(all, places, values, t));
    if (mode == CT_SCATTER_LAST) {
        places = &t[PLACES];
        values = &t[VALUES];
    } else if (mode == CT_SCATTER_COMBINE) {
        CT_TRY(combine_runs(all, op, t));
        entry = op == CT_OP_ADD ? (ct_step_spec){CT_STEP_SCATTER, "add.at", .op = op}
                                : (ct_step_spec){CT_STEP_OPAQUE, .name = names[op]};
    }
    ct_step *step = NULL;
    CT_TRY(ct_overwrite_step(
        all, entry, (ct_input[]){ct_input_tensor(values), ct_input_tensor(places)}, &step));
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
    CT_TRY(make_absolute(target, offsets, &all, &places));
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
