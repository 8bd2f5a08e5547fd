/* What the host runs in place of the kernels of pool/. Private to this folder. */
#pragma once

#include "base/dtype.h"
#include "pool/plan.cl"

/* All that a call does, apart from its buffers. */
typedef struct {
    int kind;
    bool spreads;
    pool_window down, across;
    pool_plan plan;
} ct_pooling;

/* For float32 and float64. */
void ct_pool_on_host(const ct_pooling *job, ct_dtype dtype, const void *source, void *indices,
                     void *result);
