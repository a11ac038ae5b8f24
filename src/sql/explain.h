// explain.h: the parts of EXPLAIN that the binder uses to name columns.
#pragma once

#include "exec/aggregate.h"

// Appends it as SQL.
void hr_sql_print_aggregate(const hr_aggregate *call, hr_buffer *out);
