/* Fitting work-groups to kernels. A GPU that shares its registers among a group, as Adreno and Mali
 * do, allows a kernel that needs many of them fewer work-items than the device's limit. */
#include "runtime/kernel_cache.h"

#include <limits.h>

static _Thread_local int limit = INT_MAX;
static _Thread_local int refused_at; /* the limit of the kernel whose launch was just refused */

int ct_kernel_max_group_size(const ct_kernel *kernel) { return kernel->max_group_size; }

int ct_kernel_group_limit(const ct_device_info *info) {
    return (int)ct_min(info->max_group_size, limit);
}

ct_status ct_kernel_check_group(const ct_device *device, const ct_kernel *kernel,
                                const ct_launch *launch) {
    int64_t items = 1;
    for (size_t i = 0; i < CT_COUNT(launch->local); i++)
        items *= ct_max((int64_t)launch->local[i], 1);
    if (items <= kernel->max_group_size || kernel->from_user)
        return CT_OK;
    refused_at = kernel->max_group_size;
    return CT_FAIL(CT_ERR_DEVICE, "%s allows the kernel '%s' %d work-items in a group, not %d",
                   device->info.name, launch->label, kernel->max_group_size, (int)items);
}

ct_status ct_kernel_fit_groups(ct_status (*work)(const void *subject), const void *subject) {
    int outer_limit = limit;
    ct_status status;
    for (;; limit = refused_at) {
        refused_at = 0;
        status = work(subject);
        if (status != CT_ERR_DEVICE || !refused_at || refused_at >= limit)
            break;
    }
    limit = outer_limit;
    return status;
}
