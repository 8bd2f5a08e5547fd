/* Making device handles. Private to the runtime. */
#pragma once

#include "runtime/context.h"
#include "runtime/device.h"

/* A handle, owned by the caller, on `id` in `context`; given NULL, in a context of its own. */
ct_status ct_handle_new(cl_device_id id, cl_context context, int index, ct_device **out);
