// explain.h: EXPLAIN as a result like any other: one column, with a row for each line.
#pragma once

#include "sql/sql.h"

// Runs the statement first if it is an EXPLAIN ANALYZE. *out lives in the context's arena.
HR_MUST_USE hr_status hr_explain(const hr_sql_context *context, const hr_statement *statement,
                                 const hr_plan **out, hr_error *err);
