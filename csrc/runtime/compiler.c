/* The disk cache holds the driver's binary of each program, with two exceptions.
 *
 * PoCL generates code at a kernel's first launch, for that launch's sizes, and keeps it in a cache
 * of its own. Asked for a binary, it generates every kernel once more, which takes time. So there
 * an entry is at first empty, and only records that PoCL has the program. If the kernel has been
 * warmed up, the binary follows when nothing else is to be compiled: it loads twenty times faster.
 *
 * A user's program is not kept, as a binary need not describe its arguments. */
#include "runtime/compiler.h"

#include "base/hooks.h"
#include "base/text.h"
#include "runtime/disk_cache.h"
#include "runtime/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Build `program`, which was created with the result `error`, or release it and say why not. */
static ct_status finish(const ct_compile *job, cl_program program, cl_int error, cl_program *out) {
    CT_TRY(ct_opencl_check(error, "create a program", job->info.name));
    cl_device_id id = job->context->id;
    error = clBuildProgram(program, 1, &id, job->options, NULL, NULL);
    if (!error) {
        *out = program;
        return CT_OK;
    }
    size_t size = 0;
    clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    ct_error_set("cannot build a program on %s: %s\n%s", job->info.name,
                 ct_opencl_error_name(error), log ? log : "");
    free(log);
    clReleaseProgram(program);
    return CT_ERR_DEVICE;
}

static ct_status from_source(const ct_compile *job, cl_program *out) {
    const char *text = job->text;
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(job->context->handle, 1, &text, NULL, &error);
    return finish(job, program, error, out);
}

static ct_status from_binary(const ct_compile *job, const unsigned char *binary, size_t size,
                             cl_program *out) {
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithBinary(job->context->handle, 1, &job->context->id,
                                                   &size, &binary, NULL, &error);
    return finish(job, program, error, out);
}

/* The binary, followed by a few zero bytes, for the caller to free; or NULL. A program has a slot
 * for every device of its context, and we built it for one. Mesa aborts if offered more slots. */
static unsigned char *fetch_binary(cl_program program, size_t *size) {
    enum { MAX_DEVICES = 64, ROOM = 32 };
    size_t sizes[MAX_DEVICES] = {0}, slot = 0, used = 0;
    unsigned char *binaries[MAX_DEVICES] = {NULL};
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &used))
        return NULL;
    while (slot < MAX_DEVICES && !sizes[slot])
        slot++;
    if (slot == MAX_DEVICES || !(binaries[slot] = calloc(sizes[slot] + ROOM, 1)))
        return NULL;
    *size = sizes[slot];
    if (!clGetProgramInfo(program, CL_PROGRAM_BINARIES, used, binaries, NULL))
        return binaries[slot];
    free(binaries[slot]);
    return NULL;
}

static void insert(char *at, const char *text, size_t *size) {
    size_t length = strlen(text);
    memmove(at + length, at, strlen(at) + 1);
    memcpy(at, text, length); // NOLINT(bugprone-not-null-terminated-result)
    *size += length;
}

/* Blank the markers in `ptx`, and lengthen its target. The assembler ignores `setmaxnreg` unless it
 * is told that one group may take all of a multiprocessor's registers. */
static bool uncover_hopper(char *ptx, size_t *size) {
    static const char target[] = ".target sm_90";
    for (char *marker = ptx; (marker = strstr(marker, CT_HOPPER_MARKER));)
        memset(marker, ' ', sizeof CT_HOPPER_MARKER - 1);
    char *end = strstr(ptx, target);
    if (!end)
        return false;
    end += sizeof target - 1;
    if (*end != 'a')
        insert(end, "a", size);
    char *group_size = strstr(ptx, ".reqntid");
    if (group_size && strstr(ptx, "setmaxnreg"))
        insert(group_size, ".minnctapersm 1\n", size);
    return true;
}

static ct_status compile(const ct_compile *job, cl_program *out) {
    const ct_folder *folder = job->folder;
    bool hopper = job->info.compute_capability == 90 && strstr(job->text, CT_HOPPER_MARKER) &&
                  !job->from_user;
    bool keeps_binary = folder && !job->info.quirks.makes_code_at_launch;
    CT_TRY(from_source(job, out));
    size_t size = 0;
    unsigned char *binary = hopper || keeps_binary ? fetch_binary(*out, &size) : NULL;
    ct_status status = CT_OK;
    if (hopper) {
        clReleaseProgram(*out);
        status = binary && uncover_hopper((char *)binary, &size)
                     ? from_binary(job, binary, size, out)
                     : CT_FAIL(CT_ERR_DEVICE, "%s gave no PTX for sm_90", job->info.name);
    }
    if (status == CT_OK && folder && (binary || !keeps_binary))
        ct_disk_cache_store(folder, job->key, binary, size);
    free(binary);
    return status;
}

