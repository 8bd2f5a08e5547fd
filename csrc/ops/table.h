/* The table of primitives. */
#pragma once

#include "graph/primitive.h"

/* The primitive `name` is `ct_<name>_primitive`, in the folder of its subject. */
#define CT_PRIMITIVES(X) \
    X(compress)          \
    X(correlate)         \
    X(count_mask)        \
    X(fft)               \
    X(interp)            \
    X(matmul)            \
    X(partition)         \
    X(scan)              \
    X(search)            \
    X(segments)          \
    X(select)            \
    X(sort)              \
    X(tally)

#define CT_DECLARE_PRIMITIVE(name) extern const ct_primitive ct_##name##_primitive;
CT_PRIMITIVES(CT_DECLARE_PRIMITIVE)
#undef CT_DECLARE_PRIMITIVE
