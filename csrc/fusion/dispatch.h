/* A dispatch: how one program is laid over a device's work-items.
 *
 * It splits into the `variant`, which with the instructions determines a generated kernel's text,
 * and the `words`, its arguments. Sizes, strides and scalars are all words, so changing them needs
 * no new kernel. kernels/fusion/cursor.cl reads what is written here. */
#pragma once

#include "fusion/program.h"

#define CT_FORMS(X) \
    X(MAP)          \
    X(TILED)        \
    X(ROWS)

/* How a GPU's warps share out a map, so that those which read the same memory run together. */
#define CT_TRAVERSALS(X)                                                             \
    X(FLAT)        /* each takes the places after the last one's */                  \
    X(INTERLEAVED) /* groups take turns among the lines of a short outermost axis */ \
    X(BANDED)      /* a group's warps lie a line of the innermost axis apart */

/* The first words. Axes, accesses and constants follow, and then the interpreter's code. */
#define CT_WORDS(X)                                                                \
    X(TOTAL)  /* words in all */                                                   \
    X(ROWS)   /* results, or a map's elements */                                   \
    X(LENGTH) /* elements in each result */                                        \
    X(CHUNK)  /* and in each partial result */                                     \
    X(TEAM_SHIFT)                                                                  \
    X(UNITS) /* tiles, or what teams take one at a time */                         \
    X(BATCH) /* what one CPU work-item takes of those, or of a map's elements */   \
    X(LINES) /* that an INTERLEAVED map's groups take turns among */               \
    X(PITCH) /* the groups to each of those lines, or the warps to a BANDED one */ \
    /* For the interpreter, which has no variant. */                               \
    X(FLAGS)                                                                       \
    X(LANE_RANK)                                                                   \
    X(ROW_RANK)                                                                    \
    X(REDUCTIONS)                                                                  \
    X(CODE)

/* What is known of an access's lanes; with none of the first four, they have any strides. */
#define CT_MODES(X)                                                           \
    X(UNIFORM, 1)   /* all are one element */                                 \
    X(SPLAT, 2)     /* the innermost stride is 0 */                           \
    X(UNIT, 4)      /* it is 1 */                                             \
    X(DENSE, 8)     /* and the other lane axes carry on from it */            \
    X(ALIGNED, 16)  /* every vector is contiguous and aligned */              \
    X(STREAMED, 32) /* a store too large to be worth caching */               \
    X(STAGED, 64)   /* it goes through local memory */                        \
    X(VARIES, 128)  /* it moves along the reduced axes, or in a map at all */ \
    X(CLAMPED, 256) /* see CT_LOAD_CLAMPED; kept in the instruction, and not in the variant */

#define CT_FORM_CONSTANT(name) CT_FORM_##name,
#define CT_TRAVERSAL_CONSTANT(name) CT_TRAVERSAL_##name,
#define CT_WORD_CONSTANT(name) CT_WORD_##name,
#define CT_MODE_CONSTANT(name, bit) CT_MODE_##name = (bit),
typedef enum { CT_FORMS(CT_FORM_CONSTANT) } ct_form;
enum { CT_TRAVERSALS(CT_TRAVERSAL_CONSTANT) };
enum { CT_WORDS(CT_WORD_CONSTANT) CT_WORD_COUNT };
enum { CT_MODES(CT_MODE_CONSTANT) };
#undef CT_FORM_CONSTANT
#undef CT_TRAVERSAL_CONSTANT
#undef CT_WORD_CONSTANT
#undef CT_MODE_CONSTANT

enum { CT_MAX_WORDS = 2816 };

/* Compared and hashed as bytes. */
typedef struct {
    uint8_t form;
    uint8_t along, striped; /* as in strategy.h; a map may be striped too */
    uint8_t in_one_line;    /* no vector crosses the end of the innermost axis */
    uint8_t whole;          /* a vector's lanes are all live or all dead */
    uint8_t team_shift;
    uint8_t wide; /* positions need 64 bits */
    uint8_t in_place;
    uint8_t single_run; /* a work-item has so few steps that its sum needs no tree */
    uint8_t lane_rank, row_rank;
    uint8_t unroll, tile; /* steps with their loads in flight together; vectors side by side */
    uint8_t traversal;    /* one of CT_TRAVERSALS */
    uint16_t kept_steps;  /* whose values a work-item keeps between phases */
    uint8_t modes[CT_MAX_ACCESSES];
} ct_variant;

_Static_assert(sizeof(ct_variant) == 16 + CT_MAX_ACCESSES, "a variant must have no padding");

typedef struct {
    ct_variant variant;
    int group_size;
    int64_t groups[2];
    int64_t bytes; /* moved through memory */
    int word_count;
    int constant_words[CT_MAX_CONSTANTS];
    int64_t words[CT_MAX_WORDS];
} ct_dispatch;

/* The mode of an instruction's access, or 0 if it makes none. */
static inline int ct_dispatch_mode(const ct_dispatch *dispatch, const ct_instruction *instruction) {
    if (!ct_instruction_accesses(instruction))
        return 0;
    return dispatch->variant.modes[instruction->slot] |
           (ct_instruction_is_clamped(instruction) ? CT_MODE_CLAMPED : 0);
}

/* A transposed tile, in elements; its rows in local memory are padded to the pitch. */
typedef struct {
    int width, height, pitch;
} ct_tile;

static inline ct_tile ct_dispatch_tile(const ct_device_info *device) {
    return device->cpu_kernels ? (ct_tile){64, 64, 64} : (ct_tile){64, 32, 65};
}

/* The 32-bit planes that a value of `dtype` takes. */
static inline int ct_dtype_planes(ct_dtype dtype) { return (ct_dtype_size(dtype) + 3) / 4; }

/* Lay out `program` for a generated kernel, or else for the interpreter, which does not tile,
 * unroll or keep. */
void ct_dispatch_plan(const ct_device_info *device, const ct_program *program, bool generated,
                      ct_dispatch *out);
