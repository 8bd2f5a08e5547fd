/* Finding the values of an attachment that are only a few bits of what it loads, as quantised
 * weights are. Such a field becomes a float in two instructions, however it was spelt: by masks,
 * shifts, joins, casts and a zero point. Op by op it takes five, which memory would wait for. */
#pragma once

#include "fusion/attachment.h"

/* The integer `(bits << shift) - zero`, where `bits` are `width` bits from `position` on in the
 * words that instruction `load` has fetched. A width of 0 means that the value is no such thing. */
typedef struct {
    int load, position, width, shift, zero;
    bool is_signed;
} ct_bit_field;

/* What one lane of instruction `i` is. */
ct_bit_field ct_bit_field_of(const ct_attachment_code *code, int i, int lane);
