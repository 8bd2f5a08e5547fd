#include "ops/fft/tables.h"

#include "runtime/transfer.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_SINGLE_LEVEL = 1 << 15 }; /* in entries; more than the longest pass has */

typedef struct {
    long double re, im;
} number;

static number multiply_add(number a, number b, number c) {
    return (number){a.re * b.re - a.im * b.im + c.re, a.re * b.im + a.im * b.re + c.im};
}

/* exp(-2 pi i k / n), for 0 <= k <= n. Whole quarter turns are taken out first, so they are exact.
 */
static number root(int64_t k, int64_t n) {
    int64_t quarters = (4 * k + n / 2) / n;
    long double angle = 1.57079632679489661923132169163975144L * (4 * k - quarters * n) / n;
    number z = {cosl(angle), -sinl(angle)};
    for (; quarters; quarters--)
        z = (number){z.im, -z.re};
    return z;
}

/* A table on the host, in the dtype that kernels read. */
typedef struct {
    void *data;
    bool is_double;
} entries;

static void set(entries *entries, int64_t index, number z) {
    if (entries->is_double) {
        ((double *)entries->data)[2 * index] = (double)z.re;
        ((double *)entries->data)[2 * index + 1] = (double)z.im;
    } else {
        ((float *)entries->data)[2 * index] = (float)z.re;
        ((float *)entries->data)[2 * index + 1] = (float)z.im;
    }
}

/* A stage that joins transforms of length `span` has a twiddle for each of their bins, for each
 * input of a butterfly but the first. They start at entry `span` of their transform's. */
static void fill_stages(const ct_fft_table *table, entries *out) {
    const int *radix = table->radices;
    for (int64_t start = 0; start < table->columns * table->length; start += table->length) {
        for (int64_t span = 1; span < table->length; span *= *radix++)
            for (int64_t i = span; i < span * *radix; i++)
                set(out, start + i, root(i / span * (i % span), span * *radix));
        radix--; /* the stage at which a convolution turns is in both transforms */
    }
}

static int64_t count_rows(const ct_fft_table *table) {
    return table->kind == CT_TABLE_REAL ? table->length + 1 : table->length / table->columns;
}

int ct_fft_table_shift(const ct_fft_table *table) {
    int64_t rows = count_rows(table);
    return rows * table->columns <= LARGEST_SINGLE_LEVEL ? 0 : ct_log2_up(rows) / 2;
}

static int64_t count_steps(const ct_fft_table *table) {
    int64_t fine = (int64_t)1 << ct_fft_table_shift(table);
    return fine + ct_divide_up(count_rows(table), fine);
}

/* A fine step is kept less one, so that its rounding error shrinks with its angle. */
static void fill_two_levels(const ct_fft_table *table, entries *out) {
    int64_t fine = (int64_t)1 << ct_fft_table_shift(table), steps = count_steps(table);
    for (int64_t step = 0; step < steps; step++) {
        int64_t row = step < fine ? step : (step - fine) * fine;
        for (int64_t column = 0; column < table->columns; column++) {
            number z = table->kind == CT_TABLE_REAL ? root(row, 2 * table->length)
                                                    : root(row * column, table->length);
            z.re -= step < fine;
            set(out, step * table->columns + column, z);
        }
    }
}

/* The square is reduced in integers: as a float it would lose the digits that matter. */
static number chirp(int64_t k, int64_t n) {
    return root((int64_t)((unsigned __int128)k * (uint64_t)k % (uint64_t)(2 * n)), 2 * n);
}

static number tap(const ct_fft_table *table, int64_t k) {
    int64_t distance = ct_min(k, table->columns - k);
    number z = distance < table->length ? chirp(distance, table->length) : (number){0, 0};
    return (number){z.re / table->columns, -z.im / table->columns};
}

/* The transform of the `n` taps from `first` on that lie `step` apart: of each half, while `n` is
 * even. `roots` are those of all the taps. The depth is the logarithm of `n`. */
static void transform(const number *first, int64_t step, int64_t n, const number *roots,
                      number *out) {
    if (n % 2) {
        for (int64_t k = 0; k < n; k++) {
            out[k] = first[0];
            for (int64_t j = 1; j < n; j++)
                out[k] = multiply_add(first[j * step], roots[j * k % n * step], out[k]);
        }
        return;
    }
    transform(first, 2 * step, n / 2, roots, out);
    transform(first + step, 2 * step, n / 2, roots, out + n / 2);
    for (int64_t k = 0; k < n / 2; k++) {
        number even = out[k], odd = out[k + n / 2];
        out[k] = multiply_add(odd, roots[k * step], even);
        out[k + n / 2] = multiply_add(odd, roots[(k + n / 2) * step], even);
    }
}

static ct_status fill_filter(const ct_fft_table *table, entries *out) {
    int64_t n = table->columns;
    number *taps = calloc(3 * n, sizeof *taps);
    if (!taps)
        return CT_FAIL_HOST_MEMORY();
    number *roots = taps + n, *bins = roots + n;
    for (int64_t k = 0; k < n; k++) {
        taps[k] = tap(table, k);
        roots[k] = root(k, n);
    }
    transform(taps, 1, n, roots, bins);
    for (int64_t k = 0; k < n; k++)
        set(out, k, bins[k]);
    free(taps);
    return CT_OK;
}

static int64_t count_entries(const ct_fft_table *table) {
    switch (table->kind) {
    case CT_TABLE_STAGES: return table->columns * table->length;
    case CT_TABLE_PARTS:
    case CT_TABLE_REAL: return count_steps(table) * table->columns;
    case CT_TABLE_CHIRP: return table->length;
    default: return table->columns;
    }
}

static ct_status fill(const ct_fft_table *table, entries *out) {
    switch (table->kind) {
    case CT_TABLE_STAGES: fill_stages(table, out); break;
    case CT_TABLE_PARTS:
    case CT_TABLE_REAL: fill_two_levels(table, out); break;
    case CT_TABLE_CHIRP:
        for (int64_t k = 0; k < table->length; k++)
            set(out, k, chirp(k, table->length));
        break;
    case CT_TABLE_TAPS:
        for (int64_t k = 0; k < table->length; k++) {
            number z = tap(table, k);
            set(out, k, z);
            set(out, k ? table->columns - k : 0, z);
        }
        break;
    case CT_TABLE_FILTER: return fill_filter(table, out);
    }
    return CT_OK;
}

ct_status ct_fft_table_make(ct_device *device, const ct_fft_table *table, ct_buffer **out) {
    int64_t bytes = count_entries(table) * ct_dtype_size(table->dtype);
    CT_TRY(ct_buffer_allocate(device, bytes, out));
    entries entries = {calloc(bytes, 1), ct_dtype_is_double(table->dtype)};
    ct_status status = entries.data ? fill(table, &entries) : CT_FAIL_HOST_MEMORY();
    if (status == CT_OK)
        status = ct_buffer_upload(*out, 0, entries.data, bytes);
    free(entries.data);
    if (status != CT_OK) {
        ct_buffer_release(*out);
        *out = NULL;
    }
    return status;
}
