/* Time, in nanoseconds. */
#pragma once

#include "base/common.h"

#include <time.h>

enum {
    CT_MICROSECOND = 1000,
    CT_MILLISECOND = 1000 * CT_MICROSECOND,
    CT_SECOND = 1000 * CT_MILLISECOND,
    CT_INTERRUPT_PERIOD = 20 * CT_MILLISECOND, /* how often a long wait looks for Ctrl-C */
};

static inline int64_t ct_clock_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * CT_SECOND + time.tv_nsec;
}

/* The moment that is `delay` from now, for `pthread_cond_timedwait`. */
static inline struct timespec ct_clock_deadline(int64_t delay) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += (time.tv_nsec + delay) / CT_SECOND;
    time.tv_nsec = (time.tv_nsec + delay) % CT_SECOND;
    return time;
}
