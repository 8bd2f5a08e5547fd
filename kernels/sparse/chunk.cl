/* The steps of a sparse product of the type T, which the kernels and the host share. The matrix's
 * indices have the type INDEX. A group has GROUP items, each of which takes STRIP columns.
 *
 * A chunk writes the sum of its entries for each row that ends in it. What it has of the next row
 * is its carry, which a second launch adds to that row. */

#ifndef SPARSE_CHUNK
#define SPARSE_CHUNK

/* The rows from `row` up to `end_row` end in a chunk; its entries are from `entry` up to `end`. */
typedef struct {
    long row, end_row, entry, end;
} chunk;

INLINE chunk chunk_at(const global long *first_rows, const sparse_plan *plan, long number) {
    first_rows += plan->first_rows_offset + number;
    long row = first_rows[0], end_row = first_rows[1], step = number * plan->chunk_steps;
    return (chunk){row, end_row, step - row, min(step + plan->chunk_steps, plan->steps) - end_row};
}

INLINE void meet(void) {
#if GROUP > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

/* Where a row starts among the chunk's entries. Past the last row, that is their end. */
INLINE int start_in(chunk c, const global INDEX *indptr, long row) {
    return (int)((row > c.end_row ? c.end : row == c.row ? c.entry : indptr[row]) - c.entry);
}
#endif

/* Multiply `count` entries by one column. Neighbouring items take neighbouring entries. */
INLINE void FN(multiply_entries)(const global INDEX *indices, const global T *values,
                                 const global T *column, long width, int count, int item,
                                 local T *products) {
#if GROUP == 1
    /* On many CPUs a gather instruction is slower than its loads one by one. */
#pragma clang loop vectorize(disable)
    for (int i = item; i < count; i++)
        products[i] = FN(multiply)(values[i], column[indices[i] * width]);
#else
    /* With no branch between them, all of an item's loads are in flight together. */
    if (!count)
        return;
#pragma unroll
    for (int i = 0; i < LONGEST_CHUNK; i += GROUP) {
        int entry = min(i + item, count - 1);
        products[i + item] = FN(multiply)(values[entry], column[indices[entry] * width]);
    }
#endif
}

/* A long run is added in four chains, which can run side by side. */
INLINE T FN(sum_of)(const local T *terms, int first, int end) {
    T a = (T){0};
    if (end - first >= 16) {
        T b = a, c = a, d = a;
        for (; first + 4 <= end; first += 4) {
            a = FN(add)(a, terms[first]);
            b = FN(add)(b, terms[first + 1]);
            c = FN(add)(c, terms[first + 2]);
            d = FN(add)(d, terms[first + 3]);
        }
        a = FN(add)(FN(add)(a, b), FN(add)(c, d));
    }
#pragma unroll 1
    for (; first < end; first++)
        a = FN(add)(a, terms[first]);
    return a;
}

/* A task is a chunk, on which the whole group works. */
INLINE void FN(by_columns)(const global long *first_rows, const global INDEX *indptr,
                           const global INDEX *indices, const global T *values,
                           const global T *dense, global T *carries, global T *out,
                           const sparse_plan *plan, long group, int item, local T *products) {
    long width = plan->width, last = min((group + 1) * plan->span, plan->tasks);
    indptr += plan->indptr_offset;
    for (long number = group * plan->span; number < last; number++) {
        chunk c = chunk_at(first_rows, plan, number);
        for (long column = 0; column < width; column++) {
            FN(multiply_entries)(indices + plan->indices_offset + c.entry,
                                 values + plan->values_offset + c.entry,
                                 dense + plan->dense_offset + column, width, (int)(c.end - c.entry),
                                 item, products);
            meet();
            for (long row = c.row + item; row <= c.end_row; row += GROUP) {
                T sum = FN(sum_of)(products, start_in(c, indptr, row), start_in(c, indptr, row + 1));
                (row < c.end_row ? out + row * width : carries + number * width)[column] = sum;
            }
            meet();
        }
    }
}

/* A task is a strip of a chunk's columns, which one item walks. */
INLINE void FN(by_strips)(const global long *first_rows, const global INDEX *indptr,
                          const global INDEX *indices, const global T *values,
                          const global T *dense, global T *carries, global T *out,
                          const sparse_plan *plan, long group, int item) {
    long width = plan->width, strips = (width + STRIP - 1) / STRIP;
    long last = min((group + 1) * plan->span, plan->tasks);
    indptr += plan->indptr_offset;
    for (long task = group * plan->span + item; task < last; task += GROUP) {
        long number = task / strips, column = (task - number * strips) * STRIP;
        int count = STRIP > 1 ? (int)min((long)STRIP, width - column) : 1;
        chunk c = chunk_at(first_rows, plan, number);
        for (long row = c.row, entry = c.entry; row <= c.end_row; row++) {
            T sums[STRIP];
            for (int i = 0; i < count; i++)
                sums[i] = (T){0};
            for (long end = c.entry + start_in(c, indptr, row + 1); entry < end; entry++) {
                T value = values[plan->values_offset + entry];
                const global T *factors = dense + plan->dense_offset + column +
                                          indices[plan->indices_offset + entry] * width;
                for (int i = 0; i < count; i++)
                    sums[i] = FN(add)(sums[i], FN(multiply)(value, factors[i]));
            }
            global T *target = row < c.end_row ? out + row * width : carries + number * width;
            for (int i = 0; i < count; i++)
                target[column + i] = sums[i];
        }
    }
}

/* A task is a column of a chunk. Its first row gets the carries of the chunks that it began in. */
INLINE void FN(add_carries)(const global long *first_rows, const global INDEX *indptr,
                            const global T *carries, global T *out, const sparse_plan *plan,
                            long group, int item) {
    long width = plan->width, last = min((group + 1) * plan->span, plan->tasks);
    for (long task = group * plan->span + item; task < last; task += GROUP) {
        long number = task / width, column = task - number * width;
        chunk c = chunk_at(first_rows, plan, number);
        if (c.row == c.end_row)
            continue;
        T sum = (T){0};
        long earlier = (indptr[plan->indptr_offset + c.row] + c.row) / plan->chunk_steps;
        for (; earlier < number; earlier++)
            sum = FN(add)(sum, carries[earlier * width + column]);
        out[c.row * width + column] = FN(add)(sum, out[c.row * width + column]);
    }
}
