/* The one cache of kernels. A handle finds an entry by a short key. Behind the entries are the
 * modules of a context: its `cl_program`s, found by their whole text, with their kernels by name.
 */
#include "runtime/kernel_cache.h"

#include "base/clock.h"
#include "base/hooks.h"
#include "kernels.h"
#include "runtime/background.h"
#include "runtime/queue.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ENTRIES = 1 << 16,
    /* The losses at which a kernel is compiled: in one run, or in all so far. They are far below
     * the time of a compile, as that costs the caller nothing unless it exits meanwhile. */
    LARGE_LOSS = CT_MILLISECOND,
    GPU_TOTAL_LOSS = 2 * CT_MILLISECOND,
    CPU_TOTAL_LOSS = 10 * CT_MILLISECOND, /* as there the compile takes a core from the kernels */
    STALL = 100 * CT_MILLISECOND,         /* of a launch, while the driver makes machine code */
};

_Thread_local int64_t ct_kernel_fallback_loss;

typedef struct ct_module {
    ct_build build;
    ct_map kernels;
    bool is_counted; /* in the compiles of a handle */
    bool has_warned;
} module;

static void destroy_kernel(void *record) {
    ct_kernel *kernel = record;
    for (int i = 0; i < kernel->argument_count; i++)
        free(kernel->bound[i].data);
    free(kernel->bound);
    free(kernel->parameters);
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
}

void ct_kernel_cache_destroy(void *record) {
    module *built = record;
    ct_map_clear(&built->kernels, destroy_kernel);
    ct_build_destroy(&built->build);
}

static ct_status create_kernel(ct_device *device, const module *built, const char *name,
                               ct_kernel *kernel) {
    cl_int error = CL_SUCCESS;
    cl_kernel handle = clCreateKernel(built->build.program, name, &error);
    if (error == CL_INVALID_KERNEL_NAME)
        return CT_FAIL(CT_ERR_VALUE, "the source has no kernel named '%s'", name);
    CT_TRY(ct_opencl_check(error, "create a kernel", device->info.name));
    size_t group_size = 0;
    cl_uint count = 0;
    error = clGetKernelWorkGroupInfo(handle, device->queue->context->id, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof group_size, &group_size, NULL);
    if (!error)
        error = clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (!error && !(kernel->bound = calloc(count + 1, sizeof *kernel->bound)))
        error = CL_OUT_OF_HOST_MEMORY;
    if (error) {
        clReleaseKernel(handle);
        return ct_opencl_check(error, "create a kernel", device->info.name);
    }
    kernel->handle = handle;
    kernel->max_group_size =
        device->info.quirks.understates_groups ? device->info.max_group_size : (int)group_size;
    kernel->argument_count = (int)count;
    return CT_OK;
}

static ct_status kernel_of(ct_device *device, module *built, const char *name, ct_kernel **out) {
    CT_TRY(ct_queue_open(device));
    device->stats.compiles += built->build.compiled && !built->is_counted;
    built->is_counted = true;
    ct_kernel *kernel = ct_map_insert(&built->kernels, name, strlen(name), sizeof *kernel);
    if (!kernel)
        return CT_FAIL_HOST_MEMORY();
    if (!kernel->handle)
        CT_TRY(create_kernel(device, built, name, kernel));
    kernel->has_run |= built->build.warm_up.name && built->build.compiled;
    *out = kernel;
    return CT_OK;
}

/* Set `*out` to the module of `text`, with its build under way or over. Unless `compiles`, only one
 * that the disk cache has is started, and `*out` may stay NULL. */
static ct_status start(ct_device *device, const char *text, bool from_user,
                       const ct_idle_launch *warm_up, bool compiles, module **out,
                       bool *is_cached) {
    ct_map *modules = &device->queue->context->modules;
    module *found = ct_map_find(modules, text, strlen(text));
    if (found && found->build.state != CT_BUILD_IDLE) {
        *out = found;
        return CT_OK;
    }

    ct_compile compile;
    ct_status status = ct_compile_prepare(device, text, from_user, &compile);
    *is_cached = status == CT_OK && ct_compile_is_cached(&compile);
    if (status == CT_OK && (compiles || *is_cached)) {
        found = ct_map_insert(modules, text, strlen(text), sizeof *found);
        status = found ? CT_OK : CT_FAIL_HOST_MEMORY();
        if (found) {
            found->build.compile = compile;
            found->build.warm_up = warm_up ? *warm_up : (ct_idle_launch){0};
            status = ct_build_start(&found->build);
            if (status == CT_OK) {
                *out = found;
                return CT_OK;
            }
            found->build.compile.key = NULL;
        }
    }
    ct_compile_clear(&compile);
    return status;
}

/* A failure is reported once, and the next request tries again. */
static ct_status wait_for(ct_device *device, module *wanted, const char *name, ct_kernel **out) {
    ct_build *build = &wanted->build;
    ct_compile_warn_if_unsound(&device->info);
    while (build->state == CT_BUILD_QUEUED || build->state == CT_BUILD_RUNNING)
        CT_TRY(ct_build_wait(build));
    if (build->state == CT_BUILD_READY)
        return kernel_of(device, wanted, name, out);
    ct_error_set("%s", build->message ? build->message : "out of host memory");
    build->state = CT_BUILD_IDLE;
    return build->status;
}

