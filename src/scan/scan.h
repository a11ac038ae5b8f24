// scan.h: hands a query the morsels of a table, loaded and filtered.
//
// A scan has lanes, each driven by one task. A lane polls for a morsel, takes its chunks, and
// polls again; when it will poll no more it leaves. Close the scan after every lane that polled
// has left. No call blocks on a direct read, so all may run on workers. state.h says how
// a scan works inside.
#pragma once

#include "expr/mask.h"
#include "scan/runtime_filter.h"
#include "table/table.h"

typedef struct hr_scan hr_scan;

typedef struct {
    uint32_t file;
    hr_row_range rows;
} hr_file_rows;

// Everything here is borrowed, and must outlive the scan.
typedef struct {
    const hr_table *table;
    const uint32_t *columns; // Places in the table's schema, without repeats. May be empty.
    uint32_t column_count;
    uint32_t output_count; // The first so many are handed out; the rest only serve the filter.
    const hr_expr *filter; // Over `columns`, by position; or NULL.
    const hr_scan_filter *runtime_filters;
    uint32_t runtime_filter_count;
    // For a sample: read just these rows, and do not count them as scanned. Fails with
    // HR_UNSUPPORTED if all the rows before them would have to be decoded. Or NULL.
    const hr_file_rows *only;
    bool ordered;               // Hand out morsels in file order; otherwise, whichever is ready.
    bool may_stop_early;        // A LIMIT is above, so start with little read-ahead.
    bool may_mask;              // The caller reads each chunk through hr_scan_masked_chunk.
    bool wants_extremes;        // Any rows will do that have each column's min and max,
    bool counts_rows;           // but with this they must be as many.
    const hr_column_uses *uses; // Of the output columns, only with `may_mask`; or NULL.
    uint32_t lane_count;
    hr_memory *memory; // The query's account.
    hr_activity *activity;
} hr_scan_request;

static inline bool hr_scan_is_filtered(const hr_scan_request *request) {
    return request->filter != NULL || request->runtime_filter_count > 0;
}

typedef enum { HR_SCAN_READY, HR_SCAN_PENDING, HR_SCAN_DONE } hr_scan_state;

HR_MUST_USE hr_status hr_scan_open(const hr_store *store, const hr_scan_request *request,
                                   hr_scan **out, hr_error *err);
// Accepts NULL. Reads in flight keep their memory until the kernel is done with it, but touch
// nothing of the request afterwards.
void hr_scan_close(hr_scan *scan);

// READY: the lane holds a morsel, and *morsel is its index in file order. The indexes run from 0
// without gaps, and each is handed out once, even if it has no rows. In an ordered scan each
// lane's indexes ascend, and the earliest not yet handed out never waits for a later one, even if
// other lanes stop polling after a READY. PENDING: `task` will be woken; poll again then.
// DONE: nothing is left for this lane.
HR_MUST_USE hr_status hr_scan_poll(hr_scan *scan, uint32_t lane, hr_task *task,
                                   hr_scan_state *state, uint64_t *morsel, hr_error *err);

// Lends the next chunk of the lane's morsel until the lane's next call. It has the table's types
// and at least one row that passed the filter. At the end *chunk is NULL, and the morsel's memory
// is let go.
HR_MUST_USE hr_status hr_scan_next_chunk(hr_scan *scan, uint32_t lane, const hr_chunk **chunk,
                                         hr_error *err);

// After a READY: where each chunk of that morsel will lie, with its mask. NULL unless `may_mask`.
const hr_masked_chunk *hr_scan_masked_chunk(const hr_scan *scan, uint32_t lane);

// Drops whatever the lane holds. Its task is never woken after this returns.
void hr_scan_leave(hr_scan *scan, uint32_t lane);
