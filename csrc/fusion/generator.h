/* The source of a kernel made for one program: its expression, set into a template in kernels/. */
#pragma once

#include "base/text.h"
#include "fusion/dispatch.h"

/* Whether the words are too many to pass by value, and so come in a buffer. */
bool ct_generator_spills(const ct_device_info *device, const ct_program *program,
                         const ct_dispatch *dispatch);

/* Append the source of the kernel `fused`. It takes each access's buffer, and then the words. */
void ct_generator_write(const ct_device_info *device, const ct_program *program,
                        const ct_dispatch *dispatch, ct_text *text);
