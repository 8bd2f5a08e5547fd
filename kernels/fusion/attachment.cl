/* What the functions of csrc/fusion/attachment.h call. It follows the arithmetic, and frees that
 * text's short names for the primitive's kernel. */
#undef T
#undef S
#undef R

/* An element's bits, as memory and arguments hold them. */
typedef uchar raw_1;
typedef ushort raw_2;
typedef uint raw_4;
typedef ulong raw_8;
typedef ulong2 raw_16;

/* To and from the types of math/storage.cl, which differ only for the widest. */
#define TO_RAW_1
#define TO_RAW_2
#define TO_RAW_4
#define TO_RAW_8
#define FROM_RAW_1
#define FROM_RAW_2
#define FROM_RAW_4
#define FROM_RAW_8
INLINE raw_16 TO_RAW_16(bytes_16 x) { return (raw_16)(x.low, x.high); }
INLINE bytes_16 FROM_RAW_16(raw_16 x) { return (bytes_16){x.x, x.y}; }

/* The parts of a complex number. */
#define LOW_OF_8(x) low_half(x)
#define HIGH_OF_8(x) high_half(x)
#define LOW_OF_16(x) (x).s0
#define HIGH_OF_16(x) (x).s1

/* index / length, exact for an index below 2^31 and a length of at least 2. */
INLINE uint divide_index(uint index, uint length, uint reciprocal) {
    return mul_hi(index, reciprocal) >> (31 - clz(length - 1));
}

/* 1, and then the position of element `index` along each axis, innermost first. */
INLINE int4 point_of(uint index, uint4 divisors, int rank) {
    uint row = rank > 1 ? divide_index(index, divisors.x, divisors.z) : 0;
    uint plane = rank > 2 ? divide_index(row, divisors.y, divisors.w) : 0;
    return (int4)(1, (int)(index - row * divisors.x), (int)(row - plane * divisors.y), (int)plane);
}

INLINE int offset_at(int4 at, int4 point) {
    return at.x + at.y * point.y + at.z * point.z + at.w * point.w;
}
