/* Unsigned keys, of the type WORD, that rank as their elements do. Unlike a sort's, they give their
 * elements back: -0 is below 0. Every NaN has the highest key, also when the rest descend.
 *
 * OF(name) names a function for this WORD. */

INLINE WORD OF(key)(WORD bits, ranking order) {
    WORD sign = order.sign, negative = -(WORD)((bits & sign) != 0);
    WORD nan = -(WORD)((WORD)(bits & ~sign) > (WORD)order.largest);
    return (bits ^ (negative | sign) ^ (WORD)order.flip) | nan;
}

INLINE WORD OF(from_key)(WORD key, ranking order) {
    WORD sign = order.sign, bits = key ^ (WORD)order.flip;
    if (sign && key == (WORD)-1)
        return ~sign;
    return (bits & sign) == sign ? bits ^ sign : ~bits;
}
