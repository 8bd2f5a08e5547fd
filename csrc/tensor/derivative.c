/* The gradient of each operand, as a formula of g, the gradient of the result; y, the result; and
 * a, b and c, the operands. The tape saves only the values that a formula mentions. */
#include "tensor/derivative.h"

#include "tensor/formula.h"
#include "tensor/storage.h"

static const char NAMES[] = "gyabc";

static const char *const formulas[CT_OP_COUNT][3] = {
    [CT_OP_ABS] = {"g * sign(a)"},
    [CT_OP_ACOS] = {"-g / sqrt((1 - a) * (1 + a))"},
    [CT_OP_ACOSH] = {"g / (sqrt(a - 1) * sqrt(a + 1))"},
    [CT_OP_ADD] = {"g", "g"},
    [CT_OP_ASIN] = {"g / sqrt((1 - a) * (1 + a))"},
    [CT_OP_ASINH] = {"g / hypot(a, 1)"},
    [CT_OP_ATAN] = {"g / (1 + a * a)"},
    [CT_OP_ATAN2] = {"h = hypot(a, where((a == 0) & (b == 0), 1, b)); g * (b / h) / h",
                     "h = hypot(a, where((a == 0) & (b == 0), 1, b)); -g * (a / h) / h"},
    [CT_OP_ATANH] = {"g / ((1 - a) * (1 + a))"},
    [CT_OP_CEIL] = {"0"},
    [CT_OP_COMPLEX] = {"real(g)", "imag(g)"},
    [CT_OP_CONJ] = {"g"},
    [CT_OP_COPYSIGN] = {"g * sign(a) * sign(y)", "0"},
    [CT_OP_COS] = {"-g * sin(a)"},
    [CT_OP_COSH] = {"g * sinh(a)"},
    [CT_OP_DIVIDE] = {"g / b", "-g * y / b"},
    [CT_OP_ERF] = {"2 * g * exp(-a * a) / sqrt_pi"},
    [CT_OP_EXP] = {"g * y"},
    [CT_OP_EXPM1] = {"g * exp(a)"},
    [CT_OP_FLOOR] = {"0"},
    [CT_OP_FLOOR_DIVIDE] = {"0", "0"},
    [CT_OP_HYPOT] = {"g * (a / where(y == 0, 1, y))", "g * (b / where(y == 0, 1, y))"},
    [CT_OP_IMAG] = {"0"},
    [CT_OP_LOG] = {"g / a"},
    [CT_OP_LOG10] = {"g / (a * ln10)"},
    [CT_OP_LOG1P] = {"g / (1 + a)"},
    [CT_OP_LOG2] = {"g / (a * ln2)"},
    /* Not exp(a - y), which magnifies the rounding of a large result. Equal infinities get 0. */
    [CT_OP_LOGADDEXP] = {"g * exp(-logaddexp(0, where(isinf(a) & (a == b), inf, b - a)))",
                         "g * exp(-logaddexp(0, where(isinf(a) & (a == b), inf, a - b)))"},
    [CT_OP_MAXIMUM] = {"where(a < b, 0, where(a == b, g / 2, g))",
                       "where(b < a, 0, where(a == b, g / 2, g))"},
    [CT_OP_MINIMUM] = {"where(a > b, 0, where(a == b, g / 2, g))",
                       "where(b > a, 0, where(a == b, g / 2, g))"},
    [CT_OP_MULTIPLY] = {"g * b", "g * a"},
    [CT_OP_NEGATIVE] = {"-g"},
    [CT_OP_NEXTAFTER] = {"g", "0"},
    [CT_OP_POSITIVE] = {"g"},
    /* Both avoid the 0 * inf that the textbook forms give at a zero base. */
    [CT_OP_POW] = {"g * b * pow(a, where((a == 0) & (b == 0), 0, b - 1))",
                   "g * y * log(where((a == 0) & (b >= 0), 1, a))"},
    [CT_OP_REAL] = {"g"},
    [CT_OP_RECIPROCAL] = {"-g * y * y"},
    [CT_OP_REMAINDER] = {"g", "-g * floor_divide(a, b)"},
    [CT_OP_ROUND] = {"0"},
    [CT_OP_SIGN] = {"0"},
    [CT_OP_SIN] = {"g * cos(a)"},
    [CT_OP_SINH] = {"g * cosh(a)"},
    [CT_OP_SQRT] = {"g / (2 * y)"},
    [CT_OP_SQUARE] = {"2 * g * a"},
    [CT_OP_SUBTRACT] = {"g", "-g"},
    [CT_OP_TAN] = {"g * (1 + y * y)"},
    /* Not 1 - y * y, which cancels as y nears 1. `abs` would spoil higher derivatives at 0. */
    [CT_OP_TANH] = {"e = exp(2 * where(a < 0, a, -a)); g * (4 * e / square(1 + e))"},
    [CT_OP_TRUNC] = {"0"},
    [CT_OP_WHERE] = {"0", "where(a, g, 0)", "where(a, 0, g)"},
};

/* For complex operands, a formula above gives the conjugate of the gradient from that of g. These
 * give the gradient itself. They are for the ops that are not analytic, and for those whose real
 * formula would cancel, overflow, or lose the sign of zero that picks a side of a branch cut. */
