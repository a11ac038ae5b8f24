// morsels.h: cuts a table into morsels, the ranges of rows that lanes work on. A list is immutable.
//
// A morsel is only a view. Its size suits the query and the number of workers, but what is read and
// cached for it are units (cache/unit.h), which are the same for every query. In each column a
// morsel may be one unit, part of one, or several:
//
//   rows      0        32 Ki     64 Ki     96 Ki     128 Ki
//   morsels   |---------|---------|---------|---------|
//   numbers   |---------------------------------------|
//   long text |----|----|----|----|----|----|----|----|
//
// There is one exception. If a query has so many columns that one unit of each would not fit the
// memory that scans may hold, it asks the format for smaller units, which only its like will share.
#pragma once

#include "format/format.h"
#include "scan/columns.h"

// As the group of a morsel whose file has none of the columns.
#define HR_NO_GROUP UINT32_MAX

typedef struct {
    hr_row_range rows;
    uint32_t file;
    uint8_t halvings;      // Of the limits of its units; 0 but in the exception above.
    bool is_in_whole;      // Each of its units is the whole row group.
    bool is_ruled_out;     // Its group has no match, so it was not cut into units, and reads none.
    bool is_sequential;    // Its group has sequential units, so its morsels are taken in order.
    bool is_open_ended;    // It is the last of a group whose rows were guessed, and takes the rest.
    uint64_t cost_bytes;   // About how much memory its share of its units holds while they load.
    uint64_t filter_bytes; // The part of that which the filter's columns take.
} hr_morsel;

typedef struct {
    const hr_morsel *morsels; // In file order.
    uint64_t count;
    uint64_t row_count;        // Of them all, with those that are guessed.
    uint64_t total_bytes;      // Of the costs.
    uint64_t largest_bytes;    // The most that the units of one morsel take, counted whole.
    uint32_t column_count_max; // The most columns that are read of one file.
    bool has_sequential;       // Whether any morsel is sequential.
    hr_unit_limits limits;
    hr_buffer storage;
} hr_morsel_list;

// The memory that all running scans together may hold, read-ahead included.
size_t hr_scan_allowance_bytes(const hr_store *store);

// `in_filter` says for each of the request's columns whether the filter reads it. It may block
// while formats prepare their columns, or to read the headers of row groups that must be cut.
// `may_match` has for each file a flag for each group, or NULL for all; or it is NULL itself.
// Release *out whether or not it succeeds.
HR_MUST_USE hr_status hr_morsels_cut(const hr_store *store, const hr_scan_request *request,
                                     const bool *in_filter, bool *const *may_match,
                                     hr_morsel_list *out, hr_error *err);
void hr_morsels_release(hr_morsel_list *list);

// The unit of a column of the morsel's file that holds `row` of the morsel's group.
hr_unit_plan hr_morsel_unit(const hr_morsel_list *list, const hr_morsel *morsel,
                            const hr_file *file, uint32_t column, uint64_t row);

static inline uint64_t hr_rows_end(hr_row_range rows) {
    return rows.first_row + rows.row_count;
}

// How many of `rows` lie in a unit that has some of them.
static inline uint32_t hr_rows_in_unit(hr_row_range rows, const hr_unit *unit) {
    return (uint32_t)(HR_MIN(hr_rows_end(rows), hr_unit_end(unit)) -
                      HR_MAX(rows.first_row, unit->first_row));
}
