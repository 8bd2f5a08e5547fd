/* From a place in the iteration space to offsets in a buffer.
 *
 * The space has two groups of axes. A vector's lanes run through the flattened *lane* axes and
 * share one index into the flattened *row* axes. Lengths, strides and constants are `words` that
 * fusion/dispatch.c writes; ranks and modes are constants in a generated kernel, so that every
 * branch here folds away, and words too in the interpreter. */

#if WIDE
typedef i64 positions;
#define UNSIGNED_POSITION ulong
#else
typedef i32 positions;
#define UNSIGNED_POSITION uint
#endif

#if LANES == 4
#define LANE_NUMBERS ((positions)(0, 1, 2, 3))
#define EACH_LANE(l) _Pragma("unroll") for (int l = 0; l < LANES; l++)
#else
#define LANE_NUMBERS ((positions)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#define EACH_LANE(l) for (int l = 0; l < LANES; l++)
#endif

/* What every function needs of the kernel's arguments. */
#define FRAME WORD_SPACE const POSITION *words, global uchar *BUFFER_SPACE *buffers
#define PASS words, buffers

/* An axis is its length and the multiplier and shift that divide by it; innermost come first. */
#define LANE_AXES WORD_COUNT
#define ROW_AXES (LANE_AXES + 3 * LANE_RANK)
/* An access is its offset, its lane strides and its row strides, after its buffer's length. */
#define ACCESS(slot) (ROW_AXES + 3 * ROW_RANK + 1 + (slot) * (2 + LANE_RANK + ROW_RANK))
#define BUFFER_LENGTH(slot) words[ACCESS(slot) - 1]

/* Every field has one type, as Mesa miscompiles copies of a struct that has padding. */
typedef struct {
    POSITION row;           /* the index into the row axes */
    POSITION first, gap;    /* lane l is at the index first + l * gap into the lane axes */
    POSITION limit;         /* lanes from here on are masked: they read `first_place`, never write */
    POSITION shift;         /* added to every offset */
    POSITION unmasked;      /* known when compiling: all lanes can be read, and lie in one line */
    POSITION unroll_offset; /* elements from the loop's base index, whose address its steps share */
} cursor;

INLINE POSITION first_place(cursor c) { return c.unmasked || c.first < c.limit ? c.first : 0; }
INLINE positions lane_places(cursor c) { return c.first + LANE_NUMBERS * c.gap; }

/* A team past the last row reads the first row instead, and must store nothing. */
INLINE bool is_idle(cursor c) { return c.unmasked && !c.limit; }

INLINE i32 live_lanes(cursor c) {
    return c.unmasked || WHOLE ? (i32)(c.unmasked || c.first < c.limit) : TRUTH(lane_places(c) < c.limit);
}

INLINE bool is_full(cursor c) {
    return (GROUP == 1 && c.unmasked) || c.first + (WHOLE ? 0 : LANES - 1) * c.gap < c.limit;
}

INLINE POSITION quotient(FRAME, POSITION flat, int axis) {
    UNSIGNED_POSITION doubled = (UNSIGNED_POSITION)flat << 1, multiplier = words[axis + 1];
    return (WIDE || PTX ? mul_hi(doubled, multiplier)
                        : (UNSIGNED_POSITION)((ulong)doubled * multiplier >> 32)) >>
           words[axis + 2];
}

INLINE positions quotients(FRAME, positions flat, int axis) {
#if WIDE
    return AS(long, mul_hi(AS(ulong, flat) << 1, (u64)words[axis + 1]) >> (ulong)words[axis + 2]);
#else
    return AS(int, high_product(AS(uint, flat) << 1, words[axis + 1]) >> (uint)words[axis + 2]);
#endif
}

/* The stride of lane axis `a`, as a constant where the mode tells it. */
INLINE POSITION lane_stride(FRAME, int slot, int mode, int a) {
    if (a == 0 && mode & (MODE_UNIT | MODE_SPLAT))
        return (mode & MODE_UNIT) != 0;
    return words[ACCESS(slot) + 1 + a];
}

/* The offset of the cursor's row. */
INLINE POSITION row_offset(FRAME, cursor c, int slot) {
    POSITION offset = words[ACCESS(slot)] + c.shift, flat = c.row;
    SHORT_LOOP for (int a = 0; a < ROW_RANK; a++) {
        POSITION rest = a + 1 < ROW_RANK ? quotient(PASS, flat, ROW_AXES + 3 * a) : 0;
        offset += (flat - rest * words[ROW_AXES + 3 * a]) * words[ACCESS(slot) + 1 + LANE_RANK + a];
        flat = rest;
    }
    return offset;
}

/* The offset of the first lane. */
INLINE POSITION first_offset(FRAME, cursor c, int slot, int mode) {
    POSITION offset = row_offset(PASS, c, slot), flat = first_place(c);
    if (mode & (MODE_UNIFORM | MODE_DENSE))
        return mode & MODE_DENSE ? offset + flat : offset;
    offset += c.unroll_offset * lane_stride(PASS, slot, mode, 0);
    flat -= c.unroll_offset;
    SHORT_LOOP for (int a = 0; a < LANE_RANK; a++) {
        POSITION rest = a + 1 < LANE_RANK ? quotient(PASS, flat, LANE_AXES + 3 * a) : 0;
        offset += (flat - rest * words[LANE_AXES + 3 * a]) * lane_stride(PASS, slot, mode, a);
        flat = rest;
    }
    return offset;
}

