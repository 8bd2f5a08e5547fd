/* Reductions over any set of axes. */
#pragma once

#include "tensor/tensor.h"

#define CT_REDUCTIONS(X) \
    X(SUM, sum)          \
    X(PROD, prod)        \
    X(MIN, min)          \
    X(MAX, max)          \
    X(MEAN, mean)        \
    X(VAR, var)          \
    X(STD, std)          \
    X(ARGMIN, argmin)    \
    X(ARGMAX, argmax)    \
    X(ALL, all)          \
    X(ANY, any)

#define CT_REDUCTION_CONSTANT(constant, name) CT_REDUCE_##constant,
typedef enum { CT_REDUCTIONS(CT_REDUCTION_CONSTANT) CT_REDUCTION_COUNT } ct_reduction;
#undef CT_REDUCTION_CONSTANT

typedef struct {
    ct_axes axes; /* argmin and argmax count through them in row-major order */
    bool keepdims;
    ct_dtype dtype;    /* sum, prod, mean, var and std: of the result, or CT_DTYPE_AUTO */
    double correction; /* var and std */
} ct_reduce_options;

ct_status ct_tensor_reduce(ct_reduction reduction, const ct_tensor *tensor,
                           const ct_reduce_options *options, ct_tensor *out);
