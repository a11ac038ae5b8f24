// settle.h: carries out a commit that has been claimed, as ledger/README.md describes.
// Any writer may do so, any number of times, and several at once.
#pragma once

#include "ingest/commit/known.h"
#include "ledger/log.h"

// `verdict` is the commit's, or NULL if it is pending. Sets *is_void if the commit is given up
// because one of its files is gone, as an upload is when it expires. After a failure, the commit
// may be in any state.
HR_MUST_USE hr_status hr_settle(hr_known *known, uint64_t number, const hr_record *record,
                                const hr_verdict *verdict, bool *is_void, hr_error *err);

// Removes all that these runs have staged.
hr_status hr_clear_runs(hr_destination *to, const hr_run *runs, size_t count, hr_error *err);

static inline bool hr_has_run(const hr_run *runs, size_t count, const hr_run *run) {
    for (size_t i = 0; i < count; i++) {
        if (hr_run_equal(&runs[i], run)) {
            return true;
        }
    }
    return false;
}
