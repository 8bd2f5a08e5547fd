/* The types that fused kernels compute in. Every value is a vector of LANES elements, 4 in the GPU
 * shape and 16 in the CPU shape, so an op is the same code, and the same bits, in every kernel.
 *
 * The files of arithmetic are each included once for every type in use, with these defined:
 *   T          the type, as f32             S      one lane of it, or of its parts, as float
 *   BITS       the width of S, 32 or 64     SIGNED 0 or 1, for integers
 *   R          for a complex T, the type of its parts, whose file comes first
 * Narrower dtypes compute in these and are rounded after each op; bool is an i32 of 0 or 1. */

#define GLUE_(a, b) a##b
#define GLUE(a, b) GLUE_(a, b)
#define VECTOR(scalar) GLUE(scalar, LANES)
#define CONVERT(scalar, x) GLUE(convert_, VECTOR(scalar))(x)
#define AS(scalar, x) GLUE(as_, VECTOR(scalar))(x)

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))

/* The function `name` for the type being defined: FN(add) is add_f32. */
#define FN(name) GLUE(name##_, T)

/* A comparison's lanes of 0 or -1, of any width, as a bool. */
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

/* A vector whose lanes a loop can index. */
#define LANEWISE(scalar)     \
    union {                  \
        VECTOR(scalar) all;  \
        scalar lane[LANES];  \
    }
