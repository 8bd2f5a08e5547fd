/* The kernels, kept in a context. Private to the runtime. */
#pragma once

#include "runtime/kernel.h"
#include "runtime/opencl.h"

/* What an argument was last set to; all zeros before that. */
typedef struct {
    uint64_t buffer; /* its serial, or CT_NULL_BUFFER */
    void *data;
    size_t size;
} ct_bound_argument;

#define CT_NULL_BUFFER UINT64_MAX

struct ct_kernel {
    cl_kernel handle;
    int max_group_size, argument_count;
    bool from_user, has_run;
    ct_bound_argument *bound;
    void *parameters; /* of a user's kernel, once they have been read */
};

/* The kernel `name` of a user's `source`. Unlocks, unless the context has it. */
ct_status ct_kernel_cache_get_users(ct_device *device, const char *name, const char *source,
                                    ct_kernel **out);

/* CT_ERR_DEVICE if the launch's groups are too large for a kernel of ours. */
ct_status ct_kernel_check_group(const ct_device *device, const ct_kernel *kernel,
                                const ct_launch *launch);

/* Destroy a record of a context's map of modules. */
void ct_kernel_cache_destroy(void *record);
