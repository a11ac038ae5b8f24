// day_folders.h: what the day= folders of an ingested table say about its --time column.
#pragma once

#include "table/member.h"
#include "table/partitions.h"

#define HR_DAY_KEY "day"

// The column, or field of one, whose value names each row's folder.
typedef struct hr_time_column {
    const hr_field *column; // As the table remembers it. A file of another program may widen it.
    hr_member member;
} hr_time_column;

// How many values of a timestamp or date type make a day.
int64_t hr_units_per_day(const hr_type *type);

// The result borrows from the listing. Its `column` is NULL unless the table vouches for one.
hr_time_column hr_time_column_find(const hr_listing *listing);

// Sets pruned[file] where `condition` is true for no time in the file's day. It reads the time as
// one more column after the partitions'.
void hr_day_folders_prune(const hr_listing *listing, const hr_partitions *partitions,
                          const hr_time_column *time, const hr_expr *condition, bool *pruned);
