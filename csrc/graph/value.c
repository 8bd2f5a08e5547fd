#include "graph/value.h"

#include <stdlib.h>
#include <string.h>

uint64_t ct_value_new_stamp(void) {
    static uint64_t last;
    return ++last;
}

static void attach(ct_edge *operand) {
    ct_value *value = ct_value_retain(operand->value);
    operand->previous = NULL;
    operand->next = value->readers;
    if (value->readers)
        value->readers->previous = operand;
    value->readers = operand;
    value->reader_count++;
}

static void detach(ct_edge *operand) {
    ct_value *value = operand->value;
    *(operand->previous ? &operand->previous->next : &value->readers) = operand->next;
    if (operand->next)
        operand->next->previous = operand->previous;
    value->reader_count--;
    ct_value_release(value);
}

void ct_pending_call_release(ct_pending_call *pending) {
    if (!--pending->references)
        free(pending);
}

static void drop_operands(ct_value *value) {
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i].value)
            detach(&value->operands[i]);
    value->operand_count = 0;
}

static void drop_recipe(ct_value *value) {
    if (value->kind == CT_VALUE_CALL) {
        value->detail->pending->results[value->op] = NULL;
        ct_pending_call_release(value->detail->pending);
    }
    if (value->previous || value->device->pending == value)
        *(value->previous ? &value->previous->next : &value->device->pending) = value->next;
    if (value->next)
        value->next->previous = value->previous;
    drop_operands(value);
}

void ct_value_release(ct_value *value) {
    if (!value || --value->references)
        return;
    if (value->buffer)
        ct_buffer_release(value->buffer);
    else
        drop_recipe(value);
    ct_device_release(value->device);
    if (value->label)
        free(value->label);
    free(value);
}

void ct_value_resolve(ct_value *value, ct_buffer *buffer) {
    value->buffer = buffer;
    value->depth = 0;
    drop_recipe(value);
}

void ct_value_redirect(ct_value *value, ct_value *holder, const ct_placement *at) {
    drop_operands(value);
    int64_t *strides = value->shape + value->ndim;
    value->kind = CT_VALUE_COPY;
    value->op = 0;
    value->ndim = value->kept;
    value->depth = value->operand_count = 1;
    value->computed = false;
    *value->operands = (ct_edge){.value = holder,
                                 .dtype = value->dtype,
                                 .cast = value->dtype,
                                 .offset = at->offset,
                                 .strides = strides,
                                 .reader = value};
    memcpy(strides, at->strides, (size_t)value->ndim * sizeof *strides);
    attach(value->operands);
}

/* A value with `extra` bytes after it. Copying a blank one is quicker than zeroing it in place. */
static ct_value *allocate(ct_device *device, ct_dtype dtype, size_t extra) {
    static ct_value blank = {.references = 1, .size = 1};
    ct_value *value = malloc(sizeof *value + extra);
    if (value) {
        *value = blank;
        value->device = ct_device_retain(device);
        value->dtype = dtype;
    }
    return value;
}

static void start_recipe(ct_value *value, ct_value_kind kind, int operand_count) {
    value->kind = kind;
    value->operand_count = operand_count;
    value->operands = (ct_edge *)(value + 1);
    value->shape = (int64_t *)(value->operands + operand_count);
    value->serial = ct_value_new_stamp();
}

ct_status ct_value_wrap(ct_buffer *buffer, ct_dtype dtype, ct_value **out) {
    if (!(*out = allocate(buffer->device, dtype, 0))) {
        ct_buffer_release(buffer);
        return CT_FAIL_HOST_MEMORY();
    }
    (*out)->buffer = buffer;
    (*out)->size = buffer->size / ct_dtype_size(dtype);
    (*out)->serial = ct_value_new_stamp();
    return CT_OK;
}

