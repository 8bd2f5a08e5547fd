/* Products of Householder reflectors, and the reductions that give them. Private to this folder. */
#pragma once

#include "ops/linalg/job.h"

/* Q = H0 H1 ..., where Hj = I - v v^H / divisors[j], and v is column j of the unit lower triangle
 * of `vectors`. See kernels/linalg/reflector.cl. */
typedef struct {
    ct_stack vectors;
    ct_stack divisors; /* a row */
} ct_reflectors;

/* Leave R in the upper triangle of the normalized, row-major `a`, and Q under it. The caller
 * releases the divisors. */
ct_reflectors ct_stack_triangularize(ct_linalg *job, ct_stack a);

/* c = Q c. It is cheaper if `c` is known to have zeros under its diagonal. */
void ct_reflectors_apply(ct_linalg *job, ct_reflectors q, ct_stack c, bool is_upper);

/* Reduce the normalized, column-major and square `a`, which they overwrite, to a real matrix B.
 * They return a new stack with a symmetric tridiagonal matrix T, as `ct_tridiagonal_bisect` takes
 * it. A matrix that is not finite is a failure. The caller releases the divisors too.
 *
 * For a Hermitian `a` = Q B Q^H, T is B. Q leaves the first row alone: its vectors lack that. */
ct_stack ct_stack_tridiagonalize(ct_linalg *job, ct_stack a, ct_reflectors *q);

/* For any `a` = Q B P^H, B is upper bidiagonal, and it is P that leaves the first row alone. T has
 * zeros on its diagonal, and beside that B's two diagonals in turn. So its eigenvalues are plus and
 * minus the singular values, and its eigenvectors hold right and left singular vectors in turn. */
ct_stack ct_stack_bidiagonalize(ct_linalg *job, ct_stack a, ct_stack adjoint, ct_reflectors *q,
                                ct_reflectors *p);
