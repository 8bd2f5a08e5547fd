/* Eigenvalues and eigenvectors of real symmetric tridiagonal matrices. Private to this folder.
 *
 * Row i of the stack `t` holds the elements (i, i) and (i, i + 1), the last of which is 0. They are
 * finite, and not far above 1. Neither function iterates until convergence, or waits. */
#pragma once

#include "ops/linalg/job.h"

/* Fill the row `values` with as many of the highest eigenvalues as it holds, ascending. */
void ct_tridiagonal_bisect(ct_linalg *job, ct_stack t, ct_stack values);

/* Fill the row `values` with all the eigenvalues, ascending. Returns a new stack whose columns are
 * the eigenvectors of the highest `wanted` of them. */
ct_stack ct_tridiagonal_decompose(ct_linalg *job, ct_stack t, ct_stack values, int64_t wanted);
