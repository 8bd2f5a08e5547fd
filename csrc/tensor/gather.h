/* Reading and writing at computed places: what index arrays are built on.
 *
 * `offsets` is an integer tensor that counts elements from the tensor's first one, along its
 * strides. An offset outside the storage, such as CT_OFFSET_NOWHERE, reads 0 and writes nothing. */
#pragma once

#include "base/op.h"
#include "tensor/tensor.h"

#define CT_OFFSET_NOWHERE (-((int64_t)1 << 62))

/* A tensor of the offsets' shape. Fuses with the work on both sides. */
ct_status ct_tensor_gather(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *out);

/* Checking indices waits for the device, so the outcome is kept for their next use. Only a check of
 * a whole storage is noted, and it then holds for every view. */
void ct_tensor_note_bounds(const ct_tensor *indices, int64_t lowest, int64_t highest);
bool ct_tensor_is_known_within(const ct_tensor *indices, int64_t lowest, int64_t highest);

typedef enum {
    CT_SCATTER_UNIQUE,  /* the caller knows that no offset repeats with different values */
    CT_SCATTER_LAST,    /* the last in row-major order wins */
    CT_SCATTER_COMBINE, /* all are combined with what is there, by `op` */
} ct_scatter_mode;

/* `values` is cast to the target's dtype and broadcast to the offsets' shape. */
ct_status ct_tensor_scatter(const ct_tensor *target, const ct_tensor *offsets,
                            const ct_tensor *values, ct_scatter_mode mode, ct_op op);
