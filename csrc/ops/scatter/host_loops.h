/* The host's scatter of the format that SIZE, IS_REAL and IS_BFLOAT select; included once for each.
 */
#include "scatter/format.cl"
#include "scatter/walk.cl"

INLINE void OF(work_by)(int mode, const ct_scatter *scatter, void *rows) {
    const scatter_plan plan = scatter->plan;
    OF(work)
    (mode, (WORD *)scatter->target->data, rows, scatter->keys->data, scatter,
     scatter->values ? (const WORD *)scatter->values->data : NULL, &plan, 0, 1);
}

static void OF(work_on_host)(const ct_scatter *scatter, void *rows) {
    if (IS_REAL || scatter->mode == SCATTER_ADD)
        OF(work_by)(SCATTER_ADD, scatter, rows);
    else if (scatter->mode == SCATTER_LAST)
        OF(work_by)(SCATTER_LAST, scatter, rows);
    else
        OF(work_by)(SCATTER_EXTREME, scatter, rows);
}

#if IS_REAL
#include "scatter/fixed.cl"

static bool OF(add_in_fixed_point)(const ct_scatter *scatter) {
    const scatter_plan plan = scatter->plan;
    const WORD *values = (const WORD *)scatter->values->data + plan.values_offset;
    numbering numbers;
    bool is_numbered = number_places(scatter, &numbers);
    struct {
        int64_t limbs[LIMBS];
        int wraps[LIMBS];
        uint top;
    } *bins = is_numbered ? calloc(numbers.count + 1, sizeof *bins) : NULL;
    if (!bins) {
        free(numbers.memory);
        return false;
    }

    for (int64_t i = 0; i < plan.keys.count; i++) {
        uint height = OF(height)(OF(decode)(values[i * plan.values_stride]));
        uint *top = &bins[numbers.bins[i]].top;
        *top = height > *top ? height : *top;
    }
    for (int64_t i = 0; i < plan.keys.count; i++) {
        NUMBER x = OF(decode)(values[i * plan.values_stride]);
        __typeof__(bins) bin = &bins[numbers.bins[i]];
        for (int limb = 0; limb < LIMBS; limb++)
            add_to_limb(&bin->limbs[limb], &bin->wraps[limb], OF(digit)(x, bin->top, limb));
    }
    for (int64_t i = 0; i < numbers.count; i++) {
        if (!bins[i].top)
            continue;
        int64_t place = numbers.places ? numbers.places[i] : i;
        WORD *element = (WORD *)scatter->target->data + place * plan.pitch + plan.part;
        NUMBER total = OF(total)(bins[i].limbs, bins[i].wraps, bins[i].top);
        *element = OF(settled)(SCATTER_ADD, *element, total, plan.order);
    }
    free(bins);
    free(numbers.memory);
    return true;
}
#endif

#undef SIZE
