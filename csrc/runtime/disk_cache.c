/* An entry is one file, named by its key's hash: a checksum, the data, then the key in full. It is
 * renamed into place, so readers see all of it or none. Drivers run what we load, so the folder
 * must be ours alone. */
#include "runtime/disk_cache.h"

#include "base/map.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BYTES = 256 << 20 };

#define SUFFIX ".clbin"

typedef struct {
    char text[64];
} file_name;

static bool find_path(char *path, size_t size) {
    const char *chosen = getenv("CLTENSOR_CACHE_DIR");
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    int length = 0;
    if (chosen)
        length = *chosen ? snprintf(path, size, "%s/kernels/", chosen) : 0;
    else if (caches && *caches)
        length = snprintf(path, size, "%s/cltensor/kernels/", caches);
    else if (home && *home)
        length = snprintf(path, size, "%s/.cache/cltensor/kernels/", home);
    return length > 0 && (size_t)length < size;
}

int ct_disk_cache_open(void) {
    char path[PATH_MAX];
    if (!find_path(path, sizeof path))
        return -1;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct stat about;
    if (!fstat(folder, &about) && about.st_uid == geteuid() &&
        !(about.st_mode & (S_IWGRP | S_IWOTH)))
        return folder;
    close(folder);
    return -1;
}

static file_name name_entry(const char *key) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 SUFFIX, ct_hash(key, strlen(key), 0));
    return name;
}

static unsigned char *read_entry(int file, const char *key, size_t *size) {
    struct stat about;
    uint64_t checksum = 0;
    size_t key_size = strlen(key);
    if (fstat(file, &about) || about.st_size > MAX_BYTES ||
        (size_t)about.st_size < sizeof checksum + key_size)
        return NULL;
    size_t rest = (size_t)about.st_size - sizeof checksum;
    unsigned char *data = malloc(rest);
    *size = rest - key_size;
    if (data && read(file, &checksum, sizeof checksum) == sizeof checksum &&
        read(file, data, rest) == (ssize_t)rest && !memcmp(data + *size, key, key_size) &&
        checksum == ct_hash(data, *size, 0))
        return data;
    free(data);
    return NULL;
}

bool ct_disk_cache_has(int folder, const char *key) {
    return !faccessat(folder, name_entry(key).text, R_OK, 0);
}

unsigned char *ct_disk_cache_load(int folder, const char *key, size_t *size) {
    int file = openat(folder, name_entry(key).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    unsigned char *data = read_entry(file, key, size);
    if (data)
        futimens(file, NULL); /* so that the entries unused for longest go first */
    close(file);
    return data;
}

/* Delete our files that were last used at `cutoff` or before. Returns the size of the rest, and
 * the time of the oldest among them. */
static int64_t sweep(DIR *listing, time_t cutoff, time_t *oldest) {
    int64_t bytes = 0;
    rewinddir(listing);
    for (const struct dirent *file = NULL; (file = readdir(listing));) {
        struct stat about;
        if (!strstr(file->d_name, SUFFIX) || fstatat(dirfd(listing), file->d_name, &about, 0))
            continue;
        if (about.st_mtime <= cutoff) {
            unlinkat(dirfd(listing), file->d_name, 0);
            continue;
        }
        *oldest = bytes && *oldest < about.st_mtime ? *oldest : about.st_mtime;
        bytes += about.st_size;
    }
    return bytes;
}

/* While the folder is too big, drop the older half of the time that its files span. */
static void make_room(int folder, int64_t bytes) {
    int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing)
        return;
    time_t now = time(NULL);
    for (time_t cutoff = 0, oldest = 0; sweep(listing, cutoff, &oldest) > MAX_BYTES - bytes;)
        cutoff = oldest + ct_max(now - oldest, 0) / 2;
    closedir(listing);
}

static bool write_all(int file, const void *data, size_t size) {
    return !size || write(file, data, size) == (ssize_t)size;
}

void ct_disk_cache_store(int folder, const char *key, const unsigned char *data, size_t size) {
    static atomic_uint temporaries;
    uint64_t checksum = ct_hash(size ? (const void *)data : "", size, 0);
    size_t total = sizeof checksum + size + strlen(key);
    if (total > MAX_BYTES)
        return;
    make_room(folder, (int64_t)total);
    file_name temporary;
    snprintf(temporary.text, sizeof temporary.text, "%d-%u" SUFFIX ".part", (int)getpid(),
             temporaries++);
    int file =
        openat(folder, temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    bool written = write_all(file, &checksum, sizeof checksum) && write_all(file, data, size) &&
                   write_all(file, key, strlen(key));
    if (close(file) || !written || renameat(folder, temporary.text, folder, name_entry(key).text))
        unlinkat(folder, temporary.text, 0);
}
