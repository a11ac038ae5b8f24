// reuse.h: an AGGREGATE over a table of files that scans only the files that it has not seen.
//
// It runs in two steps, as on a cluster (aggregate/partial.h):
//
//   scan of the other files --> group by the keys and the file --> recorder --+
//                                                                             +--> merge the states
//   the groups that are remembered for some files ----------------------------+
//
// The recorder keeps each file's groups in the engine's store (cache/partials.h), under a key that
// holds all that they depend on (key.h). Two steps cost more than one where groups are many. So
// unless the keys' types show that they are few, a query first runs in one step, and notes how
// large its groups were. Only if they were small does its next run take two.
#pragma once

#include "exec/pipeline.h"

// Either sets *out to the aggregate's rows, as hr_pipeline_open does; or sets it to NULL, and the
// caller compiles the plan as usual. Then, unless *size_note is NULL, the caller has the grouping
// write its size there.
HR_MUST_USE hr_status hr_reuse_compile(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                                       uint64_t **size_note, hr_error *err);
