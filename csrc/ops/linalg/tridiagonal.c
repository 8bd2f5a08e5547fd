/* Plans kernels/linalg/tridiagonal.cl, which describes the methods. */
#include "ops/linalg/tridiagonal.h"

#include "base/op.h"

#include "kernels.h"

enum {
    ENTRY_SIZE = 8, /* reals that are enough for the kernels' `entry` */
    WIDEST_SEARCH = 16,
    ITEMS_PER_UNIT = 512, /* that keep a compute unit busy */
};

/* A kernel whose items each go through all of `t`, at most. */
#define ON(t, name, count)                                                         \
    ((ct_linalg_kernel){CT_KERNEL(tridiagonal, name), (t).dtype, .items = (count), \
                        .work = (count) * (t).rows})

/* The same for a search, which does that for each bit of its answer, with a division. */
static ct_linalg_kernel searching(ct_linalg_kernel kernel) {
    kernel.work *= (int64_t)8 * ct_dtype_size(kernel.dtype) * ct_ops[CT_OP_DIVIDE].cost;
    return kernel;
}

/* More items shorten a search by less than they add to its work, so they only fill idle units. */
static int64_t search_width(ct_linalg *job, ct_stack t, ct_linalg_kernel kernel) {
    const ct_device_info *info = &job->device->info;
    int64_t room =
        info->cpu_kernels ? 1 : ITEMS_PER_UNIT * info->compute_units / (job->count * t.rows);
    return ct_min(ct_power_of_two_up(ct_min(room, WIDEST_SEARCH)),
                  ct_linalg_compile(job, kernel).group);
}

void ct_tridiagonal_bisect(ct_linalg *job, ct_stack t, ct_stack values) {
    int64_t width = search_width(job, t, ON(t, bisect, 1));
    CT_LAUNCH(job, searching(ON(t, bisect, values.columns * width)), CT_STACK(t), CT_STACK(values),
              CT_INT(width));
}

/* The room that each block of `level` has. */
static int64_t slot_of(ct_stack t, int level) { return ((t.rows - 1) >> level) + 1; }

/* The first `rows` rows of each of the `blocks` that lie one under another in `a`. */
static ct_stack blocks_of(ct_stack a, int64_t blocks, int64_t rows) {
    a.count *= blocks;
    a.matrix_stride /= blocks;
    return ct_rows(a, 0, rows);
}

/* Merge the blocks of the level below, whose `vectors` are released. Returns those of `level`. */
static ct_stack merge(ct_linalg *job, ct_stack t, int level, ct_stack values, ct_stack vectors,
                      int64_t wanted) {
    int64_t halves = (int64_t)2 << level, half = slot_of(t, level + 1);
    int64_t items = slot_of(t, level) << level, width = search_width(job, t, ON(t, find_roots, 1));
    ct_stack entries = ct_linalg_allocate(job, t.dtype, 1, t.rows * ENTRY_SIZE);
    ct_stack rotation = ct_linalg_allocate(job, t.dtype, halves * half, wanted);
    ct_stack merged = ct_linalg_allocate(job, t.dtype, halves * half, wanted);

#define BLOCKS CT_STACK(t), CT_INT(level), CT_STACK(entries)
    CT_LAUNCH(job, ON(t, merge_poles, items), BLOCKS, CT_STACK(values), CT_STACK(vectors));
    CT_LAUNCH(job, ON(t, deflate, items), BLOCKS);
    CT_LAUNCH(job, searching(ON(t, find_roots, items * width)), BLOCKS, CT_INT(width));
    CT_LAUNCH(job, ON(t, fit_weights, items), BLOCKS);
    CT_LAUNCH(job, ON(t, form_vectors, items), BLOCKS, CT_STACK(values), CT_STACK(rotation));
#undef BLOCKS
    ct_stack_multiply(job, blocks_of(merged, halves, half), blocks_of(vectors, halves, half),
                      blocks_of(rotation, halves, half));
    ct_stack_release(entries);
    ct_stack_release(rotation);
    ct_stack_release(vectors);
    return merged;
}

ct_stack ct_tridiagonal_decompose(ct_linalg *job, ct_stack t, ct_stack values, int64_t wanted) {
    int levels = ct_log2_up(t.rows);
    ct_stack vectors = ct_linalg_allocate(job, t.dtype, (int64_t)1 << levels, 1);
    CT_LAUNCH(job, ON(t, tear, vectors.rows), CT_STACK(t), CT_INT(levels), CT_STACK(values),
              CT_STACK(vectors));
    for (int level = levels - 1; level >= 0; level--)
        vectors = merge(job, t, level, values, vectors, level ? slot_of(t, level) : wanted);
    return ct_rows(vectors, 0, t.rows);
}
