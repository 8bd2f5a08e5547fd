#include "graph/scalars.h"

#include "fusion/host/scalar.h"

bool ct_value_peek(const ct_value *value, ct_dtype dtype, int64_t offset, ct_element *out) {
    if (value->buffer && value->buffer->data)
        *out = ct_scalar_load(dtype, value->buffer->data + offset * ct_dtype_size(dtype));
    else if (ct_value_is_constant(value) && dtype == value->dtype && value->device->info.uses_host)
        *out = value->operands[0].scalar;
    else if (ct_value_is_free(value) && dtype == value->dtype && value->device->info.uses_host)
        *out = (ct_element){.int64 = offset};
    else
        return false;
    return true;
}

static bool is_at_hand(const ct_value *value, int *steps) {
    enum { SHORT = 2048 };
    if (value->buffer)
        return value->buffer->data;
    for (int i = 0; i < value->operand_count; i++) {
        const ct_value *operand = value->operands[i].value;
        if (operand && (--*steps < 0 || !is_at_hand(operand, steps)))
            return false;
    }
    int64_t points = value->size;
    for (int axis = value->kept; axis < value->ndim; axis++)
        points *= value->shape[axis];
    return value->kind != CT_VALUE_CALL && value->kind != CT_VALUE_CUSTOM && points <= SHORT;
}

bool ct_value_is_at_hand(const ct_value *value) {
    return value->device->info.uses_host && is_at_hand(value, &(int){32});
}

bool ct_value_poke(ct_value *value, ct_dtype dtype, int64_t offset, const ct_element *element) {
    ct_buffer *buffer = value->buffer;
    if (value->references > 1 || !buffer || !ct_buffer_is_writable_on_host(buffer) ||
        (buffer->on_device && !value->device->info.is_coherent))
        return false;
    ct_scalar_store(dtype, element, buffer->data + offset * ct_dtype_size(dtype));
    ct_buffer_note_host_write(buffer);
    return true;
}

static bool is_uniform(const ct_operand *source, const ct_layout *layout) {
    if (ct_value_is_constant(source->value))
        return true;
    for (int axis = 0; axis < layout->ndim; axis++)
        if (source->at.strides[axis] && layout->shape[axis] > 1)
            return false;
    return true;
}

/* Returns whether it is now a scalar. */
static bool fold_source(const ct_device *device, ct_operand *source, const ct_layout *layout) {
    if (!source->value)
        return true;
    if (!is_uniform(source, layout) || !ct_device_rounds_like_host(device, source->dtype) ||
        !ct_device_rounds_like_host(device, source->cast) ||
        !ct_value_peek(source->value, source->dtype, source->at.offset, &source->scalar))
        return false;
    if (source->dtype != source->cast)
        source->scalar = ct_scalar_cast(source->scalar, source->dtype, source->cast);
    source->value = NULL;
    source->dtype = source->cast;
    return true;
}

void ct_recipe_fold(const ct_device *device, ct_recipe *recipe) {
    if (!device->info.uses_host || recipe->kind >= CT_VALUE_GATHER)
        return;
    ct_operand *sources = recipe->sources;
    int known = 0, count = recipe->source_count;
    for (int i = 0; i < count; i++)
        known += fold_source(device, &sources[i], recipe->layout);
    if (known < count || recipe->kind != CT_VALUE_APPLY ||
        !ct_device_rounds_like_host(device, sources[count - 1].cast))
        return;

    ct_element operands[3];
    for (int i = 0; i < count; i++)
        operands[i] = sources[i].scalar;
    sources->scalar = ct_scalar_apply(recipe->op, sources[count - 1].cast, operands);
    sources->dtype = sources->cast = recipe->dtype;
    recipe->kind = CT_VALUE_COPY;
    recipe->source_count = 1;
}
