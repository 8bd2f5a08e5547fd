/* Attaching pending elementwise work to the call of a primitive that has an `offer`: what computes
 * one of its inputs becomes its prologue, and what reads its result becomes its epilogue. */
#pragma once

#include "fusion/attachment.h"
#include "graph/drive.h"

enum { CT_ATTACHED_VALUES = 2 * CT_ATTACHMENT_INSTRUCTIONS };

/* An attachment, and the values that it involves. They are borrowed until the next unlock. */
struct ct_attached {
    ct_attachment attachment;
    int input;                                  /* that a prologue stands in for */
    ct_value *accessed[CT_ATTACHMENT_ACCESSES]; /* by slot: what is loaded or stored, or NULL */
    int inlined_count;
    ct_value *inlined[CT_ATTACHED_VALUES];
};

/* What is worth attaching to the call of which `value` is the pending result. Nothing, if it is any
 * other value. */
ct_offer ct_value_offer(const ct_value *value);

/* What may become the epilogue of a call: a pending value, and those that are wanted with it. */
typedef struct {
    ct_value *value;
    ct_value *const *companions;
    int count;
} ct_readers;

/* List the pending inputs of `call` that cannot become its prologue. Returns how many. */
int ct_list_unattachable(const ct_driver *driver, const ct_value *call, ct_offer offer,
                         ct_value **inputs);

/* Run a call that has no such input, with whatever can be attached; or do something that its
 * prologue needs first. `readers` may be NULL. Unlocks. */
ct_status ct_drive_attached(ct_driver *driver, ct_value *call, ct_offer offer,
                            const ct_readers *readers);
