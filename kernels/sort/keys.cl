/* What both shapes of the radix sort share. Elements move as raw bits, so -0 and NaN payloads
 * survive, and each is turned into a key wherever a digit is wanted.
 *
 * Defined by the host: WORD, an unsigned integer as wide as the dtype or its parts, and COMPLEX. */

#define LANES 1
#include "math/lanes.cl"
#include "sort/order.cl"

enum { DIGITS = 256 };

typedef struct {
    long rows, length;
    long chunk, chunks; /* the length of one, and how many make a row */
    long offset;        /* of the input */
        Order order;
int pass, passes;   /* one for each byte of the key, lowest first */
} Plan;

#if COMPLEX
typedef GLUE(WORD, 2) Element;

INLINE Element key_of(Element z, const Plan *plan) {
    return (Element)(complex_key(z.x, z.y, true, plan->order), complex_key(z.x, z.y, false, plan->order));
}

INLINE bool is_below(Element a, Element b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

INLINE int digit_of(Element element, int pass, const Plan *plan) {
    Element key = key_of(element, plan);
    return (pass < sizeof(WORD) ? key.y : key.x) >> pass % sizeof(WORD) * 8 & 255;
}
#else
typedef WORD Element;

INLINE Element key_of(Element element, const Plan *plan) { return real_key(element, plan->order); }

INLINE bool is_below(Element a, Element b) { return a < b; }

INLINE int digit_of(Element element, int pass, const Plan *plan) {
    return key_of(element, plan) >> pass * 8 & 255;
}
#endif

/* One group's part of a pass. */
typedef struct {
    long row_start, first, end; /* positions in the whole array */
    long histogram;                 /* where its count of digit 0 lies; digits are `chunks` apart */
} Chunk;

/* Counts lie by row, digit and chunk, so their running sum says where each run of a digit ends. */
INLINE Chunk chunk_of(long group, const Plan *plan) {
    long row = group / plan->chunks, part = group - row * plan->chunks;
    long row_start = row * plan->length, first = row_start + part * plan->chunk;
    return (Chunk){row_start, first, min(first + plan->chunk, row_start + plan->length),
                   row * DIGITS * plan->chunks + part};
}

INLINE long run_start(const global long *ends, Chunk chunk, int digit, const Plan *plan) {
    long at = chunk.histogram + digit * plan->chunks;
    return at ? ends[at - 1] : 0;
}
