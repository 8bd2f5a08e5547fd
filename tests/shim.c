/* A library preloaded in front of the OpenCL loader, which counts calls and objects, makes calls
 * fail, and can disguise the device. shim.py appends a wrapper for each call that cltensor makes.
 */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Read and written through ctypes. */
_Atomic long shim_objects;  /* references to OpenCL objects, and mappings */
_Atomic long shim_calls;    /* those that `shim_only` lets through */
long shim_first, shim_last; /* the calls, counted from 1, that fail */
long shim_error;            /* with this code */
char shim_only[64];         /* a function's name, or empty for all */
const char *shim_failed;    /* the function that failed last */
_Atomic long shim_hold;     /* the milliseconds for which compiles are still held up */

/* The launches since `shim_launched` was last zeroed: the work-items of each, its groups, and how
 * many flushes had come before it. */
enum { MOST_LAUNCHES = 4096 };
long shim_launched, shim_launches[MOST_LAUNCHES][3];
long shim_skips_launches; /* they are then noted, but do not reach the driver */
static long flushes;

static bool skips_launch(cl_uint dimensions, const size_t *global, const size_t *local) {
    long items = 1, groups = 1;
    for (cl_uint i = 0; i < dimensions; i++) {
        items *= global[i];
        groups *= local ? global[i] / local[i] : 1;
    }
    memcpy(shim_launches[shim_launched++ % MOST_LAUNCHES], (long[]){items, groups, flushes},
           sizeof *shim_launches);
    return shim_skips_launches;
}

static bool fails(const char *name) {
    /* What the loader that comes with CUDA does. */
    if (!strcmp(name, "clGetPlatformIDs") && getenv("SHIM_CUT_FILENAMES"))
        *strchrnul(getenv("OCL_ICD_FILENAMES"), ':') = '\0';
    while (!strcmp(name, "clBuildProgram") && shim_hold > 0 && shim_hold--)
        usleep(1000);
    flushes += !strcmp(name, "clFlush");
    if (*shim_only && strcmp(shim_only, name))
        return false;
    long call = ++shim_calls;
    if (call < shim_first || call > shim_last)
        return false;
    shim_failed = name;
    return true;
}

static bool is_make(const char *make) {
    return getenv("SHIM_MAKE") && !strcmp(getenv("SHIM_MAKE"), make);
}

/* With SHIM_MAKE, a device gives the answers of Intel's driver for Tiger Lake ("Intel"), or those
 * of ROCm for a data-centre GPU ("AMD"). Returns whether the query has been answered. */
static bool before_clGetDeviceInfo(cl_uint what, void *value) {
    static const struct {
        const char *make;
        cl_uint what, value;
    } answers[] = {
        {"Intel", CL_DEVICE_VENDOR_ID, 0x8086},
        {"Intel", CL_DEVICE_MAX_COMPUTE_UNITS, 96},
        {"Intel", 0x4254, 16}, /* execution units in a subslice */
        {"AMD", CL_DEVICE_VENDOR_ID, 0x1002},
        {"AMD", CL_DEVICE_MAX_COMPUTE_UNITS, 6},
        {"AMD", 0x4043, 64}, /* the width of a wavefront */
    };
    for (size_t i = 0; value && i < sizeof answers / sizeof *answers; i++)
        if (is_make(answers[i].make) && what == answers[i].what) {
            *(cl_uint *)value = answers[i].value;
            return true;
        }
    if (!value || !getenv("SHIM_MAKE") || what != CL_DEVICE_EXTENSIONS)
        return false;
    strcpy(value,
           is_make("AMD") ? "cl_amd_device_attribute_query" : "cl_intel_device_attribute_query");
    return true;
}

/* With SHIM_DISGUISE set, any device passes for a discrete GPU of an unknown make. With SHIM_MESA,
 * its driver passes for that release of Mesa. With SHIM_NO_FP64, it lists no float64 but still has
 * a vector width for it, as Intel's GPU drivers before 22.53 do. SHIM_LOCAL_BYTES sets its local
 * memory. */
static void after_clGetDeviceInfo(cl_uint what, void *value) {
    if (value && getenv("SHIM_LOCAL_BYTES") && what == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = strtoul(getenv("SHIM_LOCAL_BYTES"), NULL, 10);
    if (value && getenv("SHIM_MESA") && what == CL_DRIVER_VERSION)
        strcpy(value, getenv("SHIM_MESA"));
    if (value && getenv("SHIM_NO_FP64") && what == CL_DEVICE_EXTENSIONS)
        for (char *name; (name = strstr(value, "cl_khr_fp64"));)
            memset(name, ' ', strlen("cl_khr_fp64"));
    if (!value || !getenv("SHIM_DISGUISE"))
        return;
    if (what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY)
        *(cl_bool *)value = CL_FALSE;
}

/* SHIM_KERNEL_GROUP is the most work-items that any kernel may have, whatever the device allows. */
static void after_clGetKernelWorkGroupInfo(cl_uint what, void *value) {
    if (value && getenv("SHIM_KERNEL_GROUP") && what == CL_KERNEL_WORK_GROUP_SIZE)
        *(size_t *)value = strtoul(getenv("SHIM_KERNEL_GROUP"), NULL, 10);
}

static bool too_wide(const size_t *local) {
    const char *most = getenv("SHIM_KERNEL_GROUP");
    return most && local && *local > strtoul(most, NULL, 10);
}

/* Mesa keeps its name, or it would be given the interpreter, which it cannot compile. */
static void after_clGetPlatformInfo(cl_uint what, void *value) {
    if (value && getenv("SHIM_MESA") && what == CL_PLATFORM_NAME)
        strcpy(value, "rusticl");
    if (value && getenv("SHIM_DISGUISE") && what == CL_PLATFORM_NAME && !strstr(value, "rusticl"))
        memset(value, 'x', strlen(value));
    if (value && getenv("SHIM_MAKE") && what == CL_PLATFORM_NAME)
        strcpy(value, getenv("SHIM_MAKE"));
}

/* With SHIM_FULL_DISK set, the kernel cache's writes find space for only half their bytes. */
ssize_t write(int file, const void *data, size_t size) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (getenv("SHIM_FULL_DISK") && readlink(link, path, sizeof path - 1) > 0 &&
        strstr(path, ".clbin"))
        size /= 2;
    return syscall(SYS_write, file, data, size);
}
