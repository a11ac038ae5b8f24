// writable.h: which tables may be changed, and the DELETE that changes them.
#pragma once

#include "api/engine.h"
#include "sql/deletion.h"

// What a DELETE did. Zero is for any other statement.
typedef struct {
    bool is_deletion;
    uint64_t row_count;
    char count_sql[64]; // A query whose result is that count.
} hr_deleted;

// Carries out `sql`, which is a DELETE. `context` is the statement's. With `only_checks`, nothing
// is deleted.
HR_MUST_USE hr_status hr_deletion_run(hr_engine *engine, const hr_sql_context *context,
                                      const char *sql, bool only_checks, hr_deleted *out,
                                      hr_error *err);
