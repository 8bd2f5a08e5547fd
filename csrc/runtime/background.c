/* Every compile runs on one of a few threads, which never take the core's lock. So the caller can
 * go on with other work, or wait in a way that Ctrl-C can end. Threads exist only while there is
 * work.
 */
#include "runtime/background.h"

#include "base/clock.h"
#include "base/hooks.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 4 };

/* The priority of a build that a caller waits for. */
#define AWAITED (INT64_MAX / 2)

atomic_bool ct_build_stalls_launches;

static struct {
    ct_mutex lock;
    ct_condition changed;
    ct_build *queued, *running;
    int threads;
    atomic_bool stopping;
} builds = {.lock = CT_MUTEX_INITIALIZER, .changed = CT_CONDITION_INITIALIZER};

static void push(ct_build **list, ct_build *build) {
    while (*list)
        list = &(*list)->next;
    *list = build;
    build->next = NULL;
}

/* False if it was not in the list. */
static bool withdraw(ct_build **list, const ct_build *build) {
    while (*list && *list != build)
        list = &(*list)->next;
    bool found = *list;
    if (found)
        *list = build->next;
    return found;
}

static ct_build *take_next(void) {
    ct_build *best = builds.stopping ? NULL : builds.queued;
    for (ct_build *build = best; build; build = build->next)
        best = build->priority > best->priority ? build : best;
    if (best) {
        withdraw(&builds.queued, best);
        push(&builds.running, best);
    }
    return best;
}

/* PoCL makes machine code at a kernel's first launch, and again for a binary, which then loads
 * twenty times as fast as its own cache does. It aborts if asked for that while the kernel is
 * running. */
static void make_machine_code(ct_build *build) {
    ct_build_stalls_launches = true;
    ct_compile_warm_up(&build->compile, build->program, &build->warm_up);
    if (build->priority < AWAITED && !builds.stopping)
        ct_compile_store_binary(&build->compile, build->program);
    ct_build_stalls_launches = false;
}

static void build_program(ct_build *build) {
    build->status = ct_compile_run(&build->compile, &build->program, &build->compiled);
    if (build->status != CT_OK) {
        build->program = NULL;
        build->message = strdup(ct_error_message());
    } else if (build->warm_up.name && build->compiled && !builds.stopping) {
        make_machine_code(build);
    }
    ct_compile_clear(&build->compile);
}

static void *work(void *unused) {
    ct_mutex_lock(&builds.lock);
    for (ct_build *build; (build = take_next());) {
        build->state = CT_BUILD_RUNNING;
        ct_mutex_unlock(&builds.lock);
        build_program(build);
        ct_mutex_lock(&builds.lock);
        withdraw(&builds.running, build);
        build->state = build->program ? CT_BUILD_READY : CT_BUILD_FAILED;
        ct_condition_broadcast(&builds.changed);
    }
    builds.threads--;
    ct_condition_broadcast(&builds.changed);
    ct_mutex_unlock(&builds.lock);
    return unused;
}

/* One core is left to the caller. PoCL compiles one program at a time anyway. */
static int useful_threads(const ct_device_info *info) {
    int64_t cores = ct_system_core_count();
    return info->quirks.makes_code_at_launch ? 1 : (int)ct_max(ct_min(cores - 1, MOST_THREADS), 1);
}

static void add_thread(void) {
    ct_thread thread;
    if (ct_thread_start(&thread, work, NULL)) {
        ct_thread_detach(thread);
        builds.threads++;
    }
}

ct_status ct_build_start(ct_build *build) {
    ct_mutex_lock(&builds.lock);
    if (builds.threads < useful_threads(&build->compile.info))
        add_thread();
    bool started = builds.threads > 0;
    if (started) {
        build->state = CT_BUILD_QUEUED;
        build->priority = 0;
        free(build->message);
        build->message = NULL;

        push(&builds.queued, build);
    }
    ct_mutex_unlock(&builds.lock);
    return started ? CT_OK : CT_FAIL(CT_ERR_HOST_MEMORY, "cannot start a thread to compile on");
}

static bool is_unfinished(const ct_build *build) {
    return build->state == CT_BUILD_QUEUED || build->state == CT_BUILD_RUNNING;
}

void ct_build_add_priority(ct_build *build, int64_t nanoseconds) {
    ct_mutex_lock(&builds.lock);
    if (is_unfinished(build) && build->priority < AWAITED)
        build->priority += nanoseconds;
    ct_mutex_unlock(&builds.lock);
}

bool ct_build_is_alone(const ct_build *build) {
    ct_mutex_lock(&builds.lock);
    bool alone = true;
    for (const ct_build *other = builds.running; other; other = other->next)
        alone &= other == build;
    ct_mutex_unlock(&builds.lock);
    return alone;
}

/* `is_pending` is called with the list's lock held. */
static ct_status wait_while(bool (*is_pending)(const void *), const void *subject) {
    for (;;) {
        void *token = ct_hooks.unlock();
        ct_mutex_lock(&builds.lock);
        if (is_pending(subject))
            ct_condition_wait(&builds.changed, &builds.lock, CT_INTERRUPT_PERIOD);
        bool pending = is_pending(subject);
        ct_mutex_unlock(&builds.lock);
        ct_hooks.lock(token);
        if (!pending)
            return CT_OK;
        if (ct_hooks.interrupted())
            return CT_ERR_INTERRUPTED;
    }
}

static bool is_build_pending(const void *build) { return is_unfinished(build); }

ct_status ct_build_wait(ct_build *build) {
    ct_build_add_priority(build, AWAITED);
    return wait_while(is_build_pending, build);
}

static bool has_builds(const void *context) {
    for (int running = 0; running < 2; running++)
        for (const ct_build *build = running ? builds.running : builds.queued; build;
             build = build->next)
            if (build->compile.context == context)
                return true;
    return false;
}

ct_status ct_build_wait_for_all(const ct_context *context) {
    ct_mutex_lock(&builds.lock);
    bool any = has_builds(context);
    ct_mutex_unlock(&builds.lock);
    return any ? wait_while(has_builds, context) : CT_OK;
}

void ct_build_destroy(ct_build *build) {
    ct_mutex_lock(&builds.lock);
    while (is_unfinished(build) && !withdraw(&builds.queued, build))
        ct_condition_wait(&builds.changed, &builds.lock, CT_SECOND);
    ct_mutex_unlock(&builds.lock);
    if (build->compile.key)
        ct_compile_clear(&build->compile);
    if (build->program)
        clReleaseProgram(build->program);
    free(build->message);
}

void ct_build_stop_all(void) {
    ct_mutex_lock(&builds.lock);
    builds.stopping = true;
    while (builds.threads)
        ct_condition_wait(&builds.changed, &builds.lock, CT_SECOND);
    ct_mutex_unlock(&builds.lock);
}
