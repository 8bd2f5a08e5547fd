/* Elementwise formulas as text, so that composite ops and derivatives read as mathematics.
 *
 * A formula reads as it would in Python. It has one-letter variables, whole numbers, the constants
 * inf, ln2, ln10 and sqrt_pi, calls of the op table's names, unary minus, and these operators,
 * loosest first: comparisons, |, &, + and -, * and /. It may begin by naming one part, as in
 * "e = exp(x); e / (1 + e)". The text is always the library's own, never a user's. */
#pragma once

#include "tensor/elementwise.h"

/* `values[i]` is the variable `names[i]`; the first is a tensor. A formula that is only a variable
 * gives an alias of it, and one that is only a number gives that in the first variable's dtype. */
ct_status ct_formula_evaluate(const char *formula, const char *names, const ct_input *values,
                              ct_tensor *out);

/* Whether `formula` mentions the variable `name`. */
bool ct_formula_uses(const char *formula, char name);
