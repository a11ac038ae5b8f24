// steps.h: the plans of an AGGREGATE in two steps, the first of which keeps the files apart.
#pragma once

#include "plan/plan.h"

typedef struct {
    // Gives the keys, the file's number and the states. Its inputs are copies of the original's.
    hr_plan partial;
    hr_plan merge; // Over rows like those. It has the original's schema.
} hr_reuse_steps;

// `files` is a choice from the table that `aggregate` scans, as hr_files_provider_choose makes it.
// *out must not move, and the rest lives in `arena`.
HR_MUST_USE hr_status hr_reuse_steps_make(const hr_plan *aggregate, const hr_provider *files,
                                          hr_arena *arena, hr_reuse_steps *out, hr_error *err);
