// cutoff.h: how a top-N tells the grouping below it which groups come too late.
#pragma once

#include "exec/operator.h"
#include "scan/runtime_filter.h"

// The sort's first key is an aggregate. Zeros stand for no cutoff.
typedef struct {
    const hr_runtime_filter *filter; // On the aggregate's results.
    uint32_t aggregate;
    bool wants_ties; // A later key may put first a group that only equals the sort's threshold.
} hr_group_cutoff;

// For the sink of hr_group_open, before its first row. Borrows the filter.
void hr_group_set_cutoff(hr_sink *sink, hr_group_cutoff cutoff);
