// self_reading.h: keeps a query's result out of a table that the query reads, where it would most
// likely double the rows.
#pragma once

#include "plan/plan.h"

// `table` is a folder or a URL, with no slash at its end.
HR_MUST_USE hr_status hr_refuse_self_reading(const hr_plan *plan, const char *table, hr_error *err);
