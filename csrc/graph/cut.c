#include "graph/cut.h"

#include <stdlib.h>

enum {
    SHORTEST = 48,       /* the fewest values between two cuts, where nothing else ends a kernel */
    MOST_RELATED = 4096, /* values in a history, past which it takes in no more readers */
    /* A call counts as this many steps, so that the device starts on a long chain of them early. */
    CALL_DEPTH = 12,
};

/* A pending value, in the order of recording. */
typedef struct {
    ct_value *value;
    int last_use;       /* the place of its last reader, or its own */
    int uses;           /* by the values in this list */
    bool is_kept;       /* something outside the list needs it */
    bool ends_kernel;   /* a slice of it is read, or it is a reduction that is broadcast */
    bool is_reduced;    /* it is a reduction, or computed from one and no larger */
    bool feeds_call;    /* so it must be stored anyway, and may be the last of an epilogue */
    double width;       /* the bytes needed after a cut just behind it */
    uint64_t signature; /* a hash of its op and the three before it; lower if it feeds a call */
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

/* The work beneath `root`. A new root brings in the readers of that work too, so that the other
 * variables of its loop keep in step with it. */
static bool collect(history *h, ct_value *root) {
    bool takes_readers = root->searched != h->assumed;
    if (!add(h, root))
        return false;
    assert(h->nodes);
    for (int i = 0; i < h->count; i++) {
        ct_value *value = h->nodes[i].value;
        value->searched = h->assumed;
        for (int k = 0; k < value->operand_count; k++)
            if (!add(h, value->operands[k].value))
                return false;
        for (const ct_edge *edge = value->readers; takes_readers && edge && h->count < MOST_RELATED;
             edge = edge->next)
            if (!add(h, edge->reader))
                return false;
    }
    qsort(h->nodes, (size_t)h->count, sizeof(node), compare_nodes);
    return true;
}

static void find_uses(history *h) {
    /* Between calls, as in a network's layers, a cut for each reduction would only add launches. */
    bool has_calls = false;
    for (int i = 0; i < h->count; i++)
        has_calls |= h->nodes[i].value->kind == CT_VALUE_CALL;
    for (int i = 0; i < h->count; i++) {
        ct_value *value = h->nodes[i].value;
        value->index = h->nodes[i].last_use = i;
        value->depth = ct_value_depth(value);
        h->nodes[i].is_reduced = value->kind == CT_VALUE_REDUCE && !has_calls;
        for (const ct_edge *edge = value->operands; edge < value->operands + value->operand_count;
             edge++) {
            if (!edge->value || edge->value->stamp != h->stamp)
                continue;
            node *operand = &h->nodes[edge->value->index];
            bool broadcasts = value->size > edge->value->size;
            operand->last_use = i;
            operand->uses++;
            operand->feeds_call |= value->kind == CT_VALUE_CALL;
            operand->ends_kernel |= (operand->is_reduced && broadcasts) ||
                                    (edge->value->kind != CT_VALUE_CALL && ct_edge_is_slice(edge));
            h->nodes[i].is_reduced |= operand->is_reduced && !broadcasts;
        }
    }
}

static int first_after(const history *h, const ct_value *value) {
    int low = 0, high = h->count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (h->nodes[middle].value->serial > value->serial)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Buffers that only pending work needs count too. Otherwise the first step of a loop would seem
 * narrower than the others, as it starts from such buffers. */
static void find_widths(history *h) {
    uint64_t counted = ct_value_new_stamp();
    for (node *n = h->nodes + h->count; n-- > h->nodes;) {
        n->width += (double)ct_value_bytes(n->value);
        h->nodes[n->last_use].width -= (double)ct_value_bytes(n->value);
        for (int k = 0; k < n->value->operand_count; k++) {
            ct_value *operand = n->value->operands[k].value;
            if (!operand || !operand->buffer || operand->stamp == counted ||
                ct_value_is_held(operand))
                continue;
            operand->stamp = counted;
            h->nodes[first_after(h, operand)].width += (double)ct_value_bytes(operand);
            n->width -= (double)ct_value_bytes(operand);
        }
    }
    for (int i = 1; i < h->count; i++)
        h->nodes[i].width += h->nodes[i - 1].width;
}

static void measure(history *h) {
    find_uses(h);
    find_widths(h);
    uint64_t recent = 0;
    for (node *n = h->nodes; n < h->nodes + h->count; n++) {
        const ct_value *value = n->value;
        n->is_kept = value->references > n->uses && !value->saved &&
                     !ct_value_is_expansion(value) && !ct_value_is_huge(value);
        uint64_t kind = (value->op * 16 + value->kind) * 2 +
                        (value->operand_count && value->operands[value->operand_count - 1].value);
        recent = recent << 16 | (kind & 0xffff);
        n->signature = recent * 0x9e3779b97f4a7c15U >> 1 | (uint64_t)!n->feeds_call << 63;
    }
}

static const node *find_narrowest(const history *h, int first, int end) {
    const node *best = &h->nodes[first];
    for (const node *n = best; n < h->nodes + end; n++)
        if (n->width < best->width || (n->width == best->width && n->signature < best->signature))
            best = n;
    return best;
}

static void add_cut(const history *h, int start, int last, ct_cuts *out) {
    for (const node *n = h->nodes + start; n <= h->nodes + last; n++)
        if (n->last_use > last || n->is_kept)
            out->values[out->count++] = ct_value_retain(n->value);
    out->values[out->count++] = NULL;
}

/* Write the place of each cut, and return how many there are. The newest widths are too small,
 * as some readers are yet to be recorded. So there a cut falls only a whole period after the last.
 */
static int place_cuts(const history *h, ct_cut_reason reason, int *places) {
    int newest = h->count - (int)ct_max(h->count / 4, 1), count = 0, start = 0, period = 0;
    const node *best = find_narrowest(h, h->count / 4, newest);
    bool is_due = false;
    for (int i = 0; i < (reason == CT_CUT_DEEP ? newest : h->count); i++) {
        const node *n = &h->nodes[i];
        int length = i + 1 - start;
        /* Where a value must be stored anyway, little is gained by fusing further steps with it. */
        is_due |=
            n->ends_kernel || (reason != CT_CUT_BLOCKED && (n->is_kept || length >= SHORTEST));
        if (n->signature != best->signature || n->width > best->width ||
            !(i < newest ? is_due : length == period))
            continue;
        places[count++] = i;
        period = length;
        start = i + 1;
        is_due = false;
    }
    if (reason == CT_CUT_BLOCKED)
        return count > 1 ? count : 0;
    if (!count)
        places[count++] = (int)(best - h->nodes);
    return count;
}

ct_status ct_cuts_find(ct_value *root, uint64_t assumed, ct_cut_reason reason, ct_cuts *out) {
    history h = {.stamp = ct_value_new_stamp(), .assumed = assumed};
    int *places = NULL;
    *out = (ct_cuts){0};
    bool has_memory = collect(&h, root) && (places = malloc((size_t)h.count * sizeof *places)) &&
                      (out->values = malloc(2 * (size_t)h.count * sizeof(ct_value *)));
    if (has_memory) {
        measure(&h);
        bool is_needed = reason != CT_CUT_DEEP || root->depth > CT_MAX_DEPTH * 3 / 4;
        for (int i = 0, count = is_needed ? place_cuts(&h, reason, places) : 0; i < count; i++)
            add_cut(&h, i ? places[i - 1] + 1 : 0, places[i], out);
    }
    free(places);
    free(h.nodes);
    return has_memory ? CT_OK : CT_FAIL_HOST_MEMORY();
}
