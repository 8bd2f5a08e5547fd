/* Laying tensors end to end, which `concat`, `stack`, `pad` and `roll` are made of. */
#pragma once

#include "tensor/tensor.h"

/* The `count` >= 1 pieces along `axis`, cast to `dtype`, in the given `order` in memory: KEEP is
 * that of the longest. Stays pending, and fuses. */
ct_status ct_tensor_join(const ct_tensor *const *pieces, int count, int64_t axis, ct_dtype dtype,
                         ct_order order, ct_tensor *out);
