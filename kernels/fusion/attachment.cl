/* What the functions of csrc/fusion/attachment.h call. It follows the arithmetic, and frees that
 * text's short names for the primitive's kernel. */
#undef T
#undef S
#undef R

/* One element in memory, by its size. */
#define STORED_1 uchar
#define STORED_2 ushort
#define STORED_4 uint
#define STORED_8 ulong
typedef uchar stored_1, words_1;
typedef ushort stored_2, words_2;
typedef uint stored_4, words_4;
typedef ulong stored_8;
typedef ulong2 stored_16;

/* So many bytes that one aligned load brings. */
typedef uint2 words_8;
typedef uint4 words_16;
typedef uint8 words_32;
typedef uint16 words_64;
typedef ulong16 words_128;

/* Mesa keeps a struct in memory if its copies include padding. */
#ifdef SPILLS_EASILY
#define UNPADDED __attribute__((packed))
#else
#define UNPADDED
#endif

/* The bits of one element, in every lane. */
#define SPREAD_1(x) ((bytes_1)as_uchar(x))
#define SPREAD_2(x) ((bytes_2)as_ushort(x))
#define SPREAD_4(x) ((bytes_4)as_uint(x))
#define SPREAD_8(x) ((bytes_8)as_ulong(x))
#define SPREAD_16(x) ((bytes_16){(u64)as_ulong2(x).s0, (u64)as_ulong2(x).s1})

/* The bits of a run as the primitive's kernel holds them. They are the types of math/storage.cl,
 * but for the widest, whose halves lie side by side. */
typedef bytes_1 raw_1;
typedef bytes_2 raw_2;
typedef bytes_4 raw_4;
typedef bytes_8 raw_8;
#define AS_RAW_1(x) AS(uchar, x)
#define AS_RAW_2(x) AS(ushort, x)
#define AS_RAW_4(x) AS(uint, x)
#define AS_RAW_8(x) AS(ulong, x)
#define TO_RAW_1
#define TO_RAW_2
#define TO_RAW_4
#define TO_RAW_8
#define FROM_RAW_1
#define FROM_RAW_2
#define FROM_RAW_4
#define FROM_RAW_8
#define LOW_OF_8(x) low_half(x)
#define HIGH_OF_8(x) high_half(x)

#if LANES < 16
#define TWICE_1 2
#define TWICE_2 4
#define TWICE_4 8
#define TWICE_8 16
typedef GLUE(ulong, GLUE(TWICE_, LANES)) raw_16;
#define AS_RAW_16(x) GLUE(as_ulong, GLUE(TWICE_, LANES))(x)
#define LOW_OF_16(x) (x).even
#define HIGH_OF_16(x) (x).odd
INLINE bytes_16 FROM_RAW_16(raw_16 x) { return (bytes_16){x.even, x.odd}; }
INLINE raw_16 TO_RAW_16(bytes_16 x) {
    raw_16 both;
    both.even = x.low, both.odd = x.high;
    return both;
}
#endif

#define AS_COUNT(offsets) CONVERT(long, offsets)
#define IS_BELOW(offsets) TRUTH((offsets) < 0)

/* Between a vector and a private array of its lanes. */
#if LANES == 1
#define JOIN_LANES(lanes) (lanes)[0]
#define PART_LANES(x, lanes) ((lanes)[0] = (x))
#else
#define JOIN_LANES(lanes) VECTOR(vload)(0, lanes)
#define PART_LANES(x, lanes) VECTOR(vstore)(x, 0, lanes)
#endif

/* index / length, exact for an index below 2^31 and a length of at least 2. */
INLINE uint divide_index(uint index, uint length, uint reciprocal) {
    return mul_hi(index, reciprocal) >> (31 - clz(length - 1));
}

/* `(index + ahead) >> shift`, so written that a constant `ahead` becomes part of an address. */
INLINE int linear_offset(int index, int ahead, int shift) {
    return ahead % (1 << shift) ? (index + ahead) >> shift : (index >> shift) + (ahead >> shift);
}

/* Up to 8 bits of `word` as an integer, less `zero`. They are left where they are, in the fraction
 * of a float whose exponent makes the lowest of them count 1. */
