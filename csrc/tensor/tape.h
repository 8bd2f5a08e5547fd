/* The tape: how each storage's elements came from tensors that require gradients.
 *
 * A step stands for a whole storage at one moment, and a link sees an earlier step through a
 * layout. So views need no steps of their own, and a write is just one more step. Links save
 * values, never storages, which is why a later write cannot spoil a gradient. */
#pragma once

#include "base/hooks.h"
#include "graph/value.h"
#include "tensor/elementwise.h"

/* Each kind's links, in order. */
typedef enum {
    CT_STEP_LEAF,
    CT_STEP_OPAQUE,  /* any; there is no rule */
    CT_STEP_APPLY,   /* the operands of `op`, computed in `dtype` */
    CT_STEP_COPY,    /* the source: cast, broadcast or on another device */
    CT_STEP_REDUCE,  /* the operand of `op` over `axes` */
    CT_STEP_SCAN,    /* the operand of `op` along the one axis in `axes` */
    CT_STEP_MATMUL,  /* two stacks of matrices */
    CT_STEP_GATHER,  /* the whole source, and offsets into it */
    CT_STEP_WRITE,   /* the whole storage before, the source, and the target's window */
    CT_STEP_SCATTER, /* the whole storage before, the values, and offsets; `op` is add, or none */
} ct_step_kind;

typedef struct ct_step ct_step;

typedef struct {
    ct_step *history; /* NULL if no gradient goes this way */
    ct_value *value;  /* NULL unless a rule needs it */
    bool is_number;
    ct_number number;
    ct_dtype dtype;
    int ndim;
    int64_t offset, *shape, *strides;
} ct_link;

struct ct_step {
    int64_t references;
    uint64_t serial, stamp; /* a step's serial is larger than those it links to */
    ct_device *device;      /* retained */
    ct_step_kind kind;
    const char *name;
    ct_op op;
    ct_dtype dtype;
    ct_axes axes;
    ct_tensor *gradient;     /* accumulated for `.grad`, over the whole storage; or NULL */
    const void *accumulator; /* stands for the thread that is adding to that; or NULL */
    ct_step *next;           /* while being freed */
    int64_t size;            /* the storage's elements */
    ct_link result;          /* a dense window on all of them; it has no history */
    int count;
    ct_link links[];
};

/* What an operation says of itself. */
typedef struct {
    ct_step_kind kind;
    const char *name; /* a literal */
    ct_op op;
    ct_dtype dtype;
    ct_axes axes;
    const ct_input *inputs;
    int count;
} ct_step_spec;

static inline bool ct_tensor_has_history(const ct_tensor *tensor) {
    return tensor->storage->history && !tensor->detached &&
           ct_dtype_is(tensor->dtype, CT_KINDS_INEXACT);
}

/* Whether what is computed from `tensor` now goes on the tape. */
static inline bool ct_tape_tracks(const ct_tensor *tensor) {
    return tensor && ct_tensor_has_history(tensor) && ct_hooks.is_recording();
}

/* A step, owned by the caller, for `result`, which shows its whole storage. May unlock. */
ct_status ct_step_create(const ct_step_spec *entry, const ct_tensor *result, ct_step **out);

static inline ct_step *ct_step_retain(ct_step *step) {
    if (step)
        step->references++;
    return step;
}

/* Accepts NULL. Frees a chain of any length without recursion. */
void ct_step_release(ct_step *step);

/* Call before `storage` parts with its history, after which nothing can read its `.grad`. If that
 * is itself on the tape, as after `x.grad[:1] += x[:1]`, it may hold the step that holds it. */
void ct_tape_abandon_gradient(const ct_storage *storage);

/* Give the new tensor `result` its history, if any input is tracked. Clears it on failure. */
ct_status ct_tape_record(const ct_step_spec *entry, ct_tensor *result);

void ct_link_layout(const ct_link *link, ct_layout *out);
