/* How a pass finds its lines in global memory, and what it does to elements as it loads and stores
 * them: padding, the forms of real signals, Bluestein's chirp, conjugation and scaling.
 *
 * The array is (outer, signal, inner). A signal too long for one pass is cut into `parts` lines,
 * and line `part` holds its elements `part`, `part + parts` and so on. */

/* The forms of csrc/ops/fft/plan.h. */
#define COMPLEX 0
#define REAL 1
#define PAIRS 2
#define HALF_SPECTRUM 3
#define TANGLED 4
#define UNTANGLED 5

/* An attachment has an element as its bits. */
#if BITS == 32
#define AS_S as_float
#define AS_T as_float2
#define BITS_OF_S as_uint
#define BITS_OF_T as_ulong
#else
#define AS_S as_double
#define AS_T as_double2
#define BITS_OF_S as_ulong
#define BITS_OF_T as_ulong2
#endif

#if READS == REAL || READS == PAIRS
typedef S input_element;
#define AS_INPUT AS_S
#else
typedef T input_element;
#define AS_INPUT AS_T
#endif
#if WRITES == REAL || WRITES == PAIRS
typedef S output_element;
#define BITS_OF_OUTPUT BITS_OF_S
#else
typedef T output_element;
#define BITS_OF_OUTPUT BITS_OF_T
#endif

/* The only ways to the input and the output, by an element's offset. Either may go through
 * elementwise work in place of a buffer: see csrc/fusion/attachment.h. */
#if HAS_PROLOGUE
#define READ(offset) AS_INPUT(prologue(PROLOGUE_ARGUMENTS, offset, 1))
#else
#define PROLOGUE_PARAMETERS global const input_element *restrict input
#define PROLOGUE_ARGUMENTS input
#define READ(offset) input[offset]
#endif
#if HAS_EPILOGUE
#define WRITE(offset, value) epilogue(EPILOGUE_ARGUMENTS, offset, 1, BITS_OF_OUTPUT(value))
#else
#define EPILOGUE_PARAMETERS global output_element *restrict output
#define EPILOGUE_ARGUMENTS output
#define WRITE(offset, value) (output[offset] = (value))
#endif
#define BUFFER_PARAMETERS PROLOGUE_PARAMETERS, EPILOGUE_PARAMETERS
#define BUFFERS PROLOGUE_ARGUMENTS, EPILOGUE_ARGUMENTS

/* The numbers come in vectors, as Mesa would copy a struct to scratch memory. */
#define PARAMETERS                                                                      \
    BUFFER_PARAMETERS, global const T *restrict stage_twiddles,                         \
        global const T *restrict part_twiddles, global const T *restrict real_twiddles, \
        global const T *restrict chirp, global const T *restrict filter, long4 counts,  \
        long4 layout, long4 lengths, int2 shifts, S input_sign, T scale
#define ARGUMENTS                                                                         \
    BUFFERS, stage_twiddles, part_twiddles, real_twiddles, chirp, filter, counts, layout, \
        lengths, shifts, input_sign, scale

#if WIDE
typedef long position;
typedef ulong unsigned_position;
typedef long4 place;
#else
typedef int position;
typedef uint unsigned_position;
typedef int4 place;
#endif

/* Constants, where they can stand in, save the divisions and let loads share an address. */
#define ALL_LINES ((position)counts.x)
#define INNER (DENSE ? 1 : (position)counts.y)
#define PARTS (WHOLE ? 1 : (position)counts.z)
#define DONE (WHOLE ? 1 : (position)counts.w)
#define INPUT_OFFSET ((position)layout.x)
#define OUTER_STRIDE ((position)layout.y)
#define ELEMENT_STRIDE (DENSE ? 1 : (position)layout.z)
#define INNER_STRIDE ((position)layout.w)
#define SIGNAL_LENGTH (WHOLE && !CONVOLVES ? LENGTH : (position)lengths.x)
#define INPUT_LENGTH ((position)lengths.y)
#define OUTPUT_LENGTH ((position)lengths.z)
#define CHIRP_LENGTH ((position)lengths.w)
#define PART_SHIFT shifts.x
#define REAL_SHIFT shifts.y

/* A pass that has all of Bluestein's steps takes them on each line, which it pads to LENGTH.
 * Otherwise they are on the whole signal. */
#define CONVOLVES_LINES (CHIRPS_INPUT && CHIRPS_OUTPUT)
#define LINE_LENGTH (CONVOLVES_LINES ? (int)CHIRP_LENGTH : LENGTH)

/* A `place` says where a line's signal starts in the input and in the output, and which part of
 * it the line is. A line past the last reads as the last, and must not be stored. */
#define INPUT_START(place) (place).x
#define OUTPUT_START(place) (place).y
#define PART_OF(place) (place).z
#define EXISTS(place) (place).w

INLINE position quotient(unsigned_position a, unsigned_position b) { return a / b; }

/* Of the group's line `line`. */
INLINE place locate(PARAMETERS, int line) {
    position wanted = (position)get_group_id(0) * LINES + line;
    position number = LINES > 1 ? min(wanted, ALL_LINES - 1) : wanted;
    position row = quotient(number, INNER), inner = number - row * INNER;
    position outer = quotient(row, PARTS);
    return (place)(INPUT_OFFSET + outer * OUTER_STRIDE + inner * INNER_STRIDE,
                   outer * OUTPUT_LENGTH * INNER + inner, row - outer * PARTS,
                   (position)(number == wanted));
}

