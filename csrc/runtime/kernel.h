/* Kernels: compiled once per context, kept in memory and on disk, and launched by one function.
 *
 * Every source is built as OpenCL C 1.2 with correctly rounded float32 division where the device
 * has it, after a preamble that turns FP_CONTRACT off, enables doubles, and defines HAS_DOUBLE
 * (0 or 1) and PTX (the compute capability, or 0). Without doubles, literals are floats.
 * SPILLS_EASILY is defined for a driver that has that quirk. */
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

/* How to launch a kernel so that it does nothing: on one work-item, with `buffers` pointers to
 * CT_IDLE_LAUNCH_BYTES of zeros, and then `value_bytes` of zeros by value unless that is 0. */
typedef struct {
    const char *name; /* a literal */
    int buffers;
    size_t value_bytes;
} ct_idle_launch;

enum { CT_IDLE_LAUNCH_BYTES = 32 << 10 };

/* What a handle remembers of a kernel that has been asked for. Starts zeroed. */
typedef struct {
    ct_kernel *kernel; /* once it is ready */
    int64_t lost;      /* nanoseconds, for want of it */
    struct ct_module *module;
    bool is_uncached; /* the disk cache has been asked, and lacks it */
} ct_kernel_entry;

/* Borrow the entry under `key`, until the next unlock. NULL without memory. */
ct_kernel_entry *ct_kernel_find(ct_device *device, const void *key, size_t key_size);

/* How to make a kernel that is not in its entry yet. */
typedef struct {
    const char *name;
    void (*write)(const void *subject, ct_text *text); /* appends its source */
    const void *subject;
    ct_idle_launch warm_up; /* for a driver that makes code at the first launch, if it has a name */
} ct_kernel_recipe;

/* Set `*out`, and the entry too unless this had to unlock. A caller that can do without the kernel,
 * at a `loss` of so many nanoseconds, gets CT_DEFERRED instead of a wait, and then nothing has
 * unlocked. The kernel is compiled in the background once such losses would repay that. */
ct_status ct_kernel_obtain(ct_device *device, ct_kernel_entry *entry,
                           const ct_kernel_recipe *recipe, int64_t loss, ct_kernel **out);

/* Warn of a background compile that has been found to have failed, if any. May unlock. */
void ct_kernel_report_failure(void);

/* The loss that `ct_kernel_get` passes on, for this thread's present work. */
extern _Thread_local int64_t ct_kernel_fallback_loss;

/* The kernel `name` of the embedded `source`, after the `#define` lines that `format` prints.
 * Remembered by those three, so only a first use unlocks. Kernels of one text share a compile. */
ct_status ct_kernel_get(ct_device *device, ct_kernel **out, const char *name, const char *source,
                        const char *format, ...) CT_FORMAT(5);

/* The most work-items that a group of this kernel may have. A compiler may allow fewer than the
 * device does, which is known only once the kernel has been built. */
int ct_kernel_max_group_size(const ct_kernel *kernel);

/* The most work-items in a group that a primitive should plan for: the device's limit, or less
 * inside `ct_kernel_fit_groups`. */
int ct_kernel_group_limit(const ct_device_info *info);

/* Do `work`, which must be safe to repeat. If it fails because it launched a kernel with too large
 * a group, do it again with that kernel's limit as `ct_kernel_group_limit`. */
ct_status ct_kernel_fit_groups(ct_status (*work)(const void *subject), const void *subject);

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
    /* What slow operations, such as `exp` or an atomic, cost in additions beyond one each. */
    double hidden_operations;
} ct_launch;

/* The time that the launch's bytes and operations may take, as a multiple of what is safe under the
 * device's watchdog; 0 if it has none. A launch is cut only between groups, so a kernel whose
 * groups loop over the work should be given this many times as many. */
double ct_launch_length(const ct_device *device, const ct_launch *launch);

/* Queue one launch, unless `global[0]` is 0; in pieces, if it is long or has over 2^31 work-items
 * and is not a user's. If a piece fails, those before it still run. Never unlocks. */
ct_status ct_kernel_launch(ct_device *device, ct_kernel *kernel, const ct_launch *launch);
