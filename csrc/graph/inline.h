/* Inlining pending values into one program, or finding the values that must be realized first. */
#pragma once

#include "graph/placement.h"

enum { CT_MAX_VISITS = 320, CT_MAX_BLOCKERS = 32 };

/* A value at a placement, and what the program made of it. */
typedef struct {
    ct_value *value;
    ct_dtype dtype;
    int instruction;
    int previous;    /* the last visit of the same value, or -1 */
    int box;         /* the id of the box in which it is right, or 0 if it is so everywhere */
    bool inlined;    /* rather than loaded */
    bool reduces;    /* it, or something beneath it, is one of the program's reductions */
    bool recomputed; /* it, or something beneath it, was computed once already */
    int cost;        /* of it and all beneath, in additions */
    int loads;       /* beneath it */
    ct_placement at;
} ct_visit;

typedef struct {
    ct_program program;
    const ct_value *root; /* inlined whatever the rules say */
    uint64_t assumed;     /* values with this mark count as realized */
    bool may_reduce;

    /* What must be realized first. Each is taken as realized from then on, so that one attempt
     * finds them all, and they can share kernels. */
    uint64_t postponed;
    int blocker_count;
    ct_value *blockers[CT_MAX_BLOCKERS];

    /* After a failure: the value that cannot be inlined, or NULL if the program grew too large. */
    ct_value *refused;
    /* Whether a reader of the same size should be refused in its place, and so fuse with it. */
    bool refuses_readers;

    const ct_box *box; /* of the piece being inlined */
    int box_count, visit_count;
    ct_visit visits[CT_MAX_VISITS];
} ct_inliner;

/* How far an inliner has got. */
typedef struct {
    ct_program_size size;
    int visits, blockers;
} ct_inliner_mark;

static inline bool ct_inliner_is_ready(const ct_inliner *inliner, const ct_value *value) {
    return value->buffer || value->assumed == inliner->assumed ||
           value->postponed == inliner->postponed;
}

/* Begin with no blockers. Then, once or again, begin an empty program over the axes of `shape`. */
void ct_inliner_start(ct_inliner *inliner, uint64_t assumed);
void ct_inliner_start_program(ct_inliner *inliner, const int64_t *shape, int ndim);

/* Add `value`, seen `at`; or if that is NULL whole, as its result has the program's first axes.
 * NULL on failure. */
const ct_visit *ct_inliner_add(ct_inliner *inliner, ct_value *value, const ct_placement *at);

/* Make `value` a blocker. False if there is no room. */
bool ct_inliner_postpone(ct_inliner *inliner, ct_value *value);

static inline ct_inliner_mark ct_inliner_mark_of(const ct_inliner *inliner) {
    return (ct_inliner_mark){inliner->program.size, inliner->visit_count, inliner->blocker_count};
}

/* Undo all that was added since the mark. */
void ct_inliner_rewind(ct_inliner *inliner, ct_inliner_mark mark);

/* ---- For the files that inline one kind of value. Each returns an instruction, or CT_EMIT_FAILED.
 */

int ct_inline_reduction(ct_inliner *inliner, ct_visit *visit);
int ct_inline_join(ct_inliner *inliner, ct_visit *visit);

/* Fail, because `value` cannot be inlined. */
int ct_inliner_refuse(ct_inliner *inliner, ct_value *value, bool refuses_readers);

/* Work out where `operand` is seen, in the slot that the next visit will take. NULL on failure. */
ct_placement *ct_inliner_locate(ct_inliner *inliner, const ct_visit *reader,
                                const ct_edge *operand);

/* Visit the operand just located, and cast it. */
int ct_inliner_read_located(ct_inliner *inliner, ct_visit *reader, const ct_edge *operand);

/* Both of those. */
int ct_inliner_read(ct_inliner *inliner, ct_visit *reader, const ct_edge *operand);
