/* Packing the elements where a mask is true, in row-major order.
 *
 * The result's length takes a wait. A mask is counted in blocks, and the running counts, its
 * `ends`, are kept with its storage until the next write, so that further uses neither count nor
 * wait. */
#pragma once

#include "tensor/tensor.h"

/* A vector of those of `values`, which has the mask's shape and is not on the tape; or if that is
 * NULL, of their int64 positions. */
ct_status ct_tensor_compress(const ct_tensor *mask, const ct_tensor *values, ct_tensor *out);
