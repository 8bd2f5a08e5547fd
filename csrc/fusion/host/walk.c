/* Each function picks the element's size once, so that its loops move whole elements. */
#include "fusion/host/walk.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Add an axis outside the others, or lengthen the outermost by it. */
static void add_axis(ct_walk *walk, int64_t length, int64_t stride) {
    int last = walk->rank - 1;
    if (walk->lengths[last] == 1)
        walk->strides[last] = stride;
    if (stride == walk->strides[last] * walk->lengths[last] || length == 1) {
        walk->lengths[last] *= length;
    } else {
        walk->lengths[walk->rank] = length;
        walk->strides[walk->rank++] = stride;
    }
}

static void start(ct_walk *walk, char *base, ct_dtype dtype, int64_t offset) {
    walk->base = base;
    walk->size = ct_dtype_size(dtype);
    walk->offset = offset;
    walk->is_clamped = false;
    walk->lengths[0] = walk->strides[0] = walk->rank = 1;
}

void ct_walk_start(ct_walk *walk, const ct_program *program, const ct_instruction *instruction,
                   const int *axes, int count) {
    const ct_access *access = &program->accesses[instruction->slot];
    start(walk, access->buffer ? access->buffer->data : NULL, instruction->dtype,
          access->at.offset);
    walk->is_clamped = ct_instruction_is_clamped(instruction);
    walk->limit = access->length;
    for (int i = count - 1; i >= 0; i--)
        add_axis(walk, program->shape[axes[i]], access->at.strides[axes[i]]);
}

void ct_walk_start_layout(ct_walk *walk, char *base, ct_dtype dtype, const ct_layout *layout) {
    start(walk, base, dtype, layout->offset);
    for (int axis = layout->ndim - 1; axis >= 0; axis--)
        add_axis(walk, layout->shape[axis], layout->strides[axis]);
}

/* The offset of the flat index `first`, with its index along each axis. */
INLINE int64_t locate(const ct_walk *walk, int64_t first, int64_t *index) {
    int64_t offset = walk->offset;
    int axis = 0;
    for (; axis < walk->rank - 1; axis++) {
        index[axis] = first % walk->lengths[axis];
        first /= walk->lengths[axis];
        offset += index[axis] * walk->strides[axis];
    }
    index[axis] = first;
    return offset + first * walk->strides[axis];
}

char *ct_walk_find_run(const ct_walk *walk, int64_t first, int64_t count) {
    int64_t index[CT_MAX_AXES];
    if (count > 1 && walk->strides[0] != 1)
        return NULL;
    int64_t offset = locate(walk, first, index);
    if (walk->is_clamped && (offset < 0 || offset + count > walk->limit))
        return NULL;
    return index[0] + count <= walk->lengths[0] ? walk->base + offset * walk->size : NULL;
}

typedef enum { LOAD, STORE, LIST, SIGN } motion;

/* A chunk of copies is kept in registers, and stored whole. */
INLINE void fill(char *to, const char *element, size_t size, int64_t count) {
    enum { CHUNK = 64 };
    int64_t done = 0, per_chunk = CHUNK / (int64_t)size;
    if (count >= per_chunk) {
        char chunk[CHUNK];
        for (int64_t i = 0; i < per_chunk; i++)
            memcpy(chunk + i * size, element, size);
        for (; done + per_chunk <= count; done += per_chunk)
            memcpy(to + done * size, chunk, CHUNK);
    }
    for (; done < count; done++)
        memcpy(to + done * size, element, size);
}

/* How many of a line's `count` offsets are below `bound`. They are its first if it ascends. */
INLINE int64_t count_below(int64_t offset, int64_t stride, int64_t count, int64_t bound) {
    int64_t lowest = stride < 0 ? offset + (count - 1) * stride : offset, step = ct_abs(stride);
    if (lowest >= bound)
        return 0;
    if (lowest + (count - 1) * step < bound)
        return count;
    return step == 1 ? bound - lowest : ct_divide_up(bound - lowest, step);
}

