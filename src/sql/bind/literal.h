// literal.h: constants and parameters.
#pragma once

#include "sql/bind/scope.h"

// NULL, a BOOLEAN, a NUMBER, a STRING or a PARAMETER.
const hr_expr *hr_bind_literal(hr_binder *binder, const hr_ast *node);
const hr_expr *hr_bind_interval(const hr_place *place, const hr_ast *node);
const hr_expr *hr_bind_string(hr_binder *binder, const char *text, int32_t position);
