// log.h: reads the end of a table's log of commits. The cost does not grow with the log, since only
// the latest verdicts are kept, and records are found by their numbers.
#pragma once

#include "ledger/format.h"
#include "ledger/location.h"

// Among the versions, it says that every writer must keep the table's unique key.
#define HR_UNIQUE_FEATURE "2.unique"

typedef struct {
    bool has_ledger;
    bool is_current; // A release that writes HR_LEDGER_VERSION has been there.
} hr_ledger_version;

// Fails if this release cannot read the table; or with `to_write`, if it cannot add to it.
HR_MUST_USE hr_status hr_ledger_read_version(const hr_location *place, bool to_write,
                                             hr_ledger_version *out, hr_error *err);

typedef struct {
    uint64_t last;            // The number of the last commit that is decided, or 0.
    const hr_record *pending; // The commit after that, or NULL.
    // Of the latest commits, in no order. A commit up to `last` that has none here is settled.
    const hr_verdict *verdicts;
    size_t verdict_count;
} hr_commit_log;

// *out lives in `arena`.
HR_MUST_USE hr_status hr_commit_log_read(const hr_location *place, hr_arena *arena,
                                         hr_commit_log *out, hr_error *err);
// Or NULL.
const hr_verdict *hr_commit_log_find(const hr_commit_log *log, uint64_t number);

// Of a commit that was claimed. *out lives in `arena`, and is NULL if the commit is settled.
HR_MUST_USE hr_status hr_commit_log_read_record(const hr_location *place, uint64_t number,
                                                hr_arena *arena, const hr_record **out,
                                                hr_error *err);

typedef struct {
    char text[sizeof HR_LEDGER_VERDICTS "/" + NAME_MAX];
} hr_ledger_path;

// `folder` is one of the ledger's own.
hr_ledger_path hr_ledger_path_of(const char *folder, hr_file_name name);

// The highest number of a commit, up to `limit`, that one of the names starts with; or 0.
uint64_t hr_commit_highest(const hr_buffer *names, uint64_t limit);
