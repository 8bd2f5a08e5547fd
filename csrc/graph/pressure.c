#include "graph/pressure.h"

#include <stdlib.h>

#include "graph/realize.h"

/* The bytes beneath `value` that only pending values keep alive. */
static int64_t pinned_bytes(ct_value *value, uint64_t stamp) {
    if (!value || value->stamp == stamp)
        return 0;
    value->stamp = stamp;
    if (value->buffer)
        return value->references == value->reader_count ? ct_value_bytes(value) : 0;
    int64_t bytes = 0;
    for (int i = 0; i < value->operand_count; i++)
        bytes += pinned_bytes(value->operands[i].value, stamp);
    return bytes;
}

/* Only results: what has pending readers goes with them, and what is wanted is under way. */
static bool is_worth_realizing(ct_value *value) {
    return !value->readers && !value->wanted &&
           pinned_bytes(value, ct_value_new_stamp()) > ct_value_bytes(value);
}

ct_status ct_pressure_relieve(ct_device *device) {
    static _Thread_local bool relieving;
    size_t total = 0, count = 0;
    for (const ct_value *value = device->pending; value; value = value->next)
        total++;
    if (relieving || !total)
        return CT_OK;
    ct_value **chosen = malloc(total * sizeof(ct_value *));
    if (!chosen)
        return CT_FAIL_HOST_MEMORY();
    for (ct_value *value = device->pending; value; value = value->next)
        if (is_worth_realizing(value))
            chosen[count++] = ct_value_retain(value);

    /* Oldest first. One that does not fit now is no fault of the caller's. */
    ct_status status = CT_OK;
    relieving = true;
    while (count--) {
        if (status == CT_OK)
            status = ct_graph_realize(&chosen[count], 1);
        status = status == CT_ERR_OUT_OF_MEMORY ? CT_OK : status;
        ct_value_release(chosen[count]);
    }
    relieving = false;
    free(chosen);
    return status;
}
