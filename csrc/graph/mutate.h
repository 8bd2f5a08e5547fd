/* Overwriting a buffer, which is allowed only when one storage alone can see it.
 *
 * `cell` is where that storage keeps its value. It is read again after every unlock, and may be
 * pointed at a copy. Both functions unlock, but not between their last check and their effect. */
#pragma once

#include "graph/plan.h"

/* Make `*cell` a realized value that nothing else can read. */
ct_status ct_graph_claim(ct_value **cell);

/* Claim `*cell` and queue the write. The caller holds the only references to the write's values. */
ct_status ct_graph_write(ct_value **cell, const ct_write *write);
