// disk_columns.h: a scan's use of disk columns (load/disk/column.h), apart from loading their
// units. The calls that open and probe them block, and come before any lane polls.
#pragma once

#include "scan/state.h"

// Opens the disk columns that the filter reads, or else the others. `may_match` is as
// hr_morsels_cut takes it, and files in which nothing may match are passed over.
HR_MUST_USE hr_status hr_scan_open_disk_columns(hr_scan *scan, bool of_filter,
                                                bool *const *may_match, hr_error *err);
void hr_scan_rest_disk_columns(const hr_scan *scan);

// Whether the filter reads a disk column of the file.
bool hr_scan_filters_disk_column(const hr_scan *scan, uint32_t file);

// If every file of the table has a disk column for `column`, sets *count to about how many distinct
// values those have. Blocks.
HR_MUST_USE hr_status hr_table_count_distinct(const hr_store *store, hr_activity *activity,
                                              const hr_table *table, uint32_t column,
                                              uint64_t *count, hr_error *err);

// Finds the units in which a column of the table has none of the values, for hr_scan_lacks_values,
// and clears the flags of the groups that have no others.
HR_MUST_USE hr_status hr_scan_probe_disk_columns(hr_scan *scan, uint32_t column,
                                                 const hr_wanted_values *wanted, bool **may_match,
                                                 hr_error *err);
bool hr_scan_lacks_values(const hr_scan *scan, const hr_morsel *morsel);
