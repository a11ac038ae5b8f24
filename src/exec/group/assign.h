// assign.h: finds the group of each row of a chunk, with as few lookups as it can.
//
// Rows of one key often lie together, and keys often come from a small dictionary. Each case is
// detected chunk by chunk, and then one row stands for all that share its key. Integers from a
// narrow range are found by index.h, and all else by hashing.
#pragma once

#include "exec/group/table.h"
#include "expr/mask.h"

typedef struct {
    // How many more chunks go by before each shortcut is tried again. Zero at first.
    uint32_t runs_pause;
    uint32_t coded_pause;
    uint32_t codes_pause;
} hr_assign_history;

// `rows` is not empty. *out lives in `scratch`, may borrow rows.index, and keeps the order of the
// rows within each group.
HR_MUST_USE hr_status hr_assign_groups(hr_group_table *table, hr_assign_history *history,
                                       const hr_vector *keys, hr_rows rows, hr_arena *scratch,
                                       hr_grouped_rows *out, hr_error *err);

// The same for a masked chunk, with a key for each of its rows. Unless the rows suit hr_coded_rows,
// it assigns nothing and leaves out->coded NULL.
HR_MUST_USE hr_status hr_assign_masked(hr_group_table *table, hr_assign_history *history,
                                       const hr_vector *keys, const hr_masked_chunk *chunk,
                                       hr_arena *scratch, hr_grouped_rows *out, hr_error *err);

// Looks up each of `rows` by itself. *groups lives in `scratch`.
HR_MUST_USE hr_status hr_assign_each(hr_group_table *table, const hr_vector *keys, hr_rows rows,
                                     hr_arena *scratch, char ***groups, hr_error *err);

// Those of `rows`, as assigned above, that are in `keep`, which reaches no further. *out lives in
// `scratch`.
HR_MUST_USE hr_status hr_grouped_narrow(const hr_grouped_rows *rows, const hr_mask *keep,
                                        hr_arena *scratch, hr_grouped_rows *out, hr_error *err);
