// index.h: finds the build rows that have a given key, in the order of their numbers.
//
// An index is built in steps, each made of tasks that may run at once. After that any number of
// threads may search it.
#pragma once

#include "exec/join/layout.h"

// The most that an index takes for each row, which is while it is built.
#define HR_JOIN_INDEX_ROW_BYTES 34

typedef struct hr_join_index hr_join_index;
typedef struct hr_workers hr_workers;

// Everything here is borrowed. The vectors are flat, and have rows 1 to `row_count`.
typedef struct {
    const hr_vector *keys;
    const bool *nulls_match;
    uint32_t key_count; // With none, every row is found.
    uint32_t row_count;
    const hr_vector *only_nulls_of; // Leaves out the rows at which this has a value; or NULL.
    hr_workers *workers;            // To help between the steps of building; or NULL.
} hr_join_index_spec;

// On success the caller owns *out.
HR_MUST_USE hr_status hr_join_index_open(hr_memory *memory, const hr_join_index_spec *spec,
                                         hr_join_index **out, hr_error *err);
// Accepts NULL.
void hr_join_index_close(hr_join_index *index);

// Call it once every task of the step before has ended. A *task_count of 0 means it is built.
HR_MUST_USE hr_status hr_join_index_begin_step(hr_join_index *index, uint32_t *task_count,
                                               hr_error *err);
void hr_join_index_run_task(hr_join_index *index, uint32_t task);

// For each of the first `count` rows of `keys`, at most HR_CHUNK_ROWS, writes the first build row
// with that key, or HR_JOIN_NO_ROW.
HR_MUST_USE hr_status hr_join_index_find(const hr_join_index *index, const hr_vector *keys,
                                         uint32_t count, hr_arena *scratch, uint32_t *firsts,
                                         hr_error *err);
// For each row, the next with its key, or HR_JOIN_NO_ROW. NULL when no key has two rows.
const uint32_t *hr_join_index_links(const hr_join_index *index);
