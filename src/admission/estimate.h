// estimate.h: what a plan needs of the budget and the workers before anything is known of its data.
#pragma once

#include "admission/admission.h"
#include "plan/plan.h"

// The size of a lean query's morsels.
#define HR_LEAN_MORSEL_BYTES (256 * HR_KIB)

hr_memory_estimate hr_estimate_memory(const hr_plan *plan, const hr_admission_limits *limits);
