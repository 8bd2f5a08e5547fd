/* NumPy 2's promotion, in which Python scalars are weak, applied to an op's inputs. */
#pragma once

#include "tensor/elementwise.h"

/* The dtype that the inputs have in common. Without doubles, never a double one. */
ct_dtype ct_inputs_promote(const ct_input *inputs, int count, const ct_device *device);

/* The dtype that `op` computes in; CT_ERR_TYPE if it has no meaning for these inputs. */
ct_status ct_inputs_resolve(ct_op op, const ct_input *inputs, const ct_device *device,
                            ct_dtype *out);
