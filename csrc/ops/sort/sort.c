/* The sort primitive: the sorted values along the last axis, and their int64 indices. A gradient is
 * had in Python, by gathering at the indices. */
#include "ops/sort/device.h"
#include "ops/table.h"

static ct_sort sort_of(const ct_call *call) {
    const ct_array *input = call->inputs;
    int64_t length = input->layout.shape[input->layout.ndim - 1];
    return (ct_sort){.dtype = input->dtype,
                     .rows = ct_layout_size(&input->layout) / length,
                     .length = length,
                     .descending = call->attributes[CT_SORT_DESCENDING],
                     .key_bits = (int)call->attributes[CT_SORT_KEY_BITS],
                     .input = input->buffer,
                     .offset = input->layout.offset};
}

static ct_status infer(ct_call *call) {
    const ct_array *input = call->inputs;
    int axis = 0;
    CT_TRY(ct_axis_normalize(-1, input->layout.ndim, &axis));
    ct_call_add_result(call, input->dtype, &input->layout);
    ct_call_add_result(call, CT_INT64, &input->layout);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_sort sort = sort_of(call);
    return ct_sort_run(call->device, &sort, call->results[0].buffer, call->results[1].buffer);
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "along the last axis of %s", ct_shape_text(&call->inputs->layout).text);
}

const ct_primitive ct_sort_primitive = {
    .name = "sort",
    .attribute_count = CT_SORT_ATTRIBUTES,
    .optional_results = 1 << 0 | 1 << 1,
    .infer = infer,
    .run = run,
    .describe = describe,
};
