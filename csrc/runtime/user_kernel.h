/* Kernels that users write, with a description of their parameters. */
#pragma once

#include "runtime/kernel.h"

typedef enum {
    CT_SPACE_PRIVATE, /* passed by value */
    CT_SPACE_GLOBAL,
    CT_SPACE_CONSTANT,
    CT_SPACE_LOCAL,
} ct_address_space;

typedef struct {
    char name[128];
    char type[128]; /* as "uint" or "float4", without qualifiers or the pointer's star */
    ct_address_space space;
    bool is_const; /* a pointer that the kernel cannot write through */
} ct_parameter;

/* Like the kernel in it, this lives as long as the device's context. */
typedef struct {
    ct_kernel *kernel; /* for `ct_kernel_launch` */
    const ct_parameter *parameters;
    int parameter_count;
} ct_user_kernel;

/* The kernel `name` of `source`, compiled once for each context. CT_ERR_DEVICE carries the
 * compiler's log, with the line numbers of `source`; CT_ERR_VALUE means no such kernel, and
 * CT_ERR_TYPE a parameter that is an image or a sampler. Unlocks. */
ct_status ct_user_kernel_build(ct_device *device, const char *name, const char *source,
                               ct_user_kernel *out);
