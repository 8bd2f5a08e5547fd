/* The primitives eigh and svd. A small matrix takes Jacobi's rotations. A larger one is reduced to
 * a tridiagonal matrix, whose eigenvectors the reflectors then take back. Vectors that are not
 * wanted are empty results. */
#include "ops/linalg/reflectors.h"

#include "kernels.h"
#include "ops/linalg/tridiagonal.h"
#include "ops/table.h"

/* Whether `kernel`, of jacobi.cl, suits `a`. It needs an item for each pair of columns. */
static bool suits_jacobi(ct_linalg *job, ct_linalg_kernel kernel, ct_stack a) {
    return ct_linalg_is_small(job, a, kernel.slab) &&
           kernel.items <= ct_linalg_compile(job, kernel).group;
}

static ct_linalg_kernel jacobi_kernel(ct_linalg_kernel named, ct_stack a, int64_t slab) {
    named.items = (a.columns + 1) / 2;
    named.slab = slab;
    named.work = 32 * slab * a.columns;
    return named;
}

static void copy_from_real(ct_linalg *job, ct_stack to, ct_stack from) {
    if (to.dtype != from.dtype)
        ct_stack_copy(job, to, ct_zeros(to));
    ct_stack_copy(job, ct_real_parts(to), from);
}

/* c = Q c, for reflectors that leave the first row alone. */
static void reflect_below_first(ct_linalg *job, ct_reflectors q, ct_stack c) {
    ct_reflectors_apply(job, q, ct_corner(c, 1, 0), false);
}

/* ---- eigh: a gives (values, vectors, failure). Only the lower triangle is read. The attribute
 * says whether vectors are wanted. ---- */

static void decompose_hermitian(ct_linalg *job, ct_stack a, ct_stack values, ct_stack vectors) {
    ct_stack work = ct_linalg_allocate_columns(job, a.dtype, a.rows, a.rows);
    ct_stack_copy(job, work, a);
    ct_stack scale = ct_stack_normalize(job, work, false);
    ct_reflectors q;
    ct_stack t = ct_stack_tridiagonalize(job, work, &q);
    if (vectors.rows) {
        ct_stack real = ct_tridiagonal_decompose(job, t, values, a.rows);
        copy_from_real(job, vectors, real);
        ct_stack_release(real);
        reflect_below_first(job, q, vectors);
    } else {
        ct_tridiagonal_bisect(job, t, values);
    }
    ct_stack_restore_scale(job, values, values, scale);
    ct_stack_release(work);
    ct_stack_release(scale);
    ct_stack_release(q.divisors);
    ct_stack_release(t);
}

static ct_status infer_eigh(ct_call *call) {
    CT_TRY(ct_linalg_check(call, true));
    ct_stack a = ct_stack_of(call->inputs);
    ct_linalg_add_rows(call, ct_dtype_real(a.dtype), a.rows);
    ct_linalg_add_matrices(call, call->attributes[0] ? a.rows : 0, a.rows);
    ct_linalg_add_failure(call);
    return CT_OK;
}

static ct_status run_eigh(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_showing(ct_stack_of(call->inputs), CT_STORED, CT_REAL_PARTS, CT_MIRRORED);
    ct_stack values = ct_stack_of(&call->results[0]), vectors = ct_stack_of(&call->results[1]);
    ct_linalg_kernel small =
        jacobi_kernel((ct_linalg_kernel){CT_KERNEL(jacobi, eigh_small), .dtype = a.dtype}, a,
                      ct_tile_size(a.rows + vectors.rows, a.rows));
    if (suits_jacobi(&job, small, a))
        CT_LAUNCH(&job, small, CT_STACK(a), CT_STACK(values), CT_STACK(vectors), CT_FAILURE(&job));
    else
        decompose_hermitian(&job, a, values, vectors);
    return job.status;
}

const ct_primitive ct_eigh_primitive = {
    .name = "eigh",
    .attribute_count = 1,
    .takes_strides = true,
    .infer = infer_eigh,
    .run = run_eigh,
    .describe = ct_linalg_describe,
};

/* ---- svd: a, which is not wide, gives (u, values, vh, failure). The attribute is the number of
 * u's columns: none, as many as a has, or as many as it has rows. ---- */

/* Give `out` the real singular vectors that are in every second row of `both` from `first`, in
 * reverse order. Those rows are overwritten.
 *
 * Vectors of the singular values s and s' are orthogonal only to within rounding over s + s'. QR
 * mends that. Starting from the largest value, it moves each by too little for U S V^H to show. */
