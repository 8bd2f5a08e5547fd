/* Finding the least float of which something holds, given that it holds of all greater ones.
 *
 * The search runs over the floats' bits, so it takes a fixed number of passes and ends on
 * neighbours, however near zero they are. A run of `width` items shares it, one probe each:
 *
 *     for (s = begin_search(low, high, width); s.step; narrow(&s, holds(probe(s)), verdicts))
 *
 * Every item of the group must do so, with the same `low`. */
#include "linalg/stack.cl"

#if BITS == 32
typedef uint ordinal;
#define AS_ORDINAL as_uint
#define AS_REAL as_float
#else
typedef ulong ordinal;
#define AS_ORDINAL as_ulong
#define AS_REAL as_double
#endif

#define TOP_BIT ((ordinal)1 << (BITS - 1))

/* Floats in their order, as unsigned integers. */
INLINE ordinal to_ordinal(real x) {
    return AS_ORDINAL(x) & TOP_BIT ? ~AS_ORDINAL(x) : AS_ORDINAL(x) | TOP_BIT;
}
INLINE real from_ordinal(ordinal n) { return AS_REAL(n & TOP_BIT ? n ^ TOP_BIT : ~n); }

/* The answer is above `low`, and at most `high`. Probes are `step` apart, until that is 0. */
typedef struct {
    ordinal low, high, step;
    int width;
} search;

INLINE search begin_search(real low, real high, int width) {
    ordinal range = to_ordinal(LARGEST) - to_ordinal(low);
    return (search){to_ordinal(low), to_ordinal(high), (range + width) / (width + 1), width};
}

INLINE ordinal probe_at(search s, int place) {
    return s.low + min(s.step * (place + 1), s.high - s.low);
}
INLINE real probe(search s) { return from_ordinal(probe_at(s, MEMBER % s.width)); }
INLINE real answer(search s) { return from_ordinal(s.high); }

INLINE void narrow(search *s, bool holds, local uchar *verdicts) {
    barrier(CLK_LOCAL_MEM_FENCE);
    verdicts[MEMBER] = holds;
    barrier(CLK_LOCAL_MEM_FENCE);
    int first = 0;
    while (first < s->width && !verdicts[MEMBER / s->width * s->width + first])
        first++;
    ordinal low = probe_at(*s, first - 1);
    s->high = probe_at(*s, first);
    s->low = low;
    s->step = s->step > 1 ? (s->step + s->width) / (s->width + 1) : 0;
}
