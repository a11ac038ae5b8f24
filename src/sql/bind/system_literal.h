// system_literal.h: values whose type or meaning PostgreSQL takes from their context. See system.h
// for when that applies.
#pragma once

#include "sql/bind/scope.h"

// These give `value` back unless it is a literal that PostgreSQL reads by its context. That is an
// array in braces where a list is wanted, \x and hexadecimal digits where bytes are, or 0 for no
// function in a column of type regproc.
const hr_expr *hr_system_fit_text(hr_binder *binder, const hr_expr *value, const hr_type *wanted);
const hr_expr *hr_system_fit_items(hr_binder *binder, const hr_expr *value, const hr_type *item);
const hr_expr *hr_system_fit_operand(hr_binder *binder, const hr_expr *value, const hr_expr *other);

// Whether a call of `function` with this pattern and no ESCAPE needs a backslash as its escape.
bool hr_system_implies_escape(const hr_binder *binder, const char *function,
                              const hr_expr *pattern);

// PostgreSQL's `numeric` without a scale keeps every digit, where ours has three decimals. So a
// cast to it keeps the scale of an exact number, and gives any other value twelve decimals.
bool hr_system_is_open_numeric(const hr_binder *binder, const hr_ast *type);
const hr_type *hr_system_numeric_for(hr_binder *binder, const hr_type *source);
