/* Elementwise functions that users write as an OpenCL C expression. */
#pragma once

#include "base/dtype.h"
#include "base/status.h"

enum { CT_MAX_OPERANDS = 8 };

/* Lives for good, and equal definitions are one object. */
typedef struct {
    int id;
    int arity;
    char *parameters[CT_MAX_OPERANDS];
    char *expression;
} ct_custom;

/* The caller has checked that the names are identifiers and that the text is one expression. */
ct_status ct_custom_define(const char *expression, const char *const *parameters, int arity,
                           const ct_custom **out);

const ct_custom *ct_custom_find(int id);