/* Move `count` elements of one line of the innermost axis. */
INLINE void move_line(const ct_walk *walk, motion motion, size_t size, int64_t offset,
                      int64_t count, char *dense) {
    enum { WORTH_A_CALL = 64 };
    int64_t stride = walk->strides[0];
    if (motion == LIST) {
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)dense)[i] = offset + i * stride;
        return;
    }
    if (motion == SIGN) {
        int64_t negative = count_below(offset, stride, count, 0);
        memset(dense, 0, count);
        memset(stride < 0 ? dense + count - negative : dense, 1, negative);
        return;
    }
    if (motion == LOAD && walk->is_clamped) {
        int64_t under = count_below(offset, stride, count, 0);
        int64_t inside = count_below(offset, stride, count, walk->limit) - under;
        int64_t skipped = stride < 0 ? count - under - inside : under;
        if (inside < count)
            memset(dense, 0, count * size);
        if (!(count = inside))
            return;
        offset += skipped * stride;
        dense += skipped * size;
    }
    char *line = walk->base + offset * (int64_t)size;
    if (stride == 1 && count * size >= WORTH_A_CALL)
        memcpy(motion == LOAD ? dense : line, motion == LOAD ? line : dense, count * size);
    else if (stride == 0 && motion == LOAD)
        fill(dense, line, size, count);
    else
        for (int64_t i = 0; i < count; i++) {
            char *element = line + i * stride * (int64_t)size;
            memcpy(motion == LOAD ? dense + i * size : element,
                   motion == LOAD ? element : dense + i * size, size);
        }
}

INLINE void move(const ct_walk *walk, motion motion, size_t size, int64_t first, int64_t count,
                 char *dense) {
    int64_t index[CT_MAX_AXES], offset = locate(walk, first, index), skipped = index[0];
    for (;;) {
        int64_t run = ct_min(count, walk->lengths[0] - skipped);
        move_line(walk, motion, size, offset, run, dense);
        if (!(count -= run))
            return;
        dense += run * size;
        offset -= skipped * walk->strides[0];
        skipped = 0;
        for (int axis = 1; axis < walk->rank; axis++) {
            offset += walk->strides[axis];
            if (++index[axis] < walk->lengths[axis])
                break;
            offset -= index[axis] * walk->strides[axis];
            index[axis] = 0;
        }
    }
}

INLINE void move_sized(const ct_walk *walk, motion motion, int64_t first, int64_t count,
                       char *dense) {
    switch (walk->size) {
    case 1: move(walk, motion, 1, first, count, dense); break;
    case 2: move(walk, motion, 2, first, count, dense); break;
    case 4: move(walk, motion, 4, first, count, dense); break;
    case 8: move(walk, motion, 8, first, count, dense); break;
    default: move(walk, motion, 16, first, count, dense);
    }
}

void ct_walk_load(const ct_walk *walk, int64_t first, int64_t count, void *to) {
    move_sized(walk, LOAD, first, count, to);
}

void ct_walk_store(const ct_walk *walk, int64_t first, int64_t count, const void *from) {
    move_sized(walk, STORE, first, count, (char *)from);
}

void ct_walk_list_offsets(const ct_walk *walk, int64_t first, int64_t count, int64_t *to) {
    move(walk, LIST, sizeof *to, first, count, (char *)to);
}

void ct_walk_list_signs(const ct_walk *walk, int64_t first, int64_t count, char *to) {
    move(walk, SIGN, 1, first, count, to);
}

INLINE void move_at(const ct_walk *walk, motion motion, size_t size, const int64_t *offsets,
                    int64_t count, char *dense) {
    static const char zeros[16];
    char *base = walk->base;
    uint64_t limit = (uint64_t)walk->limit;
    for (int64_t i = 0; i < count; i++) {
        uint64_t offset = (uint64_t)offsets[i];
        if (motion == LOAD)
            memcpy(dense + i * size, offset < limit ? base + offset * size : zeros, size);
        else if (offset < limit)
            memcpy(base + offset * size, dense + i * size, size);
    }
}

INLINE void move_at_sized(const ct_walk *walk, motion motion, const int64_t *offsets, int64_t count,
                          char *dense) {
    switch (walk->size) {
    case 1: move_at(walk, motion, 1, offsets, count, dense); break;
    case 2: move_at(walk, motion, 2, offsets, count, dense); break;
    case 4: move_at(walk, motion, 4, offsets, count, dense); break;
    case 8: move_at(walk, motion, 8, offsets, count, dense); break;
    default: move_at(walk, motion, 16, offsets, count, dense);
    }
}

void ct_walk_gather(const ct_walk *walk, const int64_t *offsets, int64_t count, void *to) {
    move_at_sized(walk, LOAD, offsets, count, to);
}

void ct_walk_scatter(const ct_walk *walk, const int64_t *offsets, int64_t count, const void *from) {
    move_at_sized(walk, STORE, offsets, count, (char *)from);
}

INLINE void repeat(char *to, const char *from, size_t size, int64_t count, int64_t times) {
    for (int64_t i = 0; i < count; i++)
        fill(to + i * times * size, from + i * size, size, times);
}

void ct_walk_repeat(void *to, const void *from, int size, int64_t count, int64_t times) {
    switch (size) {
    case 1: repeat(to, from, 1, count, times); break;
    case 2: repeat(to, from, 2, count, times); break;
    case 4: repeat(to, from, 4, count, times); break;
    case 8: repeat(to, from, 8, count, times); break;
    default: repeat(to, from, 16, count, times);
    }
}
