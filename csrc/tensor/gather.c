#include "tensor/gather.h"

#include "tensor/rule.h"
#include "tensor/storage.h"

ct_status ct_tensor_locate(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *all,
                           ct_tensor *places) {
    all->storage = places->storage = NULL;
    CT_TRY(ct_tensor_check_use("indexing", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_tensor_check_use("indexing", offsets, ct_tensor_device(tensor)));
    if (!ct_dtype_is(offsets->dtype, CT_KINDS_INTEGER) || offsets->dtype == CT_UINT64)
        return CT_FAIL(CT_ERR_TYPE, "offsets must be of a dtype that int64 holds, not %s",
                       ct_dtype_name(offsets->dtype));
    ct_input start = {.number = ct_number_integer(tensor->layout.offset), .dtype = CT_INT64};
    if (!tensor->layout.offset && offsets->dtype == CT_INT64 && ct_tensor_is_whole(offsets))
        CT_TRY(ct_tensor_copy_as(offsets, CT_INT64, &offsets->layout, places));
    else
        CT_TRY(ct_tensor_apply(CT_OP_ADD, (ct_input[]){ct_input_tensor(offsets), start}, NULL,
                               places));
    ct_layout layout;
    ct_layout_vector(&layout, ct_tensor_capacity(tensor));
    ct_tensor_window(tensor, &layout, all);
    return CT_OK;
}

/* A gather's inputs are the whole source, and offsets into it. */
static bool saves_offsets(const ct_step *step, int input) {
    (void)step;
    return input == 1;
}

static ct_status differentiate(ct_backward *backward) {
    const ct_tensor *offsets = NULL;
    CT_TRY(ct_backward_input(backward, 1, &offsets));
    ct_tensor_alias(offsets, &backward->gradients->offsets);
    ct_tensor_alias(backward->g, &backward->gradients->values);
    return CT_OK;
}

static const ct_gradient_rule gather_rule = {.saves = saves_offsets, .apply = differentiate};

static ct_status gather(const ct_tensor *all, const ct_tensor *places, ct_tensor *out) {
    ct_device *device = ct_tensor_device(all);
    const ct_layout *layout = &places->layout;
    CT_TRY(ct_shape_check(layout, ct_dtype_size(all->dtype)));
    ct_operand sources[2] = {
        [1] = {.value = all->storage->value, .dtype = all->dtype, .cast = all->dtype}};
    ct_tensor_operand(places, CT_INT64, layout, &sources[0]);
    CT_TRY(all->layout.shape[0]
               ? ct_tensor_record(
                     device, &(ct_recipe){CT_VALUE_GATHER, 0, all->dtype, layout, sources, 2}, out)
               : ct_tensor_constant(device, all->dtype, layout, ct_number_integer(0), out));
    ct_input inputs[] = {ct_input_tensor(all), ct_input_tensor(places)};
    return ct_tape_record(&(ct_step_spec){&gather_rule, "indexing", inputs, .count = 2}, out, 1);
}

ct_status ct_tensor_gather(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *out) {
    ct_tensor all, places;
    out->storage = NULL;
    CT_TRY(ct_tensor_locate(tensor, offsets, &all, &places));
    ct_status status = gather(&all, &places, out);
    ct_tensor_clear(&all);
    ct_tensor_clear(&places);
    return status;
}
