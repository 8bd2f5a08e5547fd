/* Selects the type that integer.cl, real.cl, complex.cl and cast.cl define their functions for,
 * from KIND and from BITS, which is 32 or 64. They are included once for each type in use, with:
 *   T   the type, as f32
 *   S   one lane of it, or of its parts, as float
 *   R   the real type of that width, whose functions a complex T needs to have come first */

#define KIND_UNSIGNED 2
#define KIND_SIGNED 4
#define KIND_REAL 8
#define KIND_COMPLEX 16

#undef T
#undef S
#undef R
#if BITS == 32
#define R f32
#else
#define R f64
#endif

#if KIND == KIND_SIGNED && BITS == 32
#define T i32
#define S int
#elif KIND == KIND_SIGNED
#define T i64
#define S long
#elif KIND == KIND_UNSIGNED && BITS == 32
#define T u32
#define S uint
#elif KIND == KIND_UNSIGNED
#define T u64
#define S ulong
#else
#if KIND == KIND_REAL
#define T R
#elif BITS == 32
#define T c64
#else
#define T c128
#endif
#if BITS == 32
#define S float
#else
#define S double
#endif
#endif
