/* Getting buffers from the pool or the driver, and deciding how many idle ones to keep.
 *
 * The live and pooled bytes of a handle add up to the capacities it holds, and never pass its
 * memory limit. */
#include "runtime/buffer.h"

#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/queue.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_IDLE_COUNT = 1 << 14, IDLE_ALLOWANCE = 64 << 20, PAGE = 4096 };

static uint64_t last_serial;

typedef struct {
    char text[32];
} size_text;

static size_text format_size(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = bytes ? (63 - __builtin_clzll((uint64_t)bytes)) / 10 : 0;
    size_text size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0,
             (double)bytes / (double)((int64_t)1 << 10 * unit), units[unit]);
    return size;
}

static int64_t held_bytes(const ct_device *device) {
    return device->stats.live_bytes + device->stats.pooled_bytes;
}

static void destroy(ct_pool_entry *entry) {
    ct_device *device = entry->buffer.device;
    if (!entry->buffer.foreign) {
        device->stats.pooled_bytes -= entry->buffer.capacity;
        device->queue->queued.retired += (uint64_t)entry->buffer.capacity;
    }
    if (!ct_opencl_forked)
        clReleaseMemObject(entry->buffer.memory);
    free(entry);
}

/* Give back the buffers that have been idle longest, until at most `bytes` are. */
static void shrink_pool(ct_pool *pool, int64_t bytes) {
    while (pool->oldest && (pool->idle_bytes > bytes || pool->idle_count > MAX_IDLE_COUNT)) {
        ct_pool_entry *entry = pool->oldest;
        ct_pool_remove(pool, entry);
        destroy(entry);
    }
}

void ct_buffer_empty_pool(ct_device *device) {
    shrink_pool(device->queue->pool, 0);
    device->queue->pool->most_busy_bytes = 0;
}

void ct_buffer_reclaim(ct_device *device) {
    for (ct_queue *queue = device->queue->context->queues; queue; queue = queue->next) {
        ct_buffer_empty_pool(queue->device);
        ct_queue_finish(queue);
    }
}

static void CL_CALLBACK free_block(cl_mem memory, void *block) {
    (void)memory;
    free(block);
}

/* A CPU driver would take small pages from malloc. Starts are staggered, or the same index of
 * every operand would fall in one set of the cache. */
static cl_mem create_on_huge_pages(cl_context context, int64_t capacity, cl_int *error) {
    int64_t stagger = (int64_t)(last_serial % 16) * PAGE;
    char *block = ct_memory_allocate(capacity + stagger);
    *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (!block)
        return NULL;
    cl_mem memory =
        clCreateBuffer(context, CL_MEM_USE_HOST_PTR, (size_t)capacity, block + stagger, error);
    if (!*error && (*error = clSetMemObjectDestructorCallback(memory, free_block, block)))
        clReleaseMemObject(memory);
    if (*error)
        free(block);
    return memory;
}

static cl_mem create(const ct_device *device, int64_t capacity, cl_int *error) {
    const ct_queue *queue = device->queue;
    bool large = capacity >= CT_HUGE_PAGE;
    if (large && device->info.kind == CT_DEVICE_CPU)
        return create_on_huge_pages(queue->context->handle, capacity, error);
    cl_mem memory =
        clCreateBuffer(queue->context->handle, CL_MEM_READ_WRITE, (size_t)capacity, NULL, error);
    if (*error || !large)
        return memory;
    /* Drivers put off allocating until first use, when nothing could be done about a failure. The
     * use is a write, as NVIDIA's driver crashes if migrations are left in a busy queue. */
    static const cl_uint zero = 0;
    *error =
        clEnqueueWriteBuffer(queue->handle, memory, false, 0, sizeof zero, &zero, 0, NULL, NULL);
    if (*error)
        clReleaseMemObject(memory);
    return memory;
}

static bool is_shortage(cl_int error) {
    return ct_opencl_is_out_of_memory(error) || error == CL_OUT_OF_RESOURCES ||
           error == CL_OUT_OF_HOST_MEMORY;
}

static ct_status fail_to_allocate(const ct_device *device, int64_t size, const char *reason) {
    const ct_device_info *info = &device->info;
    return CT_FAIL(CT_ERR_OUT_OF_MEMORY, "cannot allocate %s on %s: %s of %s are in use (%s)",
                   format_size(size).text, info->name, format_size(held_bytes(device)).text,
                   format_size(info->memory_limit).text, reason);
}

/* Keep `capacity` more bytes under the limit, counting those that queued work still holds. Idle
 * buffers are allowed as many bytes as were ever busy, which is what a loop can use again. */
