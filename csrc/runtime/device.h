/* Devices: finding them, what they can do, and waiting for them.
 *
 * A handle owns one in-order queue and one buffer pool, so work on it needs no events. Nothing
 * touches the driver until a device is first asked for, and nothing is torn down at exit. */
#pragma once

#include "base/dtype.h"
#include "base/map.h"
#include "base/status.h"

typedef enum { CT_DEVICE_GPU, CT_DEVICE_CPU, CT_DEVICE_OTHER } ct_device_kind;

static inline const char *ct_device_kind_name(ct_device_kind kind) {
    return kind == CT_DEVICE_GPU ? "gpu" : kind == CT_DEVICE_CPU ? "cpu" : "other";
}

typedef enum { CT_JIT_AUTO, CT_JIT_ALWAYS, CT_JIT_NEVER } ct_jit_setting;
typedef enum { CT_MATMUL_AUTO, CT_MATMUL_CLBLAST, CT_MATMUL_PORTABLE } ct_matmul_setting;

/* Where a driver departs from the others. Only runtime/info.c tells drivers apart. */
typedef struct {
    bool makes_code_at_launch; /* PoCL, which also compiles one program at a time */
    bool understates_groups;   /* NVIDIA's gives 256 as the limit of every kernel */
    /* Mesa keeps a private variable in memory if its address is cast, which inlining in its front
     * end does to every struct; or if it is indexed in a loop that contains another. */
    bool spills_easily;
    bool spills_at_calls;     /* every GPU's but NVIDIA's keeps a function's frame in memory */
    bool crashes_on_networks; /* Intel's CPU compiler, in vectorising long ones of min and max */
    bool hides_double;        /* Mesa, on a GPU that has it, until a variable is set */
    bool miscompiles;         /* some releases of Mesa */
} ct_quirks;

/* Read when a handle is made, from the driver and from the CLTENSOR_ variables. */
typedef struct {
    char name[256], platform[256], driver[256];
    ct_device_kind kind;
    int index; /* in the list of all devices */
    int64_t memory, max_buffer_bytes;
    int64_t memory_limit;        /* CLTENSOR_MEMORY_LIMIT, or else `memory` */
    int64_t launch_microseconds; /* that a launch should stay within; 0 if nothing watches */
    int64_t local_bytes, argument_bytes;
    int compute_units;      /* the cores that each run whole groups; on Intel, its subslices */
    int max_group_size;     /* a kernel may have a lower limit: see runtime/kernel.h */
    int subgroup_width;     /* the most work-items that run in lockstep: 32, or 64 */
    int item_registers;     /* the 32-bit values that a work-item keeps unspilled: 128, or 256 */
    int float_lanes;        /* the native vector width, in floats */
    int compute_capability; /* NVIDIA's, as 90 for 9.0, where inline PTX may be used; else 0 */
    bool has_double;        /* and not disabled */
    bool has_long_atomics;  /* additions of 64 bits; disabled with doubles, as devices lack both */
    bool divides_exactly;   /* in float32 */
    bool rounds_exactly;    /* and keeps subnormals, so that float32 gets the host's bits */
    bool flushes;           /* kernels are asked to take subnormals for 0: CLTENSOR_DISABLE */
    bool shares_host_memory;
    bool is_coherent; /* and the host uses that memory in place, with no map */
    bool cpu_kernels; /* the kernel shape: CLTENSOR_KERNELS, or else by kind */
    bool fuses;
    bool uses_host; /* small work may run on the host: CLTENSOR_HOST and CLTENSOR_JIT are auto */
    ct_jit_setting jit;
    ct_matmul_setting matmul;
    ct_quirks quirks;
} ct_device_info;

/* Whether kernels must take their smaller tiles, so as not to spill. */
static inline bool ct_has_few_registers(const ct_device_info *info) {
    return info->item_registers < 256;
}

/* `live_bytes` counts bytes asked for; a live buffer's unused capacity counts as pooled. */
typedef struct {
    int64_t launches, host_runs, waits, compiles, bytes_to_device, bytes_to_host;
    int64_t live_bytes, pooled_bytes, peak_bytes;
} ct_stats;

typedef struct ct_device {
    int64_t references;
    ct_device_info info;
    ct_stats stats;
    struct ct_queue *queue; /* private to the runtime */

    /* Kept for the layers above, and zero at first. */

    struct ct_value *pending; /* graph: the values not computed yet */
    int64_t relief_bytes;     /* graph: live bytes at which to look for pinned inputs */
    /* ops: how many of the references are those of cached buffers, and what releases those. It is
     * called once no others are left, or the handle and its pool would outlive their users. */
    int64_t cached_buffers;
    void (*drop_cached_buffers)(struct ct_device *device);
    void *owner; /* binding: the object that stands for this handle, borrowed */
} ct_device;

/* Every device's first handle, borrowed for good; possibly none. Opens no context. */
ct_status ct_device_list(ct_device *const **list, int *count);

/* Borrow the device that `spec` names: an index, "gpu", "cpu", "gpu:1" or part of a name. NULL
 * means CLTENSOR_DEVICE, or else the best one. CT_ERR_NO_DEVICE says what to install. */
ct_status ct_device_find(const char *spec, ct_device **out);

/* What to install or register, if there is no device or NVIDIA's driver shows none; else NULL.
 * List the devices first. */
const char *ct_device_advice(void);

/* A new handle, owned by the caller, with a queue of its own in `device`'s context. */
ct_status ct_device_new_queue(ct_device *device, ct_device **out);

/* A new handle, owned by the caller, that retains and uses an in-order `cl_command_queue`. */
ct_status ct_device_from_queue(void *queue, ct_device **out);

/* Borrow the `cl_context`, `cl_command_queue` and `cl_device_id`. */
ct_status ct_device_handles(ct_device *device, void **context, void **queue, void **id);

static inline ct_device *ct_device_retain(ct_device *device) {
    device->references++;
    return device;
}
void ct_device_release(ct_device *device);

/* CT_ERR_TYPE, saying what to do instead, if the device cannot hold `dtype`. */
ct_status ct_device_check_dtype(const ct_device *device, ct_dtype dtype);

/* Whether arithmetic in `dtype` gives the host's bits. Float32 is the only type that OpenCL lets a
 * device round in its own way. */
static inline bool ct_device_rounds_like_host(const ct_device *device, ct_dtype dtype) {
    return device->info.rounds_exactly || ct_dtype_real(ct_dtypes[dtype].arithmetic) != CT_FLOAT32;
}

/* Wait until the queue is empty. Unlocks, and can be interrupted. */
ct_status ct_device_wait(ct_device *device);

/* Wait for the kernels that are being compiled for it. Unlocks, and can be interrupted. */
ct_status ct_device_finish_compiles(ct_device *device);

/* Wait, now and then, so that the launches in flight stay bounded. Unlocks when it does. */
ct_status ct_device_throttle(ct_device *device);

/* For the embedding program to call before the C library's exit handlers run. Those destroy the
 * compiler under any thread that is using it, so this waits for ours, and for a CPU driver's own.
 */
void ct_device_prepare_exit(void);
