// rules.h: the settings by which a run writes: those of its command, over those that the table
// remembers; and what the table is to remember after its commit.
#pragma once

#include "ingest/write/write.h"
#include "ledger/settings.h"

#define HR_NO_RULE "none"            // Given for an order or a key, it ends the table's.
#define HR_RETAIN_FOREVER UINT32_MAX // Likewise.

// What a command gave. Each member is NULL or 0 if it gave none.
typedef struct {
    const char *time;
    const char *sort;
    const char *unique;
    uint32_t retain_days;
} hr_given_rules;

// The result borrows from both.
hr_table_settings hr_rules_apply(const hr_given_rules *given, hr_table_settings table);

// Columns between commas; for --sort, each perhaps followed by "asc" or "desc". `text` may be NULL.
// *out lives in `arena`.
HR_MUST_USE hr_status hr_rules_parse_columns(const char *option, const char *text, hr_arena *arena,
                                             hr_write_sort_key **out, uint32_t *count,
                                             hr_error *err);

// The keys of the order that rows of `schema` have. One that they lack is the same in every row,
// and so is left out; but it is an error if the order `was_given` just now, and the table lacks it
// too.
HR_MUST_USE hr_status hr_rules_find_order(const hr_table_settings *rules, bool was_given,
                                          const hr_schema *schema, hr_arena *arena,
                                          hr_write_sort_key **out, uint32_t *count, hr_error *err);
