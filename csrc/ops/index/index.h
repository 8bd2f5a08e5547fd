/* Indexing with integer arrays and masks, to read and to assign. */
#pragma once

#include "tensor/view.h"

/* `tensor[items]`. This and the next two check the bounds of the arrays, which may wait. */
ct_status ct_tensor_select(const ct_tensor *tensor, const ct_index *items, int count,
                           ct_tensor *out);

/* `tensor[items] = values`. Where a place is selected twice, the last value stays. */
ct_status ct_tensor_assign_selected(const ct_tensor *tensor, const ct_index *items, int count,
                                    const ct_tensor *values);

/* A view of `tensor`, and the offset in it of each element of `tensor[items]`. */
ct_status ct_tensor_locate_selected(const ct_tensor *tensor, const ct_index *items, int count,
                                    ct_tensor *view, ct_tensor *offsets);
