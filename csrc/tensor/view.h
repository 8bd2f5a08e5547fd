/* Views: other windows on a tensor's storage. None computes anything. */
#pragma once

#include "tensor/tensor.h"

/* One item of an index. A basic index has no arrays. */
typedef struct {
    enum {
        CT_INDEX_INTEGER,
        CT_INDEX_SLICE,
        CT_INDEX_NEW_AXIS,
        CT_INDEX_ELLIPSIS,
        CT_INDEX_ARRAY
    } kind;
    /* An integer is `start`. A slice is unclamped, with the extremes of int64 for absent ends. */
    int64_t start, stop, step;
    const ct_tensor *array; /* borrowed; of integers or bools */
} ct_index;

/* Room to drop every axis and add as many, around an ellipsis. */
enum { CT_MAX_INDEX_ITEMS = 2 * CT_MAX_AXES + 1 };

/* A basic index. Always a view, even for a full integer index, which a reader should then copy. */
ct_status ct_tensor_index(const ct_tensor *tensor, const ct_index *items, int count,
                          ct_tensor *out);

typedef enum { CT_COPY_IF_NEEDED, CT_COPY_ALWAYS, CT_COPY_NEVER } ct_copy_mode;

/* One length may be -1. A copy, where the strides allow no view. */
ct_status ct_tensor_reshape(const ct_tensor *tensor, const ct_layout *shape, ct_copy_mode copy,
                            ct_tensor *out);

ct_status ct_tensor_permute(const ct_tensor *tensor, const int64_t *axes, int count,
                            ct_tensor *out);

/* Swap the last two axes. */
ct_status ct_tensor_transpose_matrices(const ct_tensor *tensor, ct_tensor *out);

/* Read-only. */
ct_status ct_tensor_broadcast(const ct_tensor *tensor, const ct_layout *shape, ct_tensor *out);

/* Any window: `layout`'s offset counts from the tensor's first element. Read-only if elements may
 * repeat. CT_ERR_VALUE if it reaches outside the storage. */
ct_status ct_tensor_restride(const ct_tensor *tensor, const ct_layout *layout, ct_tensor *out);

/* The same bytes as `dtype`, with the last axis rescaled as in NumPy. */
ct_status ct_tensor_reinterpret(const ct_tensor *tensor, ct_dtype dtype, ct_tensor *out);
