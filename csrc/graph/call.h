/* Pending calls of primitives. A call's results are values of their own, which run together. */
#pragma once

#include "graph/attach.h"

/* Record `call` on the values that hold its inputs. The caller owns `results`, in which each empty
 * result is left NULL. May unlock. */
ct_status ct_graph_call(const ct_call *call, ct_value *const *inputs, ct_value **results);

/* Run the call of which `value` is a pending result. Its operands are realized. Unlocks. */
ct_status ct_graph_run_call(ct_value *value);

/* The same with its attachments, either of which may be NULL. CT_DEFERRED if it had better run
 * without them this time. */
ct_status ct_graph_run_attached(ct_value *value, const ct_attached *prologue,
                                const ct_attached *epilogue);

/* Whether the call would run on the host, were its inputs on both sides and its kernels ready. */
bool ct_graph_call_prefers_host(const ct_call *call);
