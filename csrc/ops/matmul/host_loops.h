/* The host's loops for products; included once for each type of sum, with these defined:
 *   DTYPE  its name      PART  the C type of its one or two PARTS      FMA  the multiply-add of
 * that
 *
 * Everything here counts parts, so a complex vector is a real one with the parts interleaved. */
#define OWN(name) GLUE(name##_, DTYPE)
#define LANES (int)(VECTOR_BYTES / sizeof(PART))
#define VECTOR OWN(vector)
#define VECTOR_FMA(sum, x, y) \
    UNROLLED for (int i = 0; i < LANES; i++)(sum)[i] = FMA((x)[i], (y)[i], (sum)[i])

typedef PART VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

/* The same steps as MULTIPLY_ADD of matmul/common.cl, on the first `count` parts. */
INLINE void OWN(multiply_add)(const PART *a, const PART *b, PART *sums, int count) {
    UNROLLED for (int i = 0; i < count; i++) {
        sums[i] = FMA(a[i & -PARTS], b[i], sums[i]);
        if (PARTS == 2)
            sums[i] = FMA(i % 2 ? a[i] : -a[i + 1], b[i ^ 1], sums[i]);
    }
}

INLINE void OWN(multiply_add_vectors)(const VECTOR *a, const VECTOR *b, VECTOR *sums) {
    VECTOR x = *a, y = *b, sum = *sums;
    if (PARTS == 2) {
        VECTOR real, imaginary, crossed, signs;
        UNROLLED for (int i = 0; i < LANES; i++) {
            real[i] = x[i & -2];
            imaginary[i] = x[i | 1];
            crossed[i] = y[i ^ 1];
            signs[i] = i % 2 ? 1 : -1;
        }
        VECTOR_FMA(sum, real, y);
        x = imaginary;
        y = crossed * signs;
    }
    VECTOR_FMA(sum, x, y);
    *sums = sum;
}

/* Up to `height` rows, of which the last is repeated, times a panel of `width` vectors. */
INLINE void OWN(multiply_block)(int height, int width, bool is_swapped, ct_host_lines rows,
                                const PART *panel, int64_t panel_stride, int64_t k, int64_t run,
                                VECTOR *totals) {
    const PART *row[ROWS];
    UNROLLED for (int i = 0; i < height; i++) row[i] =
        (const PART *)rows.data + ct_min(i, rows.count - 1) * rows.line_stride * PARTS;
    for (int64_t start = 0, at = 0; start < k; start += run) {
        VECTOR sums[2 * ROWS];
        UNROLLED for (int i = 0; i < height * width; i++) sums[i] = (VECTOR){0};
        for (int64_t left = ct_min(run, k - start); left; left--) {
            UNROLLED for (int i = 0; i < height * width; i++) {
                VECTOR x, y = ((const VECTOR *)panel)[i % width];
                UNROLLED for (int lane = 0; lane < LANES; lane++) x[lane] =
                    row[i / width][at + lane % PARTS];
                OWN(multiply_add_vectors)(is_swapped ? &y : &x, is_swapped ? &x : &y, &sums[i]);
            }
            at += rows.depth_stride * PARTS;
            panel += panel_stride;
        }
        UNROLLED for (int i = 0; i < height * width; i++) totals[i] =
            start ? totals[i] + sums[i] : sums[i];
    }
}

/* Copy the first `count` columns to a panel of `width` parts, and fill it up with zeros. */
static void OWN(pack)(ct_host_lines columns, int count, int64_t k, int width, PART *panel) {
    if (count * PARTS < width)
        memset(panel, 0, k * width * sizeof(PART));
    for (int64_t p = 0; p < k; p++)
        for (int j = 0; j < count; j++)
            memcpy(panel + p * width + j * PARTS,
                   (const PART *)columns.data +
                       (j * columns.line_stride + p * columns.depth_stride) * PARTS,
                   PARTS * sizeof(PART));
}

INLINE void OWN(multiply_in_blocks)(int height, int width, bool is_swapped, ct_host_lines rows,
                                    ct_host_lines columns, int64_t k, int64_t run, PART *panel,
                                    PART *out) {
    enum { SIZE = PARTS * sizeof(PART) };
    const int most = width * LANES / PARTS;
    for (int64_t column = 0; column < columns.count; column += most) {
        int count = (int)ct_min(most, columns.count - column);
        ct_host_lines source = columns;
        source.data += column * columns.line_stride * SIZE;
        bool is_in_place = count == most && columns.line_stride == 1;
        if (!is_in_place)
            OWN(pack)(source, count, k, width * LANES, panel);
        for (int64_t row = 0; row < rows.count; row += height) {
            VECTOR totals[2 * ROWS];
            ct_host_lines some = {rows.data + row * rows.line_stride * SIZE, rows.count - row,
                                  rows.line_stride, rows.depth_stride};
            OWN(multiply_block)
            (height, width, is_swapped, some, is_in_place ? (const PART *)source.data : panel,
             is_in_place ? columns.depth_stride * PARTS : width * LANES, k, run, totals);
            for (int i = 0; i < ct_min(height, some.count); i++) {
                PART *to = out + ((row + i) * columns.count + column) * PARTS;
                if (count == most)
                    memcpy(to, totals + i * width, width * sizeof(VECTOR));
                else
                    memcpy(to, totals + i * width, count * SIZE);
            }
        }
    }
}

