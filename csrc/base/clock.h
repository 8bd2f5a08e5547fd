/* Units of time, for the clock of system.h, which counts nanoseconds. */
#pragma once

#include "base/system.h"

enum {
    CT_MICROSECOND = 1000,
    CT_MILLISECOND = 1000 * CT_MICROSECOND,
    CT_SECOND = 1000 * CT_MILLISECOND,
    CT_INTERRUPT_PERIOD = 20 * CT_MILLISECOND, /* how often a long wait looks for Ctrl-C */
};
