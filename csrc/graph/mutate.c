#include "graph/mutate.h"

#include "graph/realize.h"
#include "runtime/kernel.h"
#include "runtime/transfer.h"

/* The bytes that could be copied in the time of a launch. */
enum { LAUNCH_BYTES = 1 << 16 };

/* Whether `value` is reached only through the write, and so ends with it. */
static bool is_private(const ct_value *value, const ct_write *write) {
    while (write && value != write->values && value != write->offsets) {
        if (value->references != 1 || !value->readers)
            return false;
        value = value->readers->reader;
    }
    return write != NULL;
}

/* A pending reader of `value` that must be realized before the write; NULL if there is none, or if
 * a copy would move fewer bytes than all of them, which sets `*copy`. */
static ct_value *find_reader(const ct_value *value, const ct_write *write, bool *copy) {
    ct_value *found = NULL;
    int64_t bytes = 0;
    *copy = value->references > 1 + value->reader_count;
    for (const ct_edge *operand = value->readers; operand && !*copy; operand = operand->next) {
        if (is_private(operand->reader, write))
            continue;
        found = operand->reader;
        bytes += ct_max(ct_value_bytes(found), LAUNCH_BYTES);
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

static ct_status claim(ct_value **cell, const ct_write *write) {
    while (!(*cell)->shared) {
        bool copy = false;
        ct_value *first = (*cell)->buffer ? find_reader(*cell, write, &copy) : *cell;
        if (!first && !copy)
            break;
        CT_TRY(copy ? replace_with_copy(cell) : ct_graph_realize(&first, 1));
    }
    return CT_OK;
}

ct_status ct_graph_claim(ct_value **cell) { return claim(cell, NULL); }

/* Kept apart from its caller, which goes on to realize, as a plan is large. */
static __attribute__((noinline)) ct_status attempt(const ct_write *write, const ct_value *target,
                                                   ct_attempt *a) {
    ct_plan plan;
    a->outcome = ct_plan_write(&plan, write, target);
    return ct_drive_conclude(&ct_graph_runner, &plan, a);
}

ct_status ct_graph_write(ct_value **cell, const ct_write *write) {
    ct_attempt a;
    for (a.done = false; !a.done;) {
        CT_TRY(claim(cell, write));
        CT_TRY(attempt(write, *cell, &a));
        CT_TRY(ct_drive_unblock(&ct_graph_runner, write->values, &a));
    }
    ct_kernel_report_failure();
    return CT_OK;
}
