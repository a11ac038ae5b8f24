// profile.h: measures operators for EXPLAIN ANALYZE. A statement that is only run pays nothing.
#pragma once

#include "exec/operator.h"

// From any thread.
void hr_profile_add(hr_plan_profile *profile, uint64_t rows, uint64_t busy_ns);

// Wraps `source`, which it takes even on failure, to count its rows and time in `own`. That time is
// taken off `caller`, if there is one, whose calls include it. *out lives in `arena`.
HR_MUST_USE hr_status hr_profile_source(hr_source *source, hr_plan_profile *own,
                                        hr_plan_profile *caller, hr_arena *arena, hr_source **out,
                                        hr_error *err);
