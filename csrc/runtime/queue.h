/* A handle's in-order queue, and the account of the work on it. Private to the runtime. */
#pragma once

#include "base/system.h"
#include "runtime/context.h"
#include "runtime/device.h"

/* Totals that only grow, so the difference of two says what is in flight between them. */
typedef struct {
    uint64_t commands;
    uint64_t cost;    /* bytes moved plus operations */
    uint64_t retired; /* bytes given back to the driver, which keeps them until the work ends */
} ct_progress;

/* The cost of work whose duration cannot be foretold. */
#define CT_COST_UNKNOWN ((int64_t)1 << 44)

/* A copy of a small upload, kept until the device has read it. */
typedef struct ct_upload {
    struct ct_upload *next;
    uint64_t command;
    char bytes[];
} ct_upload;

typedef struct ct_queue {
    cl_command_queue handle; /* NULL until it opens */
    bool adopted;            /* so it may hold work that we do not know of */
    ct_device *device;
    ct_context *context;
    struct ct_queue *next; /* in that context */

    ct_progress queued, finished;
    double unflushed; /* the length of the work since `ct_queue_pace` last flushed */
    cl_event fence;   /* the latest marker that bounds the work in flight */
    ct_progress fenced;
    ct_upload *uploads, *last_upload;

    ct_map kernels; /* the kernel cache's entries, by their keys */
    struct ct_pool *pool;
    ct_mutex transferring; /* held, while unlocked, over a blocking transfer */
    struct ct_staging *staging;
    struct ct_profile *profile;
} ct_queue;

ct_status ct_queue_open_slowly(ct_device *device);

/* To precede every use of the queue or its context. Never unlocks. */
static inline ct_status ct_queue_open(ct_device *device) {
    return device->queue->handle && !ct_opencl_forked ? CT_OK : ct_queue_open_slowly(device);
}

/* Record a command that was just queued. */
static inline void ct_queue_count(ct_queue *queue, int64_t cost) {
    queue->queued.commands++;
    queue->queued.cost += (uint64_t)ct_min(cost, CT_COST_UNKNOWN);
}

/* To precede work on `handle` whose `length` is from `ct_launch_length`. A watchdog times all that
 * a driver hands to the GPU at once, so what has gathered goes first if the two are too long. */
static inline cl_int ct_queue_pace(ct_queue *queue, cl_command_queue handle, double length) {
    queue->unflushed += length;
    if (queue->unflushed <= 1)
        return CL_SUCCESS;
    queue->unflushed = length;
    return clFlush(handle);
}

/* Free `upload` once the command counted last has ended. */
void ct_queue_keep(ct_queue *queue, ct_upload *upload);

/* Record that all the work up to `progress` has ended. */
void ct_queue_advance(ct_queue *queue, ct_progress progress);

/* Wait, unless the work in flight is too short for an interrupt to matter. To precede a call that
 * blocks. Unlocks, and can be interrupted. */
ct_status ct_queue_wait_if_long(ct_device *device);

/* Wait for the commands that were counted, without unlocking. */
cl_int ct_queue_finish(ct_queue *queue);

/* Let go of the queue and all that waits on it. */
void ct_queue_close(ct_queue *queue);
