/* Device times of the launches between a start and a stop. */
#pragma once

#include "runtime/device.h"

typedef struct {
    char label[96];
    int64_t bytes, operations;
    double seconds;
} ct_profile_entry;

/* CT_ERR_RUNTIME if the device is being profiled already. */
ct_status ct_profile_start(ct_device *device);

bool ct_profile_is_active(const ct_device *device);

/* While a profile is active: add work that the host has just done. */
void ct_profile_add_host_run(ct_device *device, const char *label, int64_t bytes,
                             int64_t operations, int64_t nanoseconds);

/* Wait, and hand over the entries in launch order; the caller frees them. Unlocks. */
ct_status ct_profile_stop(ct_device *device, ct_profile_entry **entries, int64_t *count);