static const char *const complex_formulas[CT_OP_COUNT] = {
    [CT_OP_ABS] = "g * sign(a)",
    [CT_OP_ACOS] =
        "-g / sqrt(complex(1 - real(a), imag(a))) / sqrt(complex(1 + real(a), -imag(a)))",
    [CT_OP_ACOSH] =
        "g / sqrt(complex(real(a) - 1, -imag(a))) / sqrt(complex(real(a) + 1, -imag(a)))",
    [CT_OP_ASIN] = "g / sqrt(complex(1 - real(a), imag(a))) / sqrt(complex(1 + real(a), -imag(a)))",
    [CT_OP_ASINH] =
        "g / sqrt(complex(1 + imag(a), real(a))) / sqrt(complex(1 - imag(a), -real(a)))",
    [CT_OP_ATAN] = "g / complex(1 + imag(a), real(a)) / complex(1 - imag(a), -real(a))",
    [CT_OP_ATANH] = "g / conj(1 - a) / conj(1 + a)",
    [CT_OP_CONJ] = "conj(g)",
    [CT_OP_IMAG] = "complex(0, g)",
    [CT_OP_REAL] = "g",
    [CT_OP_SIGN] = "(g - conj(g) * y * y) / (2 * where(a == 0, inf, abs(a)))",
    [CT_OP_TAN] = "e = conj(cos(a)); where(isinf(e), 0, g / e / e)",
};

/* With an exponent that needs no gradient, every derivative of `a ** 0` can be a plain 0. */
static const char CONSTANT_POWER[] = "g * b * pow(a, where(b == 0, 0, b - 1))";

static bool is_complex(const ct_elementwise_step *op) {
    return ct_dtype_is(op->dtype, CT_KIND_COMPLEX);
}

static const char *formula_of(const ct_step *step, int operand) {
    const ct_elementwise_step *op = step->attributes;
    assert(operand < (int)CT_COUNT(*formulas));
    if (op->op == CT_OP_POW && operand == 0 && !step->links[1].history)
        return CONSTANT_POWER;
    const char *special = is_complex(op) ? complex_formulas[op->op] : NULL;
    return special ? special : formulas[op->op][operand];
}

static bool mentions(const ct_step *step, char name) {
    for (int k = 0; k < step->count; k++) {
        const char *formula = formula_of(step, k);
        if (formula && step->links[k].history && ct_formula_uses(formula, name))
            return true;
    }
    return false;
}

/* A 16-bit result has too few bits to compute with, so it is made again from the operands. */
static bool recomputes_result(const ct_step *step) {
    return ct_dtype_size(step->results->dtype) == 2 && mentions(step, 'y');
}

static bool saves(const ct_step *step, int input) {
    if (recomputes_result(step))
        return input != CT_RESULTS;
    return mentions(step, NAMES[2 + input]);
}

/* Operand `k` as the op saw it, widened to the dtype of gradients. */
static ct_status restore_operand(ct_backward *backward, int k, const ct_tensor **out) {
    const ct_elementwise_step *op = backward->step->attributes;
    const ct_link *link = &backward->step->links[k];
    ct_dtype dtype = op->op == CT_OP_WHERE ? CT_BOOL : op->dtype;
    if (link->is_number) {
        ct_tensor *constant = ct_backward_temporary(backward);
        *out = constant;
        CT_TRY(ct_tensor_constant(backward->step->device, dtype, &(ct_layout){0}, link->number,
                                  constant));
    } else {
        CT_TRY(ct_backward_input(backward, k, out));
    }
    CT_TRY(ct_backward_cast(backward, out, dtype));
    return ct_backward_cast(backward, out, ct_gradient_dtype(dtype));
}

static ct_status apply(ct_backward *backward) {
    const ct_step *step = backward->step;
    const ct_elementwise_step *op = step->attributes;
    ct_input values[sizeof NAMES - 1] = {ct_input_tensor(backward->g)};
    bool conjugates = is_complex(op) && !complex_formulas[op->op];

    for (int k = 0; k < step->count; k++)
        if (saves(step, k))
            CT_TRY(restore_operand(backward, k, &values[2 + k].tensor));
    if (recomputes_result(step)) {
        ct_tensor *result = ct_backward_temporary(backward);
        values[1].tensor = result;
        CT_TRY(ct_tensor_apply(op->op, values + 2, NULL, result));
    } else if (step->results->value) {
        CT_TRY(ct_backward_result(backward, 0, &values[1].tensor));
    }
    if (conjugates) {
        ct_tensor *g = ct_backward_temporary(backward);
        CT_TRY(ct_tensor_apply(CT_OP_CONJ, values, NULL, g));
        values[0].tensor = g;
    }

    for (int k = 0; k < step->count; k++) {
        ct_tensor *gradient = &backward->gradients[k].values;
        const char *formula = formula_of(step, k);
        if (!backward->gradients[k].wanted)
            continue;
        if (!formula)
            return CT_FAIL(CT_ERR_RUNTIME, "%s has no gradient rule", step->name);
        ct_tensor *result = conjugates ? ct_backward_temporary(backward) : gradient;
        CT_TRY(ct_formula_evaluate(formula, NAMES, values, result));
        if (conjugates)
            CT_TRY(ct_tensor_apply(CT_OP_CONJ, &(ct_input){.tensor = result}, NULL, gradient));
    }
    return CT_OK;
}

const ct_gradient_rule ct_elementwise_rule = {.saves = saves, .apply = apply};