static void extract_vectors(ct_linalg *job, ct_stack out, ct_stack both, int first) {
    int64_t n = both.columns;
    ct_stack rows = ct_block(both, first, first + n, 0, n);
    rows.row_stride *= 2;
    ct_stack work = ct_linalg_allocate(job, both.dtype, n, n);
    ct_stack_copy(job, work, ct_reverse_columns(rows));
    ct_reflectors q = ct_stack_triangularize(job, work);
    ct_stack_copy(job, rows, ct_showing(work, CT_ZEROS, CT_SIGNS, CT_ZEROS));
    ct_reflectors_apply(job, q, rows, true);
    copy_from_real(job, out, rows);
    ct_stack_release(work);
    ct_stack_release(q.divisors);
}

/* Overwrites the column-major `a`. `u` and `vh` may be empty. */
static void decompose_square(ct_linalg *job, ct_stack a, ct_stack u, ct_stack values, ct_stack vh) {
    int64_t n = a.rows;
    ct_stack adjoint = ct_linalg_allocate_columns(job, a.dtype, n, n);
    ct_stack_copy(job, adjoint, ct_adjoint(a));
    ct_reflectors q, p;
    ct_stack t = ct_stack_bidiagonalize(job, a, adjoint, &q, &p);
    ct_tridiagonal_bisect(job, t, ct_reverse_columns(values));
    if (vh.columns) {
        ct_stack rough = ct_linalg_allocate(job, t.dtype, 1, t.rows);
        ct_stack both = ct_tridiagonal_decompose(job, t, rough, n);
        ct_stack v = vh; /* until the end */
        extract_vectors(job, v, both, 0);
        extract_vectors(job, u, both, 1);
        ct_stack_release(rough);
        ct_stack_release(both);
        ct_reflectors_apply(job, q, u, false);
        reflect_below_first(job, p, v);
        ct_stack_copy(job, a, v);
        ct_stack_copy(job, vh, ct_adjoint(a));
    }
    ct_stack_release(adjoint);
    ct_stack_release(q.divisors);
    ct_stack_release(p.divisors);
    ct_stack_release(t);
}

/* A tall matrix is Q R, and its U is Q times that of R. */
static void decompose(ct_linalg *job, ct_stack a, ct_stack u, ct_stack values, ct_stack vh) {
    int64_t n = a.columns;
    ct_stack square = ct_linalg_allocate_columns(job, a.dtype, n, n);
    ct_stack work = a.rows > n ? ct_linalg_allocate(job, a.dtype, a.rows, n) : square;
    ct_stack_copy(job, work, a);
    ct_stack scale = ct_stack_normalize(job, work, false);
    if (a.rows > n) {
        ct_stack_copy(job, u, ct_identity(u));
        ct_reflectors q = ct_stack_triangularize(job, work);
        ct_stack_copy(job, square, ct_upper(work));
        decompose_square(job, square, ct_block(u, 0, n, 0, vh.columns), values, vh);
        ct_reflectors_apply(job, q, u, false);
        ct_stack_release(q.divisors);
        ct_stack_release(work);
    } else {
        decompose_square(job, square, u, values, vh);
    }
    ct_stack_restore_scale(job, values, values, scale);
    ct_stack_release(square);
    ct_stack_release(scale);
}

static ct_status infer_svd(ct_call *call) {
    CT_TRY(ct_linalg_check(call, false));
    ct_stack a = ct_stack_of(call->inputs);
    int64_t columns = call->attributes[0];
    if (a.rows < a.columns || (columns && columns != a.columns && columns != a.rows))
        return CT_FAIL(CT_ERR_VALUE, "svd takes no wide matrix, and cannot give so many columns");
    ct_linalg_add_matrices(call, a.rows, columns);
    ct_linalg_add_rows(call, ct_dtype_real(a.dtype), a.columns);
    ct_linalg_add_matrices(call, a.columns, columns ? a.columns : 0);
    ct_linalg_add_failure(call);
    return CT_OK;
}

static ct_status run_svd(const ct_call *call) {
    ct_linalg job = ct_linalg_begin(call);
    ct_stack a = ct_stack_of(call->inputs), u = ct_stack_of(&call->results[0]);
    ct_stack values = ct_stack_of(&call->results[1]), vh = ct_stack_of(&call->results[2]);
    int64_t slab =
        ct_tile_size(2 * a.rows + vh.columns + 2, a.columns) + ct_tile_size(a.rows, u.columns);
    ct_linalg_kernel small =
        jacobi_kernel((ct_linalg_kernel){CT_KERNEL(jacobi, svd_small), .dtype = a.dtype}, a, slab);
    if (suits_jacobi(&job, small, a))
        CT_LAUNCH(&job, small, CT_STACK(a), CT_STACK(u), CT_STACK(values), CT_STACK(vh),
                  CT_FAILURE(&job));
    else
        decompose(&job, a, u, values, vh);
    return job.status;
}

const ct_primitive ct_svd_primitive = {
    .name = "svd",
    .attribute_count = 1,
    .takes_strides = true,
    .infer = infer_svd,
    .run = run_svd,
    .describe = ct_linalg_describe,
};
