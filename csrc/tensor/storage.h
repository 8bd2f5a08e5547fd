/* What the files of this layer, and autograd, share: going between tensors and values. */
#pragma once

#include "graph/value.h"
#include "tensor/elementwise.h"

/* A tensor on a new storage, which takes over the reference to `value` even on failure. */
ct_status ct_tensor_wrap(ct_value *value, ct_dtype dtype, const ct_layout *layout, ct_tensor *out);

/* Drop the summary. */
void ct_storage_note_write(ct_storage *storage);

/* A tensor of the value that `recipe` records, or an empty one if its layout is empty. */
ct_status ct_tensor_record(ct_device *device, const ct_recipe *recipe, ct_tensor *out);

/* Check that a new tensor of this dtype and shape could exist on `device`. */
ct_status ct_tensor_check_new(const ct_device *device, ct_dtype dtype, const ct_layout *shape);

/* Check that `tensor` may take part in the operation `name` on `device`. */
ct_status ct_tensor_check_use(const char *name, const ct_tensor *tensor, const ct_device *device);

/* The elements of its dtype that a tensor's storage holds. */
static inline int64_t ct_tensor_capacity(const ct_tensor *tensor) {
    return ct_value_bytes(tensor->storage->value) / ct_dtype_size(tensor->dtype);
}

/* Whether the tensor shows every byte of its storage, once. */
bool ct_tensor_is_whole(const ct_tensor *tensor);

/* `tensor` as an operand over `shape`, to which it must broadcast. Valid until the next unlock. */
void ct_tensor_operand(const ct_tensor *tensor, ct_dtype cast, const ct_layout *shape,
                       ct_operand *out);

/* Another window on the storage, with no check of `layout`. */
void ct_tensor_window(const ct_tensor *tensor, const ct_layout *layout, ct_tensor *out);

/* A copy, cast and broadcast into the dense `layout`. */
ct_status ct_tensor_copy_as(const ct_tensor *tensor, ct_dtype dtype, const ct_layout *layout,
                            ct_tensor *out);

/* The tensor itself if it is row-major and of `dtype`; else a copy that is. */
ct_status ct_tensor_pack(const ct_tensor *tensor, ct_dtype dtype, ct_tensor *out);

/* Realize `tensor`, and hand over a reference to the value that it then has. It is `awaited` if the
 * host is going to read it. */
ct_status ct_tensor_value(const ct_tensor *tensor, bool awaited, ct_value **out);

/* `number` at every index of `shape`, row-major, cast as C would; with no check of the size. */
ct_status ct_tensor_constant(ct_device *device, ct_dtype dtype, const ct_layout *shape,
                             ct_number number, ct_tensor *out);

/* A tensor of `layout`'s shape that holds its offsets, none of which is negative. */
ct_status ct_tensor_offsets(ct_device *device, const ct_layout *layout, ct_tensor *out);

/* A sum, product, maximum or minimum in `dtype`, with the reduced axes kept. */
ct_status ct_tensor_fold(ct_op op, const ct_tensor *tensor, ct_axes axes, ct_dtype dtype,
                         ct_tensor *out);

/* CT_ERR_OVERFLOW unless `number` fits `dtype`. */
ct_status ct_number_check(const ct_number *number, ct_dtype dtype);

/* Move `from` to `to`, whose own storage is dropped. */
static inline void ct_tensor_replace(ct_tensor *to, ct_tensor *from) {
    ct_tensor_clear(to);
    *to = *from;
    from->storage = NULL;
}
