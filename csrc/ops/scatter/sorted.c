/* Resolves repeated places by a stable sort and a segmented scan, for what atomics cannot combine
 * in a way that is the same on every run: products, and the extremes of complex numbers. */
#include "ops/scatter/repeats.h"
#include "ops/table.h"
#include "tensor/call.h"
#include "tensor/formula.h"
#include "tensor/gather.h"
#include "tensor/storage.h"
#include "tensor/view.h"

/* The intermediates of the sort. All but the first two are flat. */
enum {
    KEYS,
    TYPED,
    FLAT_KEYS,
    FLAT_VALUES,
    SORTED,
    ORDER,
    VALUES,
    POSITIONS,
    NEXT,
    TOTALS,
    OLD,
    PART_COUNT
};

static ct_status flatten(const ct_tensor *tensor, ct_tensor *out) {
    return ct_tensor_reshape(tensor, &(ct_layout){.ndim = 1, .shape = {-1}}, CT_COPY_ALWAYS, out);
}

/* Sort the values by place. `distinct` keeps the last of each run of equal places, and drops the
 * rest.
 */
static ct_status sort_by_place(const ct_tensor *all, const ct_tensor *places,
                               const ct_tensor *values, ct_tensor *t, ct_tensor *distinct) {
    int64_t capacity = all->layout.shape[0], count = ct_layout_size(&places->layout);
    ct_input bounds[] = {ct_input_tensor(places), ct_input_number(ct_number_integer(capacity))};
    CT_TRY(ct_formula_evaluate("where((p >= 0) & (p < n), p, n)", "pn", bounds, &t[KEYS]));
    CT_TRY(flatten(&t[KEYS], &t[FLAT_KEYS]));
    CT_TRY(ct_tensor_call(&ct_sort_primitive, &(const ct_tensor *){&t[FLAT_KEYS]}, 1,
                          (int64_t[]){false, ct_log2_up(capacity + 1)}, &t[SORTED], NULL));
    CT_TRY(ct_tensor_copy_as(values, all->dtype, &places->layout, &t[TYPED]));
    CT_TRY(flatten(&t[TYPED], &t[FLAT_VALUES]));
    CT_TRY(ct_tensor_gather(&t[FLAT_VALUES], &t[ORDER], &t[VALUES]));
    CT_TRY(
        ct_tensor_offsets(ct_tensor_device(all), &(ct_layout){1, 1, {count}, {1}}, &t[POSITIONS]));
    CT_TRY(ct_tensor_gather(&t[SORTED], &t[POSITIONS], &t[NEXT]));
    ct_input runs[] = {ct_input_tensor(&t[SORTED]), ct_input_tensor(&t[NEXT]),
                       ct_input_tensor(&t[POSITIONS]), ct_input_number(ct_number_integer(count)),
                       bounds[1]};
    return ct_formula_evaluate("where((s != t) | (i == c), s, n)", "sticn", runs, distinct);
}

/* Combine each run of VALUES, and then its total with the element that is there. */
static ct_status combine_runs(const ct_tensor *all, const ct_tensor *distinct, ct_op op,
                              ct_tensor *t, ct_tensor *out) {
    ct_dtype dtype = ct_dtypes[all->dtype].arithmetic;
    int64_t scan[] = {op, 0, dtype};
    ct_tensor wide;
    CT_TRY(ct_tensor_pack(&t[VALUES], dtype, &wide));
    ct_status status = ct_tensor_call(&ct_scan_primitive, (const ct_tensor *[]){&wide, &t[SORTED]},
                                      2, scan, &t[TOTALS], NULL);
    ct_tensor_clear(&wide);
    CT_TRY(status);
    CT_TRY(ct_tensor_gather(all, distinct, &t[OLD]));
    CT_TRY(ct_tensor_apply(op, (ct_input[]){ct_input_tensor(&t[OLD]), ct_input_tensor(&t[TOTALS])},
                           NULL, out));
    ct_tensor_clear(&t[OLD]);
    /* Computed now, these no longer read the target, which then need not be copied. */
    return ct_tensor_realize(&(const ct_tensor *){out}, 1);
}

ct_status ct_scatter_resolve(const ct_tensor *all, const ct_tensor *places, const ct_tensor *values,
                             ct_op op, ct_tensor *distinct, ct_tensor *totals) {
    ct_tensor parts[PART_COUNT];
    for (int i = 0; i < PART_COUNT; i++)
        parts[i].storage = NULL;
    distinct->storage = totals->storage = NULL;
    ct_status status = sort_by_place(all, places, values, parts, distinct);
    if (status == CT_OK)
        status = combine_runs(all, distinct, op, parts, totals);
    for (int i = 0; i < PART_COUNT; i++)
        ct_tensor_clear(&parts[i]);
    return status;
}
