/* The bracket around every launch, which counts it and times it. Private to the runtime. */
#pragma once

#include "runtime/queue.h"

typedef struct {
    /* From the caller, as in `ct_launch`. */
    const char *label;
    int64_t bytes, operations;
    /* For the caller: the queue to use, and the `event` argument of the call that queues. Work of
     * several commands, such as a library's, leaves the event alone and is timed as a whole. */
    cl_command_queue queue;
    cl_event *event;

    cl_event before, own; /* while profiling */
} ct_work;

/* Between these two, queue one launch without unlocking. Once the first has succeeded the second
 * must follow; it takes the launch's status and returns the overall one. */
ct_status ct_work_begin(ct_device *device, ct_work *work);
ct_status ct_work_end(ct_device *device, ct_work *work, ct_status status);

/* Drop the profile under way, if any. */
void ct_profile_discard(ct_queue *queue);
