/* Sums of floats that are the same in any order, for the GPU's kernels and the host beside them.
 *
 * The values of a bin become integers, on a scale that puts the leading bit of the largest at the
 * top of 60 bits, or 120 for a double. So values down to 2^-36 of the largest are exact, or 2^-67,
 * and smaller ones lose only what lies that far beneath the largest's last bit. Each 60 bits are a
 * digit, and are summed in a 64-bit limb that counts the times it wraps. The sum is rounded once.
 */

#ifndef DIGIT_BITS
#define DIGIT_BITS 60
#define DIGIT_MASK ((1L << DIGIT_BITS) - 1)

/* Of the type NUMBER. */
#define LIMBS ((int)sizeof(NUMBER) / 4)
#define PRECISION (LIMBS == 1 ? 24 : 53)
#define NOT_FINITE (LIMBS == 1 ? 0xffu : 0x7ffu)
#define EXACT_RANGE (LIMBS * DIGIT_BITS - PRECISION)
#define SIGN_BIT (1UL << (32 * LIMBS - 1))

/* In a bin that has an infinity or a NaN, the first limb counts those in two fields instead. */
#define UPWARDS 1L
#define DOWNWARDS (1L << 31)

/* By how many times 2^64 the sum of `limb` and `digit` wraps. */
INLINE int wrap_of(long limb, long digit) {
    long sum = (ulong)limb + (ulong)digit;
    return ((limb ^ sum) & (digit ^ sum)) >= 0 ? 0 : digit < 0 ? -1 : 1;
}

INLINE void add_to_limb(long *limb, int *wraps, long digit) {
    *wraps += wrap_of(*limb, digit);
    *limb = (ulong)*limb + (ulong)digit;
}
#endif

/* The exponent of `x` as it is stored, but at least 1; and 0 for -0, which changes no sum. The
 * `top` of a bin is the greatest height of its values. */
INLINE uint OF(height)(NUMBER x) {
    uint exponent = (ulong)BITS_OF(x) >> (PRECISION - 1) & NOT_FINITE;
    return exponent ? exponent : BITS_OF(x) != SIGN_BIT;
}

/* What `x` adds to one limb of a bin. */
INLINE long OF(digit)(NUMBER x, uint top, int limb) {
    ulong bits = BITS_OF(x), hidden = 1UL << (PRECISION - 1), mantissa = bits & (hidden - 1);
    uint exponent = bits >> (PRECISION - 1) & NOT_FINITE;
    if (top == NOT_FINITE) {
        long count = mantissa ? UPWARDS + DOWNWARDS : bits & SIGN_BIT ? DOWNWARDS : UPWARDS;
        return exponent == NOT_FINITE && !limb ? count : 0;
    }
    mantissa |= exponent ? hidden : 0;
    int shift = EXACT_RANGE - limb * DIGIT_BITS - (int)(top - (exponent ? exponent : 1));
    ulong moved = shift < 0 ? mantissa >> min(-shift, 63) : mantissa << min(shift, DIGIT_BITS);
    long digit = moved & DIGIT_MASK;
    return bits & SIGN_BIT ? -digit : digit;
}

/* `sign` times a bin's sum, as digits that are not negative, and returns what lies above those. */
INLINE long OF(carry)(const long *limbs, const int *wraps, long sign, long *digits) {
    long carry = 0;
    UNROLLED
    for (int i = 0; i < LIMBS; i++) {
        long sum = sign * (limbs[i] & DIGIT_MASK) + carry;
        long above = (limbs[i] >> DIGIT_BITS) + wraps[i] * (1L << (64 - DIGIT_BITS));
        digits[i] = sum & DIGIT_MASK;
        carry = (sum >> DIGIT_BITS) + sign * above;
    }
    return carry;
}

INLINE NUMBER OF(power_of_two)(int exponent) {
    return FROM_BITS((ulong)(exponent + NOT_FINITE / 2) << (PRECISION - 1));
}

/* The float that is nearest to a bin's sum. */
INLINE NUMBER OF(total)(const long *limbs, const int *wraps, uint top) {
    if (top == NOT_FINITE)
        return limbs[0] < DOWNWARDS ? INFINITY : limbs[0] % DOWNWARDS ? NAN : -INFINITY;
    long digits[LIMBS], head = OF(carry)(limbs, wraps, 1, digits), lost = 0;
    bool is_negative = head < 0;
    if (is_negative)
        head = OF(carry)(limbs, wraps, -1, digits);

    /* Take the leading 63 bits. The last of them stands for all that follow. */
    int exponent = (int)top - (int)(NOT_FINITE / 2) + 1;
    UNROLLED
    for (int i = LIMBS - 1; i >= 0; i--) {
        int room = min((int)clz(head | 1) - 1, DIGIT_BITS);
        head = head << room | digits[i] >> (DIGIT_BITS - room);
        lost |= digits[i] & (DIGIT_MASK >> room);
        exponent -= room;
    }
    NUMBER size = (NUMBER)(head | (lost != 0)) * OF(power_of_two)(exponent / 2);
    size *= OF(power_of_two)(exponent - exponent / 2);
    return is_negative ? -size : size;
}
