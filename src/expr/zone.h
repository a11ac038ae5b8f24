// zone.h: time zones, as their offset from UTC at every moment. A zone lives in an arena and never
// changes, so any thread may use it. zone_file.c is the only code in this folder that does I/O.
#pragma once

#include "memory/arena.h"

#ifndef HR_ZONEINFO_FOLDER
#define HR_ZONEINFO_FOLDER "/usr/share/zoneinfo"
#endif

// From `start`, in seconds since 1970, clocks are `offset` seconds ahead of UTC.
typedef struct {
    int64_t start;
    int64_t offset;
} hr_zone_change;

typedef struct {
    const hr_zone_change *changes; // Ascending. The first holds from the beginning of time.
    uint32_t count;
    // Later moments behave as they did a whole number of calendar cycles before. INT64_MAX if the
    // last change holds for ever.
    int64_t horizon;
} hr_zone;

// Seconds from `first` to `last` that share an offset.
typedef struct {
    int64_t first;
    int64_t last;
    int64_t offset;
} hr_zone_period;

// A period that holds `seconds`, which are on the zone's clocks if `local`, and else UTC. As in
// DuckDB, a local time that is skipped has the earlier offset, and one that repeats the later.
hr_zone_period hr_zone_period_at(const hr_zone *zone, int64_t seconds, bool local);

// Reads the bytes of a TZif file, and keeps nothing of them. HR_CORRUPT if they are not one.
HR_MUST_USE hr_status hr_zone_parse(hr_bytes tzif, hr_arena *arena, hr_zone *out, hr_error *err);

// An offset such as "+05:30", or the name, in any letter case, of a file within `folder`. Any other
// name fails with HR_INVALID_VALUE.
HR_MUST_USE hr_status hr_zone_load(const char *folder, hr_bytes name, hr_arena *arena, hr_zone *out,
                                   hr_error *err);
