/* Queuing a kernel. It keeps its arguments between launches, so only those that changed are set. */
#include "runtime/block.h"
#include "runtime/kernel_cache.h"
#include "runtime/work.h"

#include <stdlib.h>
#include <string.h>

/* Buffers are compared by serial, as a driver reuses the address of a released `cl_mem`. */
static cl_int bind_buffer(ct_kernel *kernel, int index, const ct_buffer *buffer) {
    ct_bound_argument *bound = &kernel->bound[index];
    uint64_t serial = buffer ? buffer->device_block->serial : CT_NULL_BUFFER;
    if (bound->buffer == serial)
        return CL_SUCCESS;
    cl_mem memory = buffer ? ct_buffer_memory(buffer) : NULL;
    cl_int error = clSetKernelArg(kernel->handle, (cl_uint)index, sizeof(cl_mem), &memory);
    bound->buffer = error ? 0 : serial;
    return error;
}

/* A given argument is always a value or, with no `data`, always local memory. */
static cl_int bind_value(ct_kernel *kernel, int index, const void *data, size_t size) {
    ct_bound_argument *bound = &kernel->bound[index];
    if (bound->size == size && (!data || !memcmp(bound->data, data, size)))
        return CL_SUCCESS;
    if (data && bound->size != size) {
        free(bound->data);
        bound->data = malloc(size);
    }
    cl_int error = data && !bound->data
                       ? CL_OUT_OF_HOST_MEMORY
                       : clSetKernelArg(kernel->handle, (cl_uint)index, size, data);
    bound->size = error ? 0 : size;
    if (data && !error)
        memcpy(bound->data, data, size);
    return error;
}

static cl_int enqueue(ct_kernel *kernel, const ct_launch *launch, const ct_work *work) {
    for (int i = 0; i < launch->argument_count; i++) {
        const ct_argument *argument = &launch->arguments[i];
        cl_int error = argument->size ? bind_value(kernel, i, argument->data, argument->size)
                                      : bind_buffer(kernel, i, argument->buffer);
        if (error)
            return error;
    }
    cl_uint dimensions = launch->global[2] ? 3 : launch->global[1] ? 2 : 1;
    size_t local[3];
    for (int i = 0; i < 3; i++)
        local[i] = launch->local[i] ? launch->local[i] : 1;
    return clEnqueueNDRangeKernel(work->queue, kernel->handle, dimensions, NULL, launch->global,
                                  launch->local[0] ? local : NULL, 0, NULL, work->event);
}

ct_status ct_kernel_launch(ct_device *device, ct_kernel *kernel, const ct_launch *launch) {
    if (launch->argument_count != kernel->argument_count)
        return CT_FAIL(CT_ERR_TYPE, "the kernel takes %d arguments, not %d", kernel->argument_count,
                       launch->argument_count);
    if (!launch->global[0])
        return CT_OK;
    CT_TRY(ct_kernel_check_group(device, kernel, launch));
    const ct_argument *end = launch->arguments + launch->argument_count;
    for (const ct_argument *argument = launch->arguments; argument < end; argument++)
        if (argument->buffer && !argument->buffer->on_device)
            CT_TRY(ct_buffer_send((ct_buffer *)argument->buffer));

    ct_work work = {
        .label = launch->label, .bytes = launch->bytes, .operations = launch->operations};
    CT_TRY(ct_work_begin(device, &work));
    cl_int error = enqueue(kernel, launch, &work);
    if (ct_opencl_is_out_of_memory(error)) {
        ct_block_reclaim(device);
        error = enqueue(kernel, launch, &work);
    }
    /* A first launch may make machine code, so a wait for it must be one that Ctrl-C can end. */
    if (kernel->from_user || (!kernel->has_run && device->info.kind == CT_DEVICE_CPU))
        ct_queue_count(device->queue, CT_COST_UNKNOWN);
    kernel->has_run = true;
    ct_status status =
        ct_work_end(device, &work, ct_opencl_check(error, "launch a kernel", device->info.name));
    for (const ct_argument *argument = launch->arguments; argument < end; argument++)
        if (argument->buffer)
            ct_buffer_note_use(argument->buffer);
    return status;
}
