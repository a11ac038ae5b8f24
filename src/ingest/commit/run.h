// run.h: one attempt to commit some inputs together: read, stage, keep the rejects, commit.
#pragma once

#include "ingest/commit/input.h"

// The inputs are new or grown, and all text of one format, all bodies of Arrow, or only one. With
// `shares_memory`, a query makes the rows. Unless this fails, *is_committed is false only if
// another run got in the way; the ledger is then fresh, and the inputs must be recognised anew. It
// may be true after a failure.
HR_MUST_USE hr_status hr_run_inputs(hr_intake *intake, hr_input *const *inputs, uint32_t count,
                                    bool shares_memory, bool *is_committed, hr_error *err);
