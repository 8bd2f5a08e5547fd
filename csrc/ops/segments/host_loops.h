/* The host's segmented reduction of the type T; included once for each. */
#include "segments/task.cl"

static void FN(reduce)(const void *input, const int64_t *starts, void *pyramid, void *out,
                       const void *identity, const segments_plan *plan) {
    FN(reduce_span)(input, starts, pyramid, out, *(const T *)identity, plan, 0, 0, 1);
}
