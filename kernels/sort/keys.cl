/* What both shapes of the radix sort share. Elements move as raw bits, so -0 and NaN payloads
 * survive, and each is turned into an unsigned key, ordered as NumPy orders it, wherever a digit is
 * wanted. One formula serves every dtype of a size, which saves compiles.
 *
 * Defined by the host: WORD, an unsigned integer as wide as the dtype or its parts, and COMPLEX. */

#define LANES 1
#include "math/lanes.cl"

enum { DIGITS = 256 };

typedef struct {
    long rows, length;
    long chunk, chunks; /* the length of one, and how many make a row */
    long offset;        /* of the input */
    ulong sign;         /* the sign bit of a float; else 0 */
    ulong largest;      /* the largest magnitude that is a number; those above it are all equal */
    ulong flip;         /* the bits to invert: an integer's sign, and all of them to descend */
    int pass, passes;   /* one for each byte of the key, lowest first */
} Plan;

INLINE WORD ascending_key(WORD bits, const Plan *plan) {
    WORD sign = plan->sign, largest = plan->largest, magnitude = bits & ~sign;
    /* No branch may depend on the sign, which a CPU cannot predict. */
    WORD negative = -(WORD)(magnitude != bits);
    return sign + (magnitude > largest ? largest + 1 : (magnitude ^ negative) - negative);
}

#if COMPLEX
typedef GLUE(WORD, 2) Element;

/* After the numbers come those with a NaN imaginary part, and then those with a NaN real part. */
INLINE Element key_of(Element element, const Plan *plan) {
    WORD re = ascending_key(element.x, plan), im = ascending_key(element.y, plan);
    WORD nan = plan->sign + plan->largest + 1;
    Element key = re == nan   ? (Element)(nan + 1, im)
                  : im == nan ? (Element)(nan, re)
                              : (Element)(re, im);
    return key ^ (WORD)plan->flip;
}

INLINE bool is_below(Element a, Element b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

INLINE int digit_of(Element element, int pass, const Plan *plan) {
    Element key = key_of(element, plan);
    return (pass < sizeof(WORD) ? key.y : key.x) >> pass % sizeof(WORD) * 8 & 255;
}
#else
typedef WORD Element;

INLINE Element key_of(Element element, const Plan *plan) {
    return ascending_key(element, plan) ^ (WORD)plan->flip;
}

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
