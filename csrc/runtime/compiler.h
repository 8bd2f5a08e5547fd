/* From text to a `cl_program`, by way of the disk cache. Private to the runtime. */
#pragma once

#include "runtime/device.h"
#include "runtime/opencl.h"

/* Build `text` on the open `device`; the caller owns the result. Unlocks. */
ct_status ct_compiler_build(ct_device *device, const char *text, bool from_user, cl_program *out);
