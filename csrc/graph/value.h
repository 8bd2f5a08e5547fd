/* Values: immutable arrays that are either in a buffer or pending, as a recipe over other values.
 *
 * Realizing a pending value gives it a buffer and drops its operands; what it means never changes.
 * No chain of pending values is much deeper than CT_MAX_DEPTH, which bounds every recursion here.
 */
#pragma once

#include "fusion/program.h"
#include "graph/primitive.h"

enum { CT_MAX_DEPTH = 192 };

typedef enum {
    CT_VALUE_BUFFER, /* never was pending */
    CT_VALUE_IOTA,   /* each element is its own offset */
    CT_VALUE_COPY,   /* operand 0; of a scalar, a constant */
    CT_VALUE_APPLY,  /* the op `op` */
    CT_VALUE_CUSTOM, /* the user's function with the id `op` */
    CT_VALUE_GATHER, /* operand 1's elements at the offsets in operand 0 */
    CT_VALUE_JOIN,   /* its operands, its pieces, laid end to end along its axis `op` */
    CT_VALUE_REDUCE, /* operand 0 by `op` over the last axes */
    CT_VALUE_CALL,   /* result number `op` of a primitive */
} ct_value_kind;

typedef struct ct_value ct_value;

/* What the pending results of one call share. Each of them holds a reference. */
typedef struct {
    int references;
    ct_value *results[CT_MAX_RESULTS]; /* borrowed; NULL once realized or dropped */
    ct_call call;
} ct_pending_call;

void ct_pending_call_release(ct_pending_call *pending);

/* One input of a recipe: a value, read as `dtype` and then cast, or else a scalar. */
typedef struct ct_edge {
    ct_value *value; /* retained */
    ct_dtype dtype, cast;
    ct_element scalar; /* already of the dtype `cast` */
    int64_t start;     /* where a piece begins along the axis of its join */
    int64_t offset;    /* at the reader's first element, even if a piece begins later */
    int64_t *strides;  /* over the reader's axes */
    ct_value *reader;
    struct ct_edge *next, *previous; /* among the value's readers */
} ct_edge;

struct ct_value {
    int64_t references;
    ct_device *device; /* retained */
    ct_buffer *buffer; /* NULL while pending */
    ct_dtype dtype;
    int64_t size;
    bool shared; /* another library may write the buffer, so its readers never stay pending */
    char *label;
    const char *origin; /* the function of NumPy's that computed it, or NULL; never freed */

    ct_edge *readers; /* the operands of pending values that are this one */
    int64_t reader_count;

    /* The recipe. Its axes are in the result's memory order and none has length 1. A reduction's
     * first `kept` axes are the result's; the others are reduced. */
    ct_value_kind kind;
    uint32_t op;
    int ndim, kept, operand_count;
    int64_t *shape;
    ct_edge *operands;
    union {
        ct_strategy strategy;
        ct_pending_call *pending;
    } * detail;

    int depth;                 /* at least that of the longest pending chain that ends in it */
    int wanted;                /* by this many calls to realize */
    bool computed;             /* some kernel computed it, and did not store it */
    bool awaited;              /* the host is about to read it */
    bool saved;                /* a gradient rule will read it */
    uint64_t searched;         /* equals a run's `assumed` once its search for cuts has seen this */
    uint64_t serial;           /* later values have larger ones */
    ct_value *next, *previous; /* among the device's pending values, but for the free ones */

    /* Scratch for a walk of the graph, valid until the next unlock. Each mark is set by storing a
     * number from `ct_value_new_stamp`, so none is ever cleared. */
    int index;          /* in the walk's own list */
    uint64_t stamp;     /* marks it as visited */
    uint64_t postponed; /* marks it as a blocker of the program being planned */
    uint64_t assumed;   /* marks it as realized, for the whole of one `explain` */
};

/* An operand as it is handed in, with strides over the axes of the recipe's layout. */
typedef struct {
    ct_value *value; /* borrowed; NULL for a scalar */
    ct_dtype dtype, cast;
    ct_element scalar;
    int64_t start; /* only of a piece */
    ct_placement at;
} ct_operand;

typedef struct {
    ct_value_kind kind;
    uint32_t op;
    ct_dtype dtype;
    const ct_layout *layout; /* the result's; not empty, and in the order of its strides' sizes */
    ct_operand *sources;     /* recording may change them */
    int source_count;
} ct_recipe;

static inline int64_t ct_value_bytes(const ct_value *value) {
    return value->size * ct_dtype_size(value->dtype);
}

static inline bool ct_value_is_constant(const ct_value *value) {
    return !value->buffer && value->kind == CT_VALUE_COPY && !value->operands[0].value;
}

/* Whether any view of it can be computed from nothing, at no cost. */
static inline bool ct_value_is_free(const ct_value *value) {
    return ct_value_is_constant(value) || (!value->buffer && value->kind == CT_VALUE_IOTA);
}

/* Whether anything but pending values refers to it: a tensor, the tape, or work under way. */
static inline bool ct_value_is_held(const ct_value *value) {
    return value->references > value->reader_count;
}

/* Where a piece of a join ends. */
static inline int64_t ct_piece_end(const ct_edge *piece) {
    const ct_value *join = piece->reader;
    return piece + 1 < join->operands + join->operand_count ? piece[1].start
                                                            : join->shape[join->op];
}

/* Whether a few steps make it from far smaller values, as with pairwise differences. */
bool ct_value_is_expansion(const ct_value *value);

/* Whether it takes too much of the device to be stored before anyone asks for it. */
static inline bool ct_value_is_huge(const ct_value *value) {
    const ct_device_info *device = &value->device->info;
    return ct_value_bytes(value) > ct_min(device->max_buffer_bytes, device->memory_limit) / 4;
}

/* Whether its reader sees only a part of the value. */
bool ct_edge_is_slice(const ct_edge *operand);

static inline ct_value *ct_value_retain(ct_value *value) {
    value->references++;
    return value;
}

/* Accepts NULL. */
void ct_value_release(ct_value *value);

/* A mark that no value has yet. */
uint64_t ct_value_new_stamp(void);

/* A value that takes over the caller's reference to `buffer`, even on failure. */
ct_status ct_value_wrap(ct_buffer *buffer, ct_dtype dtype, ct_value **out);

/* List the axes of `layout` that are in `axes` and longer than 1, largest stride first. */
int ct_value_order_axes(const ct_layout *layout, ct_axes axes, int *order);

/* A pending value over the `ndim` axes of the recipe's layout that `order` lists. It is not yet
 * admitted: see record.h. */
ct_status ct_value_create(ct_device *device, const ct_recipe *recipe, const int *order, int ndim,
                          ct_value **out);

/* A constant of one element. */
ct_status ct_value_scalar(ct_device *device, ct_dtype dtype, ct_element element, ct_value **out);

/* Give a pending value the caller's reference to `buffer`, and drop its recipe. */
void ct_value_resolve(ct_value *value, ct_buffer *buffer);

/* Make a pending value, which has operands and is no call, a copy of its own elements as they now
 * lie in the realized `holder`. */
void ct_value_redirect(ct_value *value, ct_value *holder, const ct_placement *at);

/* Copy `label`, or remove it if NULL. It only helps `explain`, so it may be lost. */
void ct_value_set_label(ct_value *value, const char *label);
