/* A device's properties are read from its driver, then narrowed by the CLTENSOR_ variables. */
#include "runtime/info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* From the vendors' extensions, which not every set of headers has. */
enum {
    NVIDIA_CAPABILITY_MAJOR = 0x4000,
    NVIDIA_CAPABILITY_MINOR = 0x4001,
    NVIDIA_HAS_WATCHDOG = 0x4005,
    AMD_WAVEFRONT_WIDTH = 0x4043,
    INTEL_UNITS_PER_SUBSLICE = 0x4254,
};

/* The makers of the hardware, whatever the driver, by their PCI numbers. */
enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de };

/* Remembers the first error, so a run of queries is checked once. */
typedef struct {
    cl_device_id id;
    cl_int error;
} query;

static void ask(query *device, cl_device_info what, void *value, size_t size) {
    if (!device->error)
        device->error = clGetDeviceInfo(device->id, what, size, value, NULL);
}

static int ask_uint(query *device, cl_device_info what) {
    cl_uint value = 0;
    ask(device, what, &value, sizeof value);
    return (int)value;
}

/* Sizes are as wide as `cl_ulong` on the 64-bit hosts that we build for. */
static int64_t ask_ulong(query *device, cl_device_info what) {
    _Static_assert(sizeof(size_t) == sizeof(cl_ulong), "cltensor needs a 64-bit host");
    cl_ulong value = 0;
    ask(device, what, &value, sizeof value);
    return (int64_t)value;
}

static bool has_extension(query *device, const char *name) {
    size_t size = 0;
    if (!device->error)
        device->error = clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
    char *list = calloc(size + 1, 1);
    if (!list) {
        device->error = CL_OUT_OF_HOST_MEMORY;
        return false;
    }
    ask(device, CL_DEVICE_EXTENSIONS, list, size);
    bool found = strstr(list, name);
    free(list);
    return found;
}

static bool is_pocl(const ct_device_info *info) {
    return strstr(info->platform, "Portable Computing Language");
}

static bool is_mesa(const ct_device_info *info) { return strstr(info->platform, "rusticl"); }
static bool is_intel(const ct_device_info *info) { return strstr(info->platform, "Intel"); }
static bool is_nvidia(const ct_device_info *info) { return strstr(info->platform, "NVIDIA"); }

bool ct_info_is_usable(cl_device_id id) {
    query device = {.id = id};
    char version[256] = "";
    ask(&device, CL_DEVICE_OPENCL_C_VERSION, version, sizeof version);
    return strcmp(version, "OpenCL C 1.2") >= 0 && ask_uint(&device, CL_DEVICE_AVAILABLE) &&
           ask_uint(&device, CL_DEVICE_COMPILER_AVAILABLE);
}

static void trim(char *text) {
    size_t start = strspn(text, " "), end = strlen(text);
    while (end > start && text[end - 1] == ' ')
        end--;
    text[end] = '\0';
    memmove(text, text + start, end - start + 1);
}

/* Intel's driver counts execution units, of which a subslice runs a group on 8 or 16. Its threads
 * have 128 registers for each work-item, and the GPUs of phones and Macs have no more. */
