// cutoff.h: how a top-N or a HAVING tells the grouping below it which groups are of no use.
#pragma once

#include "exec/operator.h"
#include "scan/runtime_filter.h"

// Zeros stand for no cutoff.
typedef struct {
    const hr_runtime_filter *filter; // On the results of one aggregate.
    uint32_t aggregate;
    bool drops_ties; // A result that only equals the filter's floor is of no use either.
} hr_group_cutoff;

// For the sink of hr_group_open, before its first row. Borrows the filter.
void hr_group_set_cutoff(hr_sink *sink, hr_group_cutoff cutoff);
// Whether a cutoff on this aggregate can save any work.
bool hr_group_takes_cutoff(const hr_aggregate *aggregate);
