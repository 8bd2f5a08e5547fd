#include "ops/compress/compress.h"

#include "ops/table.h"
#include "tensor/call.h"
#include "tensor/storage.h"
#include "tensor/summary.h"

/* `own` is a copy of `mask`. */
static ct_status count(const ct_tensor *mask, const ct_tensor *own, ct_tensor *ends,
                       int64_t *total) {
    const ct_summary *known =
        own->storage->value == mask->storage->value ? ct_tensor_summary(mask) : NULL;
    if (known) {
        ct_layout layout;
        ct_layout_vector(&layout, known->ends->size);
        *total = known->count;
        return ct_tensor_wrap(ct_value_retain(known->ends), CT_INT64, &layout, ends);
    }
    CT_TRY(ct_tensor_call(&ct_count_mask_primitive, &own, 1, NULL, ends, NULL));
    ct_tensor last;
    ct_tensor_alias(ends, &last);
    last.layout.offset = last.layout.shape[--last.layout.ndim] - 1;
    ct_status status = ct_tensor_download(&last, total);
    ct_tensor_clear(&last);
    if (status == CT_OK && own->storage->value == mask->storage->value)
        ct_tensor_summarize(mask, (ct_summary){.ends = ends->storage->value, .count = *total});
    return status;
}

ct_status ct_tensor_compress(const ct_tensor *mask, const ct_tensor *values, ct_tensor *out) {
    ct_device *device = ct_tensor_device(values ? values : mask);
    ct_tensor own, ends;
    int64_t total = 0;
    out->storage = ends.storage = NULL;
    CT_TRY(ct_tensor_check_use("indexing", mask, device));
    /* A copy has a padded buffer to itself, which no other thread can write during the wait. */
    CT_TRY(ct_tensor_cast(mask, CT_BOOL, CT_ORDER_C, &own));
    ct_status status = ct_layout_size(&mask->layout) ? count(mask, &own, &ends, &total) : CT_OK;
    if (status == CT_OK && total) {
        status = ct_tensor_call(&ct_compress_primitive, (const ct_tensor *[]){&own, &ends, values},
                                values ? 3 : 2, &total, out, NULL);
    } else if (status == CT_OK) {
        ct_layout empty;
        ct_layout_vector(&empty, 0);
        status = ct_tensor_empty(device, values ? values->dtype : CT_INT64, &empty, out);
    }

    ct_tensor_clear(&own);
    ct_tensor_clear(&ends);
    return status;
}
