/* A dry run of realizing: the same plans, described instead of launched. */
#pragma once

#include "base/text.h"
#include "graph/value.h"

/* The caller holds the values, which this reorders. Unlocks only to describe a primitive. */
ct_status ct_graph_explain(ct_value **values, int count, bool with_source, ct_text *text);
