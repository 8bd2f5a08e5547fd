/* The arithmetic of the one type that KIND and BITS select (see type.cl), on a single lane. It is
 * how a primitive's kernel gets T and functions such as FN(add). */

#define LANES 1
#include "math/lanes.cl"
#include "math/storage.cl"

#if KIND == 16 /* a complex type builds on the real one */
#define IS_COMPLEX
#undef KIND
#define KIND KIND_REAL
#endif
#include "math/type.cl"

#if KIND == KIND_REAL
#include "math/real.cl"
#else
#include "math/integer.cl"
#endif

#ifdef IS_COMPLEX
#undef KIND
#define KIND KIND_COMPLEX
#include "math/type.cl"
#include "math/complex.cl"
#endif
