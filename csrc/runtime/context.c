/* Contexts are opened on first use, which takes half a second on a GPU, and exist once each. */
#include "runtime/context.h"

#include "runtime/background.h"
#include "runtime/clblast.h"
#include "runtime/kernel_cache.h"
#include "runtime/queue.h"

#include <stdlib.h>

static ct_context *contexts;

ct_status ct_context_get(cl_device_id id, cl_context handle, const char *name, ct_context **out) {
    for (*out = contexts; handle && *out; *out = (*out)->next)
        if ((*out)->id == id && (*out)->handle == handle)
            return CT_OK;
    ct_context *context = malloc(sizeof *context);
    if (!context)
        return CT_FAIL_HOST_MEMORY();
    cl_int error = handle ? clRetainContext(handle) : CL_SUCCESS;
    if (error) {
        free(context);
        return ct_opencl_check(error, "retain a context", name);
    }
    *context = (ct_context){.id = id, .handle = handle, .next = contexts};
    *out = contexts = context;
    return CT_OK;
}

static cl_int create(ct_context *context) {
    cl_platform_id platform = NULL;
    cl_int error =
        clGetDeviceInfo(context->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    if (!error)
        context->handle = clCreateContext(properties, 1, &context->id, NULL, NULL, &error);
    return error;
}

ct_status ct_context_open(ct_context *context, const char *name) {
    static ct_mutex opening = CT_MUTEX_INITIALIZER;
    if (context->handle)
        return CT_OK;
    ct_mutex_lock(&opening);
    cl_int error = context->handle ? CL_SUCCESS : create(context);
    ct_mutex_unlock(&opening);
    return ct_opencl_check(error, "open a context", name);
}

void ct_context_drop(ct_context *context) {
    if (context->queues)
        return;
    ct_context **link = &contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    ct_map_clear(&context->modules, ct_kernel_cache_destroy);
    if (context->handle) {
        ct_clblast_forget();
        clReleaseContext(context->handle);
    }
    free(context);
}

void ct_device_prepare_exit(void) {
    if (!ct_opencl_forked)
        ct_build_stop_all();
    for (ct_context *context = contexts; context && !ct_opencl_forked; context = context->next)
        for (ct_queue *queue = context->queues; queue; queue = queue->next)
            if (queue->device->info.kind == CT_DEVICE_CPU)
                ct_queue_finish(queue);
}
