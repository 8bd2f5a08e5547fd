/* What primitives share in launching their kernels. */
#pragma once

#include "kernels.h"
#include "runtime/kernel.h"

/* The work-items in a group, for kernels in the GPU's shape. The CPU's have one. */
enum { CT_GROUP = 256 };

static inline bool ct_takes_cpu_shape(const ct_device *device) {
    return device->info.cpu_kernels || ct_kernel_group_limit(&device->info) < CT_GROUP;
}

static inline int ct_group_size(const ct_device *device) {
    return ct_takes_cpu_shape(device) ? 1 : CT_GROUP;
}

/* How many pieces a sum of so many `terms` needs on a GPU, at the least. A launch can be cut only
 * between groups, and one that took a tile through more terms might outlast a watchdog. */
static inline int64_t ct_fewest_pieces(const ct_device *device, int64_t terms) {
    return device->info.cpu_kernels ? 1 : ct_divide_up(terms, 1 << 17);
}

/* The format and the arguments that select `dtype` as T, in math/scalar.cl. */
#define CT_TYPE_DEFINES "#define KIND %d\n#define BITS %d\n"
#define CT_TYPE_VALUES(dtype) ct_dtypes[dtype].kind, 8 * ct_dtype_size(ct_dtype_real(dtype))

/* The name of the unsigned integer of `size` bytes. */
static inline const char *ct_word_name(int size) {
    return size == 1 ? "uchar" : size == 2 ? "ushort" : size == 4 ? "uint" : "ulong";
}

/* What the host passes for a buffer, which may be NULL, to the loops that stand in for a kernel. */
static inline void *ct_host_argument(const ct_buffer *buffer) {
    return buffer ? buffer->data : NULL;
}

/* Queue `groups` groups in the device's shape; `launch` gives all but the sizes. Never unlocks. */
static inline ct_status ct_launch_groups(ct_device *device, ct_kernel *kernel, int64_t groups,
                                         ct_launch launch) {
    launch.local[0] = ct_group_size(device);
    launch.global[0] = groups * launch.local[0];
    return ct_kernel_launch(device, kernel, &launch);
}
