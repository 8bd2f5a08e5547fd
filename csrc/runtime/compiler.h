/* From text to a `cl_program`, by way of the disk cache. Private to the runtime. */
#pragma once

#include "base/system.h"
#include "runtime/context.h"
#include "runtime/device.h"
#include "runtime/kernel.h"

/* All that a compile needs, so that it can run on any thread and outlive its device handle. */
typedef struct {
    ct_context *context;
    ct_device_info info;
    char options[224];
    char *key;         /* owned: the device, the options and then the text */
    const char *text;  /* inside the key */
    ct_folder *folder; /* the disk cache's, or NULL */
    bool from_user;
} ct_compile;

/* These two need the lock. */
ct_status ct_compile_prepare(ct_device *device, const char *text, bool from_user, ct_compile *out);
void ct_compile_warn_if_unsound(const ct_device_info *info);

/* Whether the disk cache has an entry for it. */
bool ct_compile_is_cached(const ct_compile *job);

/* Open the context if need be, and build a program, which the caller owns. It is `compiled` unless
 * the disk cache had it. */
ct_status ct_compile_run(const ct_compile *job, cl_program *out, bool *compiled);

/* Launch `kernel` once, on a queue of its own and over no elements. */
void ct_compile_warm_up(const ct_compile *job, cl_program program, const ct_idle_launch *launch);

/* Put the program's binary in the disk cache. */
void ct_compile_store_binary(const ct_compile *job, cl_program program);

/* Let go of the key and the folder. */
void ct_compile_clear(ct_compile *job);
