// cte.h: WITH, and the uses of a CTE.
#pragma once

#include "sql/bind/scope.h"

HR_MUST_USE hr_status hr_bind_with(hr_binder *binder, const hr_ast *with, const hr_setting *setting,
                                   hr_ctes *out);
// Sets *before to the CTEs that the one of this name can see; it is the next of their items.
bool hr_find_cte(const hr_ctes *ctes, const char *name, hr_ctes *before);
// Binds one use of the CTE that was found. If that adds to the corrections' `shared_ctes`, the
// statement must be bound again.
HR_MUST_USE hr_status hr_bind_cte_use(hr_binder *binder, const hr_ctes *before,
                                      const hr_filters *filters, hr_query_tree *out);

// Once joins are planned: adds to the corrections the CTEs that are better computed at each use.
HR_MUST_USE hr_status hr_ctes_weigh(hr_binder *binder);
