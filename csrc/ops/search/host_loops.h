/* The host's searches in a table of the type T; included once for each. */
#include "search/span.cl"

#include "search/bins.cl"

static void FN(search)(const void *table, const void *levels, const void *values, void *out,
                       const search_plan *plan) {
    if (plan->is_right)
        FN(search_span)(table, levels, values, out, plan, true, 0, plan->values.count, 1);
    else
        FN(search_span)(table, NULL, values, out, plan, false, 0, plan->values.count, 1);
}

#if KIND == KIND_REAL || (KIND == KIND_SIGNED && BITS == 64)
static void FN(bin_all)(const void *table, int64_t length, const void *values, strided vector,
                        int64_t first, int count, int64_t *bins) {
    S density = FN(density)(table, length);
    for (int i = 0; i < count; i += BATCH)
        FN(bin)(table, length, density, values, vector, first + i, 1, bins + i);
}
#endif
