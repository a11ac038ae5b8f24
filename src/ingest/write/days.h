// days.h: the day of a time, in UTC, and the folder that it names. A day is counted from 1970.
#pragma once

#include "table/day_folders.h"

// A folder's name has four digits for the year.
#define HR_FIRST_DAY (-719528)         // 0000-01-01
#define HR_LAST_DAY 2932896            // 9999-12-31
#define HR_NULL_DAY (HR_LAST_DAY + 1)  // The time is null.
#define HR_EVERY_DAY (HR_LAST_DAY + 2) // The table is not partitioned.

// Timestamps, dates, and the null type.
bool hr_days_can_find(const hr_type *type);

// Sets a day for each of the first `count` rows of `times`. Fails for a time that no folder can
// name.
HR_MUST_USE hr_status hr_days_find(const hr_field *field, const hr_vector *times, uint32_t count,
                                   hr_arena *scratch, int32_t *days, hr_error *err);

typedef struct {
    char text[32];
} hr_folder_name;

hr_folder_name hr_day_folder(int32_t day);
