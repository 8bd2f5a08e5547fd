#include "graph/direct.h"

#include "fusion/host/scalar.h"
#include "fusion/host/walk.h"
#include "runtime/profile.h"

/* Beyond this, a plan takes little time beside the work, and the device may be the better place. */
enum { MOST_BYTES = 32 << 10, TILE_BYTES = 1024 };

static bool is_dense_on_host(const ct_edge *operand) {
    const ct_buffer *buffer = operand->value->buffer;
    const ct_value *reader = operand->reader;
    int64_t stride = 1;
    for (int axis = reader->ndim - 1; axis >= 0; stride *= reader->shape[axis--])
        if (operand->strides[axis] != stride)
            return false;
    return buffer && buffer->data && operand->dtype == operand->cast;
}

bool ct_graph_try_directly(ct_value *value) {
    int count = value->operand_count;
    if (value->kind != CT_VALUE_APPLY || count > 2 || !value->device->info.uses_host)
        return false;
    ct_dtype dtype = value->operands->cast;
    int64_t size = ct_dtype_size(dtype), tile = value->size;
    ct_loop loop = ct_loops(dtype)->apply[value->op];
    if (!loop || value->size * size * ct_ops[value->op].cost > MOST_BYTES ||
        ct_profile_is_active(value->device) || !ct_device_rounds_like_host(value->device, dtype))
        return false;

    _Alignas(64) char repeated[2][TILE_BYTES];
    const char *operands[2] = {NULL, NULL};
    int64_t steps[2] = {0, 0};
    for (int k = 0; k < count; k++) {
        const ct_edge *operand = &value->operands[k];
        if (operand->value && !is_dense_on_host(operand))
            return false;
        if (operand->value) {
            operands[k] = operand->value->buffer->data + operand->offset * size;
            steps[k] = size;
            continue;
        }
        ct_element stored;
        tile = ct_min(tile, TILE_BYTES / size);
        ct_scalar_store(dtype, &operand->scalar, &stored);
        ct_walk_repeat(repeated[k], &stored, (int)size, 1, tile);
        operands[k] = repeated[k];
    }

    ct_buffer *out = NULL;
    if (ct_buffer_allocate(value->device, ct_value_bytes(value), &out) != CT_OK ||
        ct_buffer_start_on_host(out) != CT_OK) {
        ct_buffer_release(out);
        return false;
    }
    for (int64_t first = 0; first < value->size; first += tile)
        loop(out->data + first * ct_dtype_size(value->dtype), operands[0] + first * steps[0],
             operands[count - 1] + first * steps[count - 1], NULL,
             ct_min(tile, value->size - first));
    value->device->stats.host_runs++;
    ct_value_resolve(value, out);
    return true;
}
