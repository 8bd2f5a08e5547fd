#include "fusion/bit_fields.h"

enum { LARGEST_EXACT = 256 /* of the integers that every float holds, bfloat16 too */ };

static const ct_bit_field none;

/* The field, if `dtype` holds every value that it can have. */
static ct_bit_field if_held(ct_bit_field field, ct_dtype dtype) {
    int64_t count = (int64_t)1 << (field.width + field.shift);
    int64_t lowest = (field.is_signed ? -count / 2 : 0) - field.zero, past = lowest + count;
    if (ct_dtype_is(dtype, CT_KIND_REAL))
        return !field.shift && count <= LARGEST_EXACT && lowest >= -LARGEST_EXACT ? field : none;
    int64_t range = (int64_t)1 << ct_min(8 * (int64_t)ct_dtype_size(dtype), 62);
    int64_t least = ct_dtype_is(dtype, CT_KIND_SIGNED) ? -range / 2 : 0;
    return ct_dtype_is(dtype, CT_KINDS_INTEGER) && lowest >= least && past <= least + range ? field
                                                                                            : none;
}

static ct_bit_field loaded(const ct_attachment_code *code, int i, int lane) {
    const ct_instruction *load = &code->instructions[i];
    const ct_run_access *run = &code->accesses[load->slot];
    int bits = 8 * ct_dtype_size(load->dtype);
    if (!ct_dtype_is(load->dtype, CT_KINDS_INTEGER) || !run->span || bits > 32 ||
        run->span * bits > 128)
        return none;
    return (ct_bit_field){i, run->steps[lane] * bits, bits,
                          .is_signed = ct_dtype_is(load->dtype, CT_KIND_SIGNED)};
}

/* `op` of a field and a positive literal, in `dtype`. */
static ct_bit_field combined(ct_bit_field field, ct_op op, int literal, ct_dtype dtype) {
    int bits = 8 * ct_dtype_size(dtype), kept = __builtin_popcount((unsigned)literal);
    bool is_plain = !field.zero && !field.shift;
    if (op == CT_OP_SUBTRACT) {
        field.zero += literal;
    } else if (op == CT_OP_BITWISE_AND && is_plain && literal == (1 << kept) - 1 &&
               (kept <= field.width || !field.is_signed)) {
        field.width = (int)ct_min(field.width, kept);
        field.is_signed = false;
    } else if (op == CT_OP_BITWISE_LEFT_SHIFT && is_plain && field.width == bits &&
               literal < bits) {
        field.width -= field.shift = literal;
    } else if (op == CT_OP_BITWISE_RIGHT_SHIFT && !field.zero && literal >= field.shift &&
               literal < field.shift + field.width) {
        field.position += literal - field.shift;
        field.width -= literal - field.shift;
        field.shift = 0;
    } else {
        return none;
    }
    return if_held(field, dtype);
}

ct_bit_field ct_bit_field_of(const ct_attachment_code *code, int i, int lane) {
    const ct_instruction *own = &code->instructions[i];
    if (own->code == CT_CODE_LOAD)
        return loaded(code, i, lane);
    if (own->code != CT_CODE_CAST && own->code != CT_CODE_APPLY)
        return none;
    const ct_instruction *first = &code->instructions[own->operands[0]];
    const ct_instruction *last = &code->instructions[own->operands[own->count - 1]];
    if (first->code == CT_CODE_BELOW && own->code == CT_CODE_APPLY && own->op == CT_OP_WHERE) {
        const ct_run_access *test = &code->accesses[first->slot];
        return test->seek == CT_SEEK_FIXED
                   ? ct_bit_field_of(code, own->operands[test->steps[lane] < 0 ? 1 : 2], lane)
                   : none;
    }
    ct_bit_field field = ct_bit_field_of(code, own->operands[0], lane);
    if (!field.width)
        return none;
    if (own->code == CT_CODE_CAST)
        return if_held(field, own->dtype);
    return last->code == CT_CODE_CONSTANT && code->literals[last->slot]
               ? combined(field, own->op, code->literals[last->slot], own->dtype)
               : none;
}
