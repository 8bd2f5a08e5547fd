/* The host's scan of the type that KIND and BITS select; included once for each. */
#include "scan/strip.cl"

/* One chunk of one line, grouped as the items and teams of `scan_tiles` group it. */
INLINE void FN(scan_tile)(const ct_host_scan *scan, int op, int64_t line, int64_t part) {
    enum { PER_ITEM = ITEM_BYTES / sizeof(T) };
    const scan_plan *plan = scan->plan;
    int64_t start = line * plan->length + part * plan->chunk, index = line * plan->chunks + part;
    int64_t width = min(plan->length - part * plan->chunk, plan->chunk);
    const T *input = (const T *)scan->input + plan->offset + start;
    T identity = *(const T *)scan->identity, earlier_teams = identity, in_team = identity;
    T *out = scan->out, total = identity;
    for (int64_t first = 0; first < width; first += PER_ITEM) {
        T before = FN(combine)(op, earlier_teams, in_team), own = input[first];
        if (part && out)
            before = FN(combine)(op, ((const T *)scan->carries)[index - 1], before);
        for (int64_t i = first; i < min(first + PER_ITEM, width); i++) {
            own = i > first ? FN(combine)(op, own, input[i]) : own;
            total = FN(combine)(op, before, own);
            if (out)
                out[start + i] = total;
        }
        in_team = FN(combine)(op, in_team, own);
        if (first / PER_ITEM % TEAM == TEAM - 1) {
            earlier_teams = FN(combine)(op, earlier_teams, in_team);
            in_team = identity;
        }
    }
    if (scan->totals)
        ((T *)scan->totals)[index] = total;
}

INLINE void FN(scan_by)(const ct_host_scan *scan, int op) {
    const scan_plan plan = *scan->plan;
    T identity = *(const T *)scan->identity;
    for (int64_t slab = 0; slab < plan.outer; slab++)
        for (int64_t chunk = 0; chunk < plan.chunks; chunk++)
            // clang-format off
            if (KIND >= KIND_REAL && scan->is_tiled)
                FN(scan_tile)(scan, op, slab, chunk);
            else if (plan.inner == 1)
                FN(scan_strip)(scan->input, scan->segments, scan->carries, scan->out, scan->totals,
                               scan->heads, identity, &plan, op, slab, chunk, 0, 1);
            else
                for (int64_t column = 0; column < plan.inner; column += STRIP)
                    FN(scan_strip)(scan->input, NULL, scan->carries, scan->out, scan->totals, NULL,
                                   identity, &plan, op, slab, chunk, column,
                                   min(STRIP, plan.inner - column));
    // clang-format on
}

/* Sums are the commonest, and get loops of their own. */
static void FN(scan)(const ct_host_scan *scan) {
    if (scan->plan->op == ADD)
        FN(scan_by)(scan, ADD);
    else
        FN(scan_by)(scan, scan->plan->op);
}