static ct_status start_recipe(ct_device *device, ct_kernel_entry *entry,
                              const ct_kernel_recipe *recipe, bool compiles, bool *is_cached) {
    const ct_device_info *info = &device->info;
    ct_text text = {0};
    ct_text_printf(&text,
                   "#pragma OPENCL FP_CONTRACT OFF\n%s#define HAS_DOUBLE %d\n#define PTX %d\n",
                   info->has_double ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "",
                   info->has_double, info->compute_capability);
    ct_text_append(&text, ct_cl_runtime_piece);
    recipe->write(recipe->subject, &text);
    bool warms_up = recipe->warm_up.name && info->uses_host && info->quirks.makes_code_at_launch;
    ct_status status = ct_text_status(&text);
    if (status == CT_OK)
        status = start(device, text.data, false, warms_up ? &recipe->warm_up : NULL, compiles,
                       &entry->module, is_cached);
    ct_text_free(&text);
    entry->is_uncached = !*is_cached;
    return status;
}

/* The work goes on without the kernel, so its failure is only worth a warning. That can run any
 * code, and so waits for `ct_kernel_report_failure`. */
static char unreported[1024];

static void note_failure(module *failed) {
    if (failed->has_warned || *unreported)
        return;
    failed->has_warned = true;
    snprintf(unreported, sizeof unreported,
             "the host takes over from a kernel that failed to compile: %s",
             failed->build.message ? failed->build.message : "out of host memory");
}

void ct_kernel_report_failure(void) {
    if (!*unreported)
        return;
    char message[sizeof unreported];
    memcpy(message, unreported, sizeof message);
    *unreported = '\0';
    ct_hooks.warn(message);
}

ct_status ct_kernel_obtain(ct_device *device, ct_kernel_entry *entry,
                           const ct_kernel_recipe *recipe, int64_t loss, ct_kernel **out) {
    if ((*out = entry->kernel))
        return loss && loss < STALL && ct_build_stalls_launches &&
                       device->info.kind == CT_DEVICE_CPU
                   ? CT_DEFERRED
                   : CT_OK;
    bool is_cached = false;
    CT_TRY(ct_opencl_enter());
    entry->lost += loss;
    int64_t most = device->info.kind == CT_DEVICE_CPU ? CPU_TOTAL_LOSS : GPU_TOTAL_LOSS;
    bool compiles = !loss || loss >= LARGE_LOSS || entry->lost >= most;
    if ((!entry->module || entry->module->build.state == CT_BUILD_IDLE) &&
        (compiles || !entry->is_uncached))
        CT_TRY(start_recipe(device, entry, recipe, compiles, &is_cached));

    module *wanted = entry->module;
    ct_build_state state = wanted ? wanted->build.state : CT_BUILD_IDLE;
    if (state == CT_BUILD_READY) {
        CT_TRY(kernel_of(device, wanted, recipe->name, out));
        entry->kernel = *out;
        return CT_OK;
    }
    /* A cached kernel loads in a few milliseconds, unless it must wait for the device to open or
     * for another compile. */
    bool is_near = is_cached && ct_build_is_alone(&wanted->build) &&
                   (device->info.kind == CT_DEVICE_CPU || device->queue->context->handle);
    if (!loss || is_near)
        return wait_for(device, wanted, recipe->name, out);
    if (state == CT_BUILD_FAILED)
        note_failure(wanted);
    else if (wanted)
        ct_build_add_priority(&wanted->build, loss);
    return CT_DEFERRED;
}

ct_kernel_entry *ct_kernel_find(ct_device *device, const void *key, size_t key_size) {
    ct_map *entries = &device->queue->kernels;
    /* Programs that are never seen twice would otherwise pile up. */
    if (entries->count > MOST_ENTRIES)
        ct_map_clear(entries, NULL);
    return ct_map_insert(entries, key, key_size, sizeof(ct_kernel_entry));
}

/* An embedded source never moves, so its address stands for its text. */
typedef struct {
    const char *source;
    char text[4096]; /* the kernel's name, a zero, then the defines */
} embedded_key;

static void write_embedded(const void *subject, ct_text *text) {
    const embedded_key *key = subject;
    ct_text_printf(text, "%s\n%s", key->text + strlen(key->text) + 1, key->source);
}

ct_status ct_kernel_get(ct_device *device, ct_kernel **out, const char *name, const char *source,
                        const char *format, ...) {
    embedded_key key;
    key.source = source;
    size_t name_size = strlen(name) + 1;
    char *defines = (char *)memcpy(key.text, name, name_size) + name_size;
    size_t room = sizeof key.text - (size_t)(defines - key.text);
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(defines, room, format, arguments);
    va_end(arguments);
    if (length >= room)
        return CT_FAIL(CT_ERR_RUNTIME, "the defines of the kernel '%s' are too long", name);

    ct_kernel_entry *entry =
        ct_kernel_find(device, &key, (size_t)(defines + length - (char *)&key));
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    return ct_kernel_obtain(device, entry,
                            &(ct_kernel_recipe){name, write_embedded, .subject = &key},
                            ct_kernel_fallback_loss, out);
}

ct_status ct_kernel_cache_get_users(ct_device *device, const char *name, const char *source,
                                    ct_kernel **out) {
    /* Nothing goes before a user's source, as NVIDIA's messages take no notice of `#line`. */
    module *wanted = NULL;
    bool is_cached = false;
    CT_TRY(ct_opencl_enter());
    CT_TRY(start(device, source, true, NULL, true, &wanted, &is_cached));
    CT_TRY(wait_for(device, wanted, name, out));
    (*out)->from_user = true;
    return CT_OK;
}

ct_status ct_device_finish_compiles(ct_device *device) {
    return ct_opencl_forked ? CT_OK : ct_build_wait_for_all(device->queue->context);
}
