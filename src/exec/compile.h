// compile.h: turns a plan into pipelines.
#pragma once

#include "exec/pipeline.h"

// How many operators of `plan` may hold much memory at one time.
uint32_t hr_compile_count_holders(const hr_plan *plan);

// *out gives the plan's rows in order, without selections, and belongs to `set`. Nothing runs
// until it is polled.
HR_MUST_USE hr_status hr_compile(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                                 hr_error *err);