static void read_cores(query *device, ct_device_info *info) {
    int vendor = ask_uint(device, CL_DEVICE_VENDOR_ID);
    bool is_gpu = info->kind == CT_DEVICE_GPU;
    info->compute_units = ask_uint(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    if (is_gpu && is_intel(info)) {
        bool tells = has_extension(device, "cl_intel_device_attribute_query");
        int each = tells ? ask_uint(device, INTEL_UNITS_PER_SUBSLICE) : 8;
        info->compute_units = (int)ct_divide_up(info->compute_units, ct_max(each, 1));
    }
    bool is_wide = is_gpu && has_extension(device, "cl_amd_device_attribute_query") &&
                   ask_uint(device, AMD_WAVEFRONT_WIDTH) == 64;
    info->subgroup_width = is_wide ? 64 : 32;
    info->item_registers = !is_gpu || vendor == VENDOR_AMD || vendor == VENDOR_NVIDIA ? 256 : 128;
}

/* Some releases of Mesa drop a store that only a copy of its struct reads, in any unrolled loop.
 * 25.0 is known to, and 22.3 and 26.1 are known not to. No way of writing the kernels avoids it. */
static ct_quirks quirks_of(const ct_device_info *info) {
    char *end = NULL;
    int64_t release = 10 * strtoll(info->driver, &end, 10);
    release += *end ? strtoll(end + 1, NULL, 10) : 0;
    return (ct_quirks){.makes_code_at_launch = is_pocl(info),
                       .understates_groups = is_nvidia(info),
                       .spills_easily = is_mesa(info) && release >= 261,
                       .spills_at_calls = info->kind == CT_DEVICE_GPU && !is_nvidia(info),
                       .crashes_on_networks = info->kind == CT_DEVICE_CPU && is_intel(info),
                       .hides_double = is_mesa(info),
                       .miscompiles = is_mesa(info) && release >= 230 && release < 261};
}

/* Mesa inlines every call, and so would take many minutes to compile the interpreter. Intel's GPU
 * driver takes as long as for twenty generated kernels, and so needs to be asked. */
static ct_jit_setting jit_setting(const ct_device_info *info, ct_jit_setting asked) {
    bool is_slow = is_intel(info) && info->kind == CT_DEVICE_GPU;
    return is_mesa(info) || (is_slow && asked == CT_JIT_AUTO) ? CT_JIT_ALWAYS : asked;
}

static ct_status read_driver(cl_device_id id, ct_device_info *info) {
    query device = {.id = id};
    cl_platform_id platform = NULL;
    ask(&device, CL_DEVICE_NAME, info->name, sizeof info->name);
    ask(&device, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    ask(&device, CL_DEVICE_PLATFORM, &platform, sizeof(cl_platform_id));
    if (!device.error)
        device.error = clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info->platform,
                                         info->platform, NULL);
    trim(info->name);

    int64_t type = ask_ulong(&device, CL_DEVICE_TYPE);
    /* A simulator claims to be of every type. */
    info->kind = type & CL_DEVICE_TYPE_CPU   ? CT_DEVICE_CPU
                 : type & CL_DEVICE_TYPE_GPU ? CT_DEVICE_GPU
                                             : CT_DEVICE_OTHER;
    info->memory = ask_ulong(&device, CL_DEVICE_GLOBAL_MEM_SIZE);
    info->max_buffer_bytes = ask_ulong(&device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    info->local_bytes = ask_ulong(&device, CL_DEVICE_LOCAL_MEM_SIZE);
    info->argument_bytes = ask_ulong(&device, CL_DEVICE_MAX_PARAMETER_SIZE);
    read_cores(&device, info);
    info->max_group_size = (int)ask_ulong(&device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    info->float_lanes = ask_uint(&device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    info->shares_host_memory = ask_uint(&device, CL_DEVICE_HOST_UNIFIED_MEMORY);

    int64_t float_config = ask_ulong(&device, CL_DEVICE_SINGLE_FP_CONFIG);
    info->divides_exactly = float_config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    info->rounds_exactly = info->divides_exactly && float_config & CL_FP_DENORM;
    /* Intel's older drivers give a vector width for doubles that they do not have. */
    info->has_double = has_extension(&device, "cl_khr_fp64");
    info->has_long_atomics = has_extension(&device, "cl_khr_int64_base_atomics");
    info->quirks = quirks_of(info);
    if (is_nvidia(info))
        info->compute_capability = 10 * ask_uint(&device, NVIDIA_CAPABILITY_MAJOR) +
                                   ask_uint(&device, NVIDIA_CAPABILITY_MINOR);
    /* Only NVIDIA's driver tells whether a watchdog resets the GPU under a long launch. */
    if (is_nvidia(info) ? ask_uint(&device, NVIDIA_HAS_WATCHDOG) : info->kind == CT_DEVICE_GPU)
        info->launch_microseconds = 100000;
    return ct_opencl_check(device.error, "read properties", *info->name ? info->name : "a device");
}

/* Two words or more, and then NULL. */
typedef const char *const choices[5];

/* Find the `length` characters at `word`, which come from the variable `name`, among `allowed`. */
static ct_status choose(const char *name, const char *word, size_t length, choices allowed,
                        int *choice) {
    for (*choice = 0; allowed[*choice]; ++*choice)
        if (strlen(allowed[*choice]) == length && !strncasecmp(word, allowed[*choice], length))
            return CT_OK;
    char list[64] = "";
    for (int i = 0, used = 0; i < *choice - 1; i++)
        used += snprintf(list + used, sizeof list - (size_t)used, i ? ", %s" : "%s", allowed[i]);
    return CT_FAIL(CT_ERR_VALUE, "%s: '%.*s' is not one of %s and %s", name, (int)length, word,
                   list, allowed[*choice - 1]);
}

/* The first choice is the default. */
static ct_status read_choice(const char *name, choices allowed, int *choice) {
    const char *value = getenv(name);
    *choice = 0;
    return value && *value ? choose(name, value, strlen(value), allowed, choice) : CT_OK;
}

static ct_status read_disabled(ct_device_info *info) {
    enum { FP64, PTX, FUSION, SUBNORMALS };
    const char *name = "CLTENSOR_DISABLE", *list = getenv(name);
    info->fuses = true;
    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        int feature = 0;
        CT_TRY(
            choose(name, list, length, (choices){"fp64", "ptx", "fusion", "subnormals"}, &feature));
        info->has_double &= feature != FP64;
        info->has_long_atomics &= feature != FP64;
        info->fuses &= feature != FUSION;
        info->flushes |= feature == SUBNORMALS;
        info->rounds_exactly &= feature != SUBNORMALS;
        if (feature == PTX)
            info->compute_capability = 0;
        list += length;
    }
    return CT_OK;
}

/* Leaves `*count` as it is if the variable is not set. */
static ct_status read_count(const char *name, const char *unit, int64_t *count) {
    const char *value = getenv(name);
    if (!value || !*value)
        return CT_OK;
    char *end = NULL;
    *count = strtoll(value, &end, 10);
    if (*end || *count <= 0)
        return CT_FAIL(CT_ERR_VALUE, "%s: '%s' is not a positive whole number of %s", name, value,
                       unit);
    return CT_OK;
}

static ct_status read_limits(ct_device_info *info) {
    int64_t memory = info->memory;
    CT_TRY(read_count("CLTENSOR_MEMORY_LIMIT", "bytes", &memory));
    info->memory_limit = ct_min(memory, info->memory);
    return read_count("CLTENSOR_LAUNCH_LIMIT", "microseconds", &info->launch_microseconds);
}

ct_status ct_info_read(cl_device_id id, ct_device_info *info) {
    enum { AUTO, GPU, CPU };
    int jit = 0, host = 0, matmul = 0, kernels = 0;
    *info = (ct_device_info){0};
    CT_TRY(read_driver(id, info));
    CT_TRY(read_choice("CLTENSOR_JIT", (choices){"auto", "always", "never"}, &jit));
    CT_TRY(read_choice("CLTENSOR_HOST", (choices){"auto", "never"}, &host));
    info->uses_host = host == AUTO && jit == CT_JIT_AUTO;
    CT_TRY(read_choice("CLTENSOR_MATMUL", (choices){"auto", "clblast", "portable"}, &matmul));
    CT_TRY(read_choice("CLTENSOR_KERNELS", (choices){"auto", "gpu", "cpu"}, &kernels));
    info->jit = jit_setting(info, (ct_jit_setting)jit);
    info->matmul = (ct_matmul_setting)matmul;
    /* Mesa's llvmpipe emulates a GPU, and silently ends a work-item's loops after 65535 turns. */
    bool loops_well = info->kind == CT_DEVICE_CPU && !strstr(info->name, "llvmpipe");
    info->cpu_kernels = kernels == AUTO ? loops_well : kernels == CPU;
    /* The GPU shape takes for granted that a group has a work-item for each lane of a vector. */
    info->cpu_kernels |= info->max_group_size < 4;
    /* OpenCL promises this of no driver. A CPU that is asked for the GPU's kernels keeps two
     * copies, as a GPU does, to test that. */
    info->is_coherent = info->uses_host && info->kind == CT_DEVICE_CPU && info->cpu_kernels &&
                        (is_pocl(info) || is_intel(info));
    CT_TRY(read_disabled(info));
    return read_limits(info);
}
