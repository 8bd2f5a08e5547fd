/* The rank filter. Its inputs are a vector of uint32 or uint64 keys, and the int64 offsets of a
 * window's elements from its first place. Its attributes are the rank, the bits that a key uses,
 * and the number of outputs, whose windows all lie within the keys. */
#include "ops/launch.h"
#include "ops/rank/host.h"
#include "ops/table.h"

#include <inttypes.h>

enum { KEYS, OFFSETS };
enum { RANK, KEY_BITS, OUTPUTS, ATTRIBUTES };
enum {
    CPU_NETWORK = 64,  /* keys; more take a CPU's driver too long to compile */
    GPU_NETWORK = 128, /* and the kernel has no rounds for more than this */
    CPU_VECTOR_BYTES = 64,
    CPU_SPAN = 2048,
    MOST_GROUPS = 1 << 20,
};

static rank_plan plan_of(const ct_call *call) {
    return (rank_plan){.keys_offset = call->inputs[KEYS].layout.offset,
                       .offsets_offset = call->inputs[OFFSETS].layout.offset,
                       .count = call->inputs[OFFSETS].layout.shape[0],
                       .rank = call->attributes[RANK],
                       .outputs = call->attributes[OUTPUTS],
                       .bits = call->attributes[KEY_BITS]};
}

static double count_comparisons(const rank_plan *plan) {
    return (double)plan->outputs * (double)plan->count * (double)plan->bits;
}

static int count_lanes(const ct_call *call) {
    int lanes = CPU_VECTOR_BYTES / ct_dtype_size(call->results->dtype);
    return ct_takes_cpu_shape(call->device) && plan_of(call).outputs >= lanes ? lanes : 1;
}

/* Whether the window goes through a network. On a GPU it may take half of an item's registers. */
static bool takes_network(const ct_call *call) {
    const ct_device_info *info = &call->device->info;
    if (info->quirks.crashes_on_networks && count_lanes(call) == 1)
        return false;
    int fitting = info->item_registers / 2 / (ct_dtype_size(call->results->dtype) / 4);
    return plan_of(call).count <=
           (info->kind == CT_DEVICE_CPU ? CPU_NETWORK : ct_min(fitting, GPU_NETWORK));
}

static ct_status infer(ct_call *call) {
    ct_layout shape = {.ndim = 1, .shape = {call->attributes[OUTPUTS]}};
    ct_call_add_result(call, call->inputs[KEYS].dtype, &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_device *device = call->device;
    rank_plan plan = plan_of(call);
    bool is_cpu = ct_takes_cpu_shape(device), is_network = takes_network(call);
    int size = ct_dtype_size(call->results->dtype);
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(device, &kernel, "rank", ct_cl_rank_rank,
                         "#define WORD %s\n#define GROUP %d\n#define LANES %d\n"
                         "#define COUNT %d\n#define RANK %d\n",
                         ct_word_name(size), ct_group_size(device), count_lanes(call),
                         is_network ? (int)plan.count : 0, is_network ? (int)plan.rank : 0));
    plan.span = ct_round_up(ct_divide_up(plan.outputs, MOST_GROUPS), is_cpu ? CPU_SPAN : CT_GROUP);
    plan.spans = ct_max(plan.outputs / plan.span, 1);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[KEYS].buffer),
        CT_ARGUMENT_BUFFER(call->inputs[OFFSETS].buffer),
        CT_ARGUMENT_BUFFER(call->results->buffer),
        CT_ARGUMENT(plan),
    };
    return ct_launch_groups(
        device, kernel, plan.spans,
        (ct_launch){.arguments = arguments,
                    .argument_count = CT_COUNT(arguments),
                    .label = "rank",
                    .bytes = ct_array_bytes(&call->inputs[KEYS]) + ct_array_bytes(call->results),
                    .operations = ct_job_time(count_comparisons(&plan))});
}

static void estimate(const ct_call *call, ct_job *job) {
    rank_plan plan = plan_of(call);
    job->host_time =
        ct_job_time(count_comparisons(&plan) * ct_dtype_size(call->results->dtype) / 32);
    job->launches = 1;
    job->rounds_alike = true;
}

static ct_status run_on_host(const ct_call *call) {
    rank_plan plan = plan_of(call);
    int size = ct_dtype_size(call->results->dtype);
    const char *keys = call->inputs[KEYS].buffer->data;
    const int64_t *offsets = ct_host_argument(call->inputs[OFFSETS].buffer);
    CT_SIMD_CHOOSE(ct_rank_windows)
    (size, keys + plan.keys_offset * size, offsets + plan.offsets_offset,
     call->results->buffer->data, &plan);
    return CT_OK;
}

static void describe(const ct_call *call, ct_text *text) {
    rank_plan plan = plan_of(call);
    ct_text_printf(text, "%" PRId64 " among %" PRId64 " neighbours, by %s", (int64_t)plan.rank,
                   (int64_t)plan.count, takes_network(call) ? "a network" : "counting");
}

const ct_primitive ct_rank_primitive = {
    .name = "rank",
    .attribute_count = ATTRIBUTES,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
