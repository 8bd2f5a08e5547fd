/* What a device can do, as its driver and the CLTENSOR_ variables say. Private to the runtime. */
#pragma once

#include "runtime/device.h"
#include "runtime/opencl.h"

/* Whether `id` is available and compiles OpenCL C 1.2. */
bool ct_info_is_usable(cl_device_id id);

/* Fill in all but the index. CT_ERR_VALUE names a variable whose value is not allowed. */
ct_status ct_info_read(cl_device_id id, ct_device_info *info);
