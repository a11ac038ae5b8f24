// sequencer.h: a sink that puts the lanes' rows back in morsel order, and applies OFFSET and LIMIT.
// It gives rows while it takes them, and holds a bounded window: lanes that are ahead wait.
#pragma once

#include "exec/operator.h"

// The input must hand out its morsels in order. Borrows `context`. The caller owns *out.
HR_MUST_USE hr_status hr_sequencer_open(const hr_exec_context *context, uint64_t offset,
                                        uint64_t limit, hr_sink **out, hr_error *err);
