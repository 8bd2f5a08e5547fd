/* An access as the host walks it: in the order of a flat index over some of a program's axes. */
#pragma once

#include "fusion/program.h"

typedef struct {
    char *base; /* where offset 0 is; NULL for an access that has no buffer */
    int size;   /* of an element */
    int rank;   /* at least 1. The axes are merged where they can be, and the innermost is first */
    bool is_clamped;
    int64_t offset;
    int64_t limit; /* the length of its buffer, if it is clamped or indirect */
    int64_t lengths[CT_MAX_AXES], strides[CT_MAX_AXES];
} ct_walk;

/* Walk the access of `instruction` over `axes`, which lists the outermost first. */
void ct_walk_start(ct_walk *walk, const ct_program *program, const ct_instruction *instruction,
                   const int *axes, int count);

/* Walk a non-empty array in row-major order. */
void ct_walk_start_layout(ct_walk *walk, char *base, ct_dtype dtype, const ct_layout *layout);

/* The address of the `count` elements from the index `first`, or NULL if they are not consecutive.
 */
char *ct_walk_find_run(const ct_walk *walk, int64_t first, int64_t count);

/* Move those elements to or from a dense array; or list their offsets. */
void ct_walk_load(const ct_walk *walk, int64_t first, int64_t count, void *to);
void ct_walk_store(const ct_walk *walk, int64_t first, int64_t count, const void *from);
void ct_walk_list_offsets(const ct_walk *walk, int64_t first, int64_t count, int64_t *to);

/* For each of them, whether its offset is negative. */
void ct_walk_list_signs(const ct_walk *walk, int64_t first, int64_t count, char *to);

/* Move elements at any offsets. One outside the buffer reads 0, and writes nothing. */
void ct_walk_gather(const ct_walk *walk, const int64_t *offsets, int64_t count, void *to);
void ct_walk_scatter(const ct_walk *walk, const int64_t *offsets, int64_t count, const void *from);

/* Repeat each of `count` elements of `size` bytes `times` times over. */
void ct_walk_repeat(void *to, const void *from, int size, int64_t count, int64_t times);
