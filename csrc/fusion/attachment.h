/* An attachment: a short elementwise program that runs inside a primitive's kernel. A prologue
 * computes the elements of an input as the kernel reads them, and an epilogue takes the elements of
 * the result in place of their store. Both use the arithmetic of fused kernels, and so give the
 * same bits.
 *
 * They work on a *run*: LANES neighbours from the row-major `index` on, or `count` if that is less.
 * The kernel's text gets HAS_PROLOGUE or HAS_EPILOGUE, and functions on a run's bits:
 *
 *     raw_N prologue(PROLOGUE_PARAMETERS, int index, int count)
 *     void epilogue(EPILOGUE_PARAMETERS, int index, int count, raw_N result)
 *
 * It declares those parameters as its own, and passes them on as PROLOGUE_ARGUMENTS and so on.
 * AS_RESULTS gives the bits of a vector of results, and AS_ONE_RESULT those of a run of one. To
 * keep the loads of several runs in flight, a kernel may take the two steps apart:
 *
 *     epilogue_loads epilogue_fetch(EPILOGUE_PARAMETERS, int index, int count)
 *     void epilogue_apply(EPILOGUE_PARAMETERS, int index, int count, epilogue_loads, raw_N result)
 *
 * In a loop along a line, `prologue_fetch_along` takes `index` as three terms: a start, the loop's
 * part and a constant. Compilers can then take the first out of the loop, and add the last for
 * free.
 *
 * kernels/math/lanes.cl and storage.cl come before the kernel, which must not repeat them. */
#pragma once

#include "fusion/program.h"
#include "runtime/kernel.h"

/* A kernel has a copy of the program for each run that a work-item holds. */
enum {
    CT_ATTACHMENT_INSTRUCTIONS = 40,
    CT_ATTACHMENT_ACCESSES = 12,
    CT_ATTACHMENT_CONSTANTS = 8,
    CT_ATTACHMENT_AXES = 3, /* of one access */
    CT_ATTACHMENT_LANES = 16,
    CT_ATTACHMENT_ARGUMENTS = 4 * CT_ATTACHMENT_ACCESSES + CT_ATTACHMENT_CONSTANTS,
};

/* What an instruction stores of the primitive's input, or loads of its result. */
typedef enum { CT_LINK_NONE, CT_LINK_WHOLE, CT_LINK_REAL, CT_LINK_IMAG } ct_link_part;

/* How an access finds the offset of a run from its index. */
typedef enum {
    CT_SEEK_FIXED,   /* it is the same for every run */
    CT_SEEK_LINEAR,  /* by `index >> shift` */
    CT_SEEK_POINT,   /* by the position along each of `rank` axes */
    CT_SEEK_BY_LANE, /* likewise, but for each lane apart */
} ct_seek;

typedef struct {
    uint8_t seek, shift, rank;
    uint8_t leader;      /* the first slot with the same axes, whose positions it shares */
    uint8_t span;        /* the elements of the aligned vector that holds a run; 0 if none does */
    uint8_t is_per_line; /* it is the same all along a line: see `ct_attachment_note_lines` */
    /* Each lane's offset from the first's. A fixed count has its whole values here. */
    int8_t steps[CT_ATTACHMENT_LANES];
} ct_run_access;

/* All that the text depends on. Has no padding and zeros where unused, to be part of a key. */
typedef struct {
    uint8_t count, lanes;
    uint8_t dtype;        /* of the primitive's input or result */
    uint8_t is_whole;     /* every run has all its lanes */
    uint8_t reads_fields; /* lane by lane, which suits a GPU: see bit_fields.h */
    uint8_t links[CT_ATTACHMENT_INSTRUCTIONS]; /* each a `ct_link_part` */
    /* The constants that are written into the text, or 0 for those that are passed. */
    uint8_t literals[CT_ATTACHMENT_CONSTANTS];
    ct_run_access accesses[CT_ATTACHMENT_ACCESSES];
    ct_instruction instructions[CT_ATTACHMENT_INSTRUCTIONS];
} ct_attachment_code;

/* An access, over as few axes as it needs, innermost first. */
typedef struct {
    ct_buffer *buffer;                  /* borrowed; set by whoever runs it */
    int32_t at[1 + CT_ATTACHMENT_AXES]; /* the offset, and the strides */
    uint32_t divisors[4];               /* the lengths of the first two, and their reciprocals */
    int32_t rank;
    int32_t length; /* of the buffer, for a clamped load */
    int64_t bytes;  /* that it moves */
} ct_attachment_access;

typedef struct ct_attachment {
    ct_attachment_code code;
    int64_t size; /* of the primitive's input or result */
    int cost;     /* for each element, in additions */
    /* The nanoseconds that doing without it would lose, or 0 to wait for its kernel. */
    int64_t loss;
    ct_attachment_access accesses[CT_ATTACHMENT_ACCESSES];
    ct_element constants[CT_ATTACHMENT_CONSTANTS];
} ct_attachment;

/* From a program in which bit `slot` of `links` marks each access to the primitive's array, of
 * `dtype`. False if the program is too long, is not elementwise, or goes through memory in another
 * order than that array lies in. Its runs have one lane. */
bool ct_attachment_make(const ct_program *program, uint64_t links, ct_dtype dtype,
                        ct_attachment *out);

/* Give its runs 1, 2, 4, 8 or 16 `lanes`: as many as the other attachment of the kernel has. With
 * the array cut into rows of `row` elements, the kernel promises that each run lies within one. So
 * if `row` is `lanes`, runs are whole and aligned, which is the fastest. */
void ct_attachment_fit(ct_attachment *attachment, int lanes, int64_t row);

/* After that: the kernel promises that `fetch_along` stays within lines of `length` elements. */
void ct_attachment_note_lines(ct_attachment *attachment, int64_t length);

/* Whether instruction `i` loads from or stores to a buffer of its own. */
static inline bool ct_attachment_has_buffer(const ct_attachment *attachment, int i) {
    return !attachment->code.links[i] &&
           ct_instruction_moves_data(&attachment->code.instructions[i]);
}

/* The bytes that it loads and stores. */
int64_t ct_attachment_bytes(const ct_attachment *attachment);

/* Append its ops, as "multiply, add". */
void ct_attachment_describe(const ct_attachment *attachment, ct_text *text);

/* ---- In a kernel. Any of these attachments may be NULL. ---- */

/* Append kernels/math and the functions of both. */
void ct_attachment_write(const ct_attachment *prologue, const ct_attachment *epilogue,
                         ct_text *text);

/* As `ct_kernel_get`, with the attachments before the text. CT_DEFERRED if the kernel is not ready
 * and they can be done without: a primitive passes that on, and is then run without them. */
ct_status ct_attachment_get_kernel(ct_device *device, ct_kernel **out,
                                   const ct_attachment *prologue, const ct_attachment *epilogue,
                                   const char *name, const char *source, const char *defines);

/* List the arguments for its parameters, which borrow from it. Returns how many. */
int ct_attachment_arguments(const ct_attachment *attachment, ct_argument *arguments);
