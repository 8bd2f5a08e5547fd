/* Fourier transforms on a device. */
#pragma once

#include "ops/fft/plan.h"

/* Queue a transform whose input and output are not empty. Unlocks. */
ct_status ct_fft_run(ct_device *device, const ct_fft *fft);
