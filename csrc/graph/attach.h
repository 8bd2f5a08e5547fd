/* Attaching pending elementwise work to the call of a primitive that `takes_attachments`: what
 * computes its input becomes its prologue, and what reads its result becomes its epilogue. */
#pragma once

#include "fusion/attachment.h"
#include "graph/drive.h"

enum { CT_ATTACHED_VALUES = 2 * CT_ATTACHMENT_INSTRUCTIONS };

/* An attachment, and the values that it involves. They are borrowed until the next unlock. */
struct ct_attached {
    ct_attachment attachment;
    ct_value *accessed[CT_ATTACHMENT_ACCESSES]; /* by slot: what is loaded or stored, or NULL */
    int inlined_count;
    ct_value *inlined[CT_ATTACHED_VALUES];
};

/* Whether `value` is the pending result of a call that is worth attaching work to. */
bool ct_call_takes_attachments(const ct_value *value);

/* What may become the epilogue of a call: a pending value, and those that are wanted with it. */
typedef struct {
    ct_value *value;
    ct_value *const *companions;
    int count;
} ct_readers;

/* Run such a call, or do something that it needs first. `readers` may be NULL. Unlocks. */
ct_status ct_drive_attached(ct_driver *driver, ct_value *call, const ct_readers *readers);

/* Run the call of `value` with its attachments, either of which may be NULL. Unlocks. */
ct_status ct_graph_run_attached(ct_value *value, const ct_attached *prologue,
                                const ct_attached *epilogue);