/* The offset of every lane. */
INLINE positions lane_offsets(FRAME, cursor c, int slot, int mode) {
    positions offsets = row_offset(PASS, c, slot), flat = lane_places(c);
    flat = c.unmasked ? flat : flat < c.limit ? flat : (positions)first_place(c);
    if (mode & (MODE_UNIFORM | MODE_DENSE))
        return mode & MODE_DENSE ? offsets + flat : offsets;
    SHORT_LOOP for (int a = 0; a < LANE_RANK; a++) {
        positions rest =
            a + 1 < LANE_RANK ? quotients(PASS, flat, LANE_AXES + 3 * a) : (positions)0;
        offsets += (flat - rest * words[LANE_AXES + 3 * a]) * lane_stride(PASS, slot, mode, a);
        flat = rest;
    }
    return offsets;
}

/* The places from the cursor's first to the end of its line of the innermost axis. */
INLINE POSITION rest_of_line(FRAME, cursor c) {
    return (quotient(PASS, c.first, LANE_AXES) + 1) * words[LANE_AXES] - c.first;
}

INLINE bool line_reaches(FRAME, cursor c, POSITION distance) {
    return LANE_RANK == 1 || distance < rest_of_line(PASS, c);
}

/* Whether all lanes lie in one line of the innermost axis. A CPU checks for each vector. On a GPU
 * that branch would serialise a work-item's loads, so its template checks once for all of them. */
INLINE bool is_in_one_line(FRAME, cursor c) {
    return IN_ONE_LINE || c.unmasked || (GROUP == 1 && line_reaches(PASS, c, LANES - 1));
}

/* Whether every cursor from `first` to `last` is unmasked. */
INLINE bool are_unmasked(FRAME, cursor first, cursor last) {
    return is_full(last) &&
           (IN_ONE_LINE || line_reaches(PASS, first, lane_places(last).s3 - first.first));
}

INLINE bool is_splat(FRAME, cursor c, int mode) {
    return mode & MODE_UNIFORM || (mode & MODE_SPLAT && is_in_one_line(PASS, c));
}

/* Whether a CPU can move all the lanes with one unaligned vector access. */
INLINE bool is_run(FRAME, cursor c, int mode) {
    return GROUP == 1 && is_full(c) &&
           (mode & MODE_DENSE || (mode & MODE_UNIT && is_in_one_line(PASS, c)));
}

/* Whether the lanes are all live, and lie `lane_pitch` apart in memory. */
INLINE bool is_strided(FRAME, cursor c, int mode) {
    if (GROUP > 1)
        return c.unmasked;
    return !(mode & (MODE_UNIT | MODE_SPLAT)) && is_full(c) && is_in_one_line(PASS, c);
}

INLINE long lane_pitch(FRAME, cursor c, int slot, int mode) {
    return c.gap * (long)lane_stride(PASS, slot, mode, 0);
}

/* The elements of an iota are their own offsets. */
INLINE i64 count(FRAME, cursor c, int slot, int mode) {
    if (mode & MODE_DENSE)
        return CONVERT(long, row_offset(PASS, c, slot) + lane_places(c));
    return CONVERT(long, lane_offsets(PASS, c, slot, mode));
}

/* The offset of every live lane. Within one line, the others follow from the first lane's. */
INLINE positions live_offsets(FRAME, cursor c, int slot, int mode) {
    if (!is_in_one_line(PASS, c) && !(mode & MODE_DENSE))
        return lane_offsets(PASS, c, slot, mode);
    POSITION stride = mode & MODE_UNIFORM ? 0 : lane_stride(PASS, slot, mode, 0);
    return first_offset(PASS, c, slot, mode) + LANE_NUMBERS * (c.gap * stride);
}

INLINE i32 below(FRAME, cursor c, int slot, int mode) {
    return TRUTH(live_offsets(PASS, c, slot, mode) < 0);
}

INLINE positions clamped_offsets(FRAME, cursor c, int slot, int mode) {
    positions offsets = live_offsets(PASS, c, slot, mode);
    return offsets >= 0 & offsets < BUFFER_LENGTH(slot) ? offsets : (positions)0;
}

INLINE i32 is_inside(FRAME, i64 offsets, int slot) {
    return TRUTH(AS(ulong, offsets) < (ulong)BUFFER_LENGTH(slot));
}

INLINE positions inside_or_zero(i64 offsets, i32 inside) {
    return CONVERT(POSITION, offsets) & -CONVERT(POSITION, inside);
}

INLINE untyped constant_at(FRAME, int at, int planes) {
    untyped x;
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++)
        x.plane[p] = p < planes ? (uint)words[at + p] : 0;
    return x;
}
