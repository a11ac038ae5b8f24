// self_reading.h: finds out whether a query reads the table that its result is to go into, where it
// would most likely double the rows.
#pragma once

#include "plan/plan.h"

// `table` is a folder or a URL, with no slash at its end.
bool hr_plan_reads_table(const hr_plan *plan, const char *table);
