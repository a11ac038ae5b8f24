// delete.h: removes the rows of a table for which a condition holds, in one commit.
#pragma once

#include "ingest/commit/intake.h"
#include "sql/deletion.h"
#include "sql/sql.h"

// `context` gives the condition its tables, views, parameters and time zone. A fault's position is
// in the statement that `deletion` was read from.
HR_MUST_USE hr_status hr_delete_rows(hr_intake *intake, const hr_sql_context *context,
                                     const hr_deletion *deletion, uint64_t *count, hr_error *err);
