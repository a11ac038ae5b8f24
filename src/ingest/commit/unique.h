// unique.h: stages new rows for a table that has a unique key.
//
// The rows are first written to files that are only held, by day and in their order. Each day's are
// then compared with the table, and those that are left are staged. If another run commits first,
// they are compared again, and staged again only if that leaves other rows.
#pragma once

#include "ingest/commit/staging.h"

// `held` has the rows. *digest is a hash of which were left out. With a NULL `out` nothing is
// staged. The result holds as of the ledger's last refresh, or later.
HR_MUST_USE hr_status hr_stage_unique(hr_intake *intake, const hr_staged *held, const char *name,
                                      uint64_t *digest, hr_staged *out, hr_error *err);
