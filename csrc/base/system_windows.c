/* system.h on Windows 10 and later. Paths go to the system as UTF-16, so every letter survives. */
#include "base/system.h"

#ifdef _WIN32
#include "base/clock.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <malloc.h>
#include <process.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The system's unit of time is 100 ns, and its files' dates count from 1601. */
enum { TICK = 100 };
#define SECONDS_BEFORE_1970 INT64_C(11644473600)

/* Room for a path. The system has a lower limit of its own, unless it is told to allow more. */
enum { PATH_LENGTH = 2048 };

typedef struct {
    wchar_t text[PATH_LENGTH];
} wide_text;

/* Empty, which names no file, if it does not fit. */
static wide_text widen(const char *text) {
    wide_text wide;
    if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, wide.text, PATH_LENGTH))
        *wide.text = 0;
    return wide;
}

/* For the caller to free; or NULL. */
static char *narrow(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = size ? malloc((size_t)size) : NULL;
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/* ---- Time. */

int64_t ct_clock_now(void) {
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    return count.QuadPart / rate.QuadPart * CT_SECOND +
           count.QuadPart % rate.QuadPart * CT_SECOND / rate.QuadPart;
}

static DWORD to_milliseconds(int64_t time) { return (DWORD)ct_divide_up(time, CT_MILLISECOND); }

/* `Sleep` may round up to 16 ms, so it serves only where there are no finer timers. */
void ct_clock_sleep(int64_t time) {
    enum { HIGH_RESOLUTION = 2 };
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER from_now = {.QuadPart = -ct_divide_up(time, TICK)};
    if (timer && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, false))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(to_milliseconds(time));
    if (timer)
        CloseHandle(timer);
}

/* ---- Threads. The system's lock and its condition are each one pointer, and start as NULL. */

_Static_assert(sizeof(ct_mutex) == sizeof(SRWLOCK), "");
_Static_assert(sizeof(ct_condition) == sizeof(CONDITION_VARIABLE), "");

void ct_mutex_lock(ct_mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void ct_mutex_unlock(ct_mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

void ct_condition_wait(ct_condition *condition, ct_mutex *mutex, int64_t time) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex,
                              to_milliseconds(time), 0);
}

