#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(ct_text *text, size_t extra) {
    size_t needed = text->length + extra + 1;
    if (!text->failed && needed > text->capacity) {
        char *data = realloc(text->data, 2 * needed);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = 2 * needed;
        }
    }
    return !text->failed;
}

void ct_text_append(ct_text *text, const char *string) {
    size_t length = strlen(string);
    if (reserve(text, length)) {
        memcpy(text->data + text->length, string, length + 1);
        text->length += length;
    }
}

void ct_text_printf(ct_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!reserve(text, length))
        return;
    va_start(arguments, format);
    vsnprintf(text->data + text->length, length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

ct_status ct_text_status(const ct_text *text) {
    return text->failed ? CT_FAIL_HOST_MEMORY() : CT_OK;
}

void ct_text_free(ct_text *text) {
    free(text->data);
    *text = (ct_text){0};
}
