/* One run of a factorisation, and the steps that all of them take. Private to this folder.
 *
 * A job remembers its first error, after which every step does nothing. So an algorithm is written
 * as its mathematics, and its status is read once, at the end. Any step may unlock. */
#pragma once

#include "ops/linalg/stack.h"
#include "runtime/kernel.h"

typedef struct {
    ct_device *device;
    int64_t count; /* of the matrices in each of its stacks */
    int group;     /* the most work-items in a group; a power of two */
    /* Kernels keep here the index of the first matrix that has no answer. May be NULL. */
    ct_buffer *failure;
    ct_status status;
} ct_linalg;

/* ---- Primitives, whose inputs are stacks that are not empty, of a dtype that LAPACK has ---- */

/* CT_ERR_VALUE unless the inputs are such stacks, of as many matrices with as many rows, and the
 * first of them is square if it `must_be_square`. */
ct_status ct_linalg_check(const ct_call *call, bool must_be_square);

/* Add a result with a matrix, or a row, for each matrix of the inputs. */
void ct_linalg_add_matrices(ct_call *call, int64_t rows, int64_t columns);
void ct_linalg_add_rows(ct_call *call, ct_dtype dtype, int64_t length);

/* Add the last result: a uint32 with the job's `failure`, which is all ones if there is none. */
void ct_linalg_add_failure(ct_call *call);

void ct_linalg_describe(const ct_call *call, ct_text *text);

ct_linalg ct_linalg_begin(const ct_call *call);

/* ---- Scratch ---- */

/* A row-major stack from the pool. Release it, or a view of it, once. */
ct_stack ct_linalg_allocate(ct_linalg *job, ct_dtype dtype, int64_t rows, int64_t columns);
static inline void ct_stack_release(ct_stack a) { ct_buffer_release(a.buffer); }

static inline ct_stack ct_linalg_allocate_columns(ct_linalg *job, ct_dtype dtype, int64_t rows,
                                                  int64_t columns) {
    return ct_transpose(ct_linalg_allocate(job, dtype, columns, rows));
}

/* ---- Kernels ---- */

/* A kernel of kernels/linalg, and how to launch it. */
typedef struct {
    const char *source, *name, *label; /* from CT_KERNEL */
    ct_dtype dtype;
    int64_t items; /* for each matrix: at least this many, in whole groups; 0 for one group */
    int group;     /* 0 for the job's */
    /* For a kernel on tiles, whose last parameters are SLABS: the numbers that a team needs, and
     * how many teams each matrix gets, if more than one. `items` is then what a team can use. */
    int64_t slab, strips;
    int height, width; /* of what an item holds in registers, for the kernels that ask */
    int64_t work;      /* roughly, the operations for each matrix */
    ct_kernel *compiled;
} ct_linalg_kernel;

#define CT_KERNEL(file, name) ct_cl_linalg_##file, #name, "linalg: " #name

#define CT_STACK(a)                                                             \
    (ct_argument){.data = (ct_stack[]){a}, .size = offsetof(ct_stack, buffer)}, \
        CT_ARGUMENT_BUFFER((a).buffer)
#define CT_INT(value) ((ct_argument){.data = &(int32_t){(value)}, .size = sizeof(int32_t)})
#define CT_FAILURE(job) CT_ARGUMENT_BUFFER((job)->failure)

#define CT_LAUNCH(job, kernel, ...)                             \
    ct_linalg_launch(job, kernel, (ct_argument[]){__VA_ARGS__}, \
                     sizeof((ct_argument[]){__VA_ARGS__}) / sizeof(ct_argument))

void ct_linalg_launch(ct_linalg *job, ct_linalg_kernel kernel, const ct_argument *arguments,
                      int count);

/* `kernel`, compiled for the largest group that it allows: its own, or a smaller power of two. A
 * launch does this by itself. It is for callers that depend on that size, or that launch often. */
ct_linalg_kernel ct_linalg_compile(ct_linalg *job, ct_linalg_kernel kernel);

/* The numbers that a tile takes in local memory, and how many of them a group can have. */
static inline int64_t ct_tile_size(int64_t rows, int64_t columns) { return rows * (columns | 1); }
int64_t ct_linalg_local_room(const ct_linalg *job, ct_dtype dtype);

/* Whether a team should take the whole of each matrix of `a`, in a slab of this size. */
bool ct_linalg_is_small(const ct_linalg *job, ct_stack a, int64_t slab);

/* The side, a power of two, of the largest triangle to leave to one team. */
int64_t ct_linalg_leaf(const ct_linalg *job, ct_dtype dtype);

/* Where to cut `length`, which is more than `leaf`, so that the first part is of whole leaves. */
static inline int64_t ct_halve(int64_t length, int64_t leaf) {
    return ct_round_up(length / 2, leaf);
}

/* ---- Steps ---- */

/* Store what `from` shows. It may be the same elements as `to`, unless it mirrors them. */
void ct_stack_copy(ct_linalg *job, ct_stack to, ct_stack from);

/* Divide `a`, or each of its columns, by a power of two that brings the largest element near 1.
 * Returns a row for `ct_stack_restore_scale`, which the caller releases. */
ct_stack ct_stack_normalize(ct_linalg *job, ct_stack a, bool each_column);

/* `ct_stack_copy`, multiplying by those powers of two. */
void ct_stack_restore_scale(ct_linalg *job, ct_stack to, ct_stack from, ct_stack scale);

/* c = a b, and c -= a b, by the routes of matmul. Of what views show, they heed conjugation only.
 */
void ct_stack_multiply(ct_linalg *job, ct_stack c, ct_stack a, ct_stack b);
void ct_stack_subtract_product(ct_linalg *job, ct_stack c, ct_stack a, ct_stack b);

/* Overwrite `b` with the solution of t x = b, for a `t` that shows zeros on one side. A zero on the
 * diagonal is a failure. */
void ct_stack_solve_triangular(ct_linalg *job, ct_stack t, ct_stack b);
