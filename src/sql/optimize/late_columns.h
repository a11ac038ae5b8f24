// late_columns.h: late materialisation, where few of one table's wide rows win: in a top-N, or as
// the first of each partition of a window.
//
// A first scan reads just the keys, and finds those of the winning rows. A semi join hands them to
// the real scan as runtime filters, so it loads the other columns only where they occur. The sort
// or the window stays above the join, and settles the ties.
#pragma once

#include "sql/logical.h"

// Runs after hr_logical_find_readers, and leaves the readers up to date.
HR_MUST_USE hr_status hr_logical_delay_columns(hr_logical *logical, hr_query_tree *query);
