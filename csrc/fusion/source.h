/* The text that generated kernels and the interpreter share: types, arithmetic, memory access. */
#pragma once

#include "base/text.h"
#include "fusion/dispatch.h"

/* What a kernel's text depends on, besides its instructions and its variant. */
typedef struct {
    unsigned dtypes; /* bit `d` for each dtype whose arithmetic is needed */
    bool random;
    bool wide;
    bool restricted; /* no output is also an input */
    int buffers;
    uint64_t outputs; /* bit `slot` for each buffer that is written */
    int block_words;  /* passed by value */
} ct_source_needs;

/* Append everything up to the program itself. The caller has defined the variant's macros. */
void ct_source_prelude(const ct_device_info *device, const ct_source_needs *needs, ct_text *text);

/* Append only the types, and the ops on the `dtypes` of that set. The caller has defined LANES. */
void ct_source_arithmetic(unsigned dtypes, ct_text *text);

/* The kernels' name for the type that `dtype` is computed in, as "f32". */
const char *ct_source_type(ct_dtype dtype);

/* And for one lane of it, as "float". */
const char *ct_source_scalar(ct_dtype dtype);

/* The dtype that names the function for `op` on `dtype`; mostly its arithmetic type. */
ct_dtype ct_source_function_dtype(ct_op op, ct_dtype dtype);

/* Likewise for the target of a cast. float16 stands for both 16-bit floats. */
ct_dtype ct_source_cast_dtype(ct_dtype from, ct_dtype to);

/* Append the name of the function for `op` on `dtype`, or for a cast between two dtypes. */
void ct_source_op_function(ct_op op, ct_dtype dtype, ct_text *text);
void ct_source_cast_function(ct_dtype from, ct_dtype to, ct_text *text);

/* The dtype that an APPLY or a CAST computes on. */
static inline ct_dtype ct_source_operand_dtype(const ct_program *program,
                                               const ct_instruction *instruction) {
    return program->instructions[instruction->operands[instruction->count - 1]].dtype;
}
