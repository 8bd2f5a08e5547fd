/* What every attention kernel shares: its arguments, masks and dropout. Include this after
 * matmul/common.cl, which says what an `element` and a `number` are.
 *
 * A query's weights are exp(score - peak) * inverse, where `peak` is its greatest score. The
 * forward pass stores those two statistics, and from them the backward pass computes the weights
 * again. A query that sees no key has 0 for both. */
#include "attention/plan.cl"

typedef attention_plan plan;
typedef attention_view view;

/* `statistics` and `seeds` are row-major, with a pair of numbers and a word for each query. */
#define FORWARD_PARAMETERS                                                                    \
    const plan p, global const element *restrict q, global const element *restrict k,         \
        global const element *restrict v, global const void *restrict mask,                   \
        global const uint *restrict seeds, global element *restrict out,                      \
        global number *restrict statistics
#define FORWARD_ARGUMENTS p, q, k, v, mask, seeds, out, statistics

#define BACKWARD_PARAMETERS                                                                   \
    FORWARD_PARAMETERS, global const element *restrict d_out, global element *restrict dq,    \
        global element *restrict dk, global element *restrict dv
#define BACKWARD_ARGUMENTS FORWARD_ARGUMENTS, d_out, dq, dk, dv

/* What the backward pass needs of a query. `delta` is its result dotted with that's gradient. */
typedef struct {
    number peak, delta, inverse;
    uint seed;
#ifdef FORMAT_float64
    uint padding; /* which Mesa must see, to keep this in registers */
#endif
} record;

#ifdef FORMAT_float64
#define NUMBER_OF(bits) as_double(bits)
#else
#define NUMBER_OF(bits) as_float((uint)(bits))
#endif

INLINE int divide_up(int a, int b) { return (a + b - 1) / b; }
INLINE int round_up(int a, int b) { return divide_up(a, b) * b; }

INLINE long head_offset(const view x, int batch, int head) {
    return x.offset + batch * x.batch + head * x.head;
}

/* The index of a head's first query among all, and that of its first record. */
INLINE long first_query(const plan p, int batch, int head) {
    return ((long)batch * p.heads + head) * p.queries;
}
INLINE long first_record(const plan p, int batch, int head) {
    return ((long)batch * p.heads + head) * round_up(p.queries, RECORD_ROUNDING);
}

/* Where one piece of the keys leaves a query's peak, its total and its sums, for merge.cl. */
INLINE long piece_offset(const plan p, long query, int piece) {
    return (query * p.pieces + piece) * (p.value_width + 2);
}

/* How many keys the queries before `end` see. */
INLINE int count_visible(const plan p, int end) { return p.is_causal ? min(end, p.keys) : p.keys; }

/* What a mask of this kind adds to a score. */
INLINE number read_mask(global const void *mask, int kind, long index) {
    if (kind == MASK_BOOL)
        return ((global const uchar *)mask)[index] ? 0 : -INFINITY;
    if (kind == MASK_ELEMENT)
        return widen(((global const element *)mask)[index]);
    return ((global const number *)mask)[index];
}

/* The score of one product, or minus infinity if it is hidden or past an edge. */
INLINE number score_of(const plan p, global const void *mask, long mask_offset, int query, int key,
                       number product) {
    if (query >= p.queries || key >= count_visible(p, query + 1))
        return -INFINITY;
    number score = product * NUMBER_OF(p.scale);
    if (p.mask_kind)
        score +=
            read_mask(mask, p.mask_kind, mask_offset + query * p.mask.line + key * p.mask.depth);
    return score;
}

/* These are macros so that they serve vectors too. */
#define FINITE_PEAK(peak) ((peak) == -INFINITY ? 0 : (peak))
#define INVERSE(total) ((total) == 0 ? 0 : 1 / (total))

/* One lane, unless the kernel has said otherwise. */
#ifndef IN_LANES
#define IN_LANES(scalar) scalar
typedef number numbers;
#endif
typedef IN_LANES(uint) words;

/* The random word of one weight: a hash of its query's seed and its key, so that every kernel can
 * draw it in any order. nn/_attention.py has the same. */
INLINE words draw(words seed, uint key) {
    words x = seed + key * 0x9e3779b9u;
    x = (x ^ x >> 16) * 0x21f0aaadu;
    return (x ^ x >> 15) * 0x735a2d97u;
}

#define S NUMBER
#define T weights
#ifdef FORMAT_float64
#define BITS 64
#define BITS_TYPE ulong
#define FRACTION_BITS 52
#define LEAST_EXPONENT -700
#else
#define BITS 32
#define BITS_TYPE uint
#define FRACTION_BITS 23
#define LEAST_EXPONENT -86
#endif
#include "math/coefficients.cl"

/* exp(x) for x <= 0. What would be subnormal is 0, as a CPU is slow to multiply such numbers. */
INLINE numbers decay(numbers x) {
    const number rounder = (3L << (FRACTION_BITS - 1)) + (1L << (BITS - FRACTION_BITS - 2)) - 1;
    const int terms = sizeof FN(exp_terms) / sizeof(number);
    numbers rounded = x * FN(log2e)[0] + rounder, n = rounded - rounder;
    numbers r = fma(n, (numbers)-FN(ln2)[0], x) - n * FN(ln2)[1], sum = FN(exp_terms)[terms - 1];
#pragma unroll
    for (int i = terms - 2; i >= 0; i--)
        sum = sum * r + FN(exp_terms)[i];
    numbers power =
        GLUE(as_, IN_LANES(NUMBER))(GLUE(as_, IN_LANES(BITS_TYPE))(rounded) << FRACTION_BITS);
    return x < LEAST_EXPONENT ? 0 : ((sum * r + 1) * r + 1) * power;
}