/* An entry of a table of roots that is kept as two: first every fine step less one, then every
 * coarse step. */
INLINE T look_up(global const T *restrict table, int shift, position row, int column, int columns) {
    position steps = (position)1 << shift;
    T coarse = table[(steps + (row >> shift)) * columns + column];
    return multiply_add(coarse, table[(row & (steps - 1)) * columns + column], coarse);
}

/* What bin `k` of a line is multiplied by, between one pass and the next. */
INLINE T part_twiddle(PARAMETERS, place at, int k) {
    int column = CONVOLVES_LINES ? min(k, LINE_LENGTH - 1) : k;
    return look_up(part_twiddles, PART_SHIFT, quotient(PART_OF(at), DONE), column, LINE_LENGTH);
}

/* For `untangle`. The table of a whole line has a single fine step. */
INLINE T real_twiddle(PARAMETERS, position k) {
    return WHOLE ? real_twiddles[1 + k] : look_up(real_twiddles, REAL_SHIFT, k, 0, 1);
}

/* Where element `j` of a line is in the convolution. */
INLINE position convolved_index(PARAMETERS, place at, int j) {
    return CONVOLVES_LINES ? j : j * PARTS + PART_OF(at);
}

/* Past the chirp's end lies padding, for which any factor will do. */
INLINE T chirp_at(PARAMETERS, place at, int j) {
    return chirp[min(convolved_index(ARGUMENTS, at, j), CHIRP_LENGTH - 1)];
}

/* Element `index` of the input's signal, which is 0 outside it. Nothing is read under a branch,
 * where each read would wait for the one before. */
INLINE input_element fetch(PARAMETERS, place at, position index) {
    bool is_inside = !PADS || (unsigned_position)index < (unsigned_position)INPUT_LENGTH;
    input_element value = READ(INPUT_START(at) + (is_inside ? index : 0) * ELEMENT_STRIDE);
    return is_inside ? value : (input_element)0;
}

INLINE void put(PARAMETERS, place at, position index, output_element value) {
    WRITE(OUTPUT_START(at) + index * INNER, value);
}

/* Element `index` of the complex signal that the input stands for. */
INLINE T decode(PARAMETERS, place at, position index) {
    position length = SIGNAL_LENGTH;
#if READS == COMPLEX
    T z = fetch(ARGUMENTS, at, index);
    return (T)(z.x, z.y * input_sign);
#elif READS == REAL
    return (T)(fetch(ARGUMENTS, at, index), 0);
#elif READS == PAIRS
    return (T)(fetch(ARGUMENTS, at, 2 * index), fetch(ARGUMENTS, at, 2 * index + 1));
#elif READS == HALF_SPECTRUM
    bool is_mirrored = 2 * index > length;
    T z = fetch(ARGUMENTS, at, is_mirrored ? length - index : index);
    return (T)(z.x, index ? z.y * (is_mirrored ? -input_sign : input_sign) : 0);
#elif READS == UNTANGLED
    T bin = fetch(ARGUMENTS, at, index), mirror = fetch(ARGUMENTS, at, length - index);
    bin.y = index ? bin.y * input_sign : 0;
    mirror.y = index ? mirror.y * input_sign : 0;
    return untangle(bin, mirror, real_twiddle(ARGUMENTS, CHIRPS_INPUT ? min(index, length) : index));
#elif READS == TANGLED
    T bin = fetch(ARGUMENTS, at, index < length ? index : 0);
    T mirror = fetch(ARGUMENTS, at, index ? length - index : 0);
    return untangle(bin, mirror, real_twiddle(ARGUMENTS, index));
#endif
}

/* Element `j` of a line. */
INLINE T load(PARAMETERS, place at, int j) {
    position index = j * PARTS + PART_OF(at);
    T z = decode(ARGUMENTS, at, index);
    if (!CHIRPS_INPUT)
        return z;
    /* A half spectrum's mirror image would go on past the signal. */
    if (READS == UNTANGLED || READS == HALF_SPECTRUM)
        z = index < SIGNAL_LENGTH ? z : (T)0;
    return multiply(z, chirp_at(ARGUMENTS, at, j));
}

/* Scale bin `index`, and store it in the output's form. */
INLINE void encode(PARAMETERS, place at, position index, T z) {
    /* Adding 0 undoes the -0 that conjugating makes of 0. */
    z = (T)(fma(z.x, scale.x, (S)0), fma(z.y, scale.y, (S)0));
#if WRITES == REAL
    put(ARGUMENTS, at, index, z.x);
#elif WRITES == PAIRS
    put(ARGUMENTS, at, 2 * index, z.x);
    put(ARGUMENTS, at, 2 * index + 1, z.y);
#elif WRITES == HALF_SPECTRUM
    if (index < OUTPUT_LENGTH)
        put(ARGUMENTS, at, index, (T)(z.x, index ? z.y : 0));
#else
    put(ARGUMENTS, at, index, z);
#endif
}

/* Bin `k` of a line. The `done` parts that earlier passes have made stay innermost, and the bin
 * comes next, so the last pass leaves the signal's bins in order (Stockham's scheme). */
INLINE void store(PARAMETERS, place at, int k, T z) {
    position ahead = quotient(PART_OF(at), DONE);
    if (!CHIRPS_OUTPUT || convolved_index(ARGUMENTS, at, k) < CHIRP_LENGTH)
        encode(ARGUMENTS, at, PART_OF(at) + (ahead * (LINE_LENGTH - 1) + k) * DONE, z);
}
