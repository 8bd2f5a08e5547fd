#include "graph/pressure.h"

#include <stdlib.h>

#include "graph/realize.h"

enum { MUCH = 8, LARGE_BYTES = 64 << 10 };

static void mark_needed(ct_value *value, uint64_t needed) {
    if (!value || value->stamp == needed)
        return;
    value->stamp = needed;
    for (int i = 0; i < value->operand_count; i++)
        mark_needed(value->operands[i].value, needed);
}

/* The bytes beneath `value` that only pending values keep alive, apart from those marked as needed.
 * The readers of a buffer share it equally. */
static int64_t pinned_bytes(ct_value *value, uint64_t needed, uint64_t seen) {
    if (!value || value->stamp == needed || value->stamp == seen)
        return 0;
    if (value->buffer)
        return ct_value_is_held(value) ? 0 : ct_value_bytes(value) / value->reader_count;
    value->stamp = seen;
    int64_t bytes = 0;
    for (int i = 0; i < value->operand_count; i++)
        bytes += pinned_bytes(value->operands[i].value, needed, seen);
    return bytes;
}

/* List the values to realize, newest first. What the others read stays alive anyway, and so counts
 * for nothing. Work under way is therefore looked at first, and then the large values, which are a
 * program's state. A value that has pending readers is left to be realized with them. */
static size_t choose(const ct_device *device, int64_t factor, ct_value **chosen) {
    uint64_t needed = ct_value_new_stamp();
    size_t count = 0;
    for (ct_value *value = device->pending; value; value = value->next)
        if (value->wanted)
            mark_needed(value, needed);
    for (int pass = 0; pass < 2; pass++)
        for (ct_value *value = device->pending; value; value = value->next) {
            int64_t bytes = ct_value_bytes(value);
            if ((bytes < LARGE_BYTES) != pass || !ct_value_is_held(value))
                continue;
            if (!value->readers &&
                pinned_bytes(value, needed, ct_value_new_stamp()) / factor > bytes)
                chosen[count++] = ct_value_retain(value);
            else if (!value->readers || !pass)
                mark_needed(value, needed);
        }
    return count;
}

ct_status ct_pressure_relieve(ct_device *device, bool is_short) {
    static _Thread_local bool relieving;
    ct_status status = CT_OK;
    /* Each round raises the shares of those that are left. A value that does not fit is no fault
     * of the caller's. */
    for (bool progressed = !relieving; progressed && device->pending && status == CT_OK;) {
        size_t total = 0;
        for (const ct_value *value = device->pending; value; value = value->next)
            total++;
        ct_value **chosen = malloc(total * sizeof(ct_value *));
        if (!chosen)
            return CT_FAIL_HOST_MEMORY();
        relieving = true;
        progressed = false;
        for (size_t count = choose(device, is_short ? 1 : MUCH, chosen); count--;) {
            if (status == CT_OK)
                status = ct_graph_realize(&chosen[count], 1);
            progressed |= status == CT_OK;
            status = status == CT_ERR_OUT_OF_MEMORY ? CT_OK : status;
            ct_value_release(chosen[count]);
        }
        relieving = false;
        free(chosen);
    }
    return status;
}
