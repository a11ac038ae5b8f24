// statistics.h: what a disk column keeps beside a unit's rows: their min/max, a Bloom filter, and
// their part in the column's distinct count.
#pragma once

#include "load/disk/column.h"
#include "memory/buffer.h"

// `pieces` have the unit's rows, as hr_pack takes them, and *unit describes their segment. Sets its
// bounds and its number of Bloom blocks. Those are *blocks, which live in `arena`.
HR_MUST_USE hr_status hr_disk_unit_study(const hr_vector *pieces, uint32_t piece_count,
                                         const hr_type *type, hr_arena *arena, hr_disk_unit *unit,
                                         hr_sketch *distinct, hr_disk_bloom_block **blocks,
                                         hr_error *err);

// `may_hold` has a flag for each unit of the column. Of those that are set, clears the ones whose
// min/max leave out all the values.
void hr_disk_column_bound_values(const hr_disk_column *column, hr_storage storage,
                                 const hr_wanted_values *wanted, bool *may_hold);
// The same by their Bloom filters, for the units whose `is_asked` is set. It blocks. A filter that
// cannot be read rules nothing out.
void hr_disk_column_probe(const hr_store *store, hr_disk_column *column, hr_storage storage,
                          const hr_wanted_values *wanted, const bool *is_asked, bool *may_hold,
                          hr_activity *activity);
