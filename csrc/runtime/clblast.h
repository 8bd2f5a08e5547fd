/* CLBlast's matrix product, if the library is installed. It is loaded on first use. */
#pragma once

#include "runtime/buffer.h"

/* A row-major matrix, or the transpose of one. In elements. */
typedef struct {
    ct_buffer *buffer;
    int64_t offset, pitch;
    bool transposed;
} ct_clblast_matrix;

/* c = a b, for float32, float64 and the complex dtypes. Sizes are at least 1, and every element's
 * index is below 2^31: CLBlast casts them to int unchecked. What c held does not matter. */
typedef struct {
    ct_dtype dtype;
    int64_t m, n, k;
    ct_clblast_matrix a, b, c;
} ct_clblast_gemm;

bool ct_clblast_is_available(void);

/* The bytes of padded copies that `product` needs; none on CLBlast's path for small sizes. Its
 * buffers may be NULL. Unlocks. */
ct_status ct_clblast_measure(ct_device *device, const ct_clblast_gemm *product, int64_t *bytes);

/* Whether CLBlast would use its kernels for large sizes. Unlocks. */
bool ct_clblast_takes_large_path(ct_device *device, ct_clblast_gemm product);

/* Queue `product`, with its padded copies in a pooled buffer. Counts as one launch, or as one for
 * each block if it is too long for a watchdog. Unlocks. */
ct_status ct_clblast_multiply(ct_device *device, const ct_clblast_gemm *product);

/* Drop CLBlast's compiled programs, which keep their contexts alive. */
void ct_clblast_forget(void);
