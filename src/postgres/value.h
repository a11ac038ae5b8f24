// value.h: values as PostgreSQL spells them, in text and in binary. For one thread at a time.
#pragma once

#include "expr/zone.h"
#include "vector/postgres_type.h"
#include "vector/vector.h"
#include "json/reader.h"

// One column, or the items of an array.
typedef struct {
    const hr_type *type; // With no wrapper.
    hr_pg_column_type sent_as;
} hr_pg_column;

static inline hr_pg_column hr_pg_column_of(const hr_type *type) {
    return (hr_pg_column){hr_type_value(type), hr_pg_type_for(type)};
}

typedef struct {
    const hr_zone *zone;   // On whose clocks text shows a timestamp with a zone. NULL for UTC.
    hr_zone_period period; // The last that was looked up.
    hr_json_reader json;
    hr_error *err;
} hr_pg_speller;

// These two append one row of a vector in any encoding. It must not be null. A failure of `out` is
// left in it.
HR_MUST_USE hr_status hr_pg_append_text(hr_pg_speller *speller, const hr_pg_column *column,
                                        const hr_vector *vector, uint32_t row, hr_buffer *out);
HR_MUST_USE hr_status hr_pg_append_binary(hr_pg_speller *speller, const hr_pg_column *column,
                                          const hr_vector *vector, uint32_t row, hr_buffer *out);

// The size of the binary form if that is one integer or float, a "word"; and otherwise 0.
size_t hr_pg_word_bytes(const hr_pg_column *column);
// The words of `count` rows of a flat vector, from `first` on. A duration gives microseconds.
// Fails for a time beyond the range of its word.
HR_MUST_USE hr_status hr_pg_make_words(const hr_pg_column *column, const hr_vector *flat,
                                       uint32_t first, uint32_t count, int64_t *out, hr_error *err);

typedef struct {
    int64_t microseconds;
    int32_t days;
    int32_t months;
} hr_pg_interval;

// Of an interval or a duration.
HR_MUST_USE hr_status hr_pg_interval_at(const hr_pg_column *column, const hr_vector *flat,
                                        uint32_t row, hr_pg_interval *out, hr_error *err);

// Puts `escape` before each of the `special` bytes that were appended since `start`; and unless
// `quote` is NUL, puts that round them.
void hr_pg_escape_tail(hr_buffer *out, size_t start, const char *special, char escape, char quote);
// Whether any of those bytes is among `special`.
bool hr_pg_tail_has(const hr_buffer *out, size_t start, const char *special);
