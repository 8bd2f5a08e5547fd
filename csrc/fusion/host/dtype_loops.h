/* The host's loops for one dtype; included once for each, with these defined:
 *   DTYPE       its name          T           the type that it is computed in
 *   IS_<kind>   where HALF is a 16-bit float
 *   NARROW      the type of its bits in memory, if that is narrower than T
 *   PAIR, PART  the complex type of a real T, and the real type of a complex one
 *   STEP        a 16-bit float's `nextafter`
 *
 * A loop is a few lines around one function of kernels/math, which the compiler inlines and
 * vectorises. The op table's columns say which loops a dtype has, and what types they take. */
// clang-format off
#define OWN(name) GLUE(name##_, DTYPE)
#define EACH _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++)

#ifdef NARROW
#define STORED NARROW
#define GET(array, i) OWN(decode)(((const STORED *)(array))[i])
#define ROUNDED(x) OWN(encode)(OWN(narrow)(x))
#define TO_HALF to_f32 /* which holds such a number exactly, with no need to round to odd */
#else
#define STORED T
#define GET(array, i) (((const STORED *)(array))[i])
#define ROUNDED(x) (x)
#define TO_HALF to_f16
#endif

/* Complex functions are too large to gain from being inlined into each other. */
#ifdef IS_COMPLEX
#define LOOP_ATTRIBUTES
#else
#define LOOP_ATTRIBUTES __attribute__((flatten))
#define PART STORED
#endif

#define LOOP(name, result, element) \
    static LOOP_ATTRIBUTES void name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        EACH ((result *)out)[i] = element; \
    }

#define CALL_1(name) FN(name)(GET(a, i))
#define CALL_2(name) FN(name)(GET(a, i), GET(b, i))
#define CALL_3(name) FN(name)(GET(a, i), GET(b, i), GET(c, i))

/* ---- Which rows of the op table this dtype has: by its kind, and then by their rule. */

#define YES(...) __VA_ARGS__
#define NO(...)
#if defined(IS_BOOL)
#define BY_KIND(b, i, r, c) b
#elif defined(IS_SIGNED) || defined(IS_UNSIGNED)
#define BY_KIND(b, i, r, c) i
#elif defined(IS_REAL)
#define BY_KIND(b, i, r, c) r
#elif defined(IS_COMPLEX)
#define BY_KIND(b, i, r, c) c
#else
#define BY_KIND(b, i, r, c) NO
#endif
#define IF_CT_KIND_BOOL BY_KIND(YES, NO, NO, NO)
#define IF_CT_KIND_REAL BY_KIND(NO, NO, YES, NO)
#define IF_CT_KINDS_INTEGER BY_KIND(NO, YES, NO, NO)
#define IF_CT_KINDS_EXACT BY_KIND(YES, YES, NO, NO)
#define IF_CT_KINDS_INEXACT BY_KIND(NO, NO, YES, YES)
#define IF_CT_KINDS_REAL_NUMBER BY_KIND(NO, YES, YES, NO)
#define IF_CT_KINDS_NUMBER BY_KIND(NO, YES, YES, YES)
#define IF_CT_KINDS_ALL BY_KIND(YES, YES, YES, YES)
#ifdef HAS_RANDOM
#define IF_CT_KIND_UNSIGNED YES
#else
#define IF_CT_KIND_UNSIGNED NO
#endif

