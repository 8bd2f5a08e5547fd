/* The host's pooling of the type T; included once for each. */
#include "pool/window.cl"

static void FN(pool_all)(ct_pooling job, const WORD *source, WORD *indices, T *result) {
    pool_planes shape = job.plan.result;
    for (int64_t line = 0, at = 0; line < shape.planes * shape.height; line++) {
        int64_t plane = line / shape.height;
        int row = (int)(line % shape.height);
        for (int column = 0; column < shape.width; column++, at++) {
            WORD chosen = 0;
            result[at] = job.spreads ? FN(spread)(job.kind, job.down, job.across, source, indices,
                                                  job.plan, plane, row, column)
                                     : FN(pool)(job.kind, job.down, job.across, source,
                                                job.plan.source, plane, row, column, &chosen);
            if (!job.spreads && job.kind == POOL_ARGMAX)
                indices[at] = chosen;
        }
    }
}
