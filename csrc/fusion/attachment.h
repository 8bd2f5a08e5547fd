/* An attachment: a short elementwise program that runs inside a primitive's kernel, one element at
 * a time. A prologue computes each element of the input as the kernel reads it, and an epilogue
 * takes each element of the result in place of its store. Both use the arithmetic of fused kernels,
 * and so give the same bits.
 *
 * The kernel gets a function of an element's row-major `index`, on the element's bits:
 *
 *     raw_N prologue(PROLOGUE_PARAMETERS, int index)
 *     void epilogue(EPILOGUE_PARAMETERS, int index, raw_N result)
 *
 * It declares those parameters as its own, and passes them on as PROLOGUE_ARGUMENTS and so on. */
#pragma once

#include "fusion/program.h"
#include "runtime/kernel.h"

/* A kernel has a copy of the program for each element that a work-item holds, and two attachments
 * must leave room among the 1024 bytes of arguments that every device takes. */
enum {
    CT_ATTACHMENT_INSTRUCTIONS = 32,
    CT_ATTACHMENT_ACCESSES = 8,
    CT_ATTACHMENT_CONSTANTS = 8,
    CT_ATTACHMENT_AXES = 3,
    CT_ATTACHMENT_ARGUMENTS = 1 + 3 * CT_ATTACHMENT_ACCESSES + CT_ATTACHMENT_CONSTANTS,
};

/* What an instruction stores of the primitive's input, or loads of its result. */
typedef enum { CT_LINK_NONE, CT_LINK_WHOLE, CT_LINK_REAL, CT_LINK_IMAG } ct_link;

/* All that the text depends on. Has no padding and zeros where unused, to be part of a key. */
typedef struct {
    uint8_t count, rank;
    uint8_t dtype; /* of the primitive's input or result */
    uint8_t dense; /* bit `slot` if that access walks its buffer in row-major order */
    uint8_t links[CT_ATTACHMENT_INSTRUCTIONS]; /* each a `ct_link` */
    ct_instruction instructions[CT_ATTACHMENT_INSTRUCTIONS];
} ct_attachment_code;

typedef struct ct_attachment {
    ct_attachment_code code;
    uint32_t divisors[4]; /* the lengths of the last two axes, and their reciprocals */
    struct {
        ct_buffer *buffer;                  /* borrowed; set by whoever runs it */
        int32_t at[1 + CT_ATTACHMENT_AXES]; /* the offset, and the strides */
        int32_t length;                     /* of the buffer, for a clamped load */
        int64_t bytes;                      /* that it moves */
    } accesses[CT_ATTACHMENT_ACCESSES];
    ct_element constants[CT_ATTACHMENT_CONSTANTS];
} ct_attachment;

/* From a program in which bit `slot` of `links` marks each access to the primitive's array, of
 * `dtype`. False if the program is too long or too costly, is not elementwise, or goes through
 * memory in another order than that array lies in. */
bool ct_attachment_make(const ct_program *program, uint64_t links, ct_dtype dtype,
                        ct_attachment *out);

/* Whether instruction `i` loads from or stores to a buffer of its own. */
static inline bool ct_attachment_has_buffer(const ct_attachment *attachment, int i) {
    return !attachment->code.links[i] &&
           ct_instruction_moves_data(&attachment->code.instructions[i]);
}

/* Append kernels/math for one lane, and both functions. Either attachment may be NULL. */
void ct_attachment_write(const ct_attachment *prologue, const ct_attachment *epilogue,
                         ct_text *text);

/* List the arguments for its parameters, which borrow from it. Returns how many. */
int ct_attachment_arguments(const ct_attachment *attachment, ct_argument *arguments);

/* The bytes that it loads and stores. */
int64_t ct_attachment_bytes(const ct_attachment *attachment);

/* Append its ops, as "multiply, add". */
void ct_attachment_describe(const ct_attachment *attachment, ct_text *text);
