// repeats.h: finds the rows of one folder that a unique key rules out, and leaves them out.
#pragma once

#include "ingest/commit/reading.h"

#define HR_KEY_COLUMNS_MAX 32

// A bit for each row, in the order of a scan.
typedef struct {
    uint8_t *bits;
    uint64_t row_count;
    uint64_t count; // Of those that are set.
} hr_repeats;

// Marks each of the `row_count` rows of `fresh` whose key an earlier one has, or a row of `known`,
// which may be NULL. A key with a null in it is like no other. Both providers have the columns of
// rules->schema. *out lives in `arena`.
HR_MUST_USE hr_status hr_repeats_find(hr_intake *intake, const hr_table_settings *rules,
                                      hr_provider *fresh, uint64_t row_count, hr_provider *known,
                                      hr_arena *arena, hr_repeats *out, hr_error *err);

// Fails unless rules->schema has the columns of the key.
HR_MUST_USE hr_status hr_repeats_check_key(const hr_table_settings *rules, hr_arena *arena,
                                           hr_error *err);

// Fails if keys of `side`, one of the schemas that were joined into rules->schema, become strings
// that need not equal those of the other side: 2.5 would differ from "2.50".
HR_MUST_USE hr_status hr_repeats_check_widening(const hr_table_settings *rules,
                                                const hr_schema *side, hr_arena *arena,
                                                hr_error *err);

// Puts a feed without those rows in the place of *feed. It lives in `arena`, borrows `repeats`, and
// takes over the other, even on failure.
HR_MUST_USE hr_status hr_repeats_leave_out(const hr_repeats *repeats, hr_arena *arena,
                                           hr_feed **feed, hr_error *err);
