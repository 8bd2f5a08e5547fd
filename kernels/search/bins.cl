/* The bins of a histogram that BATCH samples fall in, between `length` edges of the type T. A
 * sample outside them gets a bin that does not exist. Needs read.cl and locate.cl. */

#if KIND != KIND_COMPLEX
INLINE void FN(bin)(const global T *edges, long length, S density, const global void *samples,
                    strided vector, long first, long step, long *bins) {
    T batch[BATCH], last = edges[length - 1];
    FN(read)(samples, vector, first, step, batch);
    FN(locate)(edges, length, density, batch, true, bins);
    /* Only the last bin holds its upper edge. */
    OVER_BATCH
    for (int j = 0; j < BATCH; j++)
        bins[j] -= 1 + (batch[j] == last);
}
#endif
