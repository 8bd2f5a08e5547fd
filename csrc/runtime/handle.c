/* The life of a device handle. Live buffers hold it, so the last release finds them all gone. */
#include "runtime/handle.h"

#include "runtime/buffer.h"
#include "runtime/info.h"
#include "runtime/pool.h"
#include "runtime/queue.h"
#include "runtime/staging.h"
#include "runtime/work.h"

#include <stdlib.h>

typedef struct {
    ct_device device;
    ct_queue queue;
    ct_pool pool;
} handle;

ct_status ct_handle_new(cl_device_id id, cl_context context, int index, ct_device **out) {
    ct_device_info info;
    CT_TRY(ct_info_read(id, &info));
    info.index = index;
    ct_context *shared = NULL;
    CT_TRY(ct_context_get(id, context, info.name, &shared));
    handle *parts = calloc(1, sizeof *parts);
    if (!parts) {
        ct_context_drop(shared);
        return CT_FAIL_HOST_MEMORY();
    }
    parts->device = (ct_device){.references = 1, .info = info, .queue = &parts->queue};
    parts->queue = (ct_queue){.device = &parts->device,
                              .context = shared,
                              .next = shared->queues,
                              .pool = &parts->pool,
                              .transferring = CT_MUTEX_INITIALIZER};
    shared->queues = &parts->queue;
    *out = &parts->device;
    return CT_OK;
}

ct_status ct_device_new_queue(ct_device *device, ct_device **out) {
    CT_TRY(ct_queue_open(device));
    const ct_context *context = device->queue->context;
    return ct_handle_new(context->id, context->handle, device->info.index, out);
}

/* Where `id` is in the list of devices; -1 for one that is not, such as a sub-device. */
static ct_status find_index(cl_device_id id, int *index) {
    ct_device *const *devices = NULL;
    CT_TRY(ct_device_list(&devices, index));
    do
        --*index;
    while (*index >= 0 && devices[*index]->queue->context->id != id);
    return CT_OK;
}

ct_status ct_device_from_queue(void *queue, ct_device **out) {
    CT_TRY(ct_opencl_enter());
    cl_context context = NULL;
    cl_device_id id = NULL;
    cl_command_queue_properties properties = 0;
    cl_int error =
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    if (!error)
        error = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
    if (!error)
        error =
            clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    CT_TRY(ct_opencl_check(error, "adopt a queue", "its device"));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return CT_FAIL(CT_ERR_VALUE, "cannot adopt an out-of-order queue: make an in-order one");

    int index = 0;
    ct_device *device = NULL;
    CT_TRY(find_index(id, &index));
    CT_TRY(ct_handle_new(id, context, index, &device));
    ct_status status =
        ct_opencl_check(clRetainCommandQueue(queue), "adopt a queue", device->info.name);
    if (status != CT_OK) {
        ct_device_release(device);
        return status;
    }
    device->queue->handle = queue;
    device->queue->adopted = true;
    *out = device;
    return CT_OK;
}

ct_status ct_device_handles(ct_device *device, void **context, void **queue, void **id) {
    CT_TRY(ct_queue_open(device));
    *context = device->queue->context->handle;
    *queue = device->queue->handle;
    *id = device->queue->context->id;
    return CT_OK;
}

void ct_device_release(ct_device *device) {
    if (!device || --device->references > device->cached_buffers || ct_opencl_forked)
        return;
    if (device->cached_buffers) {
        device->drop_cached_buffers(device); /* whose last release comes back here */
        return;
    }
    ct_queue *queue = device->queue, **link = &queue->context->queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    ct_profile_discard(queue);
    ct_staging_destroy(queue);
    ct_buffer_empty_pool(device);
    ct_queue_close(queue);
    ct_context_drop(queue->context);
    ct_map_clear(&queue->kernels, NULL);

    free(device);
}

ct_status ct_device_check_dtype(const ct_device *device, ct_dtype dtype) {
    if (device->info.has_double || !ct_dtype_is_double(dtype))
        return CT_OK;
    return CT_FAIL(
        CT_ERR_TYPE, "%s has no %s: use %s, or choose a device that has it%s", device->info.name,
        ct_dtype_name(dtype), ct_dtype_name(dtype == CT_FLOAT64 ? CT_FLOAT32 : CT_COMPLEX64),
        device->info.quirks.hides_double ? " (Mesa may offer it with RUSTICL_FEATURES=fp64)" : "");
}
