#include "graph/mutate.h"

#include "graph/realize.h"
#include "runtime/kernel.h"
#include "runtime/transfer.h"

/* The bytes that could be copied in the time of a launch. */
enum { LAUNCH_BYTES = 1 << 16 };

enum { MOST_BYPRODUCTS = 4 };

/* A write, as it affects the pending values that read its target. */
typedef struct {
    const ct_write *write; /* NULL for a write from outside */
    /* The right-hand side, if the target will hold all of it. As it can be read from there
     * afterwards, whoever else holds it does not need the target's old elements. Retained. */
    ct_value *source;
    ct_placement source_at;
    bool source_reads_target;
    /* Values that the write needs and something else holds, as the product in `a[i] -= f * a[j]`.
     * Its kernel will store them too, unless it has been found unable to. Borrowed. */
    ct_value *byproducts[MOST_BYPRODUCTS];
    int byproduct_count;
    bool allows_byproducts;
} overwrite;

static void find_source(overwrite *o) {
    const ct_value *copy = o->write->values;
    const ct_edge *edge = copy->operands;
    ct_value *source = copy->buffer || copy->kind != CT_VALUE_COPY ? NULL : edge->value;
    if (o->write->offsets || !source || source->buffer || !ct_value_is_held(source) ||
        source->kind == CT_VALUE_CALL || ct_value_is_free(source) || source->saved ||
        source->dtype != copy->dtype || edge->dtype != copy->dtype || source->size != copy->size ||
        source->kept != copy->ndim)
        return;
    /* The copy may only permute the source's axes. */
    int64_t stride = 1;
    for (int axis = source->kept - 1; axis >= 0; stride *= source->shape[axis--]) {
        int own = 0;
        while (own < copy->ndim && edge->strides[own] != stride)
            own++;
        if (own == copy->ndim || copy->shape[own] != source->shape[axis])
            return;
        o->source_at.strides[axis] = o->write->at.strides[own];
    }
    o->source_at.offset = o->write->at.offset;
    if (source->kind != CT_VALUE_REDUCE || source->detail->strategy.splits == 1)
        o->source = ct_value_retain(source);
}

/* Whether the write itself sees to `value`, and so to all that needs it. Those get the `stamp`. */
static bool is_covered(overwrite *o, ct_value *value, uint64_t stamp) {
    assert(value);
    o->source_reads_target |= value == o->source;
    if (!o->write || value->stamp == stamp || value == o->source || value == o->write->values ||
        value == o->write->offsets)
        return o->write;
    bool is_held = ct_value_is_held(value);
    if (is_held && !(o->allows_byproducts && value->reader_count == 1 &&
                     value->kind != CT_VALUE_CALL && value->size == o->write->values->size))
        return false;
    for (const ct_edge *operand = value->readers; operand; operand = operand->next)
        if (!is_covered(o, operand->reader, stamp))
            return false;
    if (is_held && o->byproduct_count == MOST_BYPRODUCTS)
        return false;
    if (is_held)
        o->byproducts[o->byproduct_count++] = value;
    value->stamp = stamp;
    return true;
}

/* The end of the chain of temporaries above `value`, which one kernel can compute with it. */
static ct_value *end_of_chain(ct_value *value) {
    while (value->references == 1 && value->readers &&
           value->readers->reader->size <= value->size &&
           value->readers->reader->kind != CT_VALUE_CALL)
        value = value->readers->reader;
    return value;
}

/* A pending value that must be realized before `value` is overwritten; NULL if there is none, or if
 * a copy would move fewer bytes than all of them, which sets `*copy`. */
static ct_value *find_reader(overwrite *o, const ct_value *value, bool *copy) {
    uint64_t covered = ct_value_new_stamp(), counted = ct_value_new_stamp();
    ct_value *found = NULL;
    int64_t bytes = 0;
    o->source_reads_target = false;
    o->byproduct_count = 0;
    *copy = value->references > 1 + value->reader_count;
    for (const ct_edge *operand = value->readers; operand && !*copy; operand = operand->next) {
        if (is_covered(o, operand->reader, covered))
            continue;
        found = end_of_chain(operand->reader);
        bytes += found->stamp == counted ? 0 : ct_max(ct_value_bytes(found), LAUNCH_BYTES);
        found->stamp = counted;
        *copy = bytes > ct_value_bytes(value);
    }
    return *copy ? NULL : found;
}

static ct_status replace_with_copy(ct_value **cell) {
    ct_value *old = ct_value_retain(*cell), *copy = NULL;
    ct_status status = ct_graph_allocate(old->device, old->dtype, old->size, &copy);
    if (status == CT_OK && *cell == old)
        status = ct_buffer_copy(copy->buffer, old->buffer, ct_value_bytes(old));
    if (status == CT_OK && *cell == old) {
        ct_value_set_label(copy, old->label);
        *cell = copy;
        copy = old;
    }
    ct_value_release(copy);
    ct_value_release(old);
    return status;
}

static ct_status claim(ct_value **cell, overwrite *o) {
    while (!(*cell)->shared) {
        bool copy = false;
        ct_value *first = (*cell)->buffer ? find_reader(o, *cell, &copy) : *cell;
        if (!first && !copy)
            break;
        CT_TRY(copy ? replace_with_copy(cell) : ct_graph_realize(&first, 1));
    }
    return CT_OK;
}

ct_status ct_graph_claim(ct_value **cell) { return claim(cell, &(overwrite){0}); }

/* Kept apart from its caller, which goes on to realize, as a plan is large. */
static __attribute__((noinline)) ct_status attempt(overwrite *o, const ct_value *target,
                                                   ct_attempt *a) {
    ct_plan plan;
    for (int i = 0; i < o->byproduct_count; i++)
        o->byproducts[i]->wanted++;
    a->outcome = ct_plan_write(&plan, o->write, target);
    bool stores_all = true;
    for (int i = 0; i < o->byproduct_count; i++) {
        o->byproducts[i]->wanted--;
        stores_all &= ct_plan_stores(&plan, o->byproducts[i]);
    }
    if (a->outcome != CT_PLAN_READY || stores_all)
        return ct_drive_conclude(&ct_graph_runner, &plan, a);
    a->done = o->allows_byproducts = false;
    return CT_OK;
}

static ct_status claim_and_write(ct_value **cell, overwrite *o) {
    for (ct_attempt a;;) {
        CT_TRY(claim(cell, o));
        CT_TRY(attempt(o, *cell, &a));
        if (a.done)
            break;
        CT_TRY(ct_drive_unblock(&ct_graph_runner, o->write->values, &a));
    }
    if (o->source_reads_target && !o->source->buffer)
        ct_value_redirect(o->source, *cell, &o->source_at);
    return CT_OK;
}

ct_status ct_graph_write(ct_value **cell, const ct_write *write) {
    overwrite o = {.write = write, .allows_byproducts = true};
    find_source(&o);
    ct_status status = claim_and_write(cell, &o);
    ct_value_release(o.source);
    ct_kernel_report_failure();
    return status;
}
