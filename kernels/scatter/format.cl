/* Selects the format of a scatter's elements, from SIZE in bytes, IS_REAL and IS_BFLOAT. It may be
 * included again for another. */

#undef WORD
#undef FORMAT
#undef NUMBER
#undef BITS_OF
#undef FROM_BITS
#undef ROUNDED
#define OF(name) GLUE(name##_, FORMAT)

#if SIZE == 1
#define WORD uchar
#elif SIZE == 2
#define WORD ushort
#elif SIZE == 4
#define WORD uint
#else
#define WORD ulong
#endif

#if !IS_REAL
#define FORMAT WORD
#define NUMBER WORD
#define BITS_OF(x) (x)
#elif SIZE == 8
#define FORMAT float64
#define NUMBER double
#define BITS_OF(x) as_ulong(x)
#define FROM_BITS(bits) as_double(bits)
#else
#if SIZE == 4
#define FORMAT float32
#elif IS_BFLOAT
#define FORMAT bfloat16
#else
#define FORMAT float16
#endif
#define NUMBER float
#define BITS_OF(x) as_uint(x)
#define FROM_BITS(bits) as_float((uint)(bits))
#endif

/* The one encoding that does not round by itself. */
#if IS_BFLOAT
#define ROUNDED(x) narrow_bfloat16(x)
#else
#define ROUNDED(x) (x)
#endif

#include "scatter/element.cl"
