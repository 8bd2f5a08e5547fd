/* Memory pressure. A small pending result, such as a loss put in a list and not yet read, keeps
 * large inputs alive that nothing else wants; computing it frees them. Both functions unlock. */
#pragma once

#include "runtime/device.h"

/* Realize every pending value that alone keeps more memory alive than it would take. */
ct_status ct_pressure_relieve(ct_device *device);

/* Do that each time live memory has grown by a tenth of the limit. */
static inline ct_status ct_pressure_check(ct_device *device) {
    int64_t next = device->stats.live_bytes + device->info.memory_limit / 10;
    if (!device->relief_bytes || next < device->relief_bytes)
        device->relief_bytes = next;
    if (device->stats.live_bytes <= device->relief_bytes)
        return CT_OK;
    device->relief_bytes = next;
    return ct_pressure_relieve(device);
}
