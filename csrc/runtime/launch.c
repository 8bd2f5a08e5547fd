/* Queuing a kernel. It keeps its arguments between launches, so only those that changed are set.
 *
 * A GPU that drives a display is reset if one launch holds it for long: after 640 ms, on some. So a
 * launch that may take long is queued in pieces, each a range of its groups along axis 0 or 1.
 * Groups do not depend on one another, and kernels/runtime/piece.cl gives each the number that it
 * has in the whole launch, so the result is the same. */
#include "runtime/block.h"
#include "runtime/kernel_cache.h"
#include "runtime/work.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Some drivers count a launch's work-items in 32 bits, and piece.cl counts groups in as many. */
#define MOST_ITEMS 0x1p31
#define MOST_GROUPS INT32_MAX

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

static cl_int bind_all(ct_kernel *kernel, const ct_launch *launch) {
    cl_int error = CL_SUCCESS;
    for (int i = 0; i < launch->argument_count && !error; i++) {
        const ct_argument *argument = &launch->arguments[i];
        error = argument->size ? bind_value(kernel, i, argument->data, argument->size)
                               : bind_buffer(kernel, i, argument->buffer);
    }
    return error;
}

/* A launch's sizes, with no zeros. Each piece takes `step` of the `groups` along `axis`. */
typedef struct {
    size_t global[3], local[3];
    int axis;
    int64_t groups, step;
    double length; /* of the whole */
} grid;

/* How many of the groups along the axis a piece may have. A piece that left compute units idle
 * would take no less time, so it has whole waves: a full-sized group for each of them. */
static int64_t choose_step(const ct_device_info *info, const grid *g, double items) {
    double group = (double)(g->local[0] * g->local[1] * g->local[2]);
    double wave = info->compute_units * (info->cpu_kernels ? group : fmax(group, 256));
    double timely = fmax(floor(items / fmax(g->length, 1) / wave), 1) * wave;
    double slice = items / (double)g->groups;
    return (int64_t)fmax(fmin(ceil(timely / slice), MOST_ITEMS / slice), 1);
}

static ct_status plan(const ct_device *device, const ct_kernel *kernel, const ct_launch *launch,
                      grid *g) {
    *g = (grid){.groups = 1, .step = 1, .length = ct_launch_length(device, launch)};
    double items = 1;
    for (int i = 0; i < 3; i++) {
        g->global[i] = launch->global[i] ? launch->global[i] : 1;
        g->local[i] = launch->local[i] ? launch->local[i] : 1;
        items *= (double)g->global[i];
    }
    if (kernel->from_user || (g->length <= 1 && items <= MOST_ITEMS))
        return CT_OK;

    for (int i = 0; i < 2; i++)
        if ((int64_t)(g->global[i] / g->local[i]) > g->groups) {
            g->groups = (int64_t)(g->global[i] / g->local[i]);
            g->axis = i;
        }
    if (g->groups >= MOST_GROUPS)
        return CT_FAIL(CT_ERR_VALUE, "this work needs too many work-groups: do it in parts");
    g->step = choose_step(&device->info, g, items);
    return CT_OK;
}

static cl_int enqueue(ct_kernel *kernel, const ct_launch *launch, const grid *g, int64_t first,
                      const ct_work *work) {
    cl_int error = first ? CL_SUCCESS : bind_all(kernel, launch);
    if (error)
        return error;
    if (g->step >= g->groups) {
        cl_uint dimensions = launch->global[2] ? 3 : launch->global[1] ? 2 : 1;
        return clEnqueueNDRangeKernel(work->queue, kernel->handle, dimensions, NULL, g->global,
                                      launch->local[0] ? g->local : NULL, 0, NULL, work->event);
    }
    size_t piece[] = {0, 0, (size_t)(2 * g->groups + g->axis)};
    piece[g->axis] = (size_t)first;
    size_t global[] = {g->global[0], g->global[1], g->global[2]};
    global[g->axis] = (size_t)ct_min(g->step, g->groups - first) * g->local[g->axis];
    return clEnqueueNDRangeKernel(work->queue, kernel->handle, 3, piece, global, g->local, 0, NULL,
                                  NULL);
}

static cl_int enqueue_all(ct_device *device, ct_kernel *kernel, const ct_launch *launch,
                          const grid *g, const ct_work *work) {
    double each = g->step < g->groups ? g->length * (double)g->step / (double)g->groups : g->length;
    cl_int error = CL_SUCCESS;
    for (int64_t first = 0; first < g->groups && !error; first += g->step) {
        if (first)
            ct_queue_count(device->queue, 0);
        error = ct_queue_pace(device->queue, work->queue, each);
        if (!error)
            error = enqueue(kernel, launch, g, first, work);
        if (ct_opencl_is_out_of_memory(error)) {
            ct_block_reclaim(device);
            error = enqueue(kernel, launch, g, first, work);
        }
    }
    return error;
}

double ct_launch_length(const ct_device *device, const ct_launch *launch) {
    enum {
        /* In a microsecond, on one compute unit. It is a tenth of what a laptop's GPU can do in
         * float32, which leaves room for float64 and for kernels that stall. */
        OPERATIONS = 20000,
        OPERATIONS_PER_BYTE = 16,
    };
    const ct_device_info *info = &device->info;
    if (!info->launch_microseconds)
        return 0;
    double cost = (double)launch->bytes * OPERATIONS_PER_BYTE + (double)launch->operations +
                  launch->hidden_operations;
    return cost / ((double)info->launch_microseconds * OPERATIONS * info->compute_units);
}

ct_status ct_kernel_launch(ct_device *device, ct_kernel *kernel, const ct_launch *launch) {
    if (launch->argument_count != kernel->argument_count)
        return CT_FAIL(CT_ERR_TYPE, "the kernel takes %d arguments, not %d", kernel->argument_count,
                       launch->argument_count);
    if (!launch->global[0])
        return CT_OK;
    CT_TRY(ct_kernel_check_group(device, kernel, launch));
    grid g;
    CT_TRY(plan(device, kernel, launch, &g));
    const ct_argument *end = launch->arguments + launch->argument_count;
    for (const ct_argument *argument = launch->arguments; argument < end; argument++)
        if (argument->buffer && !argument->buffer->on_device)
            CT_TRY(ct_buffer_send((ct_buffer *)argument->buffer));

    ct_work work = {
        .label = launch->label, .bytes = launch->bytes, .operations = launch->operations};
    CT_TRY(ct_work_begin(device, &work));
    cl_int error = enqueue_all(device, kernel, launch, &g, &work);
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
