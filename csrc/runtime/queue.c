/* Waiting for a queue.
 *
 * The driver's own waits are the quickest but cannot be interrupted, so they serve only when the
 * work in flight is known to be short. Otherwise we watch a marker ourselves. */
#include "runtime/queue.h"

#include "base/clock.h"
#include "base/hooks.h"

#include <stdlib.h>

enum {
    /* A slow compute unit gets through this cost in about a tenth of a second. */
    SHORT_COST = 1 << 28,
    /* At most twice this many commands are in flight. */
    FENCE_COMMANDS = 256,
};

ct_status ct_queue_open_slowly(ct_device *device) {
    ct_queue *queue = device->queue;
    CT_TRY(ct_opencl_enter());
    CT_TRY(ct_context_open(queue->context, device->info.name));
    cl_int error = CL_SUCCESS;
    queue->handle = clCreateCommandQueue(queue->context->handle, queue->context->id, 0, &error);
    return ct_opencl_check(error, "open a queue", device->info.name);
}

void ct_queue_keep(ct_queue *queue, ct_upload *upload) {
    upload->next = NULL;
    upload->command = queue->queued.commands;
    *(queue->uploads ? &queue->last_upload->next : &queue->uploads) = upload;
    queue->last_upload = upload;
}

void ct_queue_advance(ct_queue *queue, ct_progress progress) {
    if (progress.commands < queue->finished.commands)
        return; /* another thread has seen further */
    queue->finished = progress;
    while (queue->uploads && queue->uploads->command <= progress.commands) {
        ct_upload *done = queue->uploads;
        queue->uploads = done->next;
        free(done);
    }
}

static bool is_long(const ct_device *device, ct_progress until) {
    const ct_queue *queue = device->queue;
    int64_t cost = (int64_t)(until.cost - queue->finished.cost);
    return queue->adopted || cost > (int64_t)SHORT_COST * device->info.compute_units;
}

/* The execution status of `event`, or an error. */
static cl_int state_of(cl_event event) {
    cl_int state = CL_QUEUED;
    cl_int error =
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return error ? error : state;
}

/* The state of `event`, once it has ended or an interrupt period is over. The first moments are
 * spun away, as a GPU's driver would. Later naps are a small part of the time waited. */
static cl_int poll_event(cl_event event, int64_t start) {
    for (int64_t deadline = ct_clock_now() + CT_INTERRUPT_PERIOD;;) {
        cl_int state = state_of(event);
        int64_t time = ct_clock_now(), nap = ct_min((time - start) / 256, CT_MILLISECOND);
        if (state <= CL_COMPLETE || time > deadline)
            return state;
        if (nap > (int64_t)200 * CT_MICROSECOND)
            ct_clock_sleep(nap);
    }
}

/* One condition serves every event, so a callback that comes after its wait has ended is harmless.
 */
static struct {
    ct_mutex lock;
    ct_condition changed;
    _Atomic unsigned count;
} completions = {CT_MUTEX_INITIALIZER, CT_CONDITION_INITIALIZER, 0};

static void CL_CALLBACK note_completion(cl_event event, cl_int state, void *data) {
    (void)event, (void)state, (void)data;
    ct_mutex_lock(&completions.lock);
    completions.count++;
    ct_condition_broadcast(&completions.changed);
    ct_mutex_unlock(&completions.lock);
}

/* The same for an event that has `note_completion` as its callback. Polling would cost a CPU device
 * a tenth of its speed.
 */
static cl_int sleep_on_event(cl_event event) {
    unsigned count = completions.count;
    cl_int state = state_of(event);
    ct_mutex_lock(&completions.lock);
    if (state > CL_COMPLETE && count == completions.count)
        ct_condition_wait(&completions.changed, &completions.lock, CT_INTERRUPT_PERIOD);
    ct_mutex_unlock(&completions.lock);
    return state > CL_COMPLETE ? state_of(event) : state;
}

/* Wait for, and release, the flushed `marker`, which was queued at `progress`. */
static ct_status wait_for_marker(ct_device *device, cl_event marker, ct_progress progress) {
    bool blocks = !is_long(device, progress);
    bool sleeps = !blocks && device->info.kind == CT_DEVICE_CPU &&
                  !clSetEventCallback(marker, CL_COMPLETE, note_completion, NULL);
    int64_t start = ct_clock_now();
    device->stats.waits++;
    cl_int state = CL_QUEUED;
    while (state > CL_COMPLETE) {
        void *token = ct_hooks.unlock();
        state = blocks   ? clWaitForEvents(1, &marker)
                : sleeps ? sleep_on_event(marker)
                         : poll_event(marker, start);
        ct_hooks.lock(token);
        if (state > CL_COMPLETE && ct_hooks.interrupted())
            break;
    }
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
    device->stats.waits++;
    void *token = ct_hooks.unlock();
    cl_int error = clFinish(queue->handle);
    ct_hooks.lock(token);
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
    /* Nothing else could wait for this work later, and uploads still read their copies. */
    ct_queue_finish(queue);
    ct_queue_advance(queue, queue->queued);
    if (queue->fence)
        clReleaseEvent(queue->fence);
    clReleaseCommandQueue(queue->handle);
}
