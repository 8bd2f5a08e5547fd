/* The elementwise rules are the formulas in tensor/derivative.c; the others are here. */
#include "autograd/rules.h"

#include "autograd/adjoint.h"
#include "ops/matmul/matmul.h"
#include "tensor/derivative.h"
#include "tensor/formula.h"
#include "tensor/gather.h"
#include "tensor/sequence.h"
#include "tensor/storage.h"
#include "tensor/view.h"
#include "tensor/write.h"

enum { MAX_TEMPORARIES = 16 };

/* One rule at work. Its temporaries are dropped together when it is done. */
typedef struct {
    ct_step *step;
    int link;
    const ct_tensor *g; /* the step's adjoint, in the shape of its result */
    int used;
    ct_tensor temporaries[MAX_TEMPORARIES];
} rule;

static ct_tensor *temporary(rule *r) {
    r->temporaries[r->used].storage = NULL;
    return &r->temporaries[r->used++];
}

/* The latest temporary, which is a rule's answer. */
static ct_tensor *latest(rule *r) { return &r->temporaries[r->used - 1]; }

static ct_status no_rule(const ct_step *step) {
    return CT_FAIL(CT_ERR_RUNTIME, "%s has no gradient rule", step->name);
}

/* The tensor that a link saved, with the history that it had. */
static ct_status restore(const ct_link *link, ct_step *history, ct_tensor *out) {
    ct_layout layout;
    ct_link_layout(link, &layout);
    CT_TRY(ct_tensor_wrap(ct_value_retain(link->value), link->dtype, &layout, out));
    out->storage->history = ct_step_retain(history);
    return CT_OK;
}

static ct_status restore_input(rule *r, int i, const ct_tensor **out) {
    *out = temporary(r);
    return restore(&r->step->links[i], r->step->links[i].history, latest(r));
}

static ct_status restore_result(rule *r, const ct_tensor **out) {
    *out = temporary(r);
    return restore(&r->step->result, r->step, latest(r));
}

static ct_status evaluate(rule *r, const char *formula, const char *names,
                          const ct_tensor *const *tensors) {
    ct_input values[8] = {{0}};
    for (int i = 0; names[i]; i++)
        values[i] = ct_input_tensor(tensors[i]);
    return ct_formula_evaluate(formula, names, values, temporary(r));
}

static ct_status elementwise(rule *r) {
    const ct_step *step = r->step;
    const char *formula = ct_derivative(step->op, r->link);
    const ct_tensor *tensors[5] = {r->g};
    if (!formula)
        return no_rule(step);
    if (ct_formula_uses(formula, 'y'))
        CT_TRY(restore_result(r, &tensors[1]));
    for (int k = 0; k < step->count; k++) {
        if (!ct_formula_uses(formula, CT_DERIVATIVE_NAMES[2 + k]))
            continue;
        ct_dtype dtype = step->op == CT_OP_WHERE ? CT_BOOL : step->dtype;
        if (step->links[k].is_number) {
            CT_TRY(ct_tensor_constant(step->device, dtype, &(ct_layout){0}, step->links[k].number,
                                      temporary(r)));
        } else {
            CT_TRY(restore_input(r, k, &tensors[2 + k]));
            if (tensors[2 + k]->dtype != dtype)
                CT_TRY(ct_tensor_cast(tensors[2 + k], dtype, CT_ORDER_KEEP, temporary(r)));
        }
        tensors[2 + k] = latest(r);
    }
    return evaluate(r, formula, CT_DERIVATIVE_NAMES, tensors);
}

/* A reduction or a scan of `tensor` over the step's axes. */
static ct_status accumulate(rule *r, ct_op op, const ct_tensor *tensor, ct_dtype dtype,
                            const ct_tensor **out) {
    *out = temporary(r);
    if (r->step->kind == CT_STEP_REDUCE)
        return ct_tensor_fold(op, tensor, r->step->axes, dtype, latest(r));
    return ct_tensor_scan(op, tensor, __builtin_ctz(r->step->axes), dtype, latest(r));
}

/* Where `formula` of x and y holds, and in how many places along the step's axes. */
static ct_status count_where(rule *r, const char *formula, const ct_tensor *const *xy,
                             const ct_tensor **mask, const ct_tensor **count) {
    CT_TRY(evaluate(r, formula, "xy", xy));
    *mask = latest(r);
    return accumulate(r, CT_OP_ADD, *mask, ct_dtypes[r->g->dtype].arithmetic, count);
}

