// explain.h: EXPLAIN as a result like any other: one column, with a row for each line.
#pragma once

#include "api/runner.h"
#include "sql/sql.h"

// Runs the statement first if it is an EXPLAIN ANALYZE. *out lives in `arena`.
HR_MUST_USE hr_status hr_explain(hr_runner *runner, const hr_statement *statement, hr_arena *arena,
                                 const hr_plan **out, hr_error *err);
