/* The derivative of every elementwise op. It is here, below autograd, because the tape reads it
 * too: it saves only the values that a formula mentions. */
#pragma once

#include "base/op.h"

/* The variables: the gradient of the result, the result, and the operands. */
#define CT_DERIVATIVE_NAMES "gyabc"

/* The formula for the gradient of an operand; NULL if there is no rule. */
const char *ct_derivative(ct_op op, int operand);
