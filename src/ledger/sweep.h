// sweep.h: deletes the files that commits have retired, once no query needs them.
//
// Writers do so as they go. On a disk, so does a query that was the last to need a file, since
// deleted rows must not outlast it.
#pragma once

#include "ledger/location.h"

// Of the commits up to `last`, which are all settled. Queries cannot show themselves to an object
// store, so there a file stays for `grace_s`.
HR_MUST_USE hr_status hr_sweep_retired(const hr_location *place, uint64_t last, int64_t grace_s,
                                       hr_error *err);
#define HR_RETIRED_GRACE_S (24 * 3600)

// For a query that has released its pin on a local table. It may lack the right to write, so a
// failure leaves the files to the next writer.
void hr_sweep_after_query(const hr_location *place);

// Succeeds also if there is no such file. It is durable, unless the file is the ledger's.
HR_MUST_USE hr_status hr_location_remove(const hr_location *place, const char *path, hr_error *err);
