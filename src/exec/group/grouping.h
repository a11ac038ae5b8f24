// grouping.h: groups rows on every lane, in bounded memory.
//
// 1. Each lane gathers groups in a table of its own, and flushes it to a run when it is full, or
//    when so few keys repeat that a larger table would only be slower. Where most keys are
//    new, it makes its groups right in a run instead (scatter.h).
// 2. Once every lane has flushed, the grouping is sealed.
// 3. Lanes claim partitions, and merge each into final groups. One that does not fit is split.
//
// No one group grows large, since a state that collects rows moves them to the overflow store as it
// goes.
#pragma once

#include "exec/group/assign.h"
#include "exec/group/cutoff.h"

typedef struct hr_grouping hr_grouping;

typedef struct {
    const hr_expr *const *keys; // Only their types are used.
    uint32_t key_count;
    const hr_aggregate *aggregates;
    uint32_t aggregate_count;
    size_t memory_bytes;   // For all lanes.
    bool has_no_null_keys; // The caller gives no row that has one.
} hr_grouping_request;

// Borrows `context` and the aggregates. *out is closed when `arena` is released.
HR_MUST_USE hr_status hr_grouping_open(const hr_exec_context *context,
                                       const hr_grouping_request *request, hr_arena *arena,
                                       hr_grouping **out, hr_error *err);

// Lets the merge leave out groups, at any time before it starts.
void hr_grouping_set_cutoff(hr_grouping *grouping, hr_group_cutoff cutoff);

// As hr_assign_groups. The groups last until the lane's next assignment or flush.
HR_MUST_USE hr_status hr_grouping_assign(hr_grouping *grouping, uint32_t lane,
                                         const hr_vector *keys, hr_rows rows, hr_arena *scratch,
                                         hr_grouped_rows *out, hr_error *err);
// As hr_assign_masked.
HR_MUST_USE hr_status hr_grouping_assign_masked(hr_grouping *grouping, uint32_t lane,
                                                const hr_vector *keys, const hr_masked_chunk *chunk,
                                                hr_arena *scratch, hr_grouped_rows *out,
                                                hr_error *err);
// `first_position` is as in hr_states.
HR_MUST_USE hr_status hr_grouping_update(hr_grouping *grouping, uint32_t lane, uint32_t aggregate,
                                         const hr_vector *arguments, const hr_grouped_rows *rows,
                                         uint64_t first_position, hr_error *err);
// Does the work of an assignment and every update. `keys` has a row for each group of `totals`.
HR_MUST_USE hr_status hr_grouping_add_totals(hr_grouping *grouping, uint32_t lane,
                                             const hr_vector *keys, const hr_totals *totals,
                                             hr_arena *scratch, hr_error *err);
HR_MUST_USE hr_status hr_grouping_flush(hr_grouping *grouping, uint32_t lane, hr_error *err);

void hr_grouping_seal(hr_grouping *grouping);
// The size of the groups that lanes have flushed, before any is merged.
uint64_t hr_grouping_flushed_bytes(const hr_grouping *grouping);

// False when none is left. Claims are numbered from 0.
bool hr_grouping_claim(hr_grouping *grouping, uint32_t lane, uint64_t *number);
// Lends the next chunk of the lane's claim, keys then results, until its next call; or NULL.
HR_MUST_USE hr_status hr_grouping_next(hr_grouping *grouping, uint32_t lane, const hr_chunk **chunk,
                                       hr_error *err);

// Frees the groups early. No lane may be using them.
void hr_grouping_discard(hr_grouping *grouping);
