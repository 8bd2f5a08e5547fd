/* Kernels: compiled once per context, kept in memory and on disk, and launched by one function.
 *
 * Every source is built as OpenCL C 1.2 with correctly rounded float32 division where the device
 * has it, after a preamble that turns FP_CONTRACT off, enables doubles, and defines HAS_DOUBLE
 * (0 or 1) and PTX (the compute capability, or 0). Without doubles, literals are floats. */
#pragma once

#include "base/text.h"
#include "runtime/buffer.h"

/* No build option selects the PTX target sm_90a, which `wgmma` needs, and without it the compiler
 * rejects such instructions. So inline PTX hides each behind this comment marker. On compute
 * capability 90, a source that contains it is built, then its PTX is retargeted, rid of the
 * markers and built again. */
#define CT_HOPPER_MARKER "//sm_90a"

/* Lives as long as the device's context. */
typedef struct ct_kernel ct_kernel;

/* The kernel `name` of `source`, compiled unless the disk cache has it. Unlocks. */
ct_status ct_kernel_build(ct_device *device, const char *name, const char *source, ct_kernel **out);

/* The kernel `name` of the embedded `source`, after the `#define` lines that `format` prints.
 * Remembered by those three, so only a first use unlocks. Kernels of one text share a compile. */
ct_status ct_kernel_get(ct_device *device, ct_kernel **out, const char *name, const char *source,
                        const char *format, ...) __attribute__((format(printf, 5, 6)));

/* The most work-items that a group of this kernel may have. */
int ct_kernel_max_group_size(const ct_kernel *kernel);

/* `size` bytes at `data`, passed by value; or `size` bytes of local memory, if `data` is NULL; or,
 * if `size` is 0, `buffer`, which may be NULL. */
typedef struct {
    const void *data;
    size_t size;
    const ct_buffer *buffer;
} ct_argument;

#define CT_ARGUMENT(lvalue) ((ct_argument){.data = &(lvalue), .size = sizeof(lvalue)})
#define CT_ARGUMENT_BUFFER(pointer) ((ct_argument){.buffer = (pointer)})

typedef struct {
    const ct_argument *arguments;
    int argument_count;
    /* In work-items. Trailing zeros are unused; a zero `local[0]` lets the driver pick. */
    size_t global[3], local[3];
    /* For profiles, and to judge whether a wait may be long. The label is copied if kept. */
    const char *label;
    int64_t bytes, operations;
} ct_launch;

/* Queue one launch, unless `global[0]` is 0. Never unlocks. */
ct_status ct_kernel_launch(ct_device *device, ct_kernel *kernel, const ct_launch *launch);
