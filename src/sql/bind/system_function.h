// system_function.h: PostgreSQL's spellings of calls, as calls of our own. See system.h for when
// they apply.
#pragma once

#include "sql/bind/scope.h"

// Words such as current_user are calls without brackets, where no column has their name.
bool hr_system_is_bare_call(const hr_binder *binder, const hr_ast *column);
const hr_expr *hr_system_bind_bare_call(const hr_place *place, const hr_ast *column);

// Turns a cast to regclass or its kin, and format('%I', ...), into calls of our own. Gives any
// other node back as it is, or NULL on failure.
const hr_ast *hr_system_translate(hr_binder *binder, const hr_ast *node);
