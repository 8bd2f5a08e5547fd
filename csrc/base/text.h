/* A growing string. Running out of memory is remembered, so a writer checks once, at the end. */
#pragma once

#include "base/common.h"
#include "base/status.h"

/* Starts zeroed. `data` is NUL-terminated, or NULL while nothing has been written. */
typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} ct_text;

void ct_text_append(ct_text *text, const char *string);
void ct_text_printf(ct_text *text, const char *format, ...) CT_FORMAT(2);

/* CT_ERR_HOST_MEMORY if any write was lost. */
ct_status ct_text_status(const ct_text *text);

void ct_text_free(ct_text *text);
