/* Reverse-mode differentiation over the tape. */
#pragma once

#include "tensor/tensor.h"

bool ct_autograd_is_required(const ct_tensor *tensor);

/* Whether it is a leaf, or a view of one. */
bool ct_autograd_is_leaf(const ct_tensor *tensor);

/* Make `tensor` a leaf, or stop its being one. It may get a storage of its own. */
ct_status ct_autograd_require(ct_tensor *tensor, bool required);

/* The gradient accumulated so far; `out` stays empty if there is none. */
ct_status ct_autograd_get(const ct_tensor *tensor, ct_tensor *out);

/* Replace it, or forget it if `gradient` is NULL. */
ct_status ct_autograd_set(const ct_tensor *tensor, const ct_tensor *gradient);

/* Accumulate the gradient of `output` in `inputs`, or in every leaf if that is NULL. `seed` may be
 * NULL if `output` has one element. Unless it `retains_graph`, saved values are freed as the pass
 * goes. The caller has turned recording off. */
ct_status ct_autograd_backward(const ct_tensor *output, const ct_tensor *seed,
                               const ct_tensor *const *inputs, int count, bool retains_graph);

/* Fill `gradients` with one tensor for each input, on the tape if that is recording. */
ct_status ct_autograd_grad(const ct_tensor *output, const ct_tensor *seed,
                           const ct_tensor *const *inputs, int count, ct_tensor *gradients);

/* Whether `output` depends on a step older than `serial` other than through `inputs`. */
ct_status ct_autograd_find_other_source(const ct_tensor *output, const ct_tensor *const *inputs,
                                        int count, uint64_t serial, bool *found);

/* The sources of `output` are where the tape, followed back from it, first reaches a leaf or a step
 * older than `serial`. This gives a vector of zeros for each, with that step as its history. The
 * caller clears them, and frees the array even on failure. */
ct_status ct_autograd_find_sources(const ct_tensor *output, uint64_t serial, ct_tensor **sources,
                                   int *count);

/* As `ct_autograd_grad` for an output of one element, but nothing flows on from a source, even to
 * another. The gradients are not rounded, and unless the tape is recording they are computed now.
 */
ct_status ct_autograd_grad_of_sources(const ct_tensor *output, const ct_tensor *const *sources,
                                      int count, ct_tensor *gradients);