/* A driver may refuse even an intact entry, which is then a miss like any other. */
static bool load(const ct_compile *job, cl_program *out) {
    size_t size = 0;
    unsigned char *binary = job->folder ? ct_disk_cache_load(job->folder, job->key, &size) : NULL;
    bool loaded =
        binary && (size ? from_binary(job, binary, size, out) : from_source(job, out)) == CT_OK;
    free(binary);
    return loaded;
}

void ct_compile_warn_if_unsound(const ct_device_info *info) {
    static bool warned;
    if (warned || !info->quirks.miscompiles)
        return;
    warned = true;
    ct_hooks.warn("this release of Mesa can miscompile kernels, which then give wrong values or "
                  "crash: use Mesa 26.1 or later, or another OpenCL driver");
}

ct_status ct_compile_prepare(ct_device *device, const char *text, bool from_user, ct_compile *out) {
    const ct_device_info *info = &device->info;
    *out = (ct_compile){device->queue->context, *info, .from_user = from_user};
    /* Some drivers print warnings on the process's own stderr. */
    snprintf(out->options, sizeof out->options, "-cl-std=CL1.2 -w%s%s%s%s%s%s",
             info->divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             info->has_double ? "" : " -cl-single-precision-constant",
             info->flushes ? " -cl-denorms-are-zero" : "",
             info->quirks.spills_easily && !from_user ? " -Dalways_inline= -DSPILLS_EASILY" : "",
             info->quirks.spills_at_calls && !from_user ? " -DSPILLS_AT_CALLS" : "",
             from_user ? " -cl-kernel-arg-info" : "");

    ct_text key = {0};
    ct_text_printf(&key, "%s\n%s\n%s\n%s\n", info->platform, info->name, info->driver,
                   out->options);
    size_t start = key.length;
    ct_text_append(&key, text);
    out->key = key.data;
    CT_TRY(ct_text_status(&key));
    out->text = key.data + start;
    out->folder = from_user ? NULL : ct_disk_cache_open();
    return CT_OK;
}

void ct_compile_clear(ct_compile *job) {
    if (job->folder)
        ct_folder_close(job->folder);
    free(job->key);
    job->folder = NULL;
    job->text = job->key = NULL;
}

bool ct_compile_is_cached(const ct_compile *job) {
    return job->folder && ct_disk_cache_has(job->folder, job->key);
}

ct_status ct_compile_run(const ct_compile *job, cl_program *out, bool *compiled) {
    CT_TRY(ct_context_open(job->context, job->info.name));
    *compiled = !load(job, out);
    return *compiled ? compile(job, out) : CT_OK;
}

/* A failure here only leaves the work to the first real launch. */
void ct_compile_warm_up(const ct_compile *job, cl_program program, const ct_idle_launch *launch) {
    static const cl_uint zeros[CT_IDLE_LAUNCH_BYTES / sizeof(cl_uint)];
    const ct_context *context = job->context;
    cl_int error = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(context->handle, context->id, 0, &error);
    cl_kernel kernel = error ? NULL : clCreateKernel(program, launch->name, &error);
    cl_mem memory = error ? NULL
                          : clCreateBuffer(context->handle, CL_MEM_COPY_HOST_PTR, sizeof zeros,
                                           (void *)zeros, &error);
    for (int i = 0; i < launch->buffers && !error; i++)
        error = clSetKernelArg(kernel, (cl_uint)i, sizeof(cl_mem), &memory);
    if (!error && launch->value_bytes)
        error = clSetKernelArg(kernel, (cl_uint)launch->buffers, launch->value_bytes, zeros);
    const size_t one[] = {1, 1};
    if (!error && !clEnqueueNDRangeKernel(queue, kernel, 2, NULL, one, one, 0, NULL, NULL))
        clFinish(queue);
    if (memory)
        clReleaseMemObject(memory);
    if (kernel)
        clReleaseKernel(kernel);
    if (queue)
        clReleaseCommandQueue(queue);
}

void ct_compile_store_binary(const ct_compile *job, cl_program program) {
    size_t size = 0;
    unsigned char *binary = job->folder ? fetch_binary(program, &size) : NULL;
    if (binary)
        ct_disk_cache_store(job->folder, job->key, binary, size);
    free(binary);
}
