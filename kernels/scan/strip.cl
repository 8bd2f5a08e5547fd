/* The steps of a scan of the type T, which the kernels and the host share. */

#include "math/combine.cl"

INLINE T FN(load)(const global T *input, long at, bool reads_bools) {
#if KIND < KIND_REAL
    if (reads_bools)
        return decode_bool(((const global uchar *)input)[at]);
#endif
    return input[at];
}

/* What rounding lost from `sum`; or `identity`, if that is nothing or the sum is not finite. */
INLINE S FN(rounding_error)(S older, S newer, S sum, S identity) {
    S lost = (older - sum) + newer;
    return lost != 0 & lost - lost == 0 ? lost : identity;
}

/* A sum is kept in two parts. Every RUN elements, the newer joins the older and keeps only what
 * rounding lost, so that errors do not grow with the length. */
INLINE void FN(settle)(int op, T identity, T *older, T *newer) {
    T sum = FN(combine)(op, *older, *newer), lost = identity;
#if KIND == KIND_COMPLEX
    if (op == ADD)
        lost = (T){FN(rounding_error)(older->re, newer->re, sum.re, identity.re),
                   FN(rounding_error)(older->im, newer->im, sum.im, identity.im)};
#elif KIND == KIND_REAL
    if (op == ADD)
        lost = FN(rounding_error)(*older, *newer, sum, identity);
#endif
    *older = sum;
    *newer = lost;
}

/* Scan chunk `chunk` of `width` neighbouring lines, from `column` on, in slab `slab`. */
INLINE void FN(scan_strip)(const global T *input, const global long *segments, const global T *carries,
                       global T *out, global T *totals, global long *heads, T identity,
                       const scan_plan *plan, int op, long slab, long chunk, long column, int width) {
    long total_at = (slab * plan->chunks + chunk) * plan->inner + column;
    long first = chunk * plan->chunk, end = min(first + plan->chunk, plan->length);
    T older[STRIP], newer[STRIP];
    for (int c = 0; c < width; c++) {
        older[c] = carries && chunk ? carries[total_at - plan->inner + c] : identity;
        newer[c] = identity;
    }

    bool has_head = false;
    for (long run = first; run < end; run += RUN) {
        for (long i = run; i < min(run + RUN, end); i++) {
            if (segments && i && segments[i] != (plan->are_heads ? 0 : segments[i - 1])) {
                older[0] = newer[0] = identity;
                has_head = true;
            }
            long at = (slab * plan->length + i) * plan->inner + column;
            for (int c = 0; c < width; c++) {
                T element = FN(load)(input, plan->offset + at + c, plan->reads_bools);
                newer[c] = FN(combine)(op, newer[c], element);
                if (out)
                    out[at + c] = FN(combine)(op, older[c], newer[c]);
            }
        }
        for (int c = 0; c < width; c++)
            FN(settle)(op, identity, older + c, newer + c);
    }

    if (totals)
        for (int c = 0; c < width; c++)
            totals[total_at + c] = older[c];
    if (heads)
        heads[chunk] = has_head;
}
