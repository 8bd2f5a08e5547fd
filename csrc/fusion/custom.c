#include "fusion/custom.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

/* A definition and, after it, its strings. */
typedef struct record {
    ct_custom custom;
    struct record *older;
    char strings[];
} record;

static ct_map definitions;
static record *newest;

ct_status ct_custom_define(const char *expression, const char *const *parameters, int arity,
                           const ct_custom **out) {
    if (arity < 1 || arity > CT_MAX_OPERANDS)
        return CT_FAIL(CT_ERR_VALUE, "elementwise: takes 1 to %d inputs, not %d", CT_MAX_OPERANDS,
                       arity);
    ct_text key = {0};
    for (int i = 0; i < arity; i++)
        ct_text_printf(&key, "%s%c", parameters[i], '\0');
    ct_text_append(&key, expression);
    record *entry = key.failed ? NULL
                               : ct_map_insert(&definitions, key.data, key.length,
                                               sizeof(record) + key.length + 1);
    if (entry && !entry->custom.arity) {
        char *next = memcpy(entry->strings, key.data, key.length);
        for (int i = 0; i < arity; i++, next += strlen(next) + 1)
            entry->custom.parameters[i] = next;
        entry->custom.expression = next;
        entry->custom.arity = arity;
        entry->custom.id = (int)definitions.count;
        entry->older = newest;
        newest = entry;
    }
    ct_text_free(&key);
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    *out = &entry->custom;
    return CT_OK;
}

const ct_custom *ct_custom_find(int id) {
    const record *entry = newest;
    while (entry->custom.id != id)
        entry = entry->older;
    return &entry->custom;
}
