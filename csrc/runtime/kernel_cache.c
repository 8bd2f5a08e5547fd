/* The programs of a context, found by their whole text, and their kernels, found by name. */
#include "runtime/kernel_cache.h"

#include "runtime/compiler.h"
#include "runtime/queue.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    cl_program handle;
    ct_map kernels;
} program;

static void destroy_kernel(void *record) {
    ct_kernel *kernel = record;
    for (int i = 0; i < kernel->argument_count; i++)
        free(kernel->bound[i].data);
    free(kernel->bound);
    free(kernel->parameters);
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
}

void ct_kernel_cache_destroy(void *record) {
    program *built = record;
    ct_map_clear(&built->kernels, destroy_kernel);
    clReleaseProgram(built->handle);
}

static ct_status find_program(ct_device *device, const ct_text *text, bool from_user,
                              program **out) {
    CT_TRY(ct_text_status(text));
    ct_map *programs = &device->queue->context->programs;
    if ((*out = ct_map_find(programs, text->data, text->length)))
        return CT_OK;
    cl_program handle = NULL;
    CT_TRY(ct_compiler_build(device, text->data, from_user, &handle));
    *out = ct_map_insert(programs, text->data, text->length, sizeof **out);
    if (*out && !(*out)->handle)
        (*out)->handle = handle;
    else
        clReleaseProgram(handle); /* no memory, or another thread was first */
    return *out ? CT_OK : CT_FAIL_HOST_MEMORY();
}

static ct_status create_kernel(ct_device *device, const program *built, const char *name,
                               ct_kernel *kernel) {
    cl_int error = CL_SUCCESS;
    cl_kernel handle = clCreateKernel(built->handle, name, &error);
    if (error == CL_INVALID_KERNEL_NAME)
        return CT_FAIL(CT_ERR_VALUE, "the source has no kernel named '%s'", name);
    CT_TRY(ct_opencl_check(error, "create a kernel", device->info.name));
    size_t group_size = 0;
    cl_uint count = 0;
    error = clGetKernelWorkGroupInfo(handle, device->queue->context->id, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof group_size, &group_size, NULL);
    if (!error)
        error = clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (!error && !(kernel->bound = calloc(count + 1, sizeof *kernel->bound)))
        error = CL_OUT_OF_HOST_MEMORY;
    if (error) {
        clReleaseKernel(handle);
        return ct_opencl_check(error, "create a kernel", device->info.name);
    }
    kernel->handle = handle;
    kernel->max_group_size = (int)group_size;
    kernel->argument_count = (int)count;
    return CT_OK;
}

ct_status ct_kernel_cache_get(ct_device *device, const char *name, const char *defines,
                              const char *source, bool from_user, ct_kernel **out) {
    CT_TRY(ct_queue_open(device));
    const ct_device_info *info = &device->info;
    ct_text text = {0};
    /* Nothing goes before a user's source, as NVIDIA's messages take no notice of `#line`. */
    if (!from_user)
        ct_text_printf(
            &text, "#pragma OPENCL FP_CONTRACT OFF\n%s#define HAS_DOUBLE %d\n#define PTX %d\n%s\n",
            info->has_double ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "",
            info->has_double, info->compute_capability, defines);
    ct_text_append(&text, source);
    program *built = NULL;
    ct_status status = find_program(device, &text, from_user, &built);
    ct_text_free(&text);
    CT_TRY(status);

    ct_kernel *kernel = ct_map_insert(&built->kernels, name, strlen(name), sizeof *kernel);
    if (!kernel)
        return CT_FAIL_HOST_MEMORY();
    if (!kernel->handle)
        CT_TRY(create_kernel(device, built, name, kernel));
    kernel->from_user = from_user;
    *out = kernel;
    return CT_OK;
}

ct_status ct_kernel_build(ct_device *device, const char *name, const char *source,
                          ct_kernel **out) {
    return ct_kernel_cache_get(device, name, "", source, false, out);
}

ct_status ct_kernel_get(ct_device *device, ct_kernel **out, const char *name, const char *source,
                        const char *format, ...) {
    /* An embedded source never moves, so its address stands for its text. */
    struct {
        const char *source;
        char text[4096]; /* the name, a zero, then the defines */
    } key;
    key.source = source;
    char *defines = stpcpy(key.text, name) + 1;
    size_t room = sizeof key.text - (size_t)(defines - key.text);
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(defines, room, format, arguments);
    va_end(arguments);
    if (length >= room)
        return CT_FAIL(CT_ERR_RUNTIME, "the defines of the kernel '%s' are too long", name);

    size_t key_size = (size_t)(defines + length - (char *)&key);
    ct_kernel **known = ct_map_insert(&device->queue->kernels, &key, key_size, sizeof(ct_kernel *));
    if (!known)
        return CT_FAIL_HOST_MEMORY();
    if (!*known)
        CT_TRY(ct_kernel_cache_get(device, name, defines, source, false, known));
    *out = *known;
    return CT_OK;
}

int ct_kernel_max_group_size(const ct_kernel *kernel) { return kernel->max_group_size; }
