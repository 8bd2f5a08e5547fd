/* Waiting for a queue.
 *
 * The driver's own waits are the quickest but cannot be interrupted, so they serve only when the
 * work in flight is known to be short. Otherwise a marker is polled. */
#include "runtime/queue.h"

#include "base/host.h"

#include <stdlib.h>
#include <time.h>

enum {
    /* A slow compute unit gets through this cost in about a tenth of a second. */
    SHORT_COST = 1 << 28,
    /* At most twice this many commands are in flight. */
    FENCE_COMMANDS = 256,
    /* In nanoseconds. */
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND,
    INTERRUPT_PERIOD = 20 * MILLISECOND,
};

ct_status ct_queue_open_slowly(ct_device *device) {
    ct_queue *queue = device->queue;
    CT_TRY(ct_opencl_enter());
    CT_TRY(ct_context_open(queue->context, device->info.name));
    cl_int error = CL_SUCCESS;
    queue->handle = clCreateCommandQueue(queue->context->handle, queue->context->id, 0, &error);
    return ct_opencl_check(error, "open a queue", device->info.name);
}

void ct_queue_keep(ct_queue *queue, ct_snapshot *snapshot) {
    snapshot->next = NULL;
    snapshot->command = queue->queued.commands;
    *(queue->snapshots ? &queue->last_snapshot->next : &queue->snapshots) = snapshot;
    queue->last_snapshot = snapshot;
}

void ct_queue_advance(ct_queue *queue, ct_progress progress) {
    if (progress.commands < queue->finished.commands)
        return; /* another thread has seen further */
    queue->finished = progress;
    while (queue->snapshots && queue->snapshots->command <= progress.commands) {
        ct_snapshot *done = queue->snapshots;
        queue->snapshots = done->next;
        free(done);
    }
}

static bool is_long(const ct_device *device, ct_progress until) {
    const ct_queue *queue = device->queue;
    int64_t cost = (int64_t)(until.cost - queue->finished.cost);
    return queue->adopted || cost > (int64_t)SHORT_COST * device->info.compute_units;
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* The execution status of `event` or an error, once it has one or an interrupt period is over.
 * Naps are a small part of the time waited, so they add as little to it. Beside a GPU the first
 * moments are spun away instead, as its driver would; a CPU device needs the core. */
static cl_int poll_event(cl_event event, int64_t start, bool spin) {
    for (int64_t deadline = now() + INTERRUPT_PERIOD;;) {
        cl_int state = CL_QUEUED;
        cl_int error =
            clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
        int64_t time = now();
        if (error || state <= CL_COMPLETE || time > deadline)
            return error ? error : state;
        int64_t nap = ct_min((time - start) / 256, MILLISECOND);
        if (!spin || nap > (int64_t)200 * MICROSECOND)
            nanosleep(&(struct timespec){.tv_nsec = ct_max(nap, (int64_t)100 * MICROSECOND)}, NULL);
    }
}

/* Wait for, and release, the flushed `marker`, which was queued at `progress`. */
static ct_status wait_for_marker(ct_device *device, cl_event marker, ct_progress progress) {
    bool polls = is_long(device, progress), spins = device->info.kind != CT_DEVICE_CPU;
    int64_t start = now();
    cl_int state = CL_QUEUED;
    do {
        void *token = ct_host.unlock();
        state = polls ? poll_event(marker, start, spins) : clWaitForEvents(1, &marker);
        ct_host.lock(token);
    } while (state > CL_COMPLETE && !ct_host.interrupted());
    clReleaseEvent(marker);
    if (state > CL_COMPLETE)
        return CT_ERR_INTERRUPTED;
    CT_TRY(ct_opencl_check(state, "finish the queued work", device->info.name));
    ct_queue_advance(device->queue, progress);
    return CT_OK;
}

static ct_status queue_marker(ct_device *device, cl_event *marker) {
    cl_command_queue handle = device->queue->handle;
    cl_int error = clEnqueueMarkerWithWaitList(handle, 0, NULL, marker);
    if (!error && (error = clFlush(handle)))
        clReleaseEvent(*marker);
    return ct_opencl_check(error, "queue a marker", device->info.name);
}

ct_status ct_queue_wait_if_long(ct_device *device) {
    CT_TRY(ct_queue_open(device));
    if (!is_long(device, device->queue->queued))
        return CT_OK;
    cl_event marker = NULL;
    CT_TRY(queue_marker(device, &marker));
    return wait_for_marker(device, marker, device->queue->queued);
}

ct_status ct_device_wait(ct_device *device) {
    ct_queue *queue = device->queue;
    if (!queue->handle)
        return CT_OK;
    if (is_long(device, queue->queued))
        return ct_queue_wait_if_long(device);
    CT_TRY(ct_queue_open(device));
    ct_progress progress = queue->queued;
    void *token = ct_host.unlock();
    cl_int error = clFinish(queue->handle);
    ct_host.lock(token);
    CT_TRY(ct_opencl_check(error, "finish the queued work", device->info.name));
    ct_queue_advance(queue, progress);
    return CT_OK;
}

/* Each batch of commands ends in a fence. The wait is for the fence before the newest, so the
 * device always has a batch to work on meanwhile. */
ct_status ct_device_throttle(ct_device *device) {
    ct_queue *queue = device->queue;
    ct_progress since =
        queue->fenced.commands > queue->finished.commands ? queue->fenced : queue->finished;
    if (queue->queued.commands - since.commands < FENCE_COMMANDS &&
        queue->queued.retired - since.retired <= (uint64_t)device->info.memory_limit / 16)
        return CT_OK;
    CT_TRY(ct_queue_open(device));
    cl_event newest = NULL, previous = queue->fence;
    ct_progress progress = queue->fenced;
    CT_TRY(queue_marker(device, &newest));
    ct_queue_count(queue, 0);
    queue->fence = newest;
    queue->fenced = queue->queued;
    return previous ? wait_for_marker(device, previous, progress) : CT_OK;
}

ct_status ct_device_flush(ct_device *device) {
    if (!device->queue->handle)
        return CT_OK;
    CT_TRY(ct_queue_open(device));
    return ct_opencl_check(clFlush(device->queue->handle), "start the queued work",
                           device->info.name);
}

cl_int ct_queue_finish(ct_queue *queue) {
    bool busy = queue->queued.commands > queue->finished.commands;
    cl_int error = busy ? clFinish(queue->handle) : CL_SUCCESS;
    if (!error)
        ct_queue_advance(queue, queue->queued);
    return error;
}

void ct_queue_close(ct_queue *queue) {
    if (!queue->handle)
        return;
    /* Nothing else could wait for this work later, and uploads still read their snapshots. */
    ct_queue_finish(queue);
    ct_queue_advance(queue, queue->queued);
    if (queue->fence)
        clReleaseEvent(queue->fence);
    clReleaseCommandQueue(queue->handle);
}
