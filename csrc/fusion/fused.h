/* Running a program: on the interpreter or, once it would repay the compile, its own kernel. */
#pragma once

#include "fusion/dispatch.h"
#include "runtime/kernel.h"

typedef struct {
    ct_kernel *kernel;
    bool generated;
    ct_dispatch dispatch;
} ct_fused;

/* Choose the tier and find the kernel. If that takes a compile, this unlocks and leaves `kernel`
 * NULL: the program may be stale by then, so the caller makes it again and calls again. */
ct_status ct_fused_prepare(ct_device *device, const ct_program *program, ct_fused *out);

/* Queue a prepared program, whose outputs now have buffers. Never unlocks. */
ct_status ct_fused_launch(ct_device *device, const ct_program *program, const ct_fused *fused);

/* Whether `ct_fused_prepare` would now choose a generated kernel. */
bool ct_fused_would_generate(ct_device *device, const ct_program *program);

/* Append the template's name and the program's ops, as "map: multiply, add". */
void ct_fused_describe(const ct_program *program, const ct_dispatch *dispatch, ct_text *text);
