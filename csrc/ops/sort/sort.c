/* The sort primitive: the sorted values along the last axis, and their int64 indices. Its gradient
 * is written in Python, as a gather at the indices. */
#include "ops/sort/order.h"
#include "ops/table.h"

Order ct_sort_order(const ct_sort *sort) {
    ct_dtype part = ct_dtype_real(sort->dtype);
    uint64_t top_bit = (uint64_t)1 << (8 * ct_dtype_size(part) - 1);
    uint64_t flip = sort->descending ? UINT64_MAX : 0;
    if (ct_dtype_is(part, CT_KIND_REAL))
        return (Order){top_bit, ct_dtype_infinity_bits(part), flip};
    return (Order){0, part == CT_BOOL ? 0 : UINT64_MAX,
                   ct_dtype_is(part, CT_KIND_SIGNED) ? flip ^ top_bit : flip};
}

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

static void estimate(const ct_call *call, ct_job *job) {
    /* A GPU takes three steps for each byte of a long row's keys.  */
    ct_sort sort = sort_of(call);
    int size = ct_dtype_size(sort.dtype);
    job->host_time = sort.rows * sort.length * (4 + size);
    job->launches = sort.length > 2048 ? 4 * size : 1;
    job->rounds_alike = true;
}

static ct_status run_on_host(const ct_call *call) {
    ct_sort sort = sort_of(call);
    return ct_sort_run_on_host(&sort, call->results[0].buffer, call->results[1].buffer);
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
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
