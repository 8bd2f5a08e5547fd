/* The tape: how each storage's elements came from tensors that require gradients.
 *
 * A step stands for a whole storage at one moment, and a link sees an earlier step through a
 * layout. So views need no steps of their own, and a write is just one more step. Links save
 * values, never storages, which is why a later write cannot spoil a gradient.
 *
 * The tape knows no operation: each brings its own rule (rule.h). One with several results has one
 * step for itself, and one more for each result's storage. */
#pragma once

#include "base/hooks.h"
#include "graph/value.h"
#include "tensor/tensor.h"

typedef struct ct_step ct_step;
typedef struct ct_gradient_rule ct_gradient_rule;

/* An input or a result of a step. */
typedef struct {
    ct_step *history; /* NULL if no gradient goes this way */
    int result;       /* which of that step's results it sees */
    ct_value *value;  /* NULL unless the rule needs it */
    bool is_compact;  /* the value holds just the window's elements, in row-major order */
    bool is_number;
    ct_number number;
    ct_dtype dtype;
    int ndim;
    int64_t offset, *shape, *strides;
} ct_link;

struct ct_step {
    int64_t references;
    uint64_t serial, stamp;       /* a step's serial is larger than those it links to */
    ct_device *device;            /* retained */
    const ct_gradient_rule *rule; /* NULL for a leaf, and for an operation that has no gradient */
    const char *name;
    void *attributes; /* a copy of those in its spec */

    ct_tensor *gradient;     /* accumulated for `.grad`, over the whole storage; or NULL */
    const void *accumulator; /* stands for the thread that is adding to that; or NULL */
    ct_step *next;           /* while being freed */
    int appliers;            /* the backward passes that are in its rule now */

    int count, result_count;
    ct_link *results; /* each a dense window on a whole storage, with no history */
    ct_link links[];
};

/* What an operation says of itself. */
typedef struct {
    const ct_gradient_rule *rule;
    const char *name; /* a literal */
    const ct_input *inputs;
    int count;
    const void *attributes; /* whatever else the rule needs to know */
    size_t attribute_bytes;
} ct_step_spec;

static inline bool ct_step_is_leaf(const ct_step *step) { return step && !step->count; }

static inline bool ct_tensor_has_history(const ct_tensor *tensor) {
    return tensor->storage->history && !tensor->detached &&
           ct_dtype_is(tensor->dtype, CT_KINDS_INEXACT);
}

/* Whether what is computed from `tensor` now goes on the tape. */
static inline bool ct_tape_tracks(const ct_tensor *tensor) {
    return tensor && ct_tensor_has_history(tensor) && ct_hooks.is_recording();
}

/* Whether gradients pass through a view of `step`'s storage as `dtype`. Besides its own dtype, that
 * is so between complex numbers and their parts. */
static inline bool ct_step_allows_view(const ct_step *step, ct_dtype dtype) {
    return ct_dtype_real(step->results[0].dtype) == ct_dtype_real(dtype);
}

/* A step, owned by the caller, for `results`, each of which shows a whole storage. May unlock. */
ct_status ct_step_create(const ct_step_spec *spec, const ct_tensor *results, int result_count,
                         ct_step **out);

static inline ct_step *ct_step_retain(ct_step *step) {
    if (step)
        step->references++;
    return step;
}

/* Accepts NULL. Frees a chain of any length without recursion. */
void ct_step_release(ct_step *step);

/* Let go of all that the rule would read. If there was anything, applying it is then an error. */
void ct_step_forget(ct_step *step);

/* Make `history`, which may be NULL and is taken over, that of `storage`. */
void ct_storage_set_history(ct_storage *storage, ct_step *history);

/* Give the new tensors `results` their history, whatever the inputs. Clears them on failure. */
ct_status ct_tape_append(const ct_step_spec *spec, ct_tensor *results, int result_count);

/* The same, but only if some input is tracked. */
static inline ct_status ct_tape_record(const ct_step_spec *spec, ct_tensor *results,
                                       int result_count) {
    for (int i = 0; i < spec->count; i++)
        if (ct_tape_tracks(spec->inputs[i].tensor))
            return ct_tape_append(spec, results, result_count);
    return CT_OK;
}

/* Put on the tape that the new tensor `copy` holds the elements that `link` sees. */
ct_status ct_tape_append_copy(const ct_link *link, ct_tensor *copy);

void ct_link_layout(const ct_link *link, ct_layout *out);

int64_t ct_link_size(const ct_link *link);
