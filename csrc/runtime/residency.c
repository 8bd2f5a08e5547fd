#include "runtime/residency.h"

#include "base/clock.h"
#include "runtime/transfer.h"

#include <stdlib.h>

typedef struct {
    int64_t launch, wait;
    int64_t speed_up;    /* of a kernel over the host */
    int64_t longest_run; /* that the host takes on rather than wait for a compile */
} prices;

enum { BYTES_PER_NANOSECOND = 8 };

static prices prices_of(const ct_device_info *info) {
    if (info->kind != CT_DEVICE_CPU)
        return (prices){5 * CT_MICROSECOND, 12 * CT_MICROSECOND, 50, 250 * CT_MILLISECOND};
    /* A CPU's launch must wake its threads, which then compete with the caller's. */
    return (prices){15 * CT_MICROSECOND, 40 * CT_MICROSECOND, ct_min(1 + info->compute_units, 12),
                    500 * CT_MILLISECOND};
}

static int64_t copy_time(const ct_device_info *info, int64_t bytes) {
    return info->is_coherent ? 0 : bytes / BYTES_PER_NANOSECOND;
}

static bool is_repeated(const ct_job *job, int i) {
    for (int earlier = 0; earlier < i; earlier++)
        if (job->inputs[earlier] == job->inputs[i])
            return true;
    return false;
}

/* What it takes to bring a job's inputs to one side, and the rent that those have paid so far.
 *
 * Towards the device that is the highest rent, as the largest input decides. Towards the host it is
 * the lowest: an input that is new from a large kernel will be so again, and cost a wait each time.
 */
typedef struct {
    int64_t time, rent;
} move;

static move move_to(const ct_device_info *info, const prices *price, const ct_job *job, bool host) {
    move total = {0, 0};
    bool waits = false;
    int moved = 0;
    for (int i = 0; i < job->input_count; i++) {
        const ct_buffer *buffer = job->inputs[i];
        bool is_there =
            ct_buffer_is_blank(buffer) || (host ? buffer->data != NULL : buffer->on_device);
        /* A write makes the other side's copy stale, which that side is likely to want again. */
        bool is_spoilt = buffer == job->target && (host ? buffer->on_device : buffer->data != NULL);
        bool is_busy =
            host && buffer == job->target && buffer->data && !ct_buffer_is_writable_on_host(buffer);
        if ((is_there && !is_spoilt && !is_busy) || is_repeated(job, i))
            continue;
        total.time += (!is_there + is_spoilt) * copy_time(info, buffer->size);
        total.time += host || info->is_coherent || is_there ? 0 : price->launch;
        total.rent =
            !host || !moved++ ? ct_max(total.rent, buffer->rent) : ct_min(total.rent, buffer->rent);
        waits |= host && (!is_there || is_busy);
    }
    /* Unless the host is about to wait anyway, this also stops it from running ahead of the device,
     * and the result may have to come back. */
    total.time += !waits ? 0 : job->read_bytes ? price->wait : 3 * price->wait;
    return total;
}

ct_decision ct_residency_decide(const ct_device *device, const ct_job *job) {
    const ct_device_info *info = &device->info;
    bool can_use_host = info->uses_host && job->host_time >= 0;
    for (int i = 0; i < job->input_count; i++)
        can_use_host &= !job->inputs[i]->lent;
    if (!can_use_host)
        return (ct_decision){.on_host = false};

    prices price = prices_of(info);
    int64_t device_time = job->launches * price.launch + job->host_time / price.speed_up;
    if (job->read_bytes)
        device_time += price.wait + copy_time(info, job->read_bytes);
    ct_decision decision = {.prefers_host = job->host_time <= device_time};
    /* If the sides round differently, nothing but the sizes may decide. */
    if (!job->rounds_alike) {
        decision.on_host = job->host_time <= 8 * price.launch;
        return decision;
    }
    decision.difference = ct_abs(job->host_time - device_time);
    if (decision.prefers_host && (!job->target || !job->target->on_device) &&
        ct_residency_is_on_host(job)) {
        decision.on_host = true;
        return decision;
    }

    move to_host = move_to(info, &price, job, true), to_device = move_to(info, &price, job, false);
    /* If a large kernel has just made one input, it is the others that are on the wrong side. */
    if (decision.prefers_host && !job->read_bytes && to_host.time && !to_host.rent &&
        to_device.time) {
        decision.prefers_host = false;
        decision.difference = to_host.time;
    }
    const move *better = decision.prefers_host ? &to_host : &to_device;
    const move *worse = decision.prefers_host ? &to_device : &to_host;
    decision.rent = better->rent + decision.difference;
    bool moves = decision.rent + worse->time >= better->time;
    decision.on_host = moves == decision.prefers_host;
    if (!decision.on_host && job->host_time + to_host.time <= price.longest_run)
        decision.fallback_loss = ct_max(job->host_time + to_host.time - device_time, 1);
    return decision;
}

bool ct_residency_is_on_host(const ct_job *job) {
    for (int i = 0; i < job->input_count; i++)
        if (!job->inputs[i]->data)
            return false;
    return !job->target || ct_buffer_is_writable_on_host(job->target);
}

ct_status ct_residency_fetch(const ct_job *job) {
    /* The job's buffers are only borrowed, and this unlocks. */
    ct_buffer **held = malloc((size_t)job->input_count * sizeof(ct_buffer *));
    if (!held)
        return CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < job->input_count; i++)
        held[i] = ct_buffer_retain(job->inputs[i]);
    ct_status status = CT_OK;
    for (int i = 0; i < job->input_count && status == CT_OK; i++)
        status = held[i]->lent ? CT_OK : ct_buffer_fetch(held[i]);
    if (status == CT_OK && job->target && !ct_buffer_is_writable_on_host(job->target))
        status = ct_device_wait(job->target->device);
    for (int i = 0; i < job->input_count; i++)
        ct_buffer_release(held[i]);
    free(held);
    return status;
}
