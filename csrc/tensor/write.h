/* Writing to tensors, so that every earlier expression still sees the old elements. */
#pragma once

#include "tensor/elementwise.h"

/* `target[...] = source`, broadcast and cast. CT_ERR_OVERFLOW if a weak integer does not fit. */
ct_status ct_tensor_assign(const ct_tensor *target, const ct_input *source);

/* Realize `tensor` and hand over a reference to its storage's buffer, for a kernel that is not
 * ours. If `writing`, nothing else can see that buffer until the core next unlocks. */
ct_status ct_tensor_buffer(const ct_tensor *tensor, bool writing, ct_buffer **out);

/* Tell the tape that a kernel which writes to that buffer has been queued. */
ct_status ct_tensor_note_written(const ct_tensor *tensor);

/* As for writing, and from now on the storage keeps this `cl_mem`, which another library may use.
 */
ct_status ct_tensor_share(const ct_tensor *tensor, void **memory);

/* A tensor on another library's buffer. CT_ERR_VALUE if `layout` reaches outside it. */
ct_status ct_tensor_adopt(ct_buffer *buffer, ct_dtype dtype, const ct_layout *layout,
                          ct_tensor *out);

/* An assignment that takes over `source`, so that what only it read of the target needs no copy. */
ct_status ct_tensor_assign_over(const ct_tensor *target, ct_tensor *source);