static ct_status make_room(ct_device *device, int64_t size, int64_t capacity) {
    ct_queue *queue = device->queue;
    ct_pool *pool = queue->pool;
    const ct_device_info *info = &device->info;
    int64_t busy = held_bytes(device) - pool->idle_bytes + capacity;
    int64_t room = info->memory_limit - busy;
    shrink_pool(pool, ct_min(room, ct_max(pool->most_busy_bytes, IDLE_ALLOWANCE)));
    if (room < 0)
        return fail_to_allocate(device, size,
                                info->memory_limit < info->memory ? "CLTENSOR_MEMORY_LIMIT"
                                                                  : "the device's memory");
    pool->most_busy_bytes = ct_max(pool->most_busy_bytes, busy);
    if ((int64_t)(queue->queued.retired - queue->finished.retired) <= room - pool->idle_bytes)
        return CT_OK;
    return ct_opencl_check(ct_queue_finish(queue), "finish the queued work", info->name);
}

static ct_status wrap(ct_device *device, cl_mem memory, int64_t capacity, ct_pool_entry **out) {
    *out = calloc(1, sizeof **out);
    if (!*out) {
        clReleaseMemObject(memory);
        return CT_FAIL_HOST_MEMORY();
    }
    (*out)->buffer = (ct_buffer){
        .device = device, .capacity = capacity, .memory = memory, .serial = ++last_serial};
    return CT_OK;
}

static ct_status allocate_new(ct_device *device, int64_t size, int64_t most, ct_pool_entry **out) {
    int64_t capacity = ct_min(ct_pool_capacity(size), most);
    CT_TRY(make_room(device, size, capacity));
    cl_int error = CL_SUCCESS;
    cl_mem memory = create(device, capacity, &error);
    if (is_shortage(error)) {
        ct_buffer_reclaim(device);
        memory = create(device, capacity, &error);
    }
    if (is_shortage(error))
        return fail_to_allocate(device, size, ct_opencl_error_name(error));
    CT_TRY(ct_opencl_check(error, "create a buffer", device->info.name));
    CT_TRY(wrap(device, memory, capacity, out));
    device->stats.pooled_bytes += capacity;
    return CT_OK;
}

static ct_buffer *hand_out(ct_pool_entry *entry, int64_t size) {
    entry->buffer.references = 1;
    entry->buffer.size = size;
    ct_device_retain(entry->buffer.device);
    return &entry->buffer;
}

ct_status ct_buffer_allocate(ct_device *device, int64_t size, ct_buffer **out) {
    CT_TRY(ct_queue_open(device));
    int64_t most = device->info.max_buffer_bytes & -CT_BUFFER_PADDING;
    if (size > most)
        return CT_FAIL(CT_ERR_OUT_OF_MEMORY,
                       "cannot allocate %s on %s: one buffer may hold at most %s",
                       format_size(size).text, device->info.name, format_size(most).text);
    ct_pool_entry *entry = ct_pool_take(device->queue->pool, size);
    if (!entry)
        CT_TRY(allocate_new(device, size, most, &entry));
    ct_stats *stats = &device->stats;
    stats->pooled_bytes -= size;
    stats->live_bytes += size;
    stats->peak_bytes = ct_max(stats->peak_bytes, stats->live_bytes);
    *out = hand_out(entry, size);
    return CT_OK;
}

ct_status ct_buffer_adopt(ct_device *device, void *memory, ct_buffer **out) {
    CT_TRY(ct_queue_open(device));
    cl_context context = NULL;
    size_t size = 0;
    cl_int error = clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (!error && context != device->queue->context->handle)
        return CT_FAIL(CT_ERR_VALUE, "the buffer belongs to another context than this handle of %s",
                       device->info.name);
    if (!error)
        error = clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (!error)
        error = clRetainMemObject(memory);
    CT_TRY(ct_opencl_check(error, "adopt a buffer", device->info.name));
    ct_pool_entry *entry = NULL;
    CT_TRY(wrap(device, memory, (int64_t)size, &entry));
    entry->buffer.foreign = entry->lent = true;
    *out = hand_out(entry, (int64_t)size);
    return CT_OK;
}

void ct_buffer_lend(ct_buffer *buffer) { ((ct_pool_entry *)buffer)->lent = true; }

void ct_buffer_release(ct_buffer *buffer) {
    if (!buffer || --buffer->references)
        return;
    ct_pool_entry *entry = (ct_pool_entry *)buffer;
    ct_device *device = buffer->device;
    if (!buffer->foreign) {
        device->stats.live_bytes -= buffer->size;
        device->stats.pooled_bytes += buffer->size;
    }
    if (entry->lent) {
        destroy(entry);
    } else {
        ct_pool_put(device->queue->pool, entry);
        shrink_pool(device->queue->pool, device->info.memory / 2);
    }
    ct_device_release(device);
}
