/* What every matrix product kernel shares: its arguments, its arithmetic, and how the work is cut.
 *
 * FORMAT_<dtype> says what an `element` in memory is. Sums are kept as a `number`, which for
 * integers is unsigned, as wrapping makes no difference between the signs. */

/* An attachment brings these itself, with the lanes of its runs: see csrc/fusion/attachment.h. */
#if !HAS_PROLOGUE && !HAS_EPILOGUE
#define LANES 1
#include "math/lanes.cl"
#include "math/storage.cl"
#endif

/* Unlike elementwise arithmetic, a product has no rounding of NumPy's to match. */
#pragma OPENCL FP_CONTRACT ON

#if defined(FORMAT_bool) || defined(FORMAT_uint8)
#define ELEMENT uchar
#define NUMBER ushort
#elif defined(FORMAT_uint16)
#define ELEMENT ushort
#define NUMBER uint
#elif defined(FORMAT_uint32)
#define ELEMENT uint
#elif defined(FORMAT_uint64)
#define ELEMENT ulong
#elif defined(FORMAT_float16) || defined(FORMAT_bfloat16)
#define ELEMENT ushort
#define NUMBER float
#elif defined(FORMAT_float32)
#define ELEMENT float
#elif defined(FORMAT_float64)
#define ELEMENT double
#elif defined(FORMAT_complex64)
#define ELEMENT float2
#define PART float
#elif defined(FORMAT_complex128)
#define ELEMENT double2
#define PART double
#endif

#ifndef NUMBER
#define NUMBER ELEMENT
#endif

typedef ELEMENT element;
typedef NUMBER number;

#if LANES == 1
#define FIRST_LANE(x) (x)
#else
#define FIRST_LANE(x) (x).s0
#endif

INLINE number widen(element x) {
#if defined(FORMAT_bool)
    return x != 0;
#elif defined(FORMAT_float16)
    return FIRST_LANE(decode_float16((bytes_2)x));
#elif defined(FORMAT_bfloat16)
    return FIRST_LANE(decode_bfloat16((bytes_2)x));
#else
    return x;
#endif
}

INLINE element narrow(number x) {
#if defined(FORMAT_float16)
    return FIRST_LANE(encode_float16((f32)x));
#elif defined(FORMAT_bfloat16)
    return FIRST_LANE(encode_bfloat16(narrow_bfloat16((f32)x)));
#else
    return (element)x;
#endif
}

/* Macros, so that they serve vectors of numbers too. */
#if defined(FORMAT_bool)
#define ADD(a, b) ((a) | (b))
#define MULTIPLY_ADD(a, b, sum) (((a) & (b)) | (sum))
#elif defined(FORMAT_complex64) || defined(FORMAT_complex128)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY_ADD(a, b, sum) ((number)(-(a).y, (a).y) * (b).yx + ((a).xx * (b) + (sum)))
#else
#define ADD(a, b) ((a) + (b))
#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
#endif

/* An operand is a stack of `count` lines of k elements: the rows of A, or the columns of B. This
 * and the next two are ct_lines, ct_target and ct_geometry of csrc/ops/matmul. */
typedef struct {
    long count, offset, batch_stride, line_stride, depth_stride;
} lines;

typedef struct {
    long offset, batch_stride, pitch, subtracts;
} target;

typedef struct {
    long batch, k;
    lines a, b;
    long tile_m, tile_n, span;
    long tiles_m, tiles_n, pieces, tasks;
    target out;
} geometry;

/* `out` takes elements, or numbers if k is cut into pieces. An attachment stands in for the larger
 * operand or for `out`, which is then NULL. */
