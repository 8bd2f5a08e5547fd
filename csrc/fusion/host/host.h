/* Running a program on the host, with the bits that the device's kernels would give. */
#pragma once

#include "fusion/program.h"

/* About how many nanoseconds it would take; negative if it has a user's function. */
int64_t ct_host_time(const ct_program *program);

/* All of its buffers have their `data`. Never unlocks. */
void ct_host_run(const ct_device_info *device, const ct_program *program);
