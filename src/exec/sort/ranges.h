// ranges.h: divides sorted runs that are all in memory into morsels, which any number of lanes can
// cut at once. Each morsel is the rows between two splitters, which come from a sample.
//
// Unlike a merge (merge.h) it leaves no work to be done in turns, but it frees no run until the
// end.
#pragma once

#include "exec/sort/merge.h"

typedef struct hr_sort_ranges hr_sort_ranges;

// Borrows the runs. Ties go to the earlier run. On success *out lasts as long as `arena`.
HR_MUST_USE hr_status hr_sort_ranges_open(const hr_sort_order *order, const hr_sort_run *runs,
                                          uint32_t run_count, uint32_t morsel_rows, hr_arena *arena,
                                          hr_sort_ranges **out, hr_error *err);
// Fills an empty morsel with the range of that number. If it has no rows, no later one has.
HR_MUST_USE hr_status hr_sort_ranges_cut(const hr_sort_ranges *ranges, uint64_t number,
                                         hr_sort_morsel *morsel, hr_error *err);
