// partial_call.h: computes an aggregate's call in two groupings, of which the upper merges the
// results of the lower.
#pragma once

#include "sql/logical.h"

bool hr_call_can_split(const hr_aggregate *call);
// `below` takes the rows of one of the calls of `aggregate`, which becomes a call that merges its
// states. A null state is passed over.
HR_MUST_USE hr_status hr_call_split(hr_logical *logical, hr_node *aggregate, uint32_t index,
                                    hr_node *below);
