#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

/* Room for the start of a compiler's log. */
static _Thread_local char message[8192];

void ct_error_set(const char *format, ...) {
    /* The arguments may quote the message that this one replaces. */
    char next[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    snprintf(message, sizeof message, "%s", next);
}

const char *ct_error_message(void) { return message; }
