// function.h: what an aggregate function provides.
//
// A group is a row of bytes that holds its key and one state for each aggregate. A state is
// 8-byte aligned, and starts as zeros. It is plain data, but for the hr_blobs at its start and
// what it has put in the overflow store, so its bytes and those of its blobs are all that another
// thread or a spill file needs. Without an overflow store, `merge` only reads the states that it
// adds, and a state may be finished, updated and finished again.
#pragma once

#include "aggregate/catalogue.h"
#include "base/checkpoint.h"
#include "kernel/types.h"

// Bytes that a state keeps in the heap of its table.
typedef struct {
    char *data;
    uint32_t size;
    uint32_t capacity;
} hr_blob;

typedef struct hr_overflow hr_overflow;

// Rows and their groups, in one of two forms. Segments let a state stay in registers.
typedef struct {
    const uint32_t *index; // The row at each position; NULL if they are the same.
    char *const *groups;   // The group at each position; NULL if there are segments.
    const hr_segment *segments;
    uint32_t count; // Of groups, or of segments.
    // In place of all the above, only for a function that `takes_codes`.
    hr_coded_rows *coded;
} hr_grouped_rows;

// For code that serves both forms with one loop.
static inline hr_segment hr_grouped_segment(const hr_grouped_rows *rows, uint32_t at) {
    return rows->groups != NULL ? (hr_segment){rows->groups[at], at, at + 1} : rows->segments[at];
}

static inline uint32_t hr_grouped_row(const hr_grouped_rows *rows, uint32_t position) {
    return rows->index != NULL ? rows->index[position] : position;
}

// One aggregate within the groups of one table.
typedef struct {
    const hr_aggregate *aggregate;
    size_t offset; // Of the state in a group.
    hr_arena *heap;
    hr_overflow *overflow; // Takes what outgrows a state. If NULL, everything stays in the heap.
    // For `update`: row r stands at first_position + r in the input. That order settles ties, and
    // is the order of a list that has no ORDER BY.
    uint64_t first_position;
} hr_states;

// Room for one flat result for each group: zeroed, and all valid.
typedef struct {
    void *data;
    uint8_t *validity;
    hr_vector *vector; // Over the two above. A function may give it children, or replace it.
    hr_arena *arena;   // Lasts as long as the vector.
} hr_results;

struct hr_aggregate_function {
    uint32_t state_bytes;
    uint32_t blob_count;
    bool collects;       // The state grows with the number of rows.
    bool shares_state;   // One state serves all calls with this `update` and the same input.
    bool ignores_values; // It only asks which rows are null.
    bool takes_codes;
    bool takes_narrow;    // Its integers may come in any storage that holds them.
    bool takes_encoded;   // Arguments after the required ones need not be flat.
    bool ignores_repeats; // DISTINCT changes nothing.
    // The arguments are flat and at most HR_CHUNK_ROWS long. `rows` leaves out those in which a
    // required one is null, and ascends within each group.
    hr_status (*update)(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err);
    // Only if the count and the sum of its integers are all that it needs of some rows. Adds those
    // to a state. May be NULL.
    void (*add_total)(void *state, hr_total total);
    // Adds the state of from[i] to that of into[i]. A group may come more than once in `into`.
    hr_status (*merge)(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err);
    // The results may borrow from the groups and the heap.
    hr_status (*finish)(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err);
    // Only if the result is the sum of those of the states that were merged. Writes each state's
    // own, or 0 if that is null or negative. May be NULL.
    void (*gains)(const hr_states *states, char *const *groups, uint32_t count, uint64_t *out);
    // About how large a result will be, if that can be far more than the heap holds. May be NULL.
    uint64_t (*result_bytes)(const void *state);
    // Whether a state from another process is safe to merge. If NULL, one with blobs never travels,
    // and one without must be safe whatever its bytes.
    bool (*is_sound)(const void *state);
};

static inline void *hr_state(const hr_states *states, char *group) {
    return group + states->offset;
}

// Makes room in `arena` for `count` results, which will be *vector.
HR_MUST_USE hr_status hr_results_make(const hr_aggregate *aggregate, uint32_t count,
                                      hr_arena *arena, hr_vector *vector, hr_results *out,
                                      hr_error *err);
// One flat result for each group. *out lives in `arena`, and may borrow as `finish` does.
HR_MUST_USE hr_status hr_aggregate_finish(const hr_states *states, char *const *groups,
                                          uint32_t count, hr_arena *arena, hr_vector *out,
                                          hr_error *err);

// Gives results that are lists a copy of `items` as their child.
HR_MUST_USE hr_status hr_results_set_items(hr_results results, const hr_vector *items,
                                           hr_error *err);

// Gives results that are maps their entries: `keys`, and a count for each, which it borrows.
HR_MUST_USE hr_status hr_results_set_counts(hr_results results, const hr_vector *keys,
                                            const uint64_t *counts, hr_error *err);

// Undoes hr_number_order, for a type whose values are `width_bytes` wide.
uint64_t hr_bits_of_order(const hr_type *type, size_t width_bytes, uint64_t order);

// The nearest double to a value of a flat vector whose storage is HR_STORAGE_I128 or before it.
double hr_number_as_double(hr_storage storage, const void *data, size_t row);

// Makes room for `more_bytes` after the blob's contents, which may move.
HR_MUST_USE hr_status hr_blob_grow(hr_blob *blob, size_t more_bytes, hr_arena *heap, hr_error *err);
HR_MUST_USE static inline hr_status hr_blob_reserve(hr_blob *blob, size_t more_bytes,
                                                    hr_arena *heap, hr_error *err) {
    return more_bytes <= blob->capacity - blob->size && blob->data != NULL
               ? HR_OK
               : hr_blob_grow(blob, more_bytes, heap, err);
}

// The rest is for binders.

// Converts *argument to `type`. Either may be NULL, after a failure.
HR_MUST_USE hr_status hr_aggregate_convert(hr_expr_builder *builder, const hr_expr **argument,
                                           const hr_type *type);
// The type in which dates, timestamps or times are averaged: microseconds or finer.
const hr_type *hr_type_in_fine_steps(hr_expr_builder *builder, const hr_type *type);

// Makes a bound aggregate of one argument take its values in the order of the `order_count` values
// that follow that argument.
HR_MUST_USE hr_status hr_aggregate_apply_order(hr_expr_builder *builder, hr_aggregate *aggregate,
                                               uint32_t order_count);

// Fails, saying that the aggregate does not take the type of its first argument.
HR_MUST_USE hr_status hr_aggregate_refuse_type(const hr_aggregate *aggregate, hr_error *err);
// Moves arguments[index], which must be a constant and not null, to the settings. `what` names it
// in errors. NULL with builder->err filled on failure.
const hr_expr *hr_aggregate_take_setting(hr_expr_builder *builder, hr_aggregate *aggregate,
                                         const hr_expr **arguments, uint32_t index,
                                         const char *what);
// The same for a string. *out borrows from the setting.
HR_MUST_USE hr_status hr_aggregate_take_text(hr_expr_builder *builder, hr_aggregate *aggregate,
                                             const hr_expr **arguments, uint32_t index,
                                             const char *what, hr_bytes *out);
// The same arguments and filter, with or without DISTINCT alike.
bool hr_aggregate_same_input(const hr_aggregate *a, const hr_aggregate *b);
