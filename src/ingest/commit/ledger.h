// ledger.h: changes a table exactly once. ledger/README.md gives the states of a commit.
//
// Refresh, begin a run, stage its files, commit, end. To commit is to claim the next number in the
// log. If it is taken, the run reads what is new, checks that its inputs still are, and tries the
// next. So commits have one order, and each was made knowing all before it.
//
// What a dead run staged is cleared. In a folder, a lock shows that a run lives. An object store
// cannot tell, so there a commit fences off the runs that have the same subject, or are a week old:
// settling removes the file that says that they are open, which each looks for before it claims.
//
// Inputs that are taken in again on purpose form a batch, which has a file until the command ends.
// The same command finds the batch of one that died, and passes over what it had committed.
//
// For one thread at a time. Every call blocks.
#pragma once

#include "ingest/commit/known.h"

typedef struct {
    hr_destination *destination; // Borrowed.
    hr_known known;              // As of the last refresh or commit, or later.
    uint64_t next_number;
    bool has_version;
    bool is_current;
    bool is_probed;
    hr_run voided; // The run of a commit that a refresh gave up. Empty until then.

    hr_run run; // Empty if none is under way.
    uint64_t subject;
    uint32_t draft_count; // Numbers the files that runs write.
    bool may_have_committed;

    uint64_t batch; // Or 0.
    uint64_t batch_subject;
} hr_ledger;

hr_ledger hr_ledger_make(hr_destination *destination);
void hr_ledger_release(hr_ledger *ledger);

// Settles any commit that is under way, and clears what dead runs left and no query needs.
HR_MUST_USE hr_status hr_ledger_refresh(hr_ledger *ledger, hr_error *err);

// After a refresh: as hr_sweep_retired.
hr_status hr_ledger_sweep(hr_ledger *ledger, int64_t grace_s, hr_error *err);

// `subject` is a hash that is the same when a command is run again. Call this before refreshing.
HR_MUST_USE hr_status hr_ledger_open_batch(hr_ledger *ledger, uint64_t subject, hr_error *err);
// Unless it `is_complete`, the batch stays for the next try. Does nothing if none is open.
HR_MUST_USE hr_status hr_ledger_close_batch(hr_ledger *ledger, bool is_complete, hr_error *err);

// Starts a run, after a refresh. End it whatever the result.
HR_MUST_USE hr_status hr_ledger_begin(hr_ledger *ledger, uint64_t subject, hr_error *err);
// Whether another run has fenced this one off, so that what it staged is gone.
HR_MUST_USE hr_status hr_ledger_is_fenced(hr_ledger *ledger, bool *out, hr_error *err);
// Commits the record as the run's, and settles the commit. If another commit came first,
// *is_committed is false and the ledger has been refreshed. It may be true after a failure.
// Fails with HR_BUSY if a file that it retires is no longer in the table.
HR_MUST_USE hr_status hr_ledger_commit(hr_ledger *ledger, hr_record record, bool *is_committed,
                                       hr_error *err);
// Clears what the run staged, unless a commit may need it.
void hr_ledger_end(hr_ledger *ledger);
