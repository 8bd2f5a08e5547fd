/* One device in one `cl_context`, with what its handles share. Private to the runtime. */
#pragma once

#include "base/map.h"
#include "runtime/opencl.h"

typedef struct ct_context {
    cl_device_id id;
    _Atomic(cl_context) handle; /* NULL until a queue opens or a compile starts */
    ct_map modules;             /* by their whole text */
    struct ct_queue *queues;    /* those of its handles; it lives while there is one */
    struct ct_context *next;
} ct_context;

/* The record of `id` in `handle`, which is retained; or, given NULL, a new one not yet open. */
ct_status ct_context_get(cl_device_id id, cl_context handle, const char *name, ct_context **out);

/* Create the `cl_context`, unless there is one. Needs no lock. */
ct_status ct_context_open(ct_context *context, const char *name);

/* Destroy the record if no queue is left in it. */
void ct_context_drop(ct_context *context);