#define LOOP_SAME(name, arity) LOOP(OWN(apply_##name), STORED, ROUNDED(CALL_##arity(name)))
#define LOOP_NUMBER LOOP_SAME
#define LOOP_FLOAT LOOP_SAME
#define LOOP_DIVIDE LOOP_SAME
#define LOOP_ROUND LOOP_SAME
#define LOOP_LOGICAL LOOP_SAME
#define LOOP_BITS LOOP_SAME
#define LOOP_PART(name, arity) LOOP(OWN(apply_##name), PART, ROUNDED(CALL_1(name)))
#define LOOP_COMPARE(name, arity) LOOP(OWN(apply_##name), uchar, CALL_##arity(name))
#define LOOP_PREDICATE LOOP_COMPARE
#define LOOP_PAIR(name, arity) LOOP(OWN(apply_##name), PAIR, CALL_2(name))
#define LOOP_SELECT(name, arity) \
    LOOP(OWN(apply_##name), STORED, ROUNDED(FN(name)(((const uchar *)a)[i], GET(b, i), GET(c, i))))

#define DEFINE_LOOP(constant, name, arity, rule, computes, cost) IF_##computes(LOOP_##rule(name, arity))
#define LIST_LOOP(constant, name, arity, rule, computes, cost) \
    IF_##computes([CT_OP_##constant] = OWN(apply_##name),)

CT_OPS(DEFINE_LOOP)

#ifdef IS_HALF
LOOP(OWN(apply_nextafter), STORED, ROUNDED(STEP(GET(a, i), GET(b, i))))
LOOP(OWN(apply_where), STORED, where_u32(((const uchar *)a)[i], ((const STORED *)b)[i], ((const STORED *)c)[i]))
#endif

/* ---- Circular functions. The rare large angles would keep their loops from being vectorised. */

#ifdef IS_REAL
LOOP(OWN(moderate_sin), T, FN(evaluate_angle)(GET(a, i), false).sine)
LOOP(OWN(moderate_cos), T, FN(evaluate_angle)(GET(a, i), false).cosine)
LOOP(OWN(moderate_tan), T, FN(tangent_of)(FN(evaluate_angle)(GET(a, i), false)))

static inline void OWN(circular)(ct_loop moderate, ct_loop any, void *out, const void *a, int64_t count) {
    int large = 0;
    EACH large |= FN(has_large_angle)(GET(a, i));
    (large ? any : moderate)(out, a, NULL, NULL, count);
}

#define CIRCULAR(name) \
    static void OWN(choose_##name)(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        OWN(circular)(OWN(moderate_##name), OWN(apply_##name), out, a, count); \
    }
CIRCULAR(sin)
CIRCULAR(cos)
CIRCULAR(tan)
#endif

/* The complex exponential has a sine and a cosine too. */

#ifdef IS_COMPLEX
#undef LOOP_ATTRIBUTES
#define LOOP_ATTRIBUTES __attribute__((flatten))

INLINE T OWN(exp_of_moderate)(T z) {
    GLUE(angle_, PART) angle = GLUE(evaluate_angle_, PART)(z.im, false);
    return FN(exp_of_turn)(z, (T){angle.cosine, angle.sine});
}
LOOP(OWN(moderate_exp), T, OWN(exp_of_moderate)(GET(a, i)))

static void OWN(choose_exp)(void *out, const void *a, const void *b, const void *c, int64_t count) {
    int large = 0;
    EACH large |= GLUE(has_large_angle_, PART)(GET(a, i).im) | GET(a, i).im != GET(a, i).im;
    (large ? OWN(apply_exp) : OWN(moderate_exp))(out, a, b, c, count);
}
#endif

/* ---- Casts. */

#ifndef IS_COMPLEX
#define NARROW_CASTS(X) \
    X(BOOL, bool, uchar, to_i32) X(INT8, int8, uchar, to_i32) X(INT16, int16, ushort, to_i32) \
    X(UINT8, uint8, uchar, to_u32) X(UINT16, uint16, ushort, to_u32) \
    X(FLOAT16, float16, ushort, TO_HALF) X(BFLOAT16, bfloat16, ushort, TO_HALF)
#define WIDE_CASTS(X) \
    X(INT32, int32, i32, i32) X(INT64, int64, i64, i64) X(UINT32, uint32, u32, u32) \
    X(UINT64, uint64, u64, u64) X(FLOAT32, float32, f32, f32) X(FLOAT64, float64, f64, f64)
#define NARROW_CAST(constant, name, stored, cast) \
    LOOP(OWN(cast_##name##_from), stored, encode_##name(narrow_##name(FN(cast)(GET(a, i)))))
#define WIDE_CAST(constant, name, stored, type) LOOP(OWN(cast_##name##_from), stored, FN(to_##type)(GET(a, i)))
#define LIST_CAST(constant, name, stored, type) [CT_##constant] = OWN(cast_##name##_from),

NARROW_CASTS(NARROW_CAST)
WIDE_CASTS(WIDE_CAST)
#endif
// clang-format on

/* ---- Reductions. */

/* The sums of one chunk stay in registers through all the steps. */
INLINE void OWN(accumulate_with)(T (*op)(T, T), STORED *restrict sums, const STORED *restrict x,
                                 int64_t width, int64_t steps) {
    enum { CHUNK = sizeof(STORED) < 4 ? 64 : 16 };
    int64_t first = 0;
    for (; first + CHUNK <= width; first += CHUNK)
        for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 1
            for (int64_t i = 0; i < CHUNK; i++)
                sums[first + i] =
                    ROUNDED(op(GET(sums, first + i), GET(x, step * width + first + i)));
        }
    for (int64_t step = 0; step < steps && first < width; step++)
        for (int64_t i = first; i < width; i++)
            sums[i] = ROUNDED(op(GET(sums, i), GET(x, step * width + i)));
}

INLINE void OWN(combine_with)(T (*op)(T, T), STORED *sums, int64_t distance, int64_t count,
                              int64_t stride, int64_t rows, int64_t pitch) {
    for (int64_t row = 0; row < rows; row++, sums += pitch)
        for (int64_t i = 0; i < count * stride; i += stride)
            sums[i] = ROUNDED(op(GET(sums, i), GET(sums, i + distance)));
}

#ifndef IS_COMPLEX
/* Most blocks hold nothing better than the best so far, which one vectorised pass shows. */
INLINE int64_t OWN(locate_with)(bool highest, const STORED *x, int64_t count) {
    enum { BLOCK = 512 / sizeof(T) };
#define IS_BETTER(i) !(highest ? GET(x, i) <= best : GET(x, i) >= best)
    T best = GET(x, 0);
    int64_t place = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        __typeof__(_Generic(best, f32 : 0, f64
                            : first, default
                            : best)) found = first + BLOCK > count;
        if (!found)
#pragma GCC unroll 1
            for (int i = 0; i < BLOCK; i++)
                found |= -IS_BETTER(first + i);
        for (int64_t i = first; found && i < min(first + BLOCK, count); i++)
            if (IS_BETTER(i)) {
                best = GET(x, place = i);
                if (IS_BETTER(i)) /* than itself, as only a NaN is */
                    return i;
            }
    }
    return place;
#undef IS_BETTER
}

static int64_t OWN(locate)(bool highest, const void *x, int64_t count) {
    return highest ? OWN(locate_with)(true, x, count) : OWN(locate_with)(false, x, count);
}
#endif

// clang-format off
#define REDUCTION(name) \
    static void OWN(accumulate_##name)(void *sums, const void *x, int64_t width, int64_t steps) { \
        OWN(accumulate_with)(FN(name), sums, x, width, steps); \
    } \
    static void OWN(combine_##name)(void *sums, int64_t distance, int64_t count, int64_t stride, \
                                    int64_t rows, int64_t pitch) { \
        OWN(combine_with)(FN(name), sums, distance, count, stride, rows, pitch); \
    }
#define LIST_REDUCTION(name) .name = {OWN(accumulate_##name), OWN(combine_##name)},

REDUCTION(add)
REDUCTION(multiply)
REDUCTION(maximum)
REDUCTION(minimum)

static const ct_dtype_loops OWN(loops) = {
    .apply = {
        CT_OPS(LIST_LOOP)
#ifdef IS_HALF
        [CT_OP_NEXTAFTER] = OWN(apply_nextafter),
        [CT_OP_WHERE] = OWN(apply_where),
#endif
#ifdef IS_REAL
        [CT_OP_SIN] = OWN(choose_sin),
        [CT_OP_COS] = OWN(choose_cos),
        [CT_OP_TAN] = OWN(choose_tan),
#endif
#ifdef IS_COMPLEX
        [CT_OP_EXP] = OWN(choose_exp),
#endif
    },
#ifndef IS_COMPLEX
    .cast = {NARROW_CASTS(LIST_CAST) WIDE_CASTS(LIST_CAST)},
    .locate = OWN(locate),
#endif
    LIST_REDUCTION(add) LIST_REDUCTION(multiply) LIST_REDUCTION(maximum) LIST_REDUCTION(minimum)
};
// clang-format on

#undef DTYPE
#undef T
#undef IS_BOOL
#undef IS_SIGNED
#undef IS_UNSIGNED
#undef IS_HALF
#undef IS_REAL
#undef IS_COMPLEX
#undef HAS_RANDOM
#undef NARROW
#undef PAIR
#undef PART
#undef STEP
#undef STORED
#undef GET
#undef ROUNDED
#undef TO_HALF
#undef LOOP_ATTRIBUTES
#undef BY_KIND
#undef IF_CT_KIND_UNSIGNED
