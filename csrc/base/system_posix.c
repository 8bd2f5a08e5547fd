/* system.h on Linux and macOS. */
#define _GNU_SOURCE /* NOLINT: the C library's own switch, here for RTLD_DEFAULT */
#include "base/system.h"

#ifndef _WIN32
#include "base/clock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* ---- Time. */

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * CT_SECOND + time.tv_nsec;
}

static struct timespec to_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / CT_SECOND, .tv_nsec = time % CT_SECOND};
}

int64_t ct_clock_now(void) { return read_clock(CLOCK_MONOTONIC); }

void ct_clock_sleep(int64_t time) {
    struct timespec span = to_timespec(time);
    nanosleep(&span, NULL);
}

/* ---- Threads. */

void ct_mutex_lock(ct_mutex *mutex) { pthread_mutex_lock(mutex); }
void ct_mutex_unlock(ct_mutex *mutex) { pthread_mutex_unlock(mutex); }

void ct_condition_wait(ct_condition *condition, ct_mutex *mutex, int64_t time) {
    struct timespec deadline = to_timespec(read_clock(CLOCK_REALTIME) + time);
    pthread_cond_timedwait(condition, mutex, &deadline);
}

void ct_condition_broadcast(ct_condition *condition) { pthread_cond_broadcast(condition); }

bool ct_thread_start(ct_thread *thread, void *(*work)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    pthread_attr_setstacksize(&attributes, CT_THREAD_STACK_BYTES);
    bool started = !pthread_create(thread, &attributes, work, argument);
    pthread_attr_destroy(&attributes);
    return started;
}

void ct_thread_join(ct_thread thread) { pthread_join(thread, NULL); }
void ct_thread_detach(ct_thread thread) { pthread_detach(thread); }

/* ---- The process. */

int ct_system_core_count(void) { return (int)ct_max(sysconf(_SC_NPROCESSORS_ONLN), 1); }

bool ct_system_watch_forks(void (*function)(void)) { return !pthread_atfork(NULL, NULL, function); }

char *ct_system_copy_variable(const char *name) {
    const char *value = getenv(name);
    return value ? strdup(value) : NULL;
}

void ct_system_set_variable(const char *name, const char *value) { setenv(name, value, true); }

/* ---- Memory. */

/* A large block asks for huge pages, which fault in several times faster and spare the TLB. */
void *ct_memory_allocate(int64_t size) {
    bool large = size >= CT_HUGE_PAGE;
    void *block = NULL;
    if (posix_memalign(&block, large ? CT_HUGE_PAGE : CT_ALIGNMENT, (size_t)size))
        return NULL;
#ifdef MADV_HUGEPAGE
    if (large)
        madvise(block, (size_t)size, MADV_HUGEPAGE);
#endif
    return block;
}

void ct_memory_free(void *block) { free(block); }

/* ---- Shared libraries. */

void *ct_library_open(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL); }

void *ct_library_find(void *library, const char *name) {
    void *preloaded = dlsym(RTLD_DEFAULT, name);
    return preloaded || !library ? preloaded : dlsym(library, name);
}

/* ---- Folders. One is held open, so that no other can take its place once it has been checked. */

struct ct_folder {
    int descriptor;
};

static void make_folders(const char *path) {
    char start[PATH_MAX];
    for (size_t i = 1; i < sizeof start && path[i - 1]; i++)
        if (path[i] == '/' || !path[i]) {
            snprintf(start, i + 1, "%s", path);
            mkdir(start, S_IRWXU);
        }
}

ct_folder *ct_folder_open(const char *path) {
    make_folders(path);
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    struct stat about;
    bool is_private = !fstat(descriptor, &about) && about.st_uid == geteuid() &&
                      !(about.st_mode & (S_IWGRP | S_IWOTH));
    ct_folder *folder = is_private ? malloc(sizeof *folder) : NULL;
    if (folder)
        folder->descriptor = descriptor;
    else
        close(descriptor);
    return folder;
}

void ct_folder_close(ct_folder *folder) {
    close(folder->descriptor);
    free(folder);
}

bool ct_folder_has(const ct_folder *folder, const char *name) {
    return !faccessat(folder->descriptor, name, R_OK, 0);
}

void *ct_folder_read(const ct_folder *folder, const char *name, size_t limit, size_t *size) {
    int file = openat(folder->descriptor, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    struct stat about;
    bool is_known = !fstat(file, &about);
    *size = is_known ? (size_t)about.st_size : 0;
    void *data = is_known && *size <= limit ? malloc(*size + 1) : NULL;
    if (data && read(file, data, *size) == (ssize_t)*size) {
        futimens(file, NULL);
    } else {
        free(data);
        data = NULL;
    }
    close(file);
    return data;
}

void ct_folder_write(const ct_folder *folder, const char *name, const void *data, size_t size) {
    static atomic_uint writes;
    char part[NAME_MAX];
    snprintf(part, sizeof part, "%s.%d-%u.part", name, (int)getpid(), writes++);
    int at = folder->descriptor;
    int file = openat(at, part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    bool written = write(file, data, size) == (ssize_t)size;
    if (close(file) || !written || renameat(at, part, at, name))
        unlinkat(at, part, 0);
}

void ct_folder_filter(const ct_folder *folder, bool (*keeps)(const ct_file *, void *),
                      void *state) {
    int at = openat(folder->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = at < 0 ? NULL : fdopendir(at);
    if (!listing)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        struct stat about;
        if (!fstatat(at, entry->d_name, &about, 0) &&
            !keeps(&(ct_file){entry->d_name, about.st_size, about.st_mtime}, state))
            unlinkat(at, entry->d_name, 0);
    }
    closedir(listing);
}
#endif
