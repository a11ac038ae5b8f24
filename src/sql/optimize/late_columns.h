// late_columns.h: late materialisation for a top-N over wide rows of one table.
//
// A first scan reads just the sort's keys, and finds those of the winning rows. A semi join hands
// them to the real scan as runtime filters, so it loads the other columns only where they occur.
#pragma once

#include "sql/logical.h"

// Runs after hr_logical_find_readers, and leaves the readers up to date.
HR_MUST_USE hr_status hr_logical_delay_columns(hr_logical *logical, hr_query_tree *query);
