// raw.h: CSV, TSV and JSON Lines, plain or in gzip or zstd, as a feed.
// Start with zeroed options, set those that the user gave, then open. docs/ingest-formats.md says
// what is read, and as what.
//
// The schema has no dictionary types, but a vector of repetitive strings is HR_DICTIONARY, without
// repeats. A feed outgrows its schema at most once, and then reads on to the end before it says so.
#pragma once

#include "ingest/text/option_table.h"
#include "io/pipe.h"
#include "task/workers.h"
#include "vector/feed.h"

typedef enum { HR_RAW_ANY_FORMAT, HR_RAW_CSV, HR_RAW_TSV, HR_RAW_JSONL } hr_raw_format;
typedef enum { HR_RAW_ANY_ORDER, HR_RAW_DAY_FIRST, HR_RAW_MONTH_FIRST } hr_raw_date_order;
// Where a backslash takes away the meaning of what follows it.
typedef enum { HR_RAW_NO_ESCAPES, HR_RAW_QUOTED_ESCAPES, HR_RAW_ALL_ESCAPES } hr_raw_escapes;

#define HR_RAW_LISTS_MAX 256
#define HR_RAW_NO_QUOTE '\n'

// Zero leaves each choice to the reader. Strings are borrowed until the feed is closed.
typedef struct {
    hr_raw_format format;
    char delimiter;
    char quote;       // HR_RAW_NO_QUOTE for none.
    bool has_escapes; // Whether `escapes` was given.
    hr_raw_escapes escapes;
    char decimal_mark;
    const char *encoding;
    bool has_skip_rows;
    uint64_t skip_rows;
    bool has_header; // Whether `header` was given.
    bool header;
    hr_raw_date_order date_order;
    const char *time_format;
    bool has_epoch_unit;
    hr_time_unit epoch_unit;
    bool counts_serials;                 // The unit is a day, counted as a spreadsheet does.
    const char *nulls[HR_RAW_LISTS_MAX]; // Each is words, separated by commas.
    uint32_t null_count;
    const char *types[HR_RAW_LISTS_MAX]; // Each is COLUMN=TYPE, or several separated by commas.
    uint32_t type_count;
} hr_raw_options;

// One input's share of a feed that has ended.
typedef struct {
    uint64_t rows;
    uint64_t rejected_rows;
} hr_raw_tally;

typedef struct {
    const char *name; // For messages; and the path to open, if `descriptor` is -1.
    // Borrowed. A regular file is read from its start. Anything else is read once, and copied to a
    // temporary file in case of a rewind.
    int descriptor;
    hr_bytes head;       // What the caller has already read from a pipe.
    uint64_t size_bytes; // A regular file is read this far, and must be as long; 0 for to its end.

    // Is shown the stored bytes as they are read: in order, but starting over at times. Calls come
    // one at a time, from any thread. May be NULL, and so may `tally`.
    void (*tap)(void *tap_context, uint64_t offset, hr_bytes stored);
    void *tap_context;
    hr_raw_tally *tally;
} hr_raw_input;

// Written by the thread that calls the feed. A rewind sets them back to zero.
typedef struct {
    _Atomic uint64_t read_bytes; // As stored. Any thread may read this one.
    uint64_t rejected_rows;
    uint32_t input; // That the last chunk came from.
} hr_raw_counts;

typedef struct {
    const hr_raw_input *inputs; // At least one. Their rows come in this order.
    uint32_t input_count;
    const hr_raw_options *options;
    const char *time_column; // Becomes a timestamp or a date; or NULL.
    const hr_schema *table;  // The types to keep to, of the table that is added to; or NULL.
    // The feed may have all of that table's columns, whether or not a row does. It then needs no
    // sample of JSON, which for a small input is most of the work.
    bool may_start_from_table;

    // An empty regular file that gets a line of JSON for each bad row, and that a rewind empties;
    // or -1 to fail at the first bad row. It is complete, but not synced, when the feed ends.
    int rejects_descriptor;
    bool cannot_reject;      // The user has no way to ask for that, so no message suggests it.
    bool has_shared_options; // They are for other tables too, so may name columns that this lacks.

    hr_memory *memory;
    size_t share_bytes; // About as much of `memory` as the feed may hold.
    hr_workers *workers;
    hr_temporary_space temporary; // For the copy of a pipe.
    hr_raw_counts *counts;

    // Both are called with `context`, on the thread that calls the feed, and may be NULL.
    // `check` is called for each block, and at short intervals while a pipe is silent: a failure
    // ends the feed. `note` is told what the user should know, such as that a title was passed
    // over.
    hr_status (*check)(void *context, hr_error *err);
    void (*note)(void *context, const char *message);
    void *context;
} hr_raw_request;

// Copies `request`, and borrows all that it points to. Reads the start of each input. On success
// the caller owns *out. Its schema has no fields if the inputs are empty.
HR_MUST_USE hr_status hr_raw_open(const hr_raw_request *request, hr_feed **out, hr_error *err);
