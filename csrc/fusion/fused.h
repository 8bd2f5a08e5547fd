/* Running a program: on the host, on the interpreter, or on a kernel generated for it. */
#pragma once

#include "fusion/dispatch.h"
#include "runtime/kernel.h"
#include "runtime/residency.h"

typedef enum { CT_TIER_HOST, CT_TIER_INTERPRETER, CT_TIER_GENERATED } ct_tier;

/* How one program is going to run. */
typedef struct {
    ct_tier tier;
    ct_job job;
    ct_buffer *inputs[CT_MAX_ACCESSES];
    ct_decision decision;
    ct_kernel *kernel; /* this and the next only on the device */
    ct_dispatch dispatch;
} ct_fused;

/* Choose the tier, and find the kernel or fetch the inputs. The host will wait for `read_bytes` of
 * the results. If this has to unlock it leaves `*ready` false: the program may be stale by then, so
 * the caller makes it again and calls again. */
ct_status ct_fused_prepare(ct_device *device, const ct_program *program, int64_t read_bytes,
                           ct_fused *out, bool *ready);

/* Run or queue a prepared program, whose outputs now have blank buffers. Never unlocks. */
ct_status ct_fused_run(ct_device *device, const ct_program *program, const ct_fused *fused);

/* The tier that `ct_fused_prepare` would choose now, were its kernel ready. Inputs that have no
 * buffer yet count as being wherever they are needed. */
ct_tier ct_fused_predict(ct_device *device, const ct_program *program);

/* Append the kind of program and its ops, as "map: multiply, add". */
void ct_fused_describe(const ct_device *device, const ct_program *program, ct_tier tier,
                       ct_text *text);