#if HAS_PROLOGUE
#define MATRIX_PARAMETERS global const element *restrict a, PROLOGUE_PARAMETERS
#define MATRIX a, PROLOGUE_ARGUMENTS
#else
#define MATRIX_PARAMETERS global const element *restrict a
#define MATRIX a
#endif
#if HAS_EPILOGUE
#define OUTPUT_PARAMETERS global void *restrict out, EPILOGUE_PARAMETERS
#define OUTPUT out, EPILOGUE_ARGUMENTS
#else
#define OUTPUT_PARAMETERS global void *restrict out
#define OUTPUT out
#endif
#define PRODUCT_PARAMETERS \
    const geometry g, MATRIX_PARAMETERS, global const element *restrict b, OUTPUT_PARAMETERS

/* With HAS_PAIRS the product stands for a complex one, whose elements the epilogue takes. */
#define IN_RESULTS(numbers) ((int)(numbers) >> HAS_PAIRS)

/* One tile of one product, summed over `depth` steps of k from `start`. */
typedef struct {
    long batch, row, column, start, depth;
    long a, b, out; /* where its first elements are */
} task;

#define FOR_EACH_TASK(index) \
    for (long index = get_group_id(0); index < g.tasks; index += get_num_groups(0))

/* Tiles go column by column through bands of rows, so that those in flight share operands. */
#define BAND 16

/* Division is slow, and most products have one matrix, one piece or one band. */
INLINE long quotient(long a, long b) { return a < b ? 0 : (ulong)a / (ulong)b; }

INLINE task locate(const geometry g, long index) {
    long tiles = g.tiles_m * g.tiles_n;
    long layer = quotient(index, tiles), tile = index - layer * tiles;
    long piece = quotient(layer, g.batch);
    long band = quotient(tile, BAND * g.tiles_n) * BAND, in_band = tile - band * g.tiles_n;
    long height = min(g.tiles_m - band, (long)BAND), across = quotient(in_band, height);

    task t;
    t.batch = layer - piece * g.batch;
    t.row = (band + in_band - across * height) * g.tile_m;
    t.column = across * g.tile_n;
    t.start = piece * g.span;
    t.depth = min(g.span, g.k - t.start);
    t.a = g.a.offset + t.batch * g.a.batch_stride + t.row * g.a.line_stride +
          t.start * g.a.depth_stride;
    t.b = g.b.offset + t.batch * g.b.batch_stride + t.column * g.b.line_stride +
          t.start * g.b.depth_stride;
    t.out = g.out.offset + layer * g.out.batch_stride + t.row * g.out.pitch + t.column;
    return t;
}

/* Whether sums are to be subtracted from the numbers in `out`, which only two formats offer. */
INLINE bool subtracts(const geometry g) {
#if (defined(FORMAT_float32) || defined(FORMAT_float64)) && !HAS_EPILOGUE
    return g.out.subtracts;
#else
    return false;
#endif
}

INLINE void store_element(OUTPUT_PARAMETERS, long index, element x) {
#if HAS_EPILOGUE && !HAS_PAIRS
    epilogue(EPILOGUE_ARGUMENTS, index, 1, AS_ONE_RESULT(x));
#else
    ((global element *)out)[index] = x;
#endif
}

INLINE void store(const geometry g, OUTPUT_PARAMETERS, long index, number sum) {
#if !HAS_EPILOGUE
    if (g.pieces > 1)
        ((global number *)out)[index] = sum;
    else
#endif
        store_element(OUTPUT, index, narrow(sum));
}

/* A product by a few vectors has them as `b`, though they were the rows of A: this is where the
 * results of a task start for one of them. */
INLINE long results_of_vector(const geometry g, const task t, int vector) {
    return t.out + t.row * (1 - g.b.count) + vector * g.a.count;
}

/* `pointer + step`, for an unrolled loop. Left to itself, NVIDIA's compiler keeps every multiple
 * of the step in registers. */
INLINE global const element *step_pointer(global const element *pointer, long step) {
    pointer += step;
#if PTX
    __asm__ volatile("" : "+l"(pointer));
#endif
    return pointer;
}

/* Whether neighbours in memory lie along k, rather than across lines. */
INLINE bool runs_along_depth(const lines x) {
    ulong along = abs(x.depth_stride), across = abs(x.line_stride);
    return along == 1 || (across != 1 && along <= across);
}
