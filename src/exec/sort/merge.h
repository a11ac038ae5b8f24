// merge.h: cuts sorted runs into morsels, each of which wholly precedes the next.
//
// Cutting compares only one row in a stride of many, and is done by one thread at a time. The rest
// of the merge, putting a morsel's pieces in order and moving their rows, is done by any number.
#pragma once

#include "exec/sort/rows.h"
#include "exec/sort/run.h"

typedef struct hr_sort_merge hr_sort_merge;

// Keeps alive the batches that its pieces point into.
typedef struct {
    hr_buffer pieces; // Of hr_sort_piece.
    hr_buffer blocks;
    uint64_t row_count; // To hand out, which may be fewer than the pieces have. Zero at the end.
    hr_sort_piece previous; // The last row of the morsel before, or zero.
} hr_sort_morsel;

// How many rows of the runs make a morsel of about `morsel_bytes`.
uint32_t hr_sort_morsel_rows(const hr_sort_order *order, const hr_sort_run *runs,
                             uint32_t run_count, size_t morsel_bytes);

// Borrows the runs, and empties them as it goes. Ties go to the earlier run. Morsels take about
// `morsel_bytes`. On success the caller owns *out.
HR_MUST_USE hr_status hr_sort_merge_open(const hr_sort_order *order, hr_sort_run *runs,
                                         uint32_t run_count, size_t morsel_bytes,
                                         hr_sort_merge **out, hr_error *err);
// Accepts NULL. Every morsel must have been cleared.
void hr_sort_merge_close(hr_sort_merge *merge);

// Fills an empty morsel, which must be cleared even after a failure.
HR_MUST_USE hr_status hr_sort_merge_cut(hr_sort_merge *merge, hr_sort_morsel *morsel,
                                        hr_error *err);
// The memory of the blocks that were read from disk and are still in use. From any thread.
size_t hr_sort_merge_loaded_bytes(const hr_sort_merge *merge);

hr_sort_morsel hr_sort_morsel_make(hr_memory *memory);
// Begins `rows` on the morsel's pieces.
HR_MUST_USE hr_status hr_sort_morsel_sort(const hr_sort_morsel *morsel, hr_sorted_rows *rows,
                                          hr_error *err);
// Leaves the morsel empty and holding no memory. From any thread.
void hr_sort_morsel_clear(hr_sort_morsel *morsel);

// Gives the merged rows of `runs`, a buffer of hr_sort_run. It may empty the buffer even if it
// fails. On success the caller owns *out. Borrows the rest.
HR_MUST_USE hr_status hr_sort_source_open(const hr_sort_order *order, hr_spill *spill,
                                          hr_buffer *runs, hr_source **out, hr_error *err);