INLINE float field_value(uint word, int position, int width, bool is_signed, int zero) {
    if (position + width > 23)
        word >>= 16, position -= 16;
    uint sign = is_signed << (width - 1), base = (150 - position) << 23;
    uint mask = ((1u << width) - 1) << position, rest = base | sign << position, bits;
#if PTX >= 50
    __asm__("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(bits) : "r"(word), "r"(mask), "r"(rest));
#else
    bits = (word & mask) ^ rest;
#endif
    return as_float(bits) - (as_float(base) + (float)((int)sign + zero));
}

/* Where an access of `rank` axes has element `index`. */
INLINE int offset_of(int4 at, uint4 divisors, int rank, uint index) {
    uint row = rank > 1 ? divide_index(index, divisors.x, divisors.z) : 0;
    uint plane = rank > 2 ? divide_index(row, divisors.y, divisors.w) : 0;
    return at.x + at.y * (int)(index - row * divisors.x) + at.z * (int)(row - plane * divisors.y) +
           at.w * (int)plane;
}

/* The same for each lane of a run. Those past `count` repeat the last. */
INLINE i32 lane_offsets(int4 at, uint4 divisors, int rank, int index, int count) {
    int offsets[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        offsets[lane] = offset_of(at, divisors, rank, index + min(lane, count - 1));
    return JOIN_LANES(offsets);
}

#define BYTES 1
#include "fusion/attachment_sized.cl"
#define BYTES 2
#include "fusion/attachment_sized.cl"
#define BYTES 4
#include "fusion/attachment_sized.cl"
#define BYTES 8
#include "fusion/attachment_sized.cl"

INLINE bytes_16 load_each_16(global const stored_16 *elements, i32 offsets) {
    int at[LANES];
    ulong low[LANES], high[LANES];
    PART_LANES(offsets, at);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        low[lane] = elements[at[lane]].x, high[lane] = elements[at[lane]].y;
    return (bytes_16){JOIN_LANES(low), JOIN_LANES(high)};
}

INLINE void store_run_16(global stored_16 *first, int count, bool is_aligned, bytes_16 x) {
    ulong low[LANES], high[LANES];
    PART_LANES(x.low, low);
    PART_LANES(x.high, high);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count)
            first[lane] = (stored_16)(low[lane], high[lane]);
}

/* What a prologue gives, and an epilogue takes: from the bits of a run, or of a run of one. */
#define PROLOGUE_RAW GLUE(raw_, PROLOGUE_BYTES)
#define EPILOGUE_RAW GLUE(raw_, EPILOGUE_BYTES)
#define AS_RESULTS(x) GLUE(AS_RAW_, EPILOGUE_BYTES)(x)
#define AS_ONE_RESULT(x) GLUE(TO_RAW_, EPILOGUE_BYTES)(GLUE(SPREAD_, EPILOGUE_BYTES)(x))

/* The heads of the generated functions, and the functions that take both of their steps. */
#define PROLOGUE_APPLY \
    INLINE PROLOGUE_RAW prologue_apply(PROLOGUE_PARAMETERS, int count, prologue_loads loads)
#define EPILOGUE_APPLY                                                                      \
    INLINE void epilogue_apply(EPILOGUE_PARAMETERS, int index, int count, epilogue_loads loads, \
                               EPILOGUE_RAW result)

#define PROLOGUE_IN_ONE_STEP                                                               \
    INLINE prologue_loads prologue_fetch(PROLOGUE_PARAMETERS, int index, int count) {      \
        return prologue_fetch_along(PROLOGUE_ARGUMENTS, index, 0, 0, count);               \
    }                                                                                      \
    INLINE PROLOGUE_RAW prologue(PROLOGUE_PARAMETERS, int index, int count) {              \
        return prologue_apply(PROLOGUE_ARGUMENTS, count,                                   \
                              prologue_fetch(PROLOGUE_ARGUMENTS, index, count));           \
    }
#define EPILOGUE_IN_ONE_STEP                                                               \
    INLINE epilogue_loads epilogue_fetch(EPILOGUE_PARAMETERS, int index, int count) {      \
        return epilogue_fetch_along(EPILOGUE_ARGUMENTS, index, 0, 0, count);               \
    }                                                                                      \
    INLINE void epilogue(EPILOGUE_PARAMETERS, int index, int count, EPILOGUE_RAW result) { \
        epilogue_apply(EPILOGUE_ARGUMENTS, index, count,                                   \
                       epilogue_fetch(EPILOGUE_ARGUMENTS, index, count), result);          \
    }
