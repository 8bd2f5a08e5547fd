/* Inlining pending values into one program, or finding the value that must be realized first. */
#pragma once

#include "graph/value.h"

enum { CT_MAX_VISITS = 224 };

/* A value at a placement, and what the program made of it. */
typedef struct {
    ct_value *value;
    ct_dtype dtype;
    int instruction;
    bool inlined;    /* rather than loaded */
    bool reduces;    /* it, or something beneath it, is one of the program's reductions */
    bool recomputed; /* it, or something beneath it, was computed once already */
    int cost;        /* of it and all beneath */
    ct_placement at;
} ct_visit;

typedef struct {
    ct_program program;
    const ct_value *root; /* inlined whatever the rules say */
    uint64_t assumed;     /* values with this mark count as realized */
    bool may_reduce;

    /* After a failure: what to realize first, or NULL if the program merely became too large. */
    ct_value *blocker;
    bool lifting; /* what is computed from the blocker, and no larger, had better go with it */

    int visit_count;
    ct_visit visits[CT_MAX_VISITS];
} ct_inliner;

static inline bool ct_inliner_is_ready(const ct_inliner *inliner, const ct_value *value) {
    return value->buffer || value->assumed == inliner->assumed;
}

/* Begin an empty program over the axes of `value`'s result. */
void ct_inliner_start(ct_inliner *inliner, const ct_value *value, uint64_t assumed);

/* Add `value`, whose result has the axes that the program began with. NULL on failure. */
const ct_visit *ct_inliner_add(ct_inliner *inliner, ct_value *value);
