/* A program: what one fused kernel computes, as instructions over an iteration space.
 *
 * It says nothing of how to run: that is dispatch.h. Every instruction comes after its operands,
 * and operands already have the dtype that the op computes in. */
#pragma once

#include "base/layout.h"
#include "base/op.h"
#include "fusion/custom.h"
#include "fusion/strategy.h"
#include "runtime/buffer.h"

enum {
    CT_MAX_INSTRUCTIONS = 254,
    CT_MAX_ACCESSES = 64,
    CT_MAX_CONSTANTS = 112,
    CT_MAX_REDUCTIONS = 6,
};

#define CT_CODES(X)                                                               \
    X(CONSTANT) /* constants[slot] */                                             \
    X(COUNT)    /* the offset of accesses[slot] itself, as int64 */               \
    X(BELOW)    /* whether that offset is negative */                             \
    X(LOAD)     /* the element of accesses[slot]; see CT_LOAD_CLAMPED */          \
    X(GATHER)   /* the element of that buffer at operand 0 */                     \
    X(CAST)     /* between integer and real dtypes */                             \
    X(APPLY)    /* `op` */                                                        \
    X(CUSTOM)   /* the user's function with the id `op` */                        \
    X(REDUCE)   /* operand 0 by `op` over the inner axes, from constants[slot] */ \
    X(STORE)    /* operand 0, to accesses[slot] */                                \
    X(SCATTER)  /* operand 0, to that buffer at operand 1 */

#define CT_CODE_CONSTANT_(name) CT_CODE_##name,
typedef enum { CT_CODES(CT_CODE_CONSTANT_) } ct_code;
#undef CT_CODE_CONSTANT_

/* The `op` of a load that may stray outside its buffer. What it gives there is never used. */
enum { CT_LOAD_CLAMPED = 1 };

/* Has no padding and zeros where unused, as it is compared and hashed as bytes. */
typedef struct {
    uint32_t op;
    uint8_t code, dtype, slot, count;
    uint8_t operands[CT_MAX_OPERANDS];
} ct_instruction;

/* An element offset for each point of the iteration space. */
typedef struct {
    int64_t offset;
    int64_t strides[CT_MAX_AXES];
} ct_placement;

typedef struct {
    ct_buffer *buffer; /* borrowed; NULL for a count, and for an output not yet allocated */
    int64_t length;    /* of that buffer in elements, for a gather, a scatter or a clamped load */
    ct_placement at;   /* zeros, for a gather or a scatter */
} ct_access;

/* How much of a program is filled in; saving and restoring it undoes what was added since. */
typedef struct {
    int axes, instructions, accesses, constants, reductions;
    int inner_axes;
} ct_program_size;

typedef struct {
    ct_program_size size;
    int64_t shape[CT_MAX_AXES]; /* each at least 2 */
    int inner[CT_MAX_AXES];     /* the reduced axes, outermost first */
    ct_strategy strategy;       /* of every reduction */
    ct_buffer *target;          /* borrowed: the existing buffer that it writes, or NULL */
    bool in_place;              /* and it reads that too */
    ct_instruction instructions[CT_MAX_INSTRUCTIONS];
    ct_access accesses[CT_MAX_ACCESSES];
    ct_element constants[CT_MAX_CONSTANTS];
} ct_program;

static inline bool ct_instruction_writes(const ct_instruction *instruction) {
    return instruction->code >= CT_CODE_STORE;
}

/* Whether it is one of the longest functions. Of real ones, those cost at least as much as `atan`;
 * of complex ones, they are `sqrt` and any that costs at least as much as `exp`. */
static inline bool ct_instruction_is_long(const ct_instruction *instruction) {
    if (instruction->code != CT_CODE_APPLY || !ct_dtype_is(instruction->dtype, CT_KINDS_INEXACT))
        return false;
    int cost = ct_ops[instruction->op].cost;
    return ct_dtype_is(instruction->dtype, CT_KIND_REAL)
               ? cost >= ct_ops[CT_OP_ATAN].cost
               : cost >= ct_ops[CT_OP_EXP].cost || instruction->op == CT_OP_SQRT;
}

static inline bool ct_instruction_is_indirect(const ct_instruction *instruction) {
    return instruction->code == CT_CODE_GATHER || instruction->code == CT_CODE_SCATTER;
}

static inline bool ct_instruction_accesses(const ct_instruction *instruction) {
    return ct_instruction_writes(instruction) ||
           (instruction->code >= CT_CODE_COUNT && instruction->code <= CT_CODE_GATHER);
}

/* Whether it has an access, and that has a buffer. */
static inline bool ct_instruction_moves_data(const ct_instruction *instruction) {
    return ct_instruction_accesses(instruction) && instruction->code >= CT_CODE_LOAD;
}

static inline bool ct_instruction_is_clamped(const ct_instruction *instruction) {
    return instruction->code == CT_CODE_LOAD && instruction->op == CT_LOAD_CLAMPED;
}

/* The set of reduced axes. */
ct_axes ct_program_inner_axes(const ct_program *program);

/* The number of points in the iteration space. */
int64_t ct_program_points(const ct_program *program);

/* `placement` as a layout over the iteration space. */
void ct_program_layout(const ct_program *program, const ct_placement *placement, ct_layout *out);

/* The bytes that a load, store, gather or scatter moves, counting a broadcast element once. */
int64_t ct_program_traffic(const ct_program *program, const ct_instruction *instruction);

/* What an instruction does, in a word; NULL if it only moves data. */
const char *ct_instruction_name(const ct_instruction *instruction);
