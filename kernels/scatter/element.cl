/* What a scatter does with the elements of one format, which the kernels and the host share.
 *
 * OF(name) names a function for that format. Its elements are stored as a WORD, and meet as a
 * NUMBER. IS_REAL says that they are floats to be added; all others are taken as unsigned integers.
 */

#if !IS_REAL
#include "select/keys.cl"
#endif

/* What `bits` counts as, among the values of one place. */
INLINE NUMBER OF(number)(int mode, WORD bits, ranking order) {
#if IS_REAL
    return OF(decode)(bits);
#else
    return mode == SCATTER_EXTREME ? OF(key)(bits, order) : bits;
#endif
}

/* The element `old`, once the `total` of its values has joined it. */
INLINE WORD OF(settled)(int mode, WORD old, NUMBER total, ranking order) {
#if IS_REAL
    return OF(encode)(ROUNDED(OF(decode)(old) + total));
#else
    if (mode == SCATTER_EXTREME)
        return total > OF(key)(old, order) ? OF(from_key)(total, order) : old;
    return mode == SCATTER_ADD ? old + total : total;
#endif
}
