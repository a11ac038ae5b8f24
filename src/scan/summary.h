// summary.h: for a scan that is asked only for the extremes of its columns, and perhaps its count.
//
// The zone maps of integers, dates and times hold values that do occur. So a morsel that has them
// for every column is not read: they go into the scan's summary, and two rows stand for the morsel.
// Those are the extremes of the whole summary so far, which are values of the table too. If the
// rows are counted, nulls follow them, up to the morsel's length.
#pragma once

#include "scan/state.h"

// Sets scan->summary if the request and its types allow one. It lives in the scan's arena.
HR_MUST_USE hr_status hr_summary_open(hr_scan *scan, hr_error *err);

// These two are for any lane. Whether the morsel need not be read:
bool hr_summary_take(hr_scan *scan, const hr_morsel *morsel);
// Lends the next rows that stand for the lane's morsel, until its next call; or NULL at their end.
const hr_chunk *hr_summary_rows(hr_scan *scan, uint32_t lane);
