/* Gradient rules. Each stands beside its operation, and is written in ordinary ops, which fuse and
 * go on the tape if it is recording. So every rule can be differentiated in turn.
 *
 * The gradient of a complex number is that of its real part plus i times that of its imaginary
 * part, as in PyTorch. That of a 16-bit float is a float32 until it reaches a `.grad`. */
#pragma once

#include "tensor/tape.h"

/* What a rule gives one input. */
typedef struct {
    bool wanted;
    /* In the input's shape or a broadcast of it, and in any dtype. Left empty, it counts as 0. */
    ct_tensor values;
    /* Or else, if these are set, in their shape: where in the input's storage to add each value. */
    ct_tensor offsets;
} ct_gradient;

enum { CT_MAX_TEMPORARIES = 16 };

/* One rule at work. */
typedef struct {
    ct_step *step;
    ct_tensor *g;           /* the gradient of each result; the rule may write to these */
    ct_gradient *gradients; /* one for each input, to be filled where it is wanted */
    int used;
    ct_tensor temporaries[CT_MAX_TEMPORARIES];
} ct_backward;

/* In place of an input's number, for `saves`. */
enum { CT_RESULTS = -1 };

struct ct_gradient_rule {
    /* Whether `apply` will read the value of an input, or those of the results. An input wants a
     * gradient if its link has a history. NULL if the rule reads none. */
    bool (*saves)(const ct_step *step, int input);
    ct_status (*apply)(ct_backward *backward);
    /* For a rule whose attributes hold a reference. Neither may unlock. */
    void (*retain)(void *attributes), (*release)(void *attributes);
};

/* The rule of whatever only copies its one input: cast, broadcast or to another device. */
extern const ct_gradient_rule ct_copy_rule;

/* The dtype in which the gradient of `dtype` is computed. */
static inline ct_dtype ct_gradient_dtype(ct_dtype dtype) {
    return ct_dtype_is(dtype, CT_KIND_REAL) ? ct_dtypes[dtype].arithmetic : dtype;
}

/* An empty tensor, which is cleared when the rule is done. */
static inline ct_tensor *ct_backward_temporary(ct_backward *backward) {
    assert(backward->used < CT_MAX_TEMPORARIES);
    backward->temporaries[backward->used].storage = NULL;
    return &backward->temporaries[backward->used++];
}

/* Borrow a saved input or result, with the history that it had. */
ct_status ct_backward_input(ct_backward *backward, int input, const ct_tensor **out);
ct_status ct_backward_result(ct_backward *backward, int result, const ct_tensor **out);

/* Replace the borrowed `*tensor` with one of `dtype`. */
ct_status ct_backward_cast(ct_backward *backward, const ct_tensor **tensor, ct_dtype dtype);
