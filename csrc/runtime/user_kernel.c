/* Reading a kernel's parameters from the driver. */
#include "runtime/user_kernel.h"

#include "runtime/kernel_cache.h"
#include "runtime/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static ct_status read_parameter(const ct_device *device, cl_kernel kernel, cl_uint index,
                                ct_parameter *out) {
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    const struct {
        cl_kernel_arg_info what;
        void *value;
        size_t size;
    } queries[] = {
        {CL_KERNEL_ARG_NAME, out->name, sizeof out->name},
        {CL_KERNEL_ARG_TYPE_NAME, out->type, sizeof out->type},
        {CL_KERNEL_ARG_ADDRESS_QUALIFIER, &space, sizeof space},
        {CL_KERNEL_ARG_TYPE_QUALIFIER, &qualifiers, sizeof qualifiers},
    };
    for (size_t i = 0; i < CT_COUNT(queries); i++)
        CT_TRY(ct_opencl_check(clGetKernelArgInfo(kernel, index, queries[i].what, queries[i].size,
                                                  queries[i].value, NULL),
                               "read a kernel's parameters", device->info.name));
    size_t length = strcspn(out->type, "*");
    bool pointer = out->type[length];
    while (length && out->type[length - 1] == ' ')
        length--;
    out->type[length] = '\0';
    out->space = space == CL_KERNEL_ARG_ADDRESS_GLOBAL     ? CT_SPACE_GLOBAL
                 : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? CT_SPACE_CONSTANT
                 : space == CL_KERNEL_ARG_ADDRESS_LOCAL    ? CT_SPACE_LOCAL
                                                           : CT_SPACE_PRIVATE;
    out->is_const = out->space == CT_SPACE_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    if (!pointer && (out->space != CT_SPACE_PRIVATE || !strcmp(out->type, "sampler_t")))
        return CT_FAIL(CT_ERR_TYPE, "the parameter '%s' has the type %s, which is not supported",
                       out->name, out->type);
    return CT_OK;
}

/* PoCL would abort at the launch. Until an argument is set, only the kernel's own arrays count. */
static ct_status check_local_arrays(const ct_device *device, const ct_kernel *kernel) {
    cl_ulong bytes = 0;
    cl_int error = clGetKernelWorkGroupInfo(kernel->handle, device->queue->context->id,
                                            CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    CT_TRY(ct_opencl_check(error, "read a kernel's local memory", device->info.name));
    if ((int64_t)bytes <= device->info.local_bytes)
        return CT_OK;
    return CT_FAIL(CT_ERR_VALUE,
                   "the kernel declares %" PRId64 " bytes of local memory, but %s has %" PRId64,
                   (int64_t)bytes, device->info.name, device->info.local_bytes);
}

static ct_status read_parameters(const ct_device *device, ct_kernel *kernel) {
    CT_TRY(check_local_arrays(device, kernel));
    ct_parameter *parameters = calloc((size_t)kernel->argument_count + 1, sizeof *parameters);
    if (!parameters)
        return CT_FAIL_HOST_MEMORY();
    ct_status status = CT_OK;
    for (int i = 0; i < kernel->argument_count && status == CT_OK; i++)
        status = read_parameter(device, kernel->handle, (cl_uint)i, &parameters[i]);
    if (status == CT_OK)
        kernel->parameters = parameters;
    else
        free(parameters);
    return status;
}

ct_status ct_user_kernel_build(ct_device *device, const char *name, const char *source,
                               ct_user_kernel *out) {
    ct_kernel *kernel = NULL;
    CT_TRY(ct_kernel_cache_get_users(device, name, source, &kernel));
    if (!kernel->parameters)
        CT_TRY(read_parameters(device, kernel));
    *out = (ct_user_kernel){kernel, kernel->parameters, kernel->argument_count};
    return CT_OK;
}
