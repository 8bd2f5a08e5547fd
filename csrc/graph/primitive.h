/* Primitives: the operations that cannot fuse. Each is a row of functions, defined in its own
 * folder of csrc/ops. The graph, the tape and the binding know a primitive only through its row. */
#pragma once

#include "base/layout.h"
#include "base/text.h"
#include "runtime/residency.h"

enum { CT_MAX_INPUTS = 8, CT_MAX_RESULTS = 4, CT_MAX_ATTRIBUTES = 24 };

/* An input or a result of a call. */
typedef struct {
    ct_buffer *buffer; /* borrowed; set only while the call runs */
    ct_dtype dtype;
    ct_layout layout;
} ct_array;

typedef struct ct_primitive ct_primitive;

/* One use of a primitive. */
typedef struct {
    const ct_primitive *primitive;
    ct_device *device;
    int input_count, result_count;
    int64_t attributes[CT_MAX_ATTRIBUTES]; /* whatever else it needs to know, such as an axis */
    /* While it runs: what stands in for an input's buffer and for the result's, or NULL. */
    struct ct_attachment *prologue, *epilogue;
    ct_array inputs[CT_MAX_INPUTS], results[CT_MAX_RESULTS];
} ct_call;

/* The work that a call can do inside its kernels: see fusion/attachment.h. Each attachment must
 * cost fewer additions for each element than its limit, which is 0 where the call takes none. */
typedef struct {
    int prologue_limit, epilogue_limit;
    int input;  /* that the prologue stands in for */
    bool waits; /* for the kernel that has them to compile, rather than run without them */
} ct_offer;

/* A limit that lets in any activation function. */
enum { CT_ATTACHMENT_LIMIT = 65 };

struct ct_primitive {
    const char *name;
    int attribute_count;
    /* Whether it reads inputs of any strides. If not, it gets them in row-major order. */
    bool takes_strides;
    /* Bit `i` if it can do without result `i`, whose buffer is then NULL when nothing wants it. */
    unsigned optional_results;

    /* Check the inputs and the attributes, and add each result with `ct_call_add_result`. */
    ct_status (*infer)(ct_call *call);
    /* Queue the kernels that fill the results, of which at least one is not empty. May unlock.
     * It is called again if a kernel needs smaller groups: see `ct_kernel_group_limit`. */
    ct_status (*run)(const ct_call *call);
    /* Its way on the host, or NULL for both. The first sets a job's `host_time`, `launches` and
     * `rounds_alike`, without the buffers. In the second they all have `data`; it never unlocks. */
    void (*estimate)(const ct_call *call, ct_job *job);
    ct_status (*run_on_host)(const ct_call *call);
    /* What `run` takes of elementwise work, or NULL for none. If not NULL there is one result.
     * Never unlocks. */
    ct_offer (*offer)(const ct_call *call);
    /* Append what `explain` says of the call, after the primitive's name. May unlock. */
    void (*describe)(const ct_call *call, ct_text *text);
    /* Its gradient, and what that saves. NULL if it has none, or gets one in Python. */
    const struct ct_gradient_rule *rule;
};

/* Add a row-major result of this shape. */
static inline void ct_call_add_result(ct_call *call, ct_dtype dtype, const ct_layout *shape) {
    ct_array *result = &call->results[call->result_count++];
    result->buffer = NULL;
    result->dtype = dtype;
    ct_layout_copy(&result->layout, shape);
    ct_layout_pack(&result->layout);
}

static inline int64_t ct_array_bytes(const ct_array *array) {
    return ct_layout_size(&array->layout) * ct_dtype_size(array->dtype);
}
