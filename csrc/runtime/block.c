/* Getting blocks from the pool or the driver, and deciding how many idle ones to keep.
 *
 * A handle's pooled bytes are its idle blocks, and the room that the others have beyond their
 * buffers' sizes. With its live bytes they never pass its memory limit. */
#include "runtime/block.h"

#include "runtime/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDLE_COUNT = 1 << 14, IDLE_ALLOWANCE = 64 << 20, MOST_GROWTH = 4, PAGE = 4096 };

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

static bool is_in_use(const ct_device *device, const ct_block *block) {
    return block->last_use > device->queue->finished.commands;
}

void ct_block_destroy(ct_block *block) {
    if (block->memory && !ct_opencl_forked)
        clReleaseMemObject(block->memory);
    ct_memory_free(block->allocation);
    free(block);
}

static void destroy(ct_device *device, ct_block *block) {
    /* The driver keeps a `cl_mem` for the work that uses it, but not memory that is ours to free.
     */
    if (block->memory && !block->allocation)
        device->queue->queued.retired += (uint64_t)block->capacity;
    else if (is_in_use(device, block) && !ct_opencl_forked)
        ct_queue_finish(device->queue);
    device->stats.pooled_bytes -= block->capacity;
    ct_block_destroy(block);
}

/* Give back the blocks that have been idle longest, until at most `bytes` are. */
static void shrink_pool(ct_device *device, int64_t bytes) {
    ct_pool *pool = device->queue->pool;
    while (pool->oldest && (pool->idle_bytes > bytes || pool->idle_count > MAX_IDLE_COUNT))
        destroy(device, ct_pool_evict(pool));
}

void ct_buffer_empty_pool(ct_device *device) {
    shrink_pool(device, 0);
    memset(device->queue->pool, 0, sizeof *device->queue->pool);
}

void ct_block_reclaim(ct_device *device) {
    for (ct_queue *queue = device->queue->context->queues; queue; queue = queue->next) {
        ct_buffer_empty_pool(queue->device);
        ct_queue_finish(queue);
    }
}

static void CL_CALLBACK free_allocation(cl_mem memory, void *allocation) {
    (void)memory;
    ct_memory_free(allocation);
}

/* The starts of large blocks are staggered, or the same index of every operand would fall in one
 * set of the cache. */
static bool allocate_on_host(ct_block *block) {
    static int64_t large_blocks;
    int64_t stagger = block->capacity >= CT_HUGE_PAGE ? large_blocks++ % 16 * PAGE : 0;
    block->allocation = ct_memory_allocate(block->capacity + stagger);
    block->address = block->allocation ? (char *)block->allocation + stagger : NULL;
    return block->allocation;
}

static cl_int create_in_place(const ct_device *device, ct_block *block) {
    cl_int error = CL_SUCCESS;
    cl_mem memory = clCreateBuffer(device->queue->context->handle, CL_MEM_USE_HOST_PTR,
                                   (size_t)block->capacity, block->address, &error);
    if (error)
        return error;
    block->memory = memory;
    /* Where there are no callbacks, as under Wine, the allocation stays ours to free. */
    if (!clSetMemObjectDestructorCallback(memory, free_allocation, block->allocation))
        block->allocation = NULL;
    return CL_SUCCESS;
}

