/* An OpenCL layer that records what a driver makes of each program, in the folder $BUILD_RECORDS,
 * and launches nothing.
 *
 * A program is known by the hash of its source, which is saved as HASH.cl, beside HASH.log if the
 * build fails. These lines go to the standard output:
 *
 *     program HASH SECONDS OPTIONS...
 *     failure HASH
 *     kernel HASH NAME BYTES       where BYTES are spilled, or otherwise kept in private memory
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static cl_icd_dispatch driver, layer;

static char *source_of(cl_program program) {
    size_t size = 0;
    driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    char *source = calloc(size + 1, 1);
    driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    return source;
}

static char *log_of(cl_program program, cl_device_id device) {
    size_t size = 0;
    driver.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    driver.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

/* FNV-1a. */
static uint64_t hash_of(cl_program program) {
    char *source = source_of(program);
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *c = source; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    free(source);
    return hash;
}

/* Takes `text`. */
static void save(uint64_t hash, const char *suffix, char *text) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%016" PRIx64 "%s", getenv("BUILD_RECORDS"), hash, suffix);
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file)) {
        perror(path);
        abort();
    }
    free(text);
}

/* The time is the processor's, so that other work on the machine does not count. */
static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
    uint64_t hash = hash_of(program);
    save(hash, ".cl", source_of(program));
    clock_t start = clock();
    cl_int error = driver.clBuildProgram(program, count, devices, options, notify, data);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("program %016" PRIx64 " %f %s\n", hash, seconds, options);
    if (error) {
        save(hash, ".log", log_of(program, *devices));
        printf("failure %016" PRIx64 "\n", hash);
    }
    fflush(stdout);
    return error;
}

/* Intel's driver tells spills apart from other private memory. Mesa gives their sum for both. */
static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error) {
    cl_kernel kernel = driver.clCreateKernel(program, name, error);
    if (!kernel)
        return NULL;
    cl_ulong kept = 0, spilled = 0;
    if (driver.clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_PRIVATE_MEM_SIZE, sizeof kept,
                                        &kept, NULL))
        abort();
    driver.clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_SPILL_MEM_SIZE_INTEL, sizeof spilled,
                                    &spilled, NULL);
    printf("kernel %016" PRIx64 " %s %" PRIu64 "\n", hash_of(program), name,
           kept == spilled ? kept : kept + spilled);
    fflush(stdout);
    return kernel;
}

/* Gives an event that has ended. Those of real commands fail on Adreno's stand-in. */
static cl_int mark(cl_command_queue queue, cl_uint count, const cl_event *earlier,
                   cl_event *event) {
    if (!event)
        return CL_SUCCESS;
    cl_context context = NULL;
    driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    *event = driver.clCreateUserEvent(context, NULL);
    return driver.clSetUserEventStatus(*event, CL_COMPLETE);
}

/* The GPU is not there, and even pretending to use it takes time. */
static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint count,
                     const cl_event *earlier, cl_event *event) {
    return mark(queue, count, earlier, event);
}

static cl_int read_zeros(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                         size_t size, void *to, cl_uint count, const cl_event *earlier,
                         cl_event *event) {
    memset(to, 0, size);
    return mark(queue, count, earlier, event);
}

static cl_int skip_write(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                         size_t size, const void *from, cl_uint count, const cl_event *earlier,
                         cl_event *event) {
    return mark(queue, count, earlier, event);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *size_out) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (what != CL_LAYER_API_VERSION || (value && size < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (size_out)
        *size_out = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *count_out,
                   const cl_icd_dispatch **out) {
    const size_t known = sizeof layer / sizeof(void *);
    *count_out = count < known ? count : known;
    memcpy(&driver, next, *count_out * sizeof(void *));
    layer = driver;
    layer.clBuildProgram = build;
    layer.clCreateKernel = create_kernel;
    layer.clEnqueueNDRangeKernel = launch;
    layer.clEnqueueMarkerWithWaitList = mark;
    layer.clEnqueueReadBuffer = read_zeros;
    layer.clEnqueueWriteBuffer = skip_write;
    *out = &layer;
    return CL_SUCCESS;
}
