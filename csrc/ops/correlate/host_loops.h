/* The host's correlation of the type T; included once for each. */
#include "correlate/tile.cl"

static void FN(correlate)(const void *signal, const void *taps, void *out,
                          const correlate_plan *plan, int64_t group) {
    FN(correlate_span)(signal, taps, out, plan, group);
}
