/* The threads that compile. Private to the runtime. */
#pragma once

#include "runtime/compiler.h"

#include <stdatomic.h>

typedef enum {
    CT_BUILD_IDLE, /* never asked for, or its failure has been reported */
    CT_BUILD_QUEUED,
    CT_BUILD_RUNNING,
    CT_BUILD_READY,
    CT_BUILD_FAILED,
} ct_build_state;

/* One program on its way. Starts zeroed. While it is queued or running, only `state` may be read.
 */
typedef struct ct_build {
    _Atomic ct_build_state state;
    cl_program program; /* once ready */
    bool compiled;      /* rather than found in the disk cache */
    ct_status status;   /* once failed, with its owned message */
    char *message;

    ct_compile compile;
    ct_idle_launch warm_up; /* unless it has no name */

    _Atomic int64_t priority; /* the nanoseconds that have been lost for want of it */
    struct ct_build *next;
} ct_build;

/* Set while PoCL makes machine code, as it then starts no other kernel either. */
extern atomic_bool ct_build_stalls_launches;

/* Queue an idle build whose `compile` has been prepared. */
ct_status ct_build_start(ct_build *build);

/* Move a queued build ahead of those that have cost less. */
void ct_build_add_priority(ct_build *build, int64_t nanoseconds);

/* Whether no other build could hold it up. */
bool ct_build_is_alone(const ct_build *build);

/* Put it first, and wait until it is ready or has failed. Unlocks, and can be interrupted. */
ct_status ct_build_wait(ct_build *build);

/* The same, for all the builds in `context`. */
ct_status ct_build_wait_for_all(const ct_context *context);

/* Withdraw or finish any work on it, and free what it has. Never unlocks. */
void ct_build_destroy(ct_build *build);

/* Finish the builds that are running, and start no more. */
void ct_build_stop_all(void);
