/* The table of primitives. */
#pragma once

#include "graph/primitive.h"

/* The primitive `name` is `ct_<name>_primitive`, in the folder of its subject. */
#define CT_PRIMITIVES(X)  \
    X(attention)          \
    X(attention_backward) \
    X(cholesky)           \
    X(compress)           \
    X(conv)               \
    X(conv_transpose)     \
    X(conv_weights)       \
    X(correlate)          \
    X(count_mask)         \
    X(eigh)               \
    X(fft)                \
    X(interp)             \
    X(lu)                 \
    X(matmul)             \
    X(partition)          \
    X(pool)               \
    X(qr)                 \
    X(rank)               \
    X(row_order)          \
    X(scan)               \
    X(search)             \
    X(segments)           \
    X(select)             \
    X(solve)              \
    X(solve_triangular)   \
    X(sort)               \
    X(sparse_product)     \
    X(spread)             \
    X(svd)                \
    X(tally)

#define CT_DECLARE_PRIMITIVE(name) extern const ct_primitive ct_##name##_primitive;
CT_PRIMITIVES(CT_DECLARE_PRIMITIVE)
#undef CT_DECLARE_PRIMITIVE
