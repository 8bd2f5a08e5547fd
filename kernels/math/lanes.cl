/* The types that kernels compute in. Every value is a vector of LANES elements: 4 in the GPU shape
 * of a fused kernel, 16 in its CPU shape, and 1 in other kernels and on the host. So an op is the
 * same code, and the same bits, everywhere.
 *
 * With one lane this folder is also plain C. A comparison then gives 1 where a vector's gives -1,
 * so a mask is only ever tested, inverted with `!`, or joined with another mask.
 *
 * Narrower dtypes compute in these types and are rounded after each op; bool is an i32 of 0 or 1.
 */

#define GLUE_(a, b) a##b
#define GLUE(a, b) GLUE_(a, b)

#if LANES == 1
#define VECTOR(scalar) scalar
#else
#define VECTOR(scalar) GLUE(scalar, LANES)
#endif
#define CONVERT(scalar, x) GLUE(convert_, VECTOR(scalar))(x)
#define AS(scalar, x) GLUE(as_, VECTOR(scalar))(x)

#define INLINE static inline __attribute__((always_inline))
/* A kernel has one copy of such functions, unless calls would cost it memory. The host inlines the
 * common ones to vectorise its loops. */
#ifdef SPILLS_AT_CALLS
#define RARE INLINE
#else
#define RARE static __attribute__((noinline))
#endif
#ifndef OUTLINE
#define OUTLINE RARE
#define UNROLLED _Pragma("unroll")
#endif

/* The function `name` for the type being defined: FN(add) is add_f32. */
#define FN(name) GLUE(name##_, T)

/* A comparison's lanes, of any width, as a bool. */
#define TRUTH(mask) (CONVERT(int, mask) & 1)

typedef VECTOR(int) i32;
typedef VECTOR(uint) u32;
typedef VECTOR(long) i64;
typedef VECTOR(ulong) u64;
typedef VECTOR(float) f32;
typedef struct {
    f32 re, im;
} c64;

#if HAS_DOUBLE
typedef VECTOR(double) f64;
typedef struct {
    f64 re, im;
} c128;
#endif

/* A vector `all`, whose lanes a loop can index. Mesa keeps a union in memory, so a GPU uses clang's
 * subscripts of vectors where it can. Inline PTX cannot write to those. */
#if LANES == 1
#define LANEWISE(scalar) struct { scalar all; }
#define LANE(x, i) ((x).all)
#elif LANES < 16 && !PTX && defined(__clang__)
#define LANEWISE(scalar) struct { VECTOR(scalar) all; }
#define LANE(x, i) ((x).all[i])
#else
#define LANEWISE(scalar) union { VECTOR(scalar) all; scalar lane[LANES]; }
#define LANE(x, i) ((x).lane[i])
#endif

/* A `call` of a long function, with each operand in THIS_LANE. Where it is inlined, its lanes would
 * not fit in the registers side by side, so they take turns. */
#if defined(SPILLS_AT_CALLS) && LANES > 1 && LANES < 16 && defined(__clang__)
#define THIS_LANE(type, x) lane_##type(x, turn)
#define BY_LANE(type, call)                                          \
    ({                                                               \
        type results = {};                                           \
        _Pragma("unroll 1") for (int turn = 0; turn < LANES; turn++) \
            results = with_lane_##type(results, turn, call);         \
        results;                                                     \
    })
#else
#define THIS_LANE(type, x) x
#define BY_LANE(type, call) call
#endif