static ct_status reduction(rule *r) {
    ct_layout layout;
    const ct_tensor *xy[2], *mask = NULL, *count = NULL, *rest = NULL;
    ct_link_layout(&r->step->links[0], &layout);
    if (r->step->op == CT_OP_ADD)
        return ct_tensor_broadcast(r->g, &layout, temporary(r));
    CT_TRY(restore_input(r, 0, &xy[0]));
    CT_TRY(restore_result(r, &xy[1]));
    if (r->step->op != CT_OP_MULTIPLY) {
        CT_TRY(count_where(r, "x == y | x != x", xy, &mask, &count));
        return evaluate(r, "where(m, g / n, 0)", "gmn", (const ct_tensor *[]){r->g, mask, count});
    }
    /* The product of the others: with one zero, only that element has one that is not zero. */
    CT_TRY(count_where(r, "x == 0", xy, &mask, &count));
    CT_TRY(evaluate(r, "where(m, 1, x)", "xm", (const ct_tensor *[]){xy[0], mask}));
    const ct_tensor *nonzero = latest(r);
    CT_TRY(accumulate(r, CT_OP_MULTIPLY, nonzero, r->g->dtype, &rest));
    return evaluate(r, "g * where(m, where(n == 1, p, 0), y / x)", "gmnpyx",
                    (const ct_tensor *[]){r->g, mask, count, rest, xy[1], nonzero});
}

static void flip(ct_tensor *tensor, int axis) {
    tensor->layout.offset +=
        ct_max(tensor->layout.shape[axis] - 1, 0) * tensor->layout.strides[axis];
    tensor->layout.strides[axis] *= -1;
}

/* Replace the latest temporary with its running sum from the far end of the step's axis. */
static ct_status sum_backwards(rule *r) {
    int axis = __builtin_ctz(r->step->axes);
    ct_tensor sums;
    flip(latest(r), axis);
    CT_TRY(ct_tensor_scan(CT_OP_ADD, latest(r), axis, latest(r)->dtype, &sums));
    flip(&sums, axis);
    ct_tensor_replace(latest(r), &sums);
    return CT_OK;
}

static ct_status scan(rule *r) {
    const ct_tensor *xy[2], *mask = NULL, *count = NULL, *rest = NULL;
    if (r->step->op == CT_OP_ADD) {
        ct_tensor_alias(r->g, temporary(r));
        return sum_backwards(r);
    }
    /* Before the first zero, divide it out; at that zero, leave it out; after it, nothing. */
    CT_TRY(restore_input(r, 0, &xy[0]));
    CT_TRY(restore_result(r, &xy[1]));
    CT_TRY(count_where(r, "x == 0", xy, &mask, &count));
    CT_TRY(
        evaluate(r, "where(m & n == 1, 1, x)", "xmn", (const ct_tensor *[]){xy[0], mask, count}));
    CT_TRY(accumulate(r, CT_OP_MULTIPLY, latest(r), r->g->dtype, &rest));
    const ct_tensor *sums[2];
    for (int i = 0; i < 2; i++) {
        CT_TRY(evaluate(r, "g * y", "gy", (const ct_tensor *[]){r->g, i ? rest : xy[1]}));
        CT_TRY(sum_backwards(r));
        sums[i] = latest(r);
    }
    return evaluate(r, "where(m, where(n == 1, t, 0), s / where(m, 1, x))", "stmnx",
                    (const ct_tensor *[]){sums[0], sums[1], mask, count, xy[0]});
}

/* Each running maximum or minimum came from the latest element so far that equals it. The operand
 * is packed, so that is the one with the largest offset. */
static ct_status running_extreme(rule *r, ct_tensor *into) {
    const ct_tensor *xyo[3], *sources = NULL;
    CT_TRY(restore_input(r, 0, &xyo[0]));
    CT_TRY(restore_result(r, &xyo[1]));
    CT_TRY(ct_tensor_offsets(r->step->device, &xyo[0]->layout, temporary(r)));
    xyo[2] = latest(r);
    CT_TRY(evaluate(r, "where(x == y | x != x, o, 0)", "xyo", xyo));
    CT_TRY(accumulate(r, CT_OP_MAXIMUM, latest(r), latest(r)->dtype, &sources));
    CT_TRY(ct_adjoint_ensure(into, r->step->links[0].history));
    return ct_tensor_scatter(into, sources, r->g, CT_SCATTER_COMBINE, CT_OP_ADD);
}

static ct_status as_one_matrix(rule *r, const ct_tensor **stack) {
    const ct_layout *layout = &(*stack)->layout;
    ct_layout shape = {.ndim = 2, .shape = {1, layout->shape[layout->ndim - 1]}};
    for (int i = 0; i < layout->ndim - 1; i++)
        shape.shape[0] *= layout->shape[i];
    CT_TRY(ct_tensor_reshape(*stack, &shape, CT_COPY_IF_NEEDED, temporary(r)));
    *stack = latest(r);
    return CT_OK;
}

