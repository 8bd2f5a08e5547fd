/* Writing at computed places. Offsets are as in tensor/gather.h. */
#pragma once

#include "base/op.h"
#include "tensor/gather.h"

typedef enum {
    CT_SCATTER_UNIQUE,  /* the caller knows that no offset repeats with different values */
    CT_SCATTER_LAST,    /* the last in row-major order wins */
    CT_SCATTER_COMBINE, /* all are combined with what is there, by `op` */
} ct_scatter_mode;

/* `values` is cast to the target's dtype and broadcast to the offsets' shape. */
ct_status ct_tensor_scatter(const ct_tensor *target, const ct_tensor *offsets,
                            const ct_tensor *values, ct_scatter_mode mode, ct_op op);
