// writable.h: which tables may be changed, and the DELETE that changes them.
#pragma once

#include "api/engine.h"
#include "sql/deletion.h"

// `context` is the statement's. With `only_checks`, nothing is deleted.
HR_MUST_USE hr_status hr_deletion_run(hr_engine *engine, const hr_sql_context *context,
                                      const hr_deletion *deletion, bool only_checks,
                                      uint64_t *count, hr_error *err);
