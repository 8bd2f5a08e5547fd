/* The two primitives behind `ct_tensor_compress`. One gives a mask's `ends`. The other takes the
 * mask, those and perhaps values, with the result's length as its attribute. */
#include "ops/table.h"

#include "kernels.h"
#include "ops/scan/device.h"
#include "runtime/kernel.h"

#include "base/opencl_c.h"

#define INLINE static inline __attribute__((always_inline))
#include "compress/blocks.cl"

static int64_t length_of(const ct_call *call) { return ct_layout_size(&call->inputs->layout); }

static ct_status launch(const ct_call *call, const char *name, const ct_argument *arguments,
                        int count, int64_t bytes) {
    const ct_device_info *info = &call->device->info;
    bool is_cpu = info->cpu_kernels || ct_kernel_group_limit(info) < GROUP;
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(call->device, &kernel, name, ct_cl_compress_compress, "#define CPU %d\n",
                         is_cpu));
    size_t local = is_cpu ? 1 : GROUP;
    int64_t groups = ct_min(ct_divide_up(length_of(call), BLOCK),
                            is_cpu ? 16 * (int64_t)info->compute_units : 1 << 20);
    return ct_kernel_launch(call->device, kernel,
                            &(ct_launch){arguments,
                                         count,
                                         {groups * local},
                                         {local},
                                         name,
                                         bytes,
                                         .operations = length_of(call)});
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "over %s", ct_shape_text(&call->inputs->layout).text);
}

static void add_vector(ct_call *call, ct_dtype dtype, int64_t length) {
    ct_layout shape;
    ct_layout_vector(&shape, length);
    ct_call_add_result(call, dtype, &shape);
}

/* ---- Counting. ---- */

static ct_status infer_ends(ct_call *call) {
    add_vector(call, CT_INT64, ct_divide_up(length_of(call), BLOCK));
    return CT_OK;
}

static ct_status count_on_device(const ct_call *call) {
    int64_t length = length_of(call);
    ct_scan scan = {CT_OP_ADD, CT_INT64, CT_INT64, 1, ct_divide_up(length, BLOCK), .inner = 1};
    CT_TRY(ct_buffer_allocate(call->device, call->results->buffer->size, &scan.input));
    ct_argument arguments[] = {CT_ARGUMENT_BUFFER(call->inputs->buffer), CT_ARGUMENT(length),
                               CT_ARGUMENT_BUFFER(scan.input)};
    ct_status status = launch(call, "count_mask", arguments, CT_COUNT(arguments), length);
    if (status == CT_OK)
        status = ct_scan_run(call->device, &scan, call->results->buffer);
    ct_buffer_release(scan.input);
    return status;
}

static void estimate_count(const ct_call *call, ct_job *job) {
    job->host_time = length_of(call) / 10;
    job->launches = 2;
    job->rounds_alike = true;
}

static ct_status count_on_host(const ct_call *call) {
    int64_t *ends = (int64_t *)call->results->buffer->data, length = length_of(call);
    for (int64_t first = 0, total = 0; first < length; first += BLOCK)
        *ends++ = total += count_block((const uchar *)call->inputs->buffer->data, first,
                                       ct_min(first + BLOCK, length));
    return CT_OK;
}

const ct_primitive ct_count_mask_primitive = {
    .name = "count_mask",
    .infer = infer_ends,
    .run = count_on_device,
    .estimate = estimate_count,
    .run_on_host = count_on_host,
    .describe = describe,
};

/* ---- Packing. ---- */

static int element_size(const ct_call *call) {
    return call->input_count > 2 ? ct_dtype_size(call->inputs[2].dtype) : POSITIONS;
}

static ct_status infer_packed(ct_call *call) {
    add_vector(call, call->inputs[call->input_count - 1].dtype, call->attributes[0]);
    return CT_OK;
}

static ct_status pack_on_device(const ct_call *call) {
    const ct_array *values = &call->inputs[call->input_count - 1];
    int32_t size = element_size(call);
    int64_t length = length_of(call), start = values->layout.offset * size;
    ct_argument arguments[] = {CT_ARGUMENT_BUFFER(call->inputs[0].buffer),
                               CT_ARGUMENT(length),
                               CT_ARGUMENT_BUFFER(call->inputs[1].buffer),
                               CT_ARGUMENT_BUFFER(values->buffer),
                               CT_ARGUMENT(start),
                               CT_ARGUMENT(size),
                               CT_ARGUMENT_BUFFER(call->results->buffer)};
    return launch(call, "compress", arguments, CT_COUNT(arguments),
                  length * (1 + size) + call->results->buffer->size);
}

static void estimate_packing(const ct_call *call, ct_job *job) {
    job->host_time = ct_min(length_of(call), length_of(call) / 8 + 8 * call->attributes[0]);
    job->launches = 1;
    job->rounds_alike = true;
}

static ct_status pack_on_host(const ct_call *call) {
    const ct_array *values = &call->inputs[call->input_count - 1];
    int size = element_size(call);
    for (int64_t block = 0; block * BLOCK < length_of(call); block++)
        pack_block((const uchar *)call->inputs[0].buffer->data,
                   (const int64_t *)call->inputs[1].buffer->data,
                   values->buffer->data + values->layout.offset * size, call->results->buffer->data,
                   block, size);
    return CT_OK;
}

const ct_primitive ct_compress_primitive = {
    .name = "compress",
    .attribute_count = 1,
    .infer = infer_packed,
    .run = pack_on_device,
    .estimate = estimate_packing,
    .run_on_host = pack_on_host,
    .describe = describe,
};
