/* A step of a reduction of the type T, whose `op` is ADD, MULTIPLY, MAXIMUM or else the minimum.
 * The op is an argument, to save compiles. */

INLINE T FN(combine)(int op, T a, T b) {
#if KIND == KIND_COMPLEX
    /* The identity must leave an infinity alone, and 0 * inf would not. */
    if (op == MULTIPLY && a.re == 1 && a.im == 0)
        return b;
    if (op == MULTIPLY && b.re == 1 && b.im == 0)
        return a;
#endif
    if (op == ADD)
        return FN(add)(a, b);
    if (op == MULTIPLY)
        return FN(multiply)(a, b);
    return op == MAXIMUM ? FN(maximum)(a, b) : FN(minimum)(a, b);
}
