/* What the primitives share whose routes must first get a sample right. */
#pragma once

#include <stdio.h>

#include "base/hooks.h"
#include "runtime/kernel.h"

/* Tell the user that a route is dropped. Its check ended with `status`: CT_OK if it ran, and gave a
 * wrong result. May run other code, as unlocking does. */
static inline void ct_warn_of_failed_check(const char *primitive, const char *route, ct_dtype dtype,
                                           const ct_device *device, ct_status status) {
    char message[1024];
    snprintf(message, sizeof message,
             "%s's %s route failed its self-check for %s on %s, so a slower one takes over: %s",
             primitive, route, ct_dtype_name(dtype), device->info.name,
             status ? ct_error_message() : "its result was wrong");
    ct_hooks.warn(message);
}
