// system.h: the system schemas of PostgreSQL, and the habits of its SQL that their users rely on.
//
// All of it is off unless the context has an hr_system. Little of it changes what a statement means
// that is valid without: system names come after all others, and most of the rest would be errors.
// The exceptions are what drivers and dashboards write by themselves: a backslash in LIKE, the type
// float, bytes in hexadecimal, and a format() whose text is plainly PostgreSQL's.
#pragma once

#include "sql/bind/table.h"

// The system's view or macro whose name is `prefix` and then `name`; or NULL.
const hr_definition *hr_system_find(const hr_binder *binder, const char *prefix, const char *name,
                                    bool is_macro);

// Whether the exceptions above apply. They do not inside the server's own views and macros, which
// must give the same answer over each protocol.
bool hr_system_is_client_sql(const hr_binder *binder);

// Whether a TABLE names a system schema, or a system view and nothing else.
bool hr_system_has_table(const hr_binder *binder, const hr_ast *table);
HR_MUST_USE hr_status hr_system_bind_table(hr_binder *binder, const hr_ast *table,
                                           const hr_setting *setting, hr_from_item *out);

// In FROM, a function that gives one value is a table of one row.
bool hr_system_is_scalar_source(const hr_binder *binder, const hr_ast *function);
HR_MUST_USE hr_status hr_system_bind_scalar_source(hr_binder *binder, const hr_ast *function,
                                                   const hr_setting *setting, hr_from_item *out);

// Words such as current_user are calls without brackets, where no column has their name.
bool hr_system_is_bare_call(const hr_binder *binder, const hr_ast *column);
const hr_expr *hr_system_bind_bare_call(const hr_place *place, const hr_ast *column);

// Turns a cast to regclass or its kin, format('%I', ...) and json_build_object into calls of our
// own. Gives any other node back as it is, or NULL on failure.
const hr_ast *hr_system_translate(hr_binder *binder, const hr_ast *node);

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
