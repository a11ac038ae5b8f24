// rows.h: the first rows of delimited text as one syntax reads them, and how well that fits.
#pragma once

#include "ingest/text/fields.h"
#include "ingest/text/value.h"

#define HR_RAW_ROWS_MAX 200
// Of two that fit as well, the earlier wins: text with semicolons often has decimal commas.
#define HR_RAW_DELIMITERS "\t;,|\x01"
// These set fields apart at times, but are more often ordinary text.
#define HR_RAW_SEPARATORS HR_RAW_DELIMITERS " :~^\x1f"

// Each of the sets of fields has a bit for a field's place modulo 64.
typedef struct {
    size_t start;
    size_t end;
    size_t next;
    uint32_t count;  // Of fields; 0 if a quote is broken.
    uint32_t filled; // Those that are not empty.
    uint32_t reach;  // The count without the empty ones at the end.
    uint64_t typed;  // Numbers, times and the like.
    uint64_t worded; // Other text.
    uint64_t years;
    uint64_t bare_numbers;
    uint64_t quoted_numbers;
    uint64_t comma_fields;
    uint32_t separators; // A bit for each of HR_RAW_SEPARATORS that is in a word without quotes.
    bool has_bare;       // Some field has no quotes.
    bool is_spaced;      // A space follows each delimiter.
    bool follows_blank;
} hr_raw_row;

static inline hr_bytes hr_raw_row_text(hr_bytes text, const hr_raw_row *row) {
    return (hr_bytes){text.data + row->start, row->end - row->start};
}

typedef struct {
    hr_raw_syntax syntax;
    hr_raw_row rows[HR_RAW_ROWS_MAX]; // Those that are not blank.
    uint32_t count;
    uint32_t first; // The first after any title.
    uint32_t width;
    uint32_t score; // The rows that have that width, if it is above one.
} hr_raw_rows;

// Reads `text` from `at`, by the syntax that *out has.
void hr_raw_read_rows(hr_bytes text, size_t at, const hr_raw_options *options, hr_raw_rows *out);
// Reads the line at `at` as a row, even if a quote in it is left open.
hr_raw_row hr_raw_read_line(hr_bytes text, size_t at, hr_raw_syntax syntax,
                            const hr_raw_options *options);

// Whether trimmed text with these traits is a number or a time. Words such as inf and true are not,
// since they may well name a column.
static inline bool hr_raw_is_typed(hr_bytes text, hr_raw_traits traits) {
    return (traits & (HR_RAW_NUMBER | HR_RAW_INSTANT | HR_RAW_CLOCK)) != 0 &&
           (hr_is_digit(text.data[text.size - 1]) || hr_is_digit(text.data[0]));
}

static inline bool hr_raw_is_year(hr_bytes text, hr_raw_traits traits) {
    return traits == HR_RAW_NUMBER && text.size == 4 &&
           (memcmp(text.data, "19", 2) == 0 || memcmp(text.data, "20", 2) == 0);
}
