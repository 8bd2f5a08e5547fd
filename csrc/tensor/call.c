#include "tensor/call.h"

#include <string.h>

#include "graph/call.h"
#include "graph/realize.h"
#include "tensor/storage.h"
#include "tensor/tape.h"

static ct_status make_results(const ct_call *call, const ct_tensor *inputs, ct_tensor *results) {
    ct_value *operands[CT_MAX_INPUTS], *values[CT_MAX_RESULTS];
    for (int i = 0; i < call->input_count; i++) /* which `infer` leaves as it was */
        operands[i] = inputs[i].storage->value; // NOLINT(clang-analyzer-core.NullDereference)
    CT_TRY(ct_graph_call(call, operands, values));

    ct_status status = CT_OK;
    for (int i = 0; i < call->result_count; i++) {
        const ct_array *result = &call->results[i];
        results[i].storage = NULL;
        if (status == CT_OK && !values[i])
            status = ct_graph_allocate(call->device, result->dtype, 0, &values[i]);
        if (status == CT_OK)
            status = ct_tensor_wrap(values[i], result->dtype, &result->layout, &results[i]);
        else
            ct_value_release(values[i]);
    }
    for (int i = 0; i < call->result_count && status != CT_OK; i++)
        ct_tensor_clear(&results[i]);
    return status;
}

static ct_status record(ct_call *call, const ct_tensor *inputs, ct_tensor *results) {
    const ct_primitive *primitive = call->primitive;
    ct_input links[CT_MAX_INPUTS];
    for (int i = 0; i < call->input_count; i++) {
        links[i] = ct_input_tensor(&inputs[i]);
        call->inputs[i].buffer = NULL;
        call->inputs[i].dtype = inputs[i].dtype;
        ct_layout_copy(&call->inputs[i].layout, &inputs[i].layout);
    }
    CT_TRY(primitive->infer(call));
    for (const ct_array *result = call->results; result < call->results + call->result_count;
         result++) {
        CT_TRY(ct_device_check_dtype(call->device, result->dtype));
        CT_TRY(ct_shape_check(&result->layout, ct_dtype_size(result->dtype)));
    }
    CT_TRY(make_results(call, inputs, results));
    ct_step_spec spec = {
        primitive->rule,   primitive->name,  links,
        call->input_count, call->attributes, primitive->attribute_count * sizeof(int64_t)};
    return ct_tape_record(&spec, results, call->result_count);
}

ct_status ct_tensor_call(const ct_primitive *primitive, const ct_tensor *const *inputs, int count,
                         const int64_t *attributes, ct_tensor *results, int *result_count) {
    ct_call call;
    ct_tensor prepared[CT_MAX_INPUTS];
    call.primitive = primitive;
    call.device = ct_tensor_device(inputs[0]);
    call.input_count = call.result_count = 0;
    if (primitive->attribute_count)
        memcpy(call.attributes, attributes, primitive->attribute_count * sizeof(int64_t));
    results->storage = NULL;

    ct_status status = CT_OK;
    while (status == CT_OK && call.input_count < count) {
        const ct_tensor *input = inputs[call.input_count];
        ct_tensor *own = &prepared[call.input_count++];
        own->storage = NULL;
        status = ct_tensor_check_use(primitive->name, input, call.device);
        if (status == CT_OK && primitive->takes_strides)
            ct_tensor_alias(input, own);
        else if (status == CT_OK)
            status = ct_tensor_pack(input, input->dtype, own);
    }
    if (status == CT_OK)
        status = record(&call, prepared, results);
    for (int i = 0; i < call.input_count; i++)
        ct_tensor_clear(&prepared[i]);
    if (result_count)
        *result_count = call.result_count;
    return status;
}
