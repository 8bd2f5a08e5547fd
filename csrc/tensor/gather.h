/* Reading at computed places: what index arrays are built on.
 *
 * `offsets` is an integer tensor that counts elements from the tensor's first one, along its
 * strides. An offset outside the storage, such as CT_OFFSET_NOWHERE, reads 0 and writes nothing. */
#pragma once

#include "tensor/tensor.h"

#define CT_OFFSET_NOWHERE (-((int64_t)1 << 62))

/* A tensor of the offsets' shape. Fuses with the work on both sides. */
ct_status ct_tensor_gather(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *out);

/* Checking indices waits for the device, so the outcome is kept for their next use. Only a check of
 * a whole storage is noted, and it then holds for every view. */
void ct_tensor_note_bounds(const ct_tensor *indices, int64_t lowest, int64_t highest);
bool ct_tensor_is_known_within(const ct_tensor *indices, int64_t lowest, int64_t highest);

/* Whether every element of an integer tensor is within the limits. Waits, unless that is known. */
ct_status ct_tensor_is_within(const ct_tensor *integers, int64_t lowest, int64_t highest,
                              bool *out);

/* A window on all of `tensor`'s storage, and the offsets as int64 into that. */
ct_status ct_tensor_locate(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *all,
                           ct_tensor *places);
