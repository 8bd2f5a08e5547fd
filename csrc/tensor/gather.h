/* Reading at computed places: what index arrays are built on.
 *
 * `offsets` is an integer tensor that counts elements from the tensor's first one, along its
 * strides. An offset outside the storage, such as CT_OFFSET_NOWHERE, reads 0 and writes nothing. */
#pragma once

#include "tensor/tensor.h"

#define CT_OFFSET_NOWHERE (-((int64_t)1 << 62))

/* A tensor of the offsets' shape. Fuses with the work on both sides. */
ct_status ct_tensor_gather(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *out);

/* A window on all of `tensor`'s storage, and the offsets as int64 into that. */
ct_status ct_tensor_locate(const ct_tensor *tensor, const ct_tensor *offsets, ct_tensor *all,
                           ct_tensor *places);
