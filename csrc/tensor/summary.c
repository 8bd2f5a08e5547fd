#include "tensor/summary.h"

#include "fusion/host/loops.h"
#include "fusion/host/walk.h"
#include "tensor/formula.h"
#include "tensor/storage.h"

#include <stdlib.h>

enum { HOST_LENGTH = 1 << 16 /* the most that the host looks through rather than wait */ };

const ct_summary *ct_tensor_summary(const ct_tensor *tensor) {
    const ct_summary *summary = tensor->storage->summary;
    return summary && summary->dtype == tensor->dtype && !tensor->storage->value->shared ? summary
                                                                                         : NULL;
}

void ct_tensor_summarize(const ct_tensor *tensor, ct_summary summary) {
    ct_storage *storage = tensor->storage;
    if (!ct_tensor_is_whole(tensor))
        return;
    ct_storage_note_write(storage);
    if (!(storage->summary = malloc(sizeof summary)))
        return;
    summary.dtype = tensor->dtype;
    *storage->summary = summary;
    if (summary.ends)
        ct_value_retain(summary.ends);
}

static void find_bounds_on_host(const ct_tensor *integers, ct_summary *out) {
    enum { TILE = 512, LANES = 16 };
    int64_t raw[TILE], tile[TILE + LANES], lowest[LANES], highest[LANES],
        size = ct_layout_size(&integers->layout);
    ct_walk walk;
    ct_walk_start_layout(&walk, integers->storage->value->buffer->data, integers->dtype,
                         &integers->layout);
    const ct_dtype_loops *loops = ct_loops(CT_INT64);
    for (int i = 0; i < LANES; i++) {
        lowest[i] = INT64_MAX;
        highest[i] = INT64_MIN;
    }
    for (int64_t first = 0; first < size; first += TILE) {
        int64_t count = ct_min(TILE, size - first);
        ct_walk_load(&walk, first, count, raw);
        ct_loops(integers->dtype)->cast[CT_INT64](tile, raw, NULL, NULL, count);
        for (; count % LANES; count++)
            tile[count] = tile[0];
        loops->minimum.accumulate(lowest, tile, LANES, count / LANES);
        loops->maximum.accumulate(highest, tile, LANES, count / LANES);
    }
    *out = (ct_summary){.lowest = INT64_MAX, .highest = INT64_MIN};
    for (int i = 0; i < LANES; i++) {
        out->lowest = ct_min(out->lowest, lowest[i]);
        out->highest = ct_max(out->highest, highest[i]);
    }
}

static bool narrow(ct_limits *limits, const ct_summary *bounds) {
    if (!bounds || bounds->lowest < limits->lowest || bounds->highest > limits->highest)
        return false;
    limits->lowest = bounds->lowest;
    limits->highest = bounds->highest;
    return true;
}

/* Whether they are within the limits, as far as can be told with no kernel. */
static bool is_plainly_within(ct_limits *limits) {
    const ct_tensor *integers = limits->integers;
    int64_t size = ct_layout_size(&integers->layout);
    if (!size || narrow(limits, ct_tensor_summary(integers)))
        return true;

    /* As for bytes into a table of 256, a narrow dtype is proof enough. */
    int bits = 8 * ct_dtype_size(integers->dtype);
    int64_t lowest = ct_dtype_is(integers->dtype, CT_KIND_SIGNED) ? INT64_MIN >> (64 - bits) : 0;
    if (bits < 64 && narrow(limits, &(ct_summary){.lowest = lowest,
                                                  .highest = lowest + ((int64_t)1 << bits) - 1}))
        return true;

    const ct_buffer *buffer = integers->storage->value->buffer;
    if (!buffer || !buffer->data || size > HOST_LENGTH)
        return false;
    ct_summary bounds;
    find_bounds_on_host(integers, &bounds);
    if (integers->dtype == CT_UINT64 && bounds.lowest < 0)
        return false;
    ct_tensor_summarize(integers, bounds);
    return narrow(limits, &bounds);
}

/* What a check finds of an element, from the best to the worst. */
enum { NOT_NEGATIVE, NEGATIVE, OUTSIDE };

/* Add the worst finding of any element to `*worst`, which may be empty. */
static ct_status add_check(const ct_limits *limits, ct_tensor *worst) {
    ct_tensor each, own;
    ct_input values[] = {ct_input_tensor(limits->integers),
                         ct_input_number(ct_number_integer(limits->lowest)),
                         ct_input_number(ct_number_integer(limits->highest)),
                         {.number = ct_number_integer(OUTSIDE), .dtype = CT_UINT8}};
    CT_TRY(ct_formula_evaluate("where((x < l) | (x > h), o, x < 0)", "xlho", values, &each));
    ct_status status =
        ct_tensor_fold(CT_OP_MAXIMUM, &each, ct_axes_all(each.layout.ndim), CT_UINT8, &own);
    ct_tensor_clear(&each);
    CT_TRY(status);
    own.layout.ndim = 0;
    if (worst->storage) {
        ct_tensor both;
        status = ct_tensor_apply(CT_OP_MAXIMUM,
                                 (ct_input[]){ct_input_tensor(worst), ct_input_tensor(&own)}, NULL,
                                 &both);
        ct_tensor_replace(&own, &both);
    }
    ct_tensor_replace(worst, &own);
    return status;
}

ct_status ct_tensor_check_limits(ct_limits *limits, int count, bool *within) {
    ct_tensor worst;
    worst.storage = NULL;
    ct_status status = CT_OK;
    uint64_t doubtful = 0;
    assert(count <= 64);
    for (int i = 0; i < count && status == CT_OK; i++) {
        status =
            ct_tensor_check_use("indexing", limits[i].integers, ct_tensor_device(limits->integers));
        if (status == CT_OK && !is_plainly_within(&limits[i])) {
            doubtful |= (uint64_t)1 << i;
            status = add_check(&limits[i], &worst);
        }
    }
    uint8_t finding = NOT_NEGATIVE;
    if (status == CT_OK && doubtful)
        status = ct_tensor_download(&worst, &finding);
    ct_tensor_clear(&worst);
    *within = status == CT_OK && finding != OUTSIDE;
    for (int i = 0; i < count && *within; i++) {
        if (!(doubtful >> i & 1))
            continue;
        if (finding == NOT_NEGATIVE)
            limits[i].lowest = ct_max(limits[i].lowest, 0);
        ct_tensor_summarize(limits[i].integers,
                            (ct_summary){.lowest = limits[i].lowest, .highest = limits[i].highest});
    }
    return status;
}