static void OWN(multiply)(ct_host_lines rows, ct_host_lines columns, int64_t k, int64_t run,
                          bool is_swapped, void *panel, void *out) {
    enum { WIDEST = CT_PANEL_BYTES / VECTOR_BYTES };
    if (PARTS == 2 && is_swapped)
        OWN(multiply_in_blocks)(1, WIDEST, true, rows, columns, k, run, panel, out);
    else if (rows.count == 1)
        OWN(multiply_in_blocks)(1, WIDEST, false, rows, columns, k, run, panel, out);
    else
        OWN(multiply_in_blocks)(ROWS / PARTS, 2, false, rows, columns, k, run, panel, out);
}

/* One run of `height` lines at once, into `sums[line][width]`. */
INLINE void OWN(dot_run)(int height, const PART *x, int64_t pitch, const PART *y, int64_t length,
                         int64_t width, PART *sums) {
    int64_t whole = width < LANES ? 0 : length & -LANES;
    for (int64_t first = 0; first < width; first += LANES) {
        VECTOR partial[ROWS];
        UNROLLED for (int i = 0; i < height; i++) partial[i] = (VECTOR){0};
        for (int64_t p = first; p < whole; p += width)
            UNROLLED for (int i = 0; i < height; i++) OWN(multiply_add_vectors)(
                (const VECTOR *)(x + i * pitch + p), (const VECTOR *)(y + p), &partial[i]);
        UNROLLED for (int i = 0; i < height; i++) * (VECTOR *)(sums + i * width + first) =
            partial[i];
    }
    for (int64_t p = whole; p < length; p += PARTS)
        UNROLLED for (int i = 0; i < height; i++) OWN(multiply_add)(
            x + i * pitch + p, y + p, sums + i * width + (p & (width - 1)), PARTS);
}

/* Fold each of `count` runs of `length` parts by halves, and leave the results side by side. */
INLINE void OWN(fold)(PART *sums, int64_t count, int64_t length) {
    for (int64_t i = 0; i < count; i++) {
        PART *own = sums + i * length;
        for (int64_t half = length / 2; half >= PARTS; half /= 2)
            _Pragma("GCC ivdep") for (int64_t j = 0; j < half; j++) own[j] += own[j + half];
        for (int j = 0; j < PARTS; j++)
            sums[i * PARTS + j] = own[j];
    }
}

INLINE void OWN(dot_lines)(int height, const PART *x, int64_t pitch, const PART *y, int64_t k,
                           int64_t lanes, int64_t run, int64_t chunk, PART *out) {
    /* The core's lock guards these. */
    static PART totals[4 * CT_MOST_LANES * PARTS + LANES], sums[4 * CT_MOST_LANES * PARTS + LANES];
    int64_t width = lanes * PARTS, length = k * PARTS;
    for (int64_t start = 0; start < length; start += run * width) {
        OWN(dot_run)
        (height, x + start, pitch, y + start, ct_min(run * width, length - start), width,
         start ? sums : totals);
        for (int64_t i = 0; start && i < height * width; i++)
            totals[i] += sums[i];
    }
    if (chunk == 2)
        OWN(fold)(totals, height * lanes / 2, 2 * PARTS);
    else if (chunk == 4)
        OWN(fold)(totals, height * lanes / 4, 4 * PARTS);
    else if (chunk > 1)
        OWN(fold)(totals, height * lanes / chunk, chunk * PARTS);
    OWN(fold)(totals, height, width / chunk);
    memcpy(out, totals, height * PARTS * sizeof(PART));
}

static void OWN(dot)(ct_host_lines lines, const void *vector, int64_t k, int64_t lanes, int64_t run,
                     int64_t chunk, void *out) {
    const PART *x = (const PART *)lines.data;
    int64_t line = 0, pitch = lines.line_stride * PARTS;
    for (; line + 4 <= lines.count; line += 4)
        OWN(dot_lines)
    (4, x + line * pitch, pitch, vector, k, lanes, run, chunk, (PART *)out + line * PARTS);
    for (; line < lines.count; line++)
        OWN(dot_lines)
    (1, x + line * pitch, pitch, vector, k, lanes, run, chunk, (PART *)out + line * PARTS);
}

#undef DTYPE
#undef PART
#undef PARTS
#undef FMA
