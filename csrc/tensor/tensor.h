/* Tensors: a typed, strided window on a Storage, the mutable cell that views share.
 *
 * A `ct_tensor` is a plain struct that owns one reference to its storage. Every `out` parameter is
 * uninitialised on entry, owned by the caller on success and left empty (safe to clear) on failure;
 * it may not be one of the inputs. Any function that takes a tensor may unlock, views aside. */
#pragma once

#include "base/layout.h"
#include "base/text.h"
#include "runtime/buffer.h"

/* What has been found out about all of a storage's elements, read as `dtype`, to index with them.
 * That took a wait, so it is kept until the next write. */
typedef struct {
    ct_dtype dtype;
    int64_t lowest, highest; /* of integers */
    struct ct_value *ends;   /* of a mask: see ops/compress/compress.h */
    int64_t count;
} ct_summary;

typedef struct {
    int64_t references;
    int64_t attached;        /* those references that are not detached */
    ct_device *device;       /* kept alive by the value */
    struct ct_value *value;  /* what it holds now */
    struct ct_step *history; /* how that depends on the tensors that require gradients, or NULL */
    char *label;             /* for `explain`, or NULL */
    bool mapped;             /* lent to the host: device work on it is an error */
    bool lent_gradient;      /* its `.grad` has been read, and so may have been written */
    ct_summary *summary;     /* owned, or NULL */
} ct_storage;

typedef struct {
    ct_storage *storage; /* NULL in an empty struct */
    ct_dtype dtype;
    bool writable;
    bool detached; /* gradients do not flow through this window */
    ct_layout layout;
} ct_tensor;

static inline ct_device *ct_tensor_device(const ct_tensor *tensor) {
    return tensor->storage->device;
}

/* A tensor, borrowed; or else a number, which is weak unless it comes with a dtype. */
typedef struct {
    const ct_tensor *tensor;
    ct_number number;
    ct_dtype dtype;
} ct_input;

static inline ct_input ct_input_tensor(const ct_tensor *tensor) {
    return (ct_input){.tensor = tensor};
}
static inline ct_input ct_input_number(ct_number number) {
    return (ct_input){.number = number, .dtype = CT_DTYPE_AUTO};
}

/* Another window on the same elements. */
void ct_tensor_alias(const ct_tensor *tensor, ct_tensor *out);

/* Let no gradient flow through this window. A storage forgets its history with the last window
 * that is not detached. */
void ct_tensor_detach(ct_tensor *tensor);

/* Move `tensor` to a storage of its own, with the same elements and history, unless its buffer is
 * lent out. Never unlocks. Clears it on failure. */
ct_status ct_tensor_separate(ct_tensor *tensor);

/* Drop the reference, if there is one, and leave the struct empty. Never unlocks. */
void ct_tensor_clear(ct_tensor *tensor);

/* Copy `label`, or remove it if NULL. */
ct_status ct_tensor_set_label(const ct_tensor *tensor, const char *label);

/* The dtype of a Python float or complex on `device`, or of any other `kind` of Python scalar. */
ct_dtype ct_default_dtype(const ct_device *device, ct_kind kind);

/* ---- Creation. Each checks the shape, the dtype and the device's buffer limit. `layout` gives
 * the shape and the order in memory: its strides must be dense, as `ct_layout_pack` makes them. */

ct_status ct_tensor_empty(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                          ct_tensor *out);

/* CT_ERR_OVERFLOW if an integer does not fit. */
ct_status ct_tensor_full(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                         const ct_number *number, ct_tensor *out);

/* A 0-d tensor, with no check. */
ct_status ct_tensor_scalar(ct_device *device, ct_dtype dtype, ct_element element, ct_tensor *out);

/* 0, 1, ..., length - 1 as int64. Fuses, and takes no memory, so no buffer limit applies. */
ct_status ct_tensor_iota(ct_device *device, int64_t length, ct_tensor *out);

/* A copy of the host array `data`, which is dense with `layout`'s strides. */
ct_status ct_tensor_upload(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                           const void *data, ct_tensor *out);

typedef enum { CT_ORDER_KEEP, CT_ORDER_C, CT_ORDER_F } ct_order;

/* A copy as `dtype`, which may be the tensor's own. It shares memory until either is written. */
ct_status ct_tensor_cast(const ct_tensor *tensor, ct_dtype dtype, ct_order order, ct_tensor *out);

/* ---- Computing and reading. */

/* Queue the pending work of these tensors, fusing across them. */
ct_status ct_tensor_realize(const ct_tensor *const *tensors, int count);

/* Append a description of the kernels that realizing these tensors would run. Runs none. */
ct_status ct_tensor_explain(const ct_tensor *const *tensors, int count, bool with_source,
                            ct_text *text);

/* Bring the storage to the host, where the elements are going to be read one by one; unless they
 * are too small a part of it. */
ct_status ct_tensor_prefetch(const ct_tensor *tensor);

/* The first element, cast to `dtype`, if the host has it without running anything. */
bool ct_tensor_peek(const ct_tensor *tensor, ct_dtype dtype, ct_element *out);

/* The same, but first run what is needed if that takes the host only a moment. */
ct_status ct_tensor_peek_soon(const ct_tensor *tensor, ct_dtype dtype, ct_element *out,
                              bool *found);

/* Copy the elements to `data` in row-major order. */
ct_status ct_tensor_download(const ct_tensor *tensor, void *data);

/* The elements as they are now, readable on the host until the snapshot is released. */
typedef struct {
    const void *data;       /* the element at index zero */
    ct_layout layout;       /* its strides, in elements, may differ from the tensor's */
    struct ct_value *value; /* the rest is private */
    const void *block;
} ct_snapshot;

ct_status ct_snapshot_take(const ct_tensor *tensor, ct_snapshot *out);
void ct_snapshot_release(ct_snapshot *snapshot);

/* A copy on another handle, which may be on another platform. */
ct_status ct_tensor_transfer(const ct_tensor *tensor, ct_device *device, ct_tensor *out);
