/* Listing the devices, choosing one by a spec, and saying what to do when there is none. */
#include "base/system.h"
#include "base/text.h"
#include "runtime/handle.h"
#include "runtime/info.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 256 };

static ct_device *devices[MAX_DEVICES];
static int device_count;

/* A driver that is broken, or has no hardware, must not hide the others, so its errors only mean
 * that it has no devices. */
static ct_status add_platform(cl_platform_id platform) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count))
        return CT_OK;
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && device_count < MAX_DEVICES; i++)
        if (ct_info_is_usable(ids[i])) {
            CT_TRY(ct_handle_new(ids[i], NULL, device_count, &devices[device_count]));
            device_count++;
        }
    return CT_OK;
}

/* The loader that CUDA ships cuts this variable off at its first colon as it reads it, so that a
 * child process would find only the first driver. */
static cl_int list_platforms(cl_platform_id *platforms, cl_uint *count) {
    const char *name = "OCL_ICD_FILENAMES";
    char *saved = ct_system_copy_variable(name);
    cl_int error = clGetPlatformIDs(MAX_PLATFORMS, platforms, count);
    char *left = ct_system_copy_variable(name);
    if (saved && left && strcmp(saved, left) != 0)
        ct_system_set_variable(name, saved);
    free(left);
    free(saved);
    return error;
}

static ct_status discover(void) {
    if (!ct_opencl_load())
        return CT_OK;
    CT_TRY(ct_opencl_enter());
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (list_platforms(platforms, &count))
        return CT_OK; /* how the loader says that it has no driver */
    ct_status status = CT_OK;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS && status == CT_OK; i++)
        status = add_platform(platforms[i]);
    while (status != CT_OK && device_count)
        ct_device_release(devices[--device_count]);
    return status;
}

ct_status ct_device_list(ct_device *const **list, int *count) {
    if (!device_count)
        CT_TRY(discover());
    *list = devices;
    *count = device_count;
    return CT_OK;
}

const char *ct_device_advice(void) {
    if (!ct_opencl_load())
        return ct_opencl_loader_advice;
    for (int i = 0; i < device_count; i++)
        if (strstr(devices[i]->info.platform, "NVIDIA"))
            return NULL;
    if (!ct_opencl_forked && ct_library_open("libnvidia-opencl.so.1"))
        return "NVIDIA's OpenCL driver is installed but shows no device. If nvidia-smi sees the "
               "GPU, the driver is not registered. As root, run:\n"
               "  mkdir -p /etc/OpenCL/vendors\n"
               "  echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd\n"
               "or write that file in any folder and set OCL_ICD_VENDORS to the folder.";
    if (device_count)
        return NULL;
    if (CT_PER_SYSTEM(false, true, true))
        return "OpenCL comes with the graphics driver: install the one from the GPU's maker.";
    return "Install an OpenCL driver. On Debian and Ubuntu:\n"
           "  any CPU:     apt install pocl-opencl-icd  (or: conda install -c conda-forge pocl)\n"
           "  NVIDIA GPU:  it comes with the GPU's driver (apt install nvidia-opencl-icd)\n"
           "  AMD GPU:     apt install mesa-opencl-icd (26.1 or later), or ROCm's OpenCL runtime\n"
           "  Intel GPU:   apt install intel-opencl-icd; Debian 13 lacks it, so use Intel's\n"
           "               packages from https://github.com/intel/compute-runtime/releases";
}

/* GPUs come first, discrete ones before others; then float64 counts, then size. */
static int64_t merit(const ct_device_info *info) {
    int64_t rank = 4 * (info->kind == CT_DEVICE_GPU) + 2 * !info->shares_host_memory;
    return (rank + info->has_double) << 32 | info->compute_units;
}

static bool contains(const char *text, const char *part) {
    for (; *text; text++)
        if (!strncasecmp(text, part, strlen(part)))
            return true;
    return false;
}

/* The value of `text` if it is all digits, else -1. */
static int64_t parse_index(const char *text) {
    return *text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : -1;
}

/* The best device that `spec` fits, or NULL. The empty spec fits them all. */
static ct_device *best_match(const char *spec) {
    int64_t index = parse_index(spec);
    if (index >= 0 && index < device_count)
        return devices[index];
    if (index >= 0 && index < MAX_DEVICES)
        return NULL; /* larger numbers are parts of names, as "4090" is */

    size_t length = strcspn(spec, ":");
    bool by_kind = length == 3 && (!strncasecmp(spec, "gpu", 3) || !strncasecmp(spec, "cpu", 3));
    bool numbered = by_kind && spec[length];
    int64_t number = numbered ? parse_index(spec + length + 1) : 0, seen = 0;
    ct_device *best = NULL;
    for (int i = 0; i < device_count; i++) {
        const ct_device_info *info = &devices[i]->info;
        bool fits = by_kind ? !strncasecmp(spec, ct_device_kind_name(info->kind), length)
                            : contains(info->name, spec) || contains(info->platform, spec);
        if (fits && (!numbered || seen++ == number) && (!best || merit(info) > merit(&best->info)))
            best = devices[i];
    }
    return best;
}

static ct_status fail_to_find(const char *spec, bool from_variable) {
    ct_text text = {0};
    if (device_count)
        ct_text_printf(&text, "no OpenCL device matches %s'%s'. The devices are:",
                       from_variable ? "CLTENSOR_DEVICE=" : "", spec);
    else
        ct_text_append(&text, "no OpenCL device was found.");
    for (int i = 0; i < device_count; i++)
        ct_text_printf(&text, "\n  %d: %s (%s, %s)", i, devices[i]->info.name,
                       ct_device_kind_name(devices[i]->info.kind), devices[i]->info.platform);
    const char *advice = ct_device_advice();
    if (advice)
        ct_text_printf(&text, "\n%s", advice);
    ct_status status =
        text.failed ? CT_FAIL_HOST_MEMORY() : CT_FAIL(CT_ERR_NO_DEVICE, "%s", text.data);
    ct_text_free(&text);
    return status;
}

ct_status ct_device_find(const char *spec, ct_device **out) {
    if (!device_count)
        CT_TRY(discover());
    const char *wanted = spec ? spec : getenv("CLTENSOR_DEVICE");
    wanted = wanted ? wanted : "";
    *out = best_match(wanted);
    return *out ? CT_OK : fail_to_find(wanted, !spec);
}
