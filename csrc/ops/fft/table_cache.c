#include "ops/fft/table_cache.h"

#include <string.h>

enum { MAX_TABLES = 128, MEMORY_SHARE = 16 };

typedef struct {
    ct_device *device; /* kept alive by the buffer */
    ct_fft_table table;
    ct_buffer *buffer;
} entry;

static entry entries[MAX_TABLES]; /* the latest first */
static int entry_count;

static bool is_same(const ct_fft_table *a, const ct_fft_table *b) {
    return a->length == b->length && a->kind == b->kind && a->dtype == b->dtype &&
           a->columns == b->columns && !memcmp(a->radices, b->radices, sizeof a->radices);
}

/* Put `latest` first, in the place of entry `index`. */
static void promote(entry latest, int index) {
    memmove(entries + 1, entries, index * sizeof *entries);
    entries[0] = latest;
}

ct_buffer *ct_fft_table_find(const ct_device *device, const ct_fft_table *table) {
    for (int i = 0; i < entry_count; i++) {
        if (entries[i].device == device && is_same(&entries[i].table, table)) {
            promote(entries[i], i);
            return ct_buffer_retain(entries[0].buffer);
        }
    }
    return NULL;
}

static void drop_all(ct_device *device) {
    device->cached_buffers = 0;
    int kept = 0;
    for (int i = 0; i < entry_count; i++) {
        if (entries[i].device == device)
            ct_buffer_release(entries[i].buffer);
        else
            entries[kept++] = entries[i];
    }
    entry_count = kept;
}

void ct_fft_table_keep(ct_device *device, const ct_fft_table *table, ct_buffer *buffer) {
    int64_t room = device->info.memory_limit / MEMORY_SHARE - buffer->size;
    if (room < 0)
        return;
    int kept = 0;
    for (int i = 0; i < entry_count; i++) {
        bool shares_room = entries[i].device == device;
        room -= shares_room ? entries[i].buffer->size : 0;
        if ((shares_room && room < 0) || kept == MAX_TABLES - 1) {
            entries[i].device->cached_buffers--;
            ct_buffer_release(entries[i].buffer);
        } else {
            entries[kept++] = entries[i];
        }
    }
    device->cached_buffers++;
    device->drop_cached_buffers = drop_all;
    promote((entry){device, *table, ct_buffer_retain(buffer)}, kept);
    entry_count = kept + 1;
}
