#include "graph/record.h"

#include "graph/cut.h"
#include "graph/realize.h"
#include "graph/scalars.h"

ct_status ct_graph_admit(ct_value *value) {
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i].value && value->operands[i].value->shared)
            return ct_graph_realize(&value, 1);
    /* Realizing leaves the depths above too large. A cut first brings them up to date. */
    for (value->depth = ct_value_depth(value); value->depth > CT_MAX_DEPTH;)
        CT_TRY(ct_graph_cut(value));
    return CT_OK;
}

static ct_status admit(ct_value **value) {
    ct_status status = ct_graph_admit(*value);
    if (status != CT_OK) {
        ct_value_release(*value);
        *value = NULL;
    }
    return status;
}

ct_status ct_graph_record(ct_device *device, const ct_recipe *recipe, ct_value **out) {
    int order[CT_MAX_AXES];
    int ndim = ct_value_order_axes(recipe->layout, ~(ct_axes)0, order);
    ct_recipe folded = *recipe;
    ct_recipe_fold(device, &folded);
    CT_TRY(ct_value_create(device, &folded, order, ndim, out));
    return admit(out);
}

/* `order` lists `kept` axes of the result and then the reduced ones. */
static ct_status reduce_in_order(ct_device *device, const ct_recipe *recipe, const int *order,
                                 int kept, int ndim, bool contiguous, int64_t total_size,
                                 ct_value **out) {
    ct_value *value = NULL;
    CT_TRY(ct_value_create(device, recipe, order, ndim, &value));
    int64_t rows = 1;
    for (int i = 0; i < kept; i++)
        rows *= value->shape[i];
    ct_strategy strategy = ct_strategy_choose(&device->info, rows, value->size / rows, contiguous);
    strategy.total_size = ct_max(total_size, value->size);
    value->kept = kept;
    value->size = rows * strategy.splits;
    value->detail->strategy = strategy;
    CT_TRY(admit(&value));
    if (strategy.splits == 1) {
        *out = value;
        return CT_OK;
    }

    /* A second reduction combines the partial results, and takes any epilogue. */
    ct_layout partials = {.ndim = 2, .shape = {rows, strategy.splits}};
    ct_operand source = {
        .value = value, .dtype = value->dtype, .cast = value->dtype, .at = {0, {1, rows}}};
    ct_recipe rest = {CT_VALUE_REDUCE, recipe->op, recipe->dtype, &partials, &source, 1};
    static const int in_order[] = {0, 1};
    bool single = rows == 1;
    ct_status status = reduce_in_order(device, &rest, in_order + single, !single, 2 - single,
                                       single, strategy.total_size, out);
    ct_value_release(value);
    return status;
}

ct_status ct_graph_reduce(ct_device *device, const ct_recipe *recipe, ct_axes axes,
                          ct_layout *result, ct_value **out) {
    const ct_layout *layout = recipe->layout;
    int walk[CT_MAX_AXES], order[CT_MAX_AXES], kept = 0;
    ct_layout_order(layout, &(const int64_t *){layout->strides}, 1, walk);
    ct_layout_copy(result, layout);
    bool contiguous = false;
    for (int i = 0; i < layout->ndim; i++) {
        if (layout->shape[walk[i]] == 1)
            continue;
        contiguous = ct_axes_has(axes, walk[i]);
        if (contiguous)
            result->shape[walk[i]] = 1;
        else
            order[kept++] = walk[i];
    }
    int ndim = kept;
    for (int i = 0; i < layout->ndim; i++)
        if (layout->shape[walk[i]] != result->shape[walk[i]])
            order[ndim++] = walk[i];
    ct_layout_pack_in_order(result, walk);
    return reduce_in_order(device, recipe, order, kept, ndim, contiguous, 0, out);
}
