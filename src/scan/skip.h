// skip.h: the zone maps of a whole file, for those who reason about a filter before any scan.
#pragma once

#include "expr/bounds.h"
#include "table/table.h"
#include "zonemap/extremes.h"

// What an hr_bounds points at.
typedef struct {
    hr_extremes extremes;
    hr_bytes texts[2];
} hr_bounds_room;

// What is known of one column in all the rows of one file. The result points into *room or the
// table. It may block as a scan does when it opens, unless one has read that column of that file.
hr_bounds hr_table_file_bounds(const hr_store *store, hr_activity *activity, const hr_table *table,
                               uint32_t file, uint32_t column, hr_bounds_room *room);
