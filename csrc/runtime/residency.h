/* Where work runs: on the host or on the device, given what each would take and where the data is.
 *
 * Moving data to the better side may cost more than one run gains. So the work stays with its data,
 * and what it lost is charged to that data as rent. Once the rent would have paid for the move, the
 * data moves. The total is then within a small factor of the best choice, without knowing the
 * future. Every figure is an estimate from sizes alone: no clock is read. */
#pragma once

#include "runtime/buffer.h"

/* Times are in nanoseconds. */
typedef struct {
    int64_t host_time; /* negative if the host cannot do it */
    int launches;
    ct_buffer *const *inputs; /* may repeat */
    int input_count;
    ct_buffer *target;  /* the one among them that it overwrites, or NULL */
    int64_t read_bytes; /* of its results, which the host will then wait for */
    bool rounds_alike;  /* both sides give the same bits */
} ct_job;

/* An estimate as a `host_time`: cut off where sums of such times still fit. */
static inline int64_t ct_job_time(double nanoseconds) {
    return nanoseconds < 0x1p50 ? (int64_t)nanoseconds : (int64_t)1 << 50;
}

typedef struct {
    bool on_host;
    /* If on the device: what the host would lose by standing in for a kernel that is not ready.
     * 0 if it may not. */
    int64_t fallback_loss;
    bool prefers_host;
    int64_t difference; /* between the two sides' times */
    int64_t rent; /* for the job's inputs and results, if it runs on the side it does not prefer */
} ct_decision;

ct_decision ct_residency_decide(const ct_device *device, const ct_job *job);

/* Whether the host can run the job at once: it has the inputs, and may write the target. */
bool ct_residency_is_on_host(const ct_job *job);

/* Make it so. Unlocks, after which the caller must look again. */
ct_status ct_residency_fetch(const ct_job *job);

/* Charge a job that has run, `on_host` or not, to one of its inputs or results. One that ran on the
 * side it prefers pays rent back. */
static inline void ct_residency_charge(const ct_decision *decision, bool on_host,
                                       ct_buffer *buffer) {
    buffer->rent = on_host == decision->prefers_host
                       ? ct_max(buffer->rent - decision->difference, 0)
                       : decision->rent;
}
