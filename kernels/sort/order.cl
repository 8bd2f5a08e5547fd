/* NumPy's order, as that of unsigned keys. One formula serves every dtype that fits a WORD, which
 * saves compiles. The host shares this file. */

typedef struct {
    ulong sign;    /* the sign bit of a float; else 0 */
    ulong largest; /* the largest magnitude that is a number; those above it are all equal */
    ulong flip;    /* the bits to invert: an integer's sign, and all of them to descend */
} Order;

INLINE WORD ascending_key(WORD bits, Order order) {
    WORD sign = order.sign, largest = order.largest, magnitude = bits & ~sign;
    /* No branch may depend on the sign, which a CPU cannot predict. */
    WORD negative = -(WORD)(magnitude != bits);
    return sign + (magnitude > largest ? largest + 1 : (magnitude ^ negative) - negative);
}

INLINE WORD real_key(WORD bits, Order order) { return ascending_key(bits, order) ^ (WORD)order.flip; }

/* The first or the second word of a complex number's key. After the numbers come those with a NaN
 * imaginary part, and then those with a NaN real part. */
INLINE WORD complex_key(WORD real, WORD imaginary, bool is_first, Order order) {
    WORD re = ascending_key(real, order), im = ascending_key(imaginary, order);
    WORD nan = order.sign + order.largest + 1;
    WORD first = re == nan ? nan + 1 : im == nan ? nan : re, second = re != nan && im == nan ? re : im;
    return (is_first ? first : second) ^ (WORD)order.flip;
}
