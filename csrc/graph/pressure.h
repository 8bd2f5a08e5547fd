/* Memory pressure. A pending value keeps its inputs alive. A small one, such as a loss put in a
 * list and not yet read, may be all that still needs some large ones; computing it frees them. Both
 * functions unlock. */
#pragma once

#include "runtime/device.h"

/* Realize every pending value whose share of the memory that only pending work keeps alive is many
 * times its own size. If memory `is_short`, any share above its own size is enough. */
ct_status ct_pressure_relieve(ct_device *device, bool is_short);

/* Do that each time live memory has grown by a step. */
static inline ct_status ct_pressure_check(ct_device *device) {
    int64_t live = device->stats.live_bytes, limit = device->info.memory_limit;
    int64_t next = live + ct_min(16 << 20, limit / 10);
    if (!device->relief_bytes || next < device->relief_bytes)
        device->relief_bytes = next;
    if (live <= device->relief_bytes)
        return CT_OK;
    device->relief_bytes = next;
    return ct_pressure_relieve(device, live > limit / 2);
}
