/* The OpenCL C for one instruction of a scheduled program. Each writer appends to `text`. */
#pragma once

#include "base/text.h"
#include "fusion/schedule.h"

/* The type of the instruction's variable. */
const char *ct_statement_type(const ct_schedule *s, int i);

/* The line that computes or stores it. */
void ct_statement_write(const ct_schedule *s, int i, ct_text *text);

/* Its variable, as its arithmetic type. */
void ct_statement_write_value(const ct_schedule *s, int i, ct_text *text);

/* The value of a constant, or the identity of a reduction. */
void ct_statement_write_constant(const ct_schedule *s, const ct_instruction *instruction,
                                 ct_text *text);

/* A user's expression as a function of one lane. It goes before all our macros, so that any names
 * are free for it to use. */
void ct_statement_write_custom_scalar(const ct_schedule *s, int i, ct_text *text);

/* And the function that applies it to every lane, which goes after them. */
void ct_statement_write_custom_vector(const ct_schedule *s, int i, ct_text *text);