static cl_int create(const ct_device *device, ct_block *block) {
    const ct_queue *queue = device->queue;
    bool large = block->capacity >= CT_HUGE_PAGE;
    block->serial = ++last_serial;
    /* For a large block, a CPU driver would take small pages from malloc. */
    if (device->info.is_coherent || (large && device->info.kind == CT_DEVICE_CPU))
        return block->address || allocate_on_host(block) ? create_in_place(device, block)
                                                         : CL_MEM_OBJECT_ALLOCATION_FAILURE;
    cl_int error = CL_SUCCESS;
    cl_mem memory = clCreateBuffer(queue->context->handle, CL_MEM_READ_WRITE,
                                   (size_t)block->capacity, NULL, &error);
    /* Drivers put off allocating until first use, when nothing could be done about a failure. The
     * use is a write, as NVIDIA's driver crashes if migrations are left in a busy queue. */
    static const cl_uint zero = 0;
    if (!error && large &&
        (error = clEnqueueWriteBuffer(queue->handle, memory, false, 0, sizeof zero, &zero, 0, NULL,
                                      NULL)))
        clReleaseMemObject(memory);
    block->memory = error ? NULL : memory;
    return error;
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

static ct_status fail_at_limit(const ct_device *device, int64_t size) {
    const ct_device_info *info = &device->info;
    return fail_to_allocate(device, size,
                            info->memory_limit < info->memory ? "CLTENSOR_MEMORY_LIMIT"
                                                              : "the device's memory");
}

static int64_t largest_capacity(const ct_device *device) {
    return device->info.max_buffer_bytes & -CT_BUFFER_PADDING;
}

ct_status ct_block_check_room(ct_device *device, int64_t size) {
    if (size > largest_capacity(device))
        return CT_FAIL(
            CT_ERR_OUT_OF_MEMORY, "cannot allocate %s on %s: one buffer may hold at most %s",
            format_size(size).text, device->info.name, format_size(largest_capacity(device)).text);
    int64_t room = device->info.memory_limit - held_bytes(device) + device->queue->pool->idle_bytes;
    if (size <= room)
        return CT_OK;
    shrink_pool(device, 0);
    return fail_at_limit(device, size);
}

/* Idle blocks are allowed as many bytes as were ever busy. A loop through many sizes needs more, or
 * it would make every block anew in each turn. So each block that it misses adds to that. */
static int64_t idle_allowance(const ct_pool *pool) {
    int64_t least = ct_max(pool->most_busy_bytes, IDLE_ALLOWANCE);
    return ct_min(least + pool->missed_bytes, MOST_GROWTH * least);
}

/* Keep a new block under the limit, counting the bytes that queued work still holds. */
static ct_status make_room(ct_device *device, int64_t size, int64_t capacity) {
    ct_queue *queue = device->queue;
    ct_pool *pool = queue->pool;
    int64_t busy = held_bytes(device) - pool->idle_bytes + capacity - size;
    int64_t room = device->info.memory_limit - busy;
    ct_pool_note_miss(pool, capacity);
    shrink_pool(device, ct_min(room, idle_allowance(pool)));
    if (room < 0)
        return fail_at_limit(device, size);
    pool->most_busy_bytes = ct_max(pool->most_busy_bytes, busy);
    if ((int64_t)(queue->queued.retired - queue->finished.retired) <= room - pool->idle_bytes)
        return CT_OK;
    return ct_opencl_check(ct_queue_finish(queue), "finish the queued work", device->info.name);
}

ct_status ct_block_expose(ct_device *device, ct_block *block) {
    CT_TRY(ct_queue_open(device));
    cl_int error = create(device, block);
    if (is_shortage(error)) {
        ct_block_reclaim(device);
        error = create(device, block);
    }
    if (is_shortage(error))
        return fail_to_allocate(device, block->capacity, ct_opencl_error_name(error));
    return ct_opencl_check(error, "create a buffer", device->info.name);
}

/* An idle block of this side; or of the other, if they share memory. */
static ct_block *take_idle(ct_device *device, ct_pool_side side, int64_t size, uint64_t finished) {
    ct_block *block = ct_pool_take(device->queue->pool, side, size, finished);
    if (!block && device->info.is_coherent)
        block = ct_pool_take(device->queue->pool, !side, size, finished);
    if (block)
        device->stats.pooled_bytes -= size;
    return block;
}

/* A block that has no memory yet. */
static ct_status start_block(ct_device *device, int64_t size, ct_block **out) {
    int64_t capacity = ct_min(ct_pool_capacity(size), largest_capacity(device));
    CT_TRY(make_room(device, size, capacity));
    if (!(*out = calloc(1, sizeof **out)))
        return CT_FAIL_HOST_MEMORY();
    (*out)->capacity = capacity;
    device->stats.pooled_bytes += capacity - size;
    return CT_OK;
}

ct_status ct_block_take_for_host(ct_device *device, int64_t size, ct_block **out) {
    if ((*out = take_idle(device, CT_FOR_HOST, size, device->queue->finished.commands)))
        return CT_OK;
    ct_block *block = NULL;
    CT_TRY(start_block(device, size, &block));
    if (!allocate_on_host(block)) {
        ct_block_give_back(device, block, size, true);
        return fail_to_allocate(device, size, "the host's memory");
    }
    *out = block;
    return CT_OK;
}

ct_status ct_block_take_for_device(ct_device *device, int64_t size, ct_block **out) {
    ct_block *block = take_idle(device, CT_FOR_DEVICE, size, UINT64_MAX);
    if (!block)
        CT_TRY(start_block(device, size, &block));
    ct_status status = block->memory ? CT_OK : ct_block_expose(device, block);
    if (status == CT_OK)
        *out = block;
    else
        ct_block_give_back(device, block, size, true);
    return status;
}

void ct_block_give_back(ct_device *device, ct_block *block, int64_t size, bool lent) {
    device->stats.pooled_bytes += size;
    if (lent) {
        block->allocation = NULL; /* without a callback, nothing tells when it is out of use */
        destroy(device, block);
        return;
    }
    bool for_device = device->info.is_coherent ? is_in_use(device, block) : block->memory != NULL;
    ct_pool_put(device->queue->pool, for_device ? CT_FOR_DEVICE : CT_FOR_HOST, block);
    shrink_pool(device, device->info.memory / 2);
}

ct_status ct_block_wrap(cl_mem memory, ct_block **out) {
    if (!(*out = calloc(1, sizeof **out))) {
        clReleaseMemObject(memory);
        return CT_FAIL_HOST_MEMORY();
    }
    (*out)->memory = memory;
    (*out)->serial = ++last_serial;
    return CT_OK;
}