static ct_status product(rule *r) {
    const ct_tensor *other = NULL, *g = r->g;
    CT_TRY(restore_input(r, 1 - r->link, &other));
    /* One matrix applied to a whole batch gets its sum over the batch from the product itself. */
    if (r->link == 1 && r->step->links[1].ndim == 2 && g->layout.ndim > 2) {
        CT_TRY(as_one_matrix(r, &other));
        CT_TRY(as_one_matrix(r, &g));
    }
    CT_TRY(ct_tensor_transpose_matrices(other, temporary(r)));
    const ct_tensor *left = r->link ? latest(r) : g, *right = r->link ? g : latest(r);
    const ct_link *link = &r->step->links[r->link];
    if (link->strides[link->ndim - 2] != 1 || link->strides[link->ndim - 1] <= 1)
        return ct_tensor_matmul(left, right, temporary(r));
    /* The operand was a transpose, as in `x @ w.T`. Made in its order, the gradient needs no copy.
     */
    const ct_tensor *factors[] = {right, left};
    for (int i = 0; i < 2; i++) {
        CT_TRY(ct_tensor_transpose_matrices(factors[i], temporary(r)));
        factors[i] = latest(r);
    }
    CT_TRY(ct_tensor_matmul(factors[0], factors[1], temporary(r)));
    const ct_tensor *transposed = latest(r);
    return ct_tensor_transpose_matrices(transposed, temporary(r));
}

/* The source gets the gradient of what it overwrote. */
static ct_status written(rule *r) {
    ct_layout layout;
    const ct_tensor *offsets = NULL;
    if (r->step->kind == CT_STEP_WRITE) {
        ct_link_layout(&r->step->links[2], &layout);
        ct_tensor_window(r->g, &layout, temporary(r));
        return CT_OK;
    }
    CT_TRY(restore_input(r, 2, &offsets));
    return ct_tensor_gather(r->g, offsets, temporary(r));
}

/* The storage before gets the rest. The adjoint is zeroed in place, so a run of writes takes time
 * in proportion to what they wrote. */
static ct_status overwritten(rule *r) {
    ct_input zero = ct_input_number(ct_number_integer(0));
    const ct_tensor *offsets = NULL;
    if (r->step->kind == CT_STEP_WRITE) {
        CT_TRY(written(r));
        CT_TRY(ct_tensor_assign(latest(r), &zero));
    } else if (r->step->op != CT_OP_ADD) {
        CT_TRY(restore_input(r, 2, &offsets));
        CT_TRY(ct_tensor_constant(r->step->device, r->g->dtype, &(ct_layout){0}, zero.number,
                                  temporary(r)));
        CT_TRY(ct_tensor_scatter(r->g, offsets, latest(r), CT_SCATTER_UNIQUE, CT_OP_ADD));
    }
    ct_tensor_alias(r->g, temporary(r));
    return CT_OK;
}

static ct_status gathered(rule *r, ct_tensor *into) {
    const ct_tensor *offsets = NULL;
    CT_TRY(restore_input(r, 1, &offsets));
    CT_TRY(ct_adjoint_ensure(into, r->step->links[0].history));
    return ct_tensor_scatter(into, offsets, r->g, CT_SCATTER_COMBINE, CT_OP_ADD);
}

static ct_status run(rule *r, ct_tensor *into) {
    const ct_link *link = &r->step->links[r->link];
    switch (r->step->kind) {
    case CT_STEP_APPLY: CT_TRY(elementwise(r)); break;
    case CT_STEP_COPY: ct_tensor_alias(r->g, temporary(r)); break;
    case CT_STEP_REDUCE: CT_TRY(reduction(r)); break;
    case CT_STEP_SCAN:
        if (r->step->op == CT_OP_MAXIMUM || r->step->op == CT_OP_MINIMUM)
            return running_extreme(r, into);
        CT_TRY(scan(r));
        break;
    case CT_STEP_MATMUL: CT_TRY(product(r)); break;
    case CT_STEP_GATHER: return gathered(r, into);
    case CT_STEP_WRITE:
    case CT_STEP_SCATTER: CT_TRY(r->link ? written(r) : overwritten(r)); break;
    default: return no_rule(r->step);
    }
    ct_layout layout;
    ct_link_layout(link, &layout);
    return ct_adjoint_add(into, link->history, &layout, latest(r));
}

ct_status ct_rule_apply(ct_step *step, int i, ct_tensor *adjoint, ct_tensor *into) {
    const ct_link *link = &step->links[i];
    if (ct_dtype_is(link->history->result.dtype, CT_KIND_COMPLEX) ||
        ct_dtype_is(step->result.dtype, CT_KIND_COMPLEX))
        return CT_FAIL(CT_ERR_RUNTIME, "%s has no gradient rule for complex numbers, from %s",
                       step->name, link->history->name);
    if (link->dtype != link->history->result.dtype)
        return CT_FAIL(CT_ERR_RUNTIME, "view has no gradient rule, from %s to %s",
                       ct_dtype_name(link->history->result.dtype), ct_dtype_name(link->dtype));
    rule r;
    r.step = step;
    r.link = i;
    r.g = adjoint;
    r.used = 0;
    ct_link_layout(&step->result, &adjoint->layout);
    ct_status status = run(&r, into);
    while (r.used)
        ct_tensor_clear(&r.temporaries[--r.used]);
    return status;
}
