/* Where an n-dimensional array's elements lie in a buffer. Offsets and strides count elements. */
#pragma once

#include "base/common.h"
#include "base/status.h"

enum { CT_MAX_AXES = 32 };

/* A set of axes: bit `i` stands for axis `i`. */
typedef uint32_t ct_axes;

/* Only the first `ndim` entries mean anything. A function that wants a shape ignores the rest. */
typedef struct {
    int ndim;
    int64_t offset;
    int64_t shape[CT_MAX_AXES];
    int64_t strides[CT_MAX_AXES];
} ct_layout;

static inline ct_axes ct_axes_all(int ndim) {
    assert(ndim >= 0 && ndim <= CT_MAX_AXES);
    return (ct_axes)(((uint64_t)1 << ndim) - 1);
}
static inline bool ct_axes_has(ct_axes axes, int axis) { return (axes >> axis) & 1; }

/* Cheaper than assignment, as it skips the unused axes. */
static inline void ct_layout_copy(ct_layout *to, const ct_layout *from) {
    to->ndim = from->ndim;
    to->offset = from->offset;
    for (int i = 0; i < from->ndim; i++) {
        to->shape[i] = from->shape[i];
        to->strides[i] = from->strides[i];
    }
}

/* Add a last axis; the caller knows that there is room. */
static inline void ct_layout_append(ct_layout *layout, int64_t length, int64_t stride) {
    layout->shape[layout->ndim] = length;
    layout->strides[layout->ndim++] = stride;
}

static inline void ct_layout_vector(ct_layout *layout, int64_t length) {
    layout->ndim = 0;
    layout->offset = 0;
    ct_layout_append(layout, length, 1);
}

static inline int64_t ct_layout_size(const ct_layout *layout) {
    int64_t size = 1;
    for (int i = 0; i < layout->ndim; i++)
        size *= layout->shape[i];
    return size;
}

/* A shape as Python prints it, for messages: `ct_shape_text(layout).text`. */
typedef struct {
    char text[CT_MAX_AXES * 22 + 4];
} ct_shape_string;
ct_shape_string ct_shape_text(const ct_layout *shape);

/* CT_ERR_VALUE if a length is negative or the bytes of `itemsize`-byte elements overflow. */
ct_status ct_shape_check(const ct_layout *shape, int itemsize);

bool ct_shape_equal(const ct_layout *a, const ct_layout *b);

/* Widen `shape` to its broadcast with `other`. False, and `shape` unchanged, if they clash. */
bool ct_shape_broadcast(ct_layout *shape, const ct_layout *other);

/* Wrap a negative `axis`. CT_ERR_AXIS if it is out of range. */
ct_status ct_axis_normalize(int64_t axis, int ndim, int *out);

/* Give `layout` offset 0 and the row-major strides of its shape. */
void ct_layout_pack(ct_layout *layout);

/* Give `layout` offset 0 and gapless strides with the axes in `order`, outermost first. */
void ct_layout_pack_in_order(ct_layout *layout, const int *order);

/* The order, outermost first, in which NumPy walks `count` stride vectors over one shape. */
void ct_layout_order(const ct_layout *shape, const int64_t *const *strides, int count, int *order);

/* Whether the elements are consecutive in row-major order. */
bool ct_layout_is_packed(const ct_layout *layout);

/* Whether the elements are consecutive under some order of the axes. */
bool ct_layout_is_dense(const ct_layout *layout);

/* False only if no two indices can reach one element. */
bool ct_layout_may_repeat(const ct_layout *layout);

/* Whether both put the same index at the same element. */
bool ct_layout_equal(const ct_layout *a, const ct_layout *b);

/* The lowest and the highest offset that a non-empty layout reaches. */
void ct_layout_extent(const ct_layout *layout, int64_t *lowest, int64_t *highest);

/* Fill `strides` so that `layout` is seen with `shape`. False if it does not broadcast to it. */
bool ct_layout_broadcast(const ct_layout *layout, const ct_layout *shape, int64_t *strides);

/* Set the offset and strides of `out`, whose shape has as many elements as `layout`, so that both
 * list the same elements in row-major order. False if no strides can. */
bool ct_layout_reshape(const ct_layout *layout, ct_layout *out);

/* Drop unit axes and join each axis to the next where one stride can walk both. */
void ct_layout_simplify(ct_layout *layout);
