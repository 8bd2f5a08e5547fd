/* The gradient rule of the elementwise ops. */
#pragma once

#include "base/op.h"
#include "tensor/rule.h"

/* The attributes of a step that has this rule. */
typedef struct {
    ct_op op;
    ct_dtype dtype; /* that it computed in */
} ct_elementwise_step;

extern const ct_gradient_rule ct_elementwise_rule;
