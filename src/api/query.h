// query.h: the steps of an hr_query, for the code that turns its chunks into a result.
//
// The reader enters the query for these calls, and for as long as it uses a chunk. While it is
// outside, the engine may stop the query, or take back some of its memory.
#pragma once

#include "base/activity.h"
#include "vector/vector.h"

void hr_query_enter(hr_query *query);
void hr_query_leave(hr_query *query);

// Waits for a place, and plans the query, once. *schema is lent until the query is closed.
HR_MUST_USE hr_status hr_query_start(hr_query *query, const hr_schema **schema, hr_error *err);

// For a reader that may be long in coming: gives up the query's place until the first call for a
// chunk. The second also fails now if the plan cannot be executed.
void hr_query_give_up_place(hr_query *query);
HR_MUST_USE hr_status hr_query_set_aside(hr_query *query, hr_error *err);

// Blocks, then lends a chunk until the next call. NULL at the end. A failure is final. After
// leaving, the chunk may be used again only if hr_query_check passes.
HR_MUST_USE hr_status hr_query_next(hr_query *query, const hr_chunk **chunk, hr_error *err);

// After entering: true, once, if the query was rewound meanwhile (hr_query_allow_rewind). The chunk
// is then gone, and hr_query_next starts again from the first row.
bool hr_query_take_rewind(hr_query *query);

// After a chunk, and before leaving: the same, but also NULL if it would have to wait past
// `deadline_ns`. Only hr_query_next tells the end.
HR_MUST_USE hr_status hr_query_next_by(hr_query *query, uint64_t deadline_ns,
                                       const hr_chunk **chunk, hr_error *err);

// Fails once the query is cancelled or past its timeout.
HR_MUST_USE hr_status hr_query_check(const hr_query *query, hr_error *err);

// Once: keeps how the stream ended, which is with HR_OK if it was read whole.
void hr_query_keep_outcome(hr_query *query, const hr_error *outcome);
// Whether it was. From any thread.
bool hr_query_is_complete(const hr_query *query);

// Stops whatever still runs, frees its memory, and fixes the statistics.
void hr_query_stop(hr_query *query);

// The columns of the query's result, its plan and its account, once it has started.
const hr_schema *hr_query_schema(const hr_query *query);
const struct hr_plan *hr_query_plan(const hr_query *query);
hr_memory *hr_query_memory(hr_query *query);

// For checkpoints in the reader's own work.
hr_activity *hr_query_activity(hr_query *query);

// Each reference is dropped by hr_query_close.
hr_query *hr_query_retain(hr_query *query);
