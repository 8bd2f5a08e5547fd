/* What every kernel of this folder shares: stacks of matrices, and the work-items that share one.
 *
 * The grid's second axis runs over the matrices. The items of a group that have the same matrix are
 * a team. GROUP is the most items that a group has. */
#include "linalg/number.cl"

/* These two are ct_content and the start of ct_stack, in csrc/ops/linalg/stack.h. */
enum { STORED, ZEROS, ONES, MIRRORED, REAL_PARTS, SIGNS };

typedef struct {
    long count, rows, columns;
    long offset, matrix_stride, row_stride, column_stride;
    int below, diagonal, above, is_conjugated;
} stack;

/* The parameters that make up the stack `a`, and the arguments that pass it on. */
#define STACK_OF(type, a) const stack a, global type *a##_data
#define STACK(a) STACK_OF(number, a)
#define PASS(a) a, a##_data

#define MATRIX ((long)get_global_id(1))
#define MEMBER ((int)get_local_id(0))
#define TEAM ((int)get_local_size(0))

/* An element of this item's matrix, as it is stored. */
#define AT(a, i, j) \
    a##_data[a.offset + MATRIX * a.matrix_stride + (i) * a.row_stride + (j) * a.column_stride]

/* This item's share of the indices from `first` up to `end`. It is seldom more than one. */
#define FOR_SHARE(i, first, end) \
    _Pragma("unroll 1") for (int i = (first) + MEMBER; i < (end); i += TEAM)

/* How many loads an item starts before it waits for the first. */
#ifndef FLIGHT
#define FLIGHT 8
#endif
#define FOR_FLIGHT(f) UNROLLED for (int f = 0; f < FLIGHT; f++)

/* What `a` shows at (i, j), given i - j. */
INLINE int content_at(const stack a, int lead) {
    return lead > 0 ? a.below : lead < 0 ? a.above : a.diagonal;
}

/* The load for element (i, j) of what `a` shows, if it is `wanted`. */
INLINE number fetch(STACK(a), int i, int j, bool wanted) {
    int content = content_at(a, i - j);
    int row = content == MIRRORED ? j : i, column = content == MIRRORED ? i : j;
    global const number *element = &AT(a, row, column);
    return wanted && content != ZEROS && content != ONES ? *element : (number)0;
}

/* That element, given what `fetch` loaded. */
INLINE number interpret(const stack a, int i, int j, number x) {
    int content = content_at(a, i - j);
    x = (content == MIRRORED) != a.is_conjugated ? conjugate(x) : x;
    x = content == REAL_PARTS ? from_real(real_part(x)) : x;
    return content == ONES || content == SIGNS ? from_real(real_part(x) < 0 ? -1 : 1) : x;
}

/* Keep in `*failure`, if there is one, the index of the first matrix that has no answer. */
INLINE void report(global uint *failure, const stack a) {
    if (failure && MATRIX < a.count)
        atomic_min(failure, (uint)min(MATRIX, (long)UINT_MAX - 1));
}

/* The sum of `term` over `count` items that are `apart` in the team, of which this one is the
 * `place`-th. `count` is a power of two. Each sum is also left in `terms`, at its first item. */
INLINE number add_across(local number *terms, number term, int place, int count, int apart) {
    barrier(CLK_LOCAL_MEM_FENCE);
    terms[MEMBER] = term;
    for (int others = count / 2; others > 0; others /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (place < others)
            terms[MEMBER] += terms[MEMBER + others * apart];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return terms[MEMBER - place * apart];
}
