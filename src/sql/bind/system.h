// system.h: the system schemas of PostgreSQL, whose users rely on some habits of its SQL too
// (system_function.h and system_literal.h).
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
HR_MUST_USE hr_status hr_system_is_scalar_source(hr_binder *binder, const hr_ast *function,
                                                 bool *out);
HR_MUST_USE hr_status hr_system_bind_scalar_source(hr_binder *binder, const hr_ast *function,
                                                   const hr_setting *setting, hr_from_item *out);
