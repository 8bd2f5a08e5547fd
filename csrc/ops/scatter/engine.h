/* Scattering to places that may repeat, in place and without a sort, with the same bits on every
 * run and on the host. Private to this folder. */
#pragma once

#include "ops/search/host.h"
#include "ops/select/ranking.h"
#include "runtime/kernel.h"
#include "scatter/plan.cl"

enum { CT_SCATTER_KERNELS = 6, CT_SCATTER_BLOCK = 256 };

/* Its pointers are borrowed. */
typedef struct {
    ct_device *device;
    const char *label;
    double atomics_cost; /* of the next launch, in additions */
    int mode;            /* a SCATTER_ constant */
    /* Of the words that it works on: an element, or one part of a complex one. It is a float only
     * for a sum of floats, and otherwise an unsigned integer. */
    ct_dtype format;
    ct_dtype edge_dtype; /* or int64, if there are no edges */
    ct_buffer *target, *keys, *edges, *values;
    bool clears; /* the target first, which is then of words of at least 4 bytes */
    bool is_cpu; /* the kernels' shape */
    scatter_plan plan;
    ct_kernel *kernels[CT_SCATTER_KERNELS];
} ct_scatter;

/* Describe a scatter to `places` elements of `dtype`; its buffers are set later. `values` is NULL
 * to count. It and `keys` are as `ct_strided` takes them. `op` is add, maximum or minimum, or
 * CT_OP_COUNT to keep the last value. Complex numbers have no maximum or minimum here. */
void ct_scatter_start(ct_scatter *scatter, ct_device *device, int op, ct_dtype dtype,
                      int64_t places, const ct_array *keys, const ct_array *values);

/* As a primitive's `estimate`. */
void ct_scatter_estimate(const ct_scatter *scatter, ct_job *job);

/* Get all the kernels, before the target is touched. Unlocks. */
ct_status ct_scatter_prepare(ct_scatter *scatter);

/* Queue them; or do their work, with buffers that have their `data`. Never unlocks. */
ct_status ct_scatter_run(const ct_scatter *scatter, bool on_host);

/* ---- The two shapes, each for one word of every element. ---- */

ct_status ct_scatter_run_on_cpu(ct_scatter scatter, bool on_host);

/* For at most `ct_scatter_gpu_limit` elements. */
ct_status ct_scatter_run_on_gpu(ct_scatter scatter);
int64_t ct_scatter_gpu_limit(const ct_device *device);

/* The names of the GPU's kernels, with NULL for those that `scatter` has no use for. */
void ct_scatter_list_gpu_kernels(const ct_scatter *scatter, const char **names);

/* Launch `kernels[index]`, with `scratch` as its second argument. */
ct_status ct_scatter_launch(const ct_scatter *scatter, int index, const char *step, int64_t groups,
                            ct_buffer *scratch, int64_t bytes);

/* The bytes of the keys and the values. */
int64_t ct_scatter_input_bytes(const ct_scatter *scatter);

/* The host's loops for one format. */
typedef struct {
    /* The step that the plan names, as the CPU's kernel would make it. */
    void (*work)(const ct_scatter *scatter, void *rows);
    /* For floats: the sums that the GPU's kernels would make. False if memory is lacking. */
    bool (*add_in_fixed_point)(const ct_scatter *scatter);
} ct_scatter_loops;

extern const ct_scatter_loops CT_SIMD_DECLARE(ct_scatter_formats, [CT_DTYPE_COUNT]);
