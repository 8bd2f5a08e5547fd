/* The host's rank filter on keys of the type WORD; included once for each. Like the kernel for
 * large windows it finds the result bit by bit, here for a tile of outputs side by side. */

static void OF(rank_windows)(const WORD *keys, const int64_t *offsets, WORD *out,
                             const rank_plan *plan) {
    for (int64_t start = 0; start < plan->outputs; start += TILE) {
        int64_t width = ct_min(TILE, plan->outputs - start);
        WORD found[TILE] = {0};
        for (int64_t bit = plan->bits - 1; bit >= 0; bit--) {
            WORD below[TILE] = {0}, mask = (WORD)1 << bit;
            for (int64_t j = 0; j < plan->count; j++)
                for (int64_t i = 0; i < width; i++)
                    below[i] += keys[start + offsets[j] + i] < (found[i] | mask);
            for (int64_t i = 0; i < width; i++)
                found[i] |= below[i] <= (WORD)plan->rank ? mask : 0;
        }
        memcpy(out + start, found, (size_t)width * sizeof *out);
    }
}