ct_status ct_value_scalar(ct_device *device, ct_dtype dtype, ct_element element, ct_value **out) {
    if (!(*out = allocate(device, dtype, sizeof(ct_edge))))
        return CT_FAIL_HOST_MEMORY();
    start_recipe(*out, CT_VALUE_COPY, 1);
    *(*out)->operands = (ct_edge){.dtype = dtype, .cast = dtype, .scalar = element, .reader = *out};
    return CT_OK;
}

int ct_value_order_axes(const ct_layout *layout, ct_axes axes, int *order) {
    int count = 0;
    for (int axis = 0; axis < layout->ndim; axis++) {
        if (layout->shape[axis] == 1 || !ct_axes_has(axes, axis))
            continue;
        int i = count++;
        for (; i > 0 && ct_abs(layout->strides[order[i - 1]]) < ct_abs(layout->strides[axis]); i--)
            order[i] = order[i - 1];
        order[i] = axis;
    }
    return count;
}

ct_status ct_value_create(ct_device *device, const ct_recipe *recipe, const int *order, int ndim,
                          ct_value **out) {
    /* One block: the value, its operands, its shape, their strides, and any detail. */
    size_t count = (size_t)recipe->source_count;
    ct_value *value =
        allocate(device, recipe->dtype,
                 count * sizeof(ct_edge) + (count + 1) * (size_t)ndim * sizeof(int64_t) +
                     (recipe->kind >= CT_VALUE_REDUCE ? sizeof *value->detail : 0));
    if (!value)
        return CT_FAIL_HOST_MEMORY();
    start_recipe(value, recipe->kind, recipe->source_count);
    value->op = recipe->op;
    value->ndim = value->kept = ndim;
    ct_edge *operands = value->operands;
    int64_t *numbers = value->shape;
    for (int i = 0; i < ndim; i++)
        value->size *= *numbers++ = recipe->layout->shape[order[i]];
    for (size_t k = 0; k < count; k++) {
        const ct_operand *source = &recipe->sources[k];
        operands[k] = (ct_edge){.value = source->value,
                                .dtype = source->dtype,
                                .cast = source->cast,
                                .strides = numbers,
                                .reader = value};
        if (!source->value) {
            operands[k].scalar = source->scalar;
            continue;
        }
        operands[k].start = recipe->kind == CT_VALUE_JOIN ? source->start : 0;
        operands[k].offset = source->at.offset;
        for (int i = 0; i < ndim; i++)
            *numbers++ = source->at.strides[order[i]];
        attach(&operands[k]);
    }
    value->detail = (void *)numbers;
    if (!ct_value_is_free(value)) {
        value->next = device->pending;
        if (device->pending)
            device->pending->previous = value;
        device->pending = value;
    }
    *out = value;
    return CT_OK;
}

void ct_value_set_label(ct_value *value, const char *label) {
    free(value->label);
    value->label = label ? strdup(label) : NULL;
}

bool ct_edge_is_slice(const ct_edge *operand) {
    const ct_value *reader = operand->reader;
    int64_t seen = 1;
    for (int i = 0; i < reader->ndim; i++) {
        bool is_cut = reader->kind == CT_VALUE_JOIN && i == (int)reader->op;
        seen *= !operand->strides[i] ? 1
                : is_cut             ? ct_piece_end(operand) - operand->start
                                     : reader->shape[i];
    }
    return seen < operand->value->size;
}

static bool comes_from_at_most(const ct_value *value, int64_t size, int steps) {
    if (!value || value->size <= size)
        return true;
    if (!steps || value->buffer || (value->kind != CT_VALUE_APPLY && value->kind != CT_VALUE_COPY))
        return false;
    for (int i = 0; i < value->operand_count; i++)
        if (!comes_from_at_most(value->operands[i].value, size, steps - 1))
            return false;
    return true;
}

bool ct_value_is_expansion(const ct_value *value) {
    return value->size >= 16 && comes_from_at_most(value, value->size / 16, 6);
}
