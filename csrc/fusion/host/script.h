/* A script: a program as the host runs it, op by op over tiles that fit the cache.
 *
 * The points are taken in one flat order, of which a tile is a range. With reductions, that order
 * has the reduced axes innermost if the lanes run along them, and outermost if not. Rows are taken
 * a group at a time. A section is the steps between two reductions: those that vary only by row run
 * once for the group, and the others once for each of its tiles. */
#pragma once

#include "fusion/host/reducer.h"
#include "fusion/host/walk.h"

enum {
    CT_TILE_BYTES = 4096,
    CT_MAX_STEPS = (CT_MAX_REDUCTIONS + 1) * 5 * CT_MAX_INSTRUCTIONS,
};

/* What a value varies with. */
typedef enum { CT_PER_PROGRAM, CT_PER_ROW, CT_PER_ELEMENT } ct_extent;

typedef enum {
    CT_STEP_LOOP,
    CT_STEP_LOAD, /* leaves the elements where they are, if they are consecutive */
    CT_STEP_COPY, /* a load that does not */
    CT_STEP_COUNT,
    CT_STEP_BELOW,
    CT_STEP_GATHER,
    CT_STEP_BROADCAST, /* from rows to their elements */
    CT_STEP_STORE,
    CT_STEP_SCATTER,
} ct_script_code;

/* One operation on a tile, and the place of its result. */
typedef struct ct_script_step {
    ct_script_code code;
    int size; /* of an element of its result */
    ct_loop loop;
    const ct_walk *walk; /* its access; or for a loop, a store that it may write to directly */
    const struct ct_script_step *operands[3];
    char *scratch;
    char *result; /* for the present tile */
} ct_script_step;

typedef struct {
    ct_script_step *first, *end;
    ct_extent extent;
    /* If it ends in a reduction: */
    ct_reducer reducer;
    const ct_script_step *operand;
    char *results;
} ct_section;

typedef struct {
    int64_t rows, length; /* a map is one row */
    bool along;
    int64_t tile;  /* the most elements in one */
    int64_t group; /* the most rows in one */
    int64_t line;  /* if not 0, tiles stay within lines of this length, so loads need no copy */
    int section_count;
    ct_section sections[2 * CT_MAX_REDUCTIONS + 2];
    ct_walk walks[CT_MAX_ACCESSES];
} ct_script;

/* A range of the flat order of elements, or of rows. */
typedef struct {
    int64_t first, count;
    int64_t rows; /* that a tile of elements has a part of */
} ct_tile_range;

/* Write the script of a program whose buffers are on the host, and compute at once whatever is the
 * same everywhere. There is room for one script at a time, so nothing may unlock until it has run.
 */
void ct_script_write(ct_script *script, const ct_device_info *device, const ct_program *program);

void ct_script_run_step(const ct_script *script, ct_script_step *step, const ct_tile_range *range);
