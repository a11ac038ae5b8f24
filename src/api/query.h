// query.h: the steps of an hr_query, for the code that turns its chunks into a result.
#pragma once

#include "vector/vector.h"

// Plans the query, once. *schema is lent until the query is closed.
HR_MUST_USE hr_status hr_query_start(hr_query *query, const hr_schema **schema, hr_error *err);

// Blocks, then lends a chunk until the next call. NULL at the end. A failure is final.
HR_MUST_USE hr_status hr_query_next(hr_query *query, const hr_chunk **chunk, hr_error *err);

// Stops whatever still runs, frees its memory, and fixes the statistics.
void hr_query_stop(hr_query *query);

// The query's account, once it has started.
hr_memory *hr_query_memory(hr_query *query);

// Each reference is dropped by hr_query_close.
hr_query *hr_query_retain(hr_query *query);
