/* The OpenCL 1.2 API, and its failures as statuses. Private to the runtime. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#ifdef __APPLE__
#define CL_SILENCE_DEPRECATION
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#include <CL/cl_ext.h>
#endif

#include "base/common.h"
#include "base/status.h"
#include "runtime/loader.h"

/* OpenCL's own name for `error`, as "CL_INVALID_VALUE". */
const char *ct_opencl_error_name(cl_int error);

/* Whether `error` says that the device's memory ran out. */
static inline bool ct_opencl_is_out_of_memory(cl_int error) {
    return error == CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

/* CT_OK for CL_SUCCESS; else "cannot <action> on <device>: <error's name>". */
static inline ct_status ct_opencl_check(cl_int error, const char *action, const char *device) {
    if (error == CL_SUCCESS)
        return CT_OK;
    return CT_FAIL(ct_opencl_is_out_of_memory(error) ? CT_ERR_OUT_OF_MEMORY : CT_ERR_DEVICE,
                   "cannot %s on %s: %s (%d)", action, device, ct_opencl_error_name(error), error);
}

/* Whether this process was forked from one that had loaded the drivers. Their threads are gone,
 * so any call, even one that releases an object, may hang. */
extern bool ct_opencl_forked;

/* To precede every use of the drivers. Fails in a forked process, or if there is no loader, saying
 * what to do. */
ct_status ct_opencl_enter(void);
