// ruled_out.h: remembers, for later scans, the rows that were read and had no match for the filter.
//
// Zone maps rule out rows only by the order of values. This serves any filter, such as a search for
// a rare word, once it has run. Each file's ranges are kept in the engine's store of partial
// results, under a key of keys.h. They are ranges of rows, so another scan may cut other morsels.
#pragma once

#include "scan/state.h"

// Sets scan->ruled_out, unless nothing is to be remembered. It follows the cutting of the morsels.
HR_MUST_USE hr_status hr_ruled_out_open(hr_scan *scan, hr_error *err);
// Keeps what the scan has found, once no lane is left.
void hr_ruled_out_keep(hr_scan *scan);

// These two are for whoever has the morsel's slot.

// Whether an earlier scan found no match in the morsel.
bool hr_ruled_out_has(const hr_scan *scan, uint64_t morsel);
// Says that all of the morsel's rows were tried, and none passed.
void hr_ruled_out_note(const hr_scan *scan, uint64_t morsel);
