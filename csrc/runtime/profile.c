/* A queue that records times is slower, and a handle's own cannot be swapped, as other libraries
 * and threads may hold it. So a profiled launch makes a detour: it runs on a second queue, tied by
 * events to its place in the first. */
#include "runtime/profile.h"

#include "runtime/work.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    ct_profile_entry entry;
    cl_event from,
        to; /* the launch's own event twice, or the markers around it; none on the host */
} record;

typedef struct ct_profile {
    cl_command_queue queue;
    record *records;
    int64_t count, capacity;
} ct_profile;

/* Queue a barrier on `waiting` for all that is on `leading`. Either event may be asked for. */
static cl_int follow(cl_command_queue leading, cl_command_queue waiting, cl_event *led,
                     cl_event *waited) {
    cl_event marker = NULL;
    cl_int error = clEnqueueMarkerWithWaitList(leading, 0, NULL, &marker);
    if (error)
        return error;
    error = clFlush(leading);
    if (!error)
        error = clEnqueueBarrierWithWaitList(waiting, 1, &marker, waited);
    if (error || !led)
        clReleaseEvent(marker);
    else
        *led = marker;
    return error;
}

static ct_status reserve_record(ct_profile *profile) {
    if (profile->count < profile->capacity)
        return CT_OK;
    int64_t capacity = 2 * profile->capacity + 64;
    record *records = realloc(profile->records, (size_t)capacity * sizeof *records);
    if (!records)
        return CT_FAIL_HOST_MEMORY();
    profile->records = records;
    profile->capacity = capacity;
    return CT_OK;
}

void ct_profile_add_host_run(ct_device *device, const char *label, int64_t bytes,
                             int64_t operations, int64_t nanoseconds) {
    ct_profile *profile = device->queue->profile;
    if (reserve_record(profile) != CT_OK)
        return;
    record *next = &profile->records[profile->count++];
    *next = (record){.entry = {"", bytes, operations, (double)nanoseconds * 1e-9}};
    snprintf(next->entry.label, sizeof next->entry.label, "host %s", label);
}

static ct_status begin_detour(ct_device *device, ct_work *work) {
    ct_profile *profile = device->queue->profile;
    CT_TRY(reserve_record(profile));
    work->queue = profile->queue;
    work->event = &work->own;
    return ct_opencl_check(follow(device->queue->handle, profile->queue, NULL, &work->before),
                           "profile a launch", device->info.name);
}

static void release_event(cl_event event) {
    if (event)
        clReleaseEvent(event);
}

static ct_status end_detour(ct_device *device, ct_work *work, ct_status status) {
    ct_profile *profile = device->queue->profile;
    cl_event after = NULL;
    cl_int error = follow(profile->queue, device->queue->handle, &after, NULL);
    if (error)
        clFinish(profile->queue); /* the only way left to keep the order */
    if (status == CT_OK)
        status = ct_opencl_check(error, "profile a launch", device->info.name);
    if (status != CT_OK || work->own) {
        release_event(work->before);
        release_event(after);
    }
    if (status != CT_OK) {
        release_event(work->own);
        return status;
    }
    record *next = &profile->records[profile->count++];
    *next = (record){.entry = {.bytes = work->bytes, .operations = work->operations},
                     .from = work->own ? work->own : work->before,
                     .to = work->own ? work->own : after};
    snprintf(next->entry.label, sizeof next->entry.label, "%s", work->label ? work->label : "");
    return CT_OK;
}

ct_status ct_work_begin(ct_device *device, ct_work *work) {
    CT_TRY(ct_queue_open(device));
    work->queue = device->queue->handle;
    return device->queue->profile ? begin_detour(device, work) : CT_OK;
}

ct_status ct_work_end(ct_device *device, ct_work *work, ct_status status) {
    ct_queue_count(device->queue, work->bytes + work->operations);
    device->stats.launches += status == CT_OK;
    return device->queue->profile ? end_detour(device, work, status) : status;
}

ct_status ct_profile_start(ct_device *device) {
    ct_queue *queue = device->queue;
    CT_TRY(ct_queue_open(device));
    if (queue->profile)
        return CT_FAIL(CT_ERR_RUNTIME, "%s is being profiled already", device->info.name);
    ct_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return CT_FAIL_HOST_MEMORY();
    cl_int error = CL_SUCCESS;
    profile->queue = clCreateCommandQueue(queue->context->handle, queue->context->id,
                                          CL_QUEUE_PROFILING_ENABLE, &error);
    if (error)
        free(profile);
    else
        queue->profile = profile;
    return ct_opencl_check(error, "start a profile", device->info.name);
}

bool ct_profile_is_active(const ct_device *device) { return device->queue->profile; }

static void destroy(ct_profile *profile) {
    for (int64_t i = 0; i < profile->count && !ct_opencl_forked; i++) {
        release_event(profile->records[i].to);
        if (profile->records[i].from != profile->records[i].to)
            clReleaseEvent(profile->records[i].from);
    }
    if (!ct_opencl_forked)
        clReleaseCommandQueue(profile->queue);
    free(profile->records);
    free(profile);
}

void ct_profile_discard(ct_queue *queue) {
    if (queue->profile)
        destroy(queue->profile);
}

static cl_int read_time(const record *launch, ct_profile_entry *entry) {
    *entry = launch->entry;
    if (!launch->to)
        return CL_SUCCESS;
    cl_profiling_info edge =
        launch->from == launch->to ? CL_PROFILING_COMMAND_START : CL_PROFILING_COMMAND_END;
    cl_ulong start = 0, end = 0;
    cl_int error = clGetEventProfilingInfo(launch->from, edge, sizeof start, &start, NULL);
    if (!error)
        error =
            clGetEventProfilingInfo(launch->to, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    entry->seconds = end > start ? (double)(end - start) * 1e-9 : 0;
    return error;
}

static ct_status collect(ct_device *device, const ct_profile *profile, ct_profile_entry **out) {
    CT_TRY(ct_device_wait(device));
    ct_profile_entry *entries = calloc((size_t)profile->count + 1, sizeof *entries);
    if (!entries)
        return CT_FAIL_HOST_MEMORY();
    cl_int error = clFinish(profile->queue);
    for (int64_t i = 0; i < profile->count && !error; i++)
        error = read_time(&profile->records[i], &entries[i]);
    if (error)
        free(entries);
    else
        *out = entries;
    return ct_opencl_check(error, "read a profile", device->info.name);
}

ct_status ct_profile_stop(ct_device *device, ct_profile_entry **entries, int64_t *count) {
    ct_profile *profile = device->queue->profile;
    if (!profile)
        return CT_FAIL(CT_ERR_RUNTIME, "%s is not being profiled", device->info.name);
    device->queue->profile = NULL;
    *count = profile->count;
    ct_status status = collect(device, profile, entries);
    destroy(profile);
    return status;
}