void ct_condition_broadcast(ct_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

typedef struct {
    void *(*work)(void *);
    void *argument;
} thread_task;

static unsigned WINAPI run_task(void *copy) {
    thread_task task = *(thread_task *)copy;
    free(copy);
    task.work(task.argument);
    return 0;
}

bool ct_thread_start(ct_thread *thread, void *(*work)(void *), void *argument) {
    thread_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    *task = (thread_task){work, argument};
    *thread = (HANDLE)_beginthreadex(NULL, CT_THREAD_STACK_BYTES, run_task, task,
                                     STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!*thread)
        free(task);
    return *thread;
}

void ct_thread_join(ct_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void ct_thread_detach(ct_thread thread) { CloseHandle(thread); }

/* ---- The process. */

int ct_system_core_count(void) { return (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

/* Windows has no forks. */
bool ct_system_watch_forks(void (*function)(void)) {
    (void)function;
    return true;
}

char *ct_system_copy_variable(const char *name) {
    const wchar_t *value = _wgetenv(widen(name).text);
    return value ? narrow(value) : NULL;
}

void ct_system_set_variable(const char *name, const char *value) {
    _wputenv_s(widen(name).text, widen(value).text);
}

/* ---- Memory. Huge pages would need a privilege. */

void *ct_memory_allocate(int64_t size) {
    enum { PAGE = 4096 }; /* a driver works in place only on memory that is aligned to this */
    return _aligned_malloc((size_t)size, size >= CT_HUGE_PAGE ? PAGE : CT_ALIGNMENT);
}

void ct_memory_free(void *block) { _aligned_free(block); }

/* ---- Shared libraries. As for Python's own, neither PATH nor the working folder is searched. */

void *ct_library_open(const char *name) {
    return LoadLibraryExW(widen(name).text, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void *ct_library_find(void *library, const char *name) {
    return library ? (void *)GetProcAddress(library, name) : NULL;
}

/* ---- Folders. A new one inherits its permissions, which in a user's profile keep others out. */

struct ct_folder {
    char *path; /* absolute, as the working folder may change */
};

static wide_text locate(const ct_folder *folder, const char *name) {
    char path[PATH_LENGTH];
    return widen(snprintf(path, sizeof path, "%s\\%s", folder->path, name) < PATH_LENGTH ? path
                                                                                         : "");
}

/* Whether `path` is a folder afterwards. */
static bool make_folders(wchar_t *path) {
    for (wchar_t *slash = path; (slash = wcschr(slash + 1, L'\\'));) {
        *slash = 0;
        CreateDirectoryW(path, NULL);
        *slash = L'\\';
    }
    CreateDirectoryW(path, NULL);
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

ct_folder *ct_folder_open(const char *path) {
    wide_text full;
    DWORD length = GetFullPathNameW(widen(path).text, PATH_LENGTH, full.text, NULL);
    bool exists = length && length < PATH_LENGTH && make_folders(full.text);
    ct_folder *folder = exists ? malloc(sizeof *folder) : NULL;
    if (folder && (folder->path = narrow(full.text)))
        return folder;
    free(folder);
    return NULL;
}

void ct_folder_close(ct_folder *folder) {
    free(folder->path);
    free(folder);
}

bool ct_folder_has(const ct_folder *folder, const char *name) {
    return GetFileAttributesW(locate(folder, name).text) != INVALID_FILE_ATTRIBUTES;
}

static HANDLE open_file(const wide_text *path, DWORD access, DWORD disposition) {
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(path->text, access, sharing, NULL, disposition, 0, NULL);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

static void touch(const wide_text *path) {
    HANDLE file = open_file(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING);
    if (!file)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file, NULL, NULL, &now);
    CloseHandle(file);
}

void *ct_folder_read(const ct_folder *folder, const char *name, size_t limit, size_t *size) {
    wide_text path = locate(folder, name);
    HANDLE file = open_file(&path, GENERIC_READ, OPEN_EXISTING);
    if (!file)
        return NULL;
    LARGE_INTEGER length;
    DWORD done = 0;
    *size = GetFileSizeEx(file, &length) ? (size_t)length.QuadPart : SIZE_MAX;
    void *data = *size <= limit ? malloc(*size + 1) : NULL;
    if (data && ReadFile(file, data, (DWORD)*size, &done, NULL) && done == *size) {
        touch(&path);
    } else {
        free(data);
        data = NULL;
    }
    CloseHandle(file);
    return data;
}

void ct_folder_write(const ct_folder *folder, const char *name, const void *data, size_t size) {
    static atomic_uint writes;
    char part_name[MAX_PATH];
    snprintf(part_name, sizeof part_name, "%s.%d-%u.part", name, _getpid(), writes++);
    wide_text part = locate(folder, part_name);
    HANDLE file = open_file(&part, GENERIC_WRITE, CREATE_NEW);
    if (!file)
        return;
    DWORD done = 0;
    bool written = WriteFile(file, data, (DWORD)size, &done, NULL) && done == size;
    if (!CloseHandle(file) || !written ||
        !MoveFileExW(part.text, locate(folder, name).text, MOVEFILE_REPLACE_EXISTING))
        DeleteFileW(part.text);
}

static int64_t join_halves(DWORD high, DWORD low) { return (int64_t)high << 32 | low; }

void ct_folder_filter(const ct_folder *folder, bool (*keeps)(const ct_file *, void *),
                      void *state) {
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(locate(folder, "*").text, &entry);
    if (listing == INVALID_HANDLE_VALUE)
        return;
    do {
        FILETIME date = entry.ftLastWriteTime;
        int64_t ticks = join_halves(date.dwHighDateTime, date.dwLowDateTime);
        char *name = narrow(entry.cFileName);
        ct_file file = {name, join_halves(entry.nFileSizeHigh, entry.nFileSizeLow),
                        ticks / (CT_SECOND / TICK) - SECONDS_BEFORE_1970};
        if (name && !keeps(&file, state))
            DeleteFileW(locate(folder, name).text);
        free(name);
    } while (FindNextFileW(listing, &entry));
    FindClose(listing);
}
#endif
