#include "tensor/formula.h"

#include <math.h>
#include <string.h>

#include "tensor/storage.h"

static const struct {
    const char *symbol;
    int precedence;
    ct_op op;
} operators[] = {
    {"==", 1, CT_OP_EQUAL},         {"!=", 1, CT_OP_NOT_EQUAL},  {"<=", 1, CT_OP_LESS_EQUAL},
    {">=", 1, CT_OP_GREATER_EQUAL}, {"<", 1, CT_OP_LESS},        {">", 1, CT_OP_GREATER},
    {"|", 2, CT_OP_LOGICAL_OR},     {"&", 3, CT_OP_LOGICAL_AND}, {"+", 4, CT_OP_ADD},
    {"-", 4, CT_OP_SUBTRACT},       {"*", 5, CT_OP_MULTIPLY},    {"/", 5, CT_OP_DIVIDE},
};

static const struct {
    const char *name;
    double value;
} constants[] = {{"inf", INFINITY},
                 {"ln2", 0.6931471805599453},
                 {"ln10", 2.302585092994046},
                 {"sqrt_pi", 1.772453850905516}};

enum { MAX_OPS = 16 };

/* A failure is remembered, and the rest of the text is then parsed without recording anything. */
typedef struct {
    const char *next, *names;
    const ct_input *values;
    char local_name; /* of the variable that the formula itself defines, if any */
    ct_input local;
    ct_status status;
    int used;
    ct_tensor results[MAX_OPS];
} parser;

static ct_input parse(parser *p, int precedence);

static size_t word_length(const char *text) {
    return *text >= 'a' && *text <= 'z' ? strspn(text, "abcdefghijklmnopqrstuvwxyz_0123456789") : 0;
}

static bool is_word(const char *text, size_t length, const char *word) {
    return !strncmp(text, word, length) && !word[length];
}

static ct_input record(parser *p, ct_op op, const ct_input *inputs) {
    if (p->status == CT_OK && p->used == MAX_OPS)
        p->status = CT_FAIL(CT_ERR_RUNTIME, "a formula has too many ops");
    if (p->status != CT_OK)
        return inputs[0];
    ct_tensor *result = &p->results[p->used++];
    p->status = ct_tensor_apply(op, inputs, ct_tensor_device(p->values[0].tensor), result);
    return ct_input_tensor(result);
}

static ct_input parse_word(parser *p) {
    const char *word = p->next;
    size_t length = word_length(word);
    p->next += length;
    if (length == 1)
        return *word == p->local_name ? p->local : p->values[strchr(p->names, *word) - p->names];
    for (size_t i = 0; i < CT_COUNT(constants); i++)
        if (is_word(word, length, constants[i].name))
            return ct_input_number(ct_number_real(constants[i].value));
    ct_op op = 0;
    while (!is_word(word, length, ct_ops[op].name))
        op++;
    ct_input inputs[3] = {{0}};
    for (int k = 0; k < ct_ops[op].arity; k++) {
        p->next++; /* the parenthesis, or a comma */
        inputs[k] = parse(p, 0);
    }
    p->next++;
    return record(p, op, inputs);
}

static ct_input parse_term(parser *p) {
    p->next += strspn(p->next, " ");
    if (word_length(p->next))
        return parse_word(p);
    char first = *p->next++;
    if (first == '-') {
        ct_input operand = parse_term(p);
        return record(p, CT_OP_NEGATIVE, &operand);
    }
    if (first == '(') {
        ct_input inner = parse(p, 0);
        p->next++;
        return inner;
    }
    int64_t number = first - '0';
    while (*p->next >= '0' && *p->next <= '9')
        number = 10 * number + (*p->next++ - '0');
    return ct_input_number(ct_number_integer(number));
}

/* An expression whose operators all bind more tightly than `precedence`. */
static ct_input parse(parser *p, int precedence) {
    ct_input pair[2] = {parse_term(p)};
    for (;;) {
        size_t i = 0;
        p->next += strspn(p->next, " ");
        while (i < CT_COUNT(operators) &&
               strncmp(p->next, operators[i].symbol, strlen(operators[i].symbol)) != 0)
            i++;
        if (i == CT_COUNT(operators) || operators[i].precedence <= precedence)
            return pair[0];
        p->next += strlen(operators[i].symbol);
        pair[1] = parse(p, operators[i].precedence);
        pair[0] = record(p, operators[i].op, pair);
    }
}

ct_status ct_formula_evaluate(const char *formula, const char *names, const ct_input *values,
                              ct_tensor *out) {
    parser p;
    p.next = formula;
    p.names = names;
    p.values = values;
    p.status = CT_OK;
    p.used = 0;
    out->storage = NULL;
    p.local_name = '\0';
    if (strchr(formula, ';')) {
        p.next = strchr(formula, '=') + 1;
        p.local = parse(&p, 0);
        p.local_name = *formula;
        p.next++;
    }
    ct_input result = parse(&p, 0);
    const ct_tensor *first = values[0].tensor;
    if (p.status == CT_OK && result.tensor)
        ct_tensor_alias(result.tensor, out);
    else if (p.status == CT_OK)
        p.status = ct_tensor_constant(ct_tensor_device(first), first->dtype, &first->layout,
                                      result.number, out);
    while (p.used)
        ct_tensor_clear(&p.results[--p.used]);
    return p.status;
}

bool ct_formula_uses(const char *formula, char name) {
    for (; *formula; formula += ct_max((int64_t)word_length(formula), 1))
        if (*formula == name && word_length(formula) == 1)
            return true;
    return false;
}
