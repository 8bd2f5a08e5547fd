/* The names of OpenCL's errors, and the guard that keeps forked processes out of the drivers. */
#include "runtime/opencl.h"

#include "base/system.h"

#define NAME(error) [-(error)] = #error

static const char *const error_names[] = {
    NAME(CL_DEVICE_NOT_FOUND),
    NAME(CL_DEVICE_NOT_AVAILABLE),
    NAME(CL_COMPILER_NOT_AVAILABLE),
    NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAME(CL_OUT_OF_RESOURCES),
    NAME(CL_OUT_OF_HOST_MEMORY),
    NAME(CL_PROFILING_INFO_NOT_AVAILABLE),
    NAME(CL_MEM_COPY_OVERLAP),
    NAME(CL_BUILD_PROGRAM_FAILURE),
    NAME(CL_MAP_FAILURE),
    NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET),
    NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAME(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
    NAME(CL_INVALID_VALUE),
    NAME(CL_INVALID_PLATFORM),
    NAME(CL_INVALID_DEVICE),
    NAME(CL_INVALID_CONTEXT),
    NAME(CL_INVALID_QUEUE_PROPERTIES),
    NAME(CL_INVALID_COMMAND_QUEUE),
    NAME(CL_INVALID_HOST_PTR),
    NAME(CL_INVALID_MEM_OBJECT),
    NAME(CL_INVALID_SAMPLER),
    NAME(CL_INVALID_BINARY),
    NAME(CL_INVALID_BUILD_OPTIONS),
    NAME(CL_INVALID_PROGRAM),
    NAME(CL_INVALID_PROGRAM_EXECUTABLE),
    NAME(CL_INVALID_KERNEL_NAME),
    NAME(CL_INVALID_KERNEL_DEFINITION),
    NAME(CL_INVALID_KERNEL),
    NAME(CL_INVALID_ARG_INDEX),
    NAME(CL_INVALID_ARG_VALUE),
    NAME(CL_INVALID_ARG_SIZE),
    NAME(CL_INVALID_KERNEL_ARGS),
    NAME(CL_INVALID_WORK_DIMENSION),
    NAME(CL_INVALID_WORK_GROUP_SIZE),
    NAME(CL_INVALID_WORK_ITEM_SIZE),
    NAME(CL_INVALID_EVENT_WAIT_LIST),
    NAME(CL_INVALID_EVENT),
    NAME(CL_INVALID_OPERATION),
    NAME(CL_INVALID_BUFFER_SIZE),
    NAME(CL_INVALID_GLOBAL_WORK_SIZE),
};

const char *ct_opencl_error_name(cl_int error) {
    bool listed = error < 0 && error > -(cl_int)CT_COUNT(error_names) && error_names[-error];
    return listed ? error_names[-error] : "an OpenCL error";
}

bool ct_opencl_forked;

static void note_fork(void) { ct_opencl_forked = true; }

ct_status ct_opencl_enter(void) {
    static bool watching;
    if (ct_opencl_forked)
        return CT_FAIL(CT_ERR_DEVICE,
                       "OpenCL cannot be used in a process that was forked after its parent used "
                       "a device; start it with the 'spawn' method, as in "
                       "multiprocessing.get_context('spawn')");
    if (!ct_opencl_load())
        return CT_FAIL(CT_ERR_NO_DEVICE, "%s", ct_opencl_loader_advice);
    if (!watching && !ct_system_watch_forks(note_fork))
        return CT_FAIL_HOST_MEMORY();
    watching = true;
    return CT_OK;
}
