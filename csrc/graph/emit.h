/* Adding instructions to a program. Each function returns the index of the instruction that holds
 * its result; or CT_EMIT_FAILED if the program is full, or if an operand is CT_EMIT_FAILED. */
#pragma once

#include "fusion/program.h"

enum { CT_EMIT_FAILED = -1 };

/* An op that the program already has on the same operands is not added again. */
int ct_emit(ct_program *program, ct_code code, uint32_t op, ct_dtype dtype, const int *operands,
            int count);

int ct_emit_constant(ct_program *program, ct_dtype dtype, ct_element element);

/* Any dtype to any other. */
int ct_emit_cast(ct_program *program, int operand, ct_dtype to);

int ct_emit_reduce(ct_program *program, ct_op op, ct_dtype dtype, int operand);

/* A load from a buffer of `bytes`, which is clamped if it `may_stray` outside and does. */
int ct_emit_load(ct_program *program, ct_dtype dtype, ct_buffer *buffer, int64_t bytes,
                 const ct_placement *at, bool may_stray);

/* Whether the offset is negative. */
int ct_emit_below(ct_program *program, const ct_placement *at);

/* A count or a store `at` a placement. */
int ct_emit_access(ct_program *program, ct_code code, ct_dtype dtype, ct_buffer *buffer,
                   const ct_placement *at, const int *operands, int count);

/* A gather or a scatter on a buffer of `bytes`. */
int ct_emit_indirect(ct_program *program, ct_code code, ct_dtype dtype, ct_buffer *buffer,
                     int64_t bytes, const int *operands, int count);
