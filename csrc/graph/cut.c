#include "graph/cut.h"

#include <stdlib.h>

enum {
    SHORTEST = 32, /* values between two cuts; the steps of a short loop are fused up to this */
    LONGEST = 256,
    LEFT_UNCUT = 96, /* nearly always fits one kernel */
    CALL_DEPTH =
        12, /* so that the device gets work before a long chain of calls has been recorded */
};

/* A pending value, in the order of recording. */
typedef struct {
    ct_value *value;
    int last_use;       /* the place of its last reader, or its own */
    int uses;           /* by the values in this list */
    bool is_kept;       /* something outside the list needs it */
    double width;       /* the bytes needed after a cut just behind it */
    uint32_t signature; /* of what it and the few values before it are */
} node;

typedef struct {
    node *nodes;
    int count, room;
    uint64_t stamp, assumed;
} history;

int ct_value_depth(const ct_value *value) {
    int depth = 0;
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i].value)
            depth = (int)ct_max(depth, value->operands[i].value->depth);
    return ct_value_is_free(value) ? 0 : depth + (value->kind == CT_VALUE_CALL ? CALL_DEPTH : 1);
}

static bool add(history *h, ct_value *value) {
    if (!value || value->buffer || value->stamp == h->stamp || value->assumed == h->assumed ||
        ct_value_is_free(value))
        return true;
    if (h->count == h->room) {
        node *nodes = realloc(h->nodes, (size_t)(h->room = 2 * h->room + 512) * sizeof(node));
        if (!nodes)
            return false;
        h->nodes = nodes;
    }
    value->stamp = h->stamp;
    h->nodes[h->count++] = (node){.value = value};
    return true;
}

static int compare_nodes(const void *a, const void *b) {
    uint64_t first = ((const node *)a)->value->serial, second = ((const node *)b)->value->serial;
    return (first > second) - (first < second);
}

static bool collect(history *h, ct_value *root) {
    if (!add(h, root))
        return false;
    for (int i = 0; i < h->count; i++)
        for (int k = 0; k < h->nodes[i].value->operand_count; k++)
            if (!add(h, h->nodes[i].value->operands[k].value))
                return false;
    qsort(h->nodes, (size_t)h->count, sizeof(node), compare_nodes);
    return true;
}

/* What is far larger than its operands, as pairwise differences are, is cheaper to compute again.
 */
static bool is_expansion(const ct_value *value) {
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i].value && value->operands[i].value->size > value->size / 16)
            return false;
    return true;
}

static void measure(history *h) {
    for (int i = 0; i < h->count; i++) {
        ct_value *value = h->nodes[i].value;
        value->index = h->nodes[i].last_use = i;
        value->depth = ct_value_depth(value);
        for (int k = 0; k < value->operand_count; k++) {
            const ct_value *operand = value->operands[k].value;
            if (operand && operand->stamp == h->stamp) {
                h->nodes[operand->index].last_use = i;
                h->nodes[operand->index].uses++;
            }
        }
    }
    for (node *n = h->nodes; n < h->nodes + h->count; n++) {
        n->width += (double)ct_value_bytes(n->value);
        h->nodes[n->last_use].width -= (double)ct_value_bytes(n->value);
    }
    uint32_t recent = 0;
    for (node *n = h->nodes; n < h->nodes + h->count; n++) {
        const ct_value *value = n->value;
        n->width += n > h->nodes ? n[-1].width : 0;
        n->is_kept = value->references > n->uses && !value->saved && !is_expansion(value) &&
                     ct_value_bytes(value) <= value->device->info.max_buffer_bytes / 4;
        recent = recent << 8 | ((value->op * 8 + value->kind + 37 * (uint32_t)n->uses) & 255);
        n->signature = recent * 0x9e3779b1U;
    }
}

static bool is_better(const node *a, const node *b) {
    return a->width < b->width || (a->width == b->width && a->signature < b->signature);
}

/* The best place for the cut after the one that ends at `start`. Where a value must be stored
 * anyway, little is gained by fusing further steps with it. */
static int choose(const history *h, int start, int end) {
    int first = start;
    while (first < start + ct_min(SHORTEST, (end - start) / 3) && !h->nodes[first].is_kept)
        first++;
    int best = first;
    for (int i = first; i < ct_min(start + LONGEST, end); i++)
        best = is_better(&h->nodes[i], &h->nodes[best]) ? i : best;
    return best;
}

static void add_cut(const history *h, int start, int last, ct_cuts *out) {
    for (const node *n = h->nodes + start; n <= h->nodes + last; n++)
        if (n->last_use > last || n->is_kept)
            out->values[out->count++] = ct_value_retain(n->value);
    out->values[out->count++] = NULL;
}

ct_status ct_cuts_find(ct_value *root, uint64_t assumed, bool is_too_large, ct_cuts *out) {
    history h = {.stamp = ct_value_new_stamp(), .assumed = assumed};
    *out = (ct_cuts){0};
    if (!collect(&h, root) || !(out->values = malloc(2 * (size_t)h.count * sizeof(ct_value *)))) {
        free(h.nodes);
        return CT_FAIL_HOST_MEMORY();
    }
    measure(&h);

    /* The newest values seem to be needed by less than they will be, so no cut falls among them.
     * One that is worse than the last may have had too little to choose from, and is left for
     * later. */
    int end = h.count - (int)ct_max(h.count / 4, 1);
    int left = (int)(is_too_large ? LEFT_UNCUT : h.count / 2);
    bool is_needed = is_too_large || root->depth > CT_MAX_DEPTH * 3 / 4;
    for (int start = 0, previous = -1;
         is_needed && start < end && (!start || h.count - start > left);) {
        int last = choose(&h, start, end);
        if (previous >= 0 && start + LONGEST > end && is_better(&h.nodes[previous], &h.nodes[last]))
            break;
        add_cut(&h, start, last, out);
        previous = last;
        start = last + 1;
    }
    free(h.nodes);
    return CT_OK;
}
