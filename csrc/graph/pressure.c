#include "graph/pressure.h"

#include <stdlib.h>

#include "graph/realize.h"

enum { MUCH = 8, LARGE_BYTES = 64 << 10 };

/* The bytes beneath `value` that only pending values keep alive, and that are not marked yet. */
static int64_t pinned_bytes(ct_value *value, uint64_t stamp) {
    if (!value || value->stamp == stamp)
        return 0;
    value->stamp = stamp;
    if (value->buffer)
        return ct_value_is_held(value) ? 0 : ct_value_bytes(value);
    int64_t bytes = 0;
    for (int i = 0; i < value->operand_count; i++)
        bytes += pinned_bytes(value->operands[i].value, stamp);
    return bytes;
}

/* Each buffer is put down to the first value that reaches it. Work under way goes first, and then
 * the large values, which are a program's state: what those need would stay alive anyway. What has
 * pending readers is not realized, but goes with them. Lists the newest first. */
static size_t choose(const ct_device *device, int64_t factor, ct_value **chosen) {
    uint64_t stamp = ct_value_new_stamp();
    size_t count = 0;
    for (ct_value *value = device->pending; value; value = value->next)
        if (value->wanted)
            (void)pinned_bytes(value, stamp);
    for (int pass = 0; pass < 2; pass++)
        for (ct_value *value = device->pending; value; value = value->next) {
            int64_t bytes = ct_value_bytes(value);
            if ((bytes < LARGE_BYTES) == pass && ct_value_is_held(value) &&
                pinned_bytes(value, stamp) / factor > bytes && !value->readers)
                chosen[count++] = ct_value_retain(value);
        }
    return count;
}

ct_status ct_pressure_relieve(ct_device *device, bool is_short) {
    static _Thread_local bool relieving;
    ct_status status = CT_OK;
    /* Values that share a buffer are found in turn. One that does not fit is no fault of the
     * caller's. */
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
