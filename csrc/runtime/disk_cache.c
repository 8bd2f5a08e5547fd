/* An entry is one file, named by its key's hash: a checksum, the data, then the key in full.
 * Drivers run what we load, so the folder must be ours alone. */
#include "runtime/disk_cache.h"

#include "base/map.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_BYTES = 256 << 20 };

#define SUFFIX ".clbin"

typedef struct {
    char text[64];
} file_name;

/* The first of these variables that is set says where the folder is. */
static const struct {
    const char *variable, *rest;
} places[] = {
    {"CLTENSOR_CACHE_DIR", "kernels"},
    {"XDG_CACHE_HOME", "cltensor/kernels"},
    {CT_PER_SYSTEM("HOME", "HOME", "LOCALAPPDATA"),
     CT_PER_SYSTEM(".cache/", ".cache/", "") "cltensor/kernels"},
};

ct_folder *ct_disk_cache_open(void) {
    ct_text path = {0};
    bool is_off = false;
    for (size_t i = 0; i < CT_COUNT(places) && !path.length && !is_off; i++) {
        char *start = ct_system_copy_variable(places[i].variable);
        if (start && *start)
            ct_text_printf(&path, "%s/%s", start, places[i].rest);
        is_off = i == 0 && start && !*start;
        free(start);
    }
    ct_folder *folder = path.length && !path.failed ? ct_folder_open(path.data) : NULL;
    ct_text_free(&path);
    return folder;
}

static file_name name_entry(const char *key) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 SUFFIX, ct_hash(key, strlen(key), 0));
    return name;
}

bool ct_disk_cache_has(const ct_folder *folder, const char *key) {
    return ct_folder_has(folder, name_entry(key).text);
}

unsigned char *ct_disk_cache_load(const ct_folder *folder, const char *key, size_t *size) {
    uint64_t checksum = 0;
    size_t total = 0, key_size = strlen(key);
    unsigned char *entry = ct_folder_read(folder, name_entry(key).text, MAX_BYTES, &total);
    if (entry && total >= sizeof checksum + key_size) {
        const unsigned char *data = entry + sizeof checksum;
        *size = total - sizeof checksum - key_size;
        memcpy(&checksum, entry, sizeof checksum);
        if (!memcmp(data + *size, key, key_size) && checksum == ct_hash(data, *size, 0))
            return memmove(entry, data, *size);
    }
    free(entry);
    return NULL;
}

/* One pass over the folder, which deletes our files that were last used at `cutoff` or before. */
typedef struct {
    int64_t cutoff;
    int64_t bytes, oldest; /* the size of the rest, and the earliest of their last uses */
} sweep;

static bool survives(const ct_file *file, void *state) {
    sweep *pass = state;
    if (!strstr(file->name, SUFFIX))
        return true;
    if (file->last_use <= pass->cutoff)
        return false;
    pass->oldest = ct_min(pass->oldest, file->last_use);
    pass->bytes += file->size;
    return true;
}

/* While the folder is too big, drop the older half of the time that its files span. */
static void make_room(const ct_folder *folder, int64_t bytes) {
    int64_t now = time(NULL);
    for (int64_t cutoff = 0;;) {
        sweep pass = {cutoff, .oldest = INT64_MAX};
        ct_folder_filter(folder, survives, &pass);
        if (pass.bytes + bytes <= MAX_BYTES)
            return;
        cutoff = pass.oldest + ct_max(now - pass.oldest, 0) / 2;
    }
}

void ct_disk_cache_store(const ct_folder *folder, const char *key, const unsigned char *data,
                         size_t size) {
    const void *bytes = size ? (const void *)data : "";
    uint64_t checksum = ct_hash(bytes, size, 0);
    size_t key_size = strlen(key), total = sizeof checksum + size + key_size;
    char *entry = total <= MAX_BYTES ? malloc(total + 1) : NULL;
    if (!entry)
        return;
    memcpy(entry, &checksum, sizeof checksum);
    memcpy(entry + sizeof checksum, bytes, size);
    memcpy(entry + sizeof checksum + size, key, key_size + 1);
    make_room(folder, (int64_t)total);
    ct_folder_write(folder, name_entry(key).text, entry, total);
    free(entry);
}
