// planning.h: one query from its syntax to its plan: bind, push filters down, plan joins, lower.
#pragma once

#include "sql/bind/scope.h"

typedef struct {
    const hr_sql_context *context;
    hr_memo *memo;
    const hr_ast *query;
    bool shows_estimates;
    bool describes; // The plan is to give the columns of `query`, in place of its rows.

    // What surrounds the query, if it is part of a statement that is being bound. It reads no
    // column of that statement, and binds its CTEs afresh.
    const hr_ctes *ctes;
    const hr_expansion *expansion;
    uint32_t query_depth;
    uint32_t expression_depth;
} hr_planning;

// Sets the plan and its count.
HR_MUST_USE hr_status hr_plan_query(const hr_planning *planning, hr_statement *out, hr_error *err);
