// format.h: what a file format must do for the engine to query its files.
//
// A format turns bytes into vectors. It does not cache, share, schedule or filter: load/ and scan/
// do that for all formats alike. To add one, fill in an hr_file_format in a folder of its own, and
// list it in formats.c. tests/format/test_format.c has a small but whole one.
//
//   the file is opened      recognise, open
//   a scan opens            bounds, probe, prepare, find_unit
//   a unit is loaded        ask -> (the loader reads) -> ask -> ... -> build
//
// Columns are cut into units one by one, so their borders need not line up, and each column may
// have its own codec. Unless a method says otherwise, it runs on a worker and must not block, and
// any number of threads may call it at once. What a file claims is checked before it is believed.
#pragma once

#include "cache/unit.h"
#include "format/file.h"
#include "io/fetch.h"
#include "zonemap/extremes.h"

// ---- Opening ----

// A format is recognised by this much of a file's start.
#define HR_FORMAT_HEAD_BYTES 512

typedef struct hr_inflater_pool hr_inflater_pool;
typedef struct hr_schema_pool hr_schema_pool;

// How large an engine likes its units. A format keeps to this as far as its layout allows.
typedef struct {
    uint32_t rows;
    uint32_t compressed_rows; // For a column that is slower to load in parts; or 0.
    size_t bytes;             // In memory, while it loads.
} hr_unit_limits;

// For an engine with this budget. `forced_rows` is 0 but in tests, which set the rows with it.
hr_unit_limits hr_unit_limits_make(size_t budget_bytes, uint32_t forced_rows);

typedef struct {
    hr_file_record *record; // New: see record.h.
    hr_bytes head;          // At least HR_FORMAT_HEAD_BYTES, or all of the file.
    hr_unit_limits limits;
    hr_schema_pool *schemas;     // Shared by the files that are opened together.
    hr_inflater_pool *inflaters; // The engine's, which outlives the file and its decoders.
    hr_activity *activity;
} hr_file_opening;

// ---- Units ----

typedef struct {
    hr_unit unit;
    double bytes; // About how much memory it takes to load, without its dictionaries.
    // It continues a compressed run of bytes that the column's earlier units begin, so it is loaded
    // by `decode_next`, after them.
    bool is_sequential;
} hr_unit_plan;

// ---- Decoding ----

// For how long a format needs the bytes that it asks for.
typedef enum {
    HR_UNTIL_NEXT_ASK, // Through the next call of `ask`.
    HR_UNTIL_BUILT,
    HR_UNTIL_EVICTED, // The vectors point into them, so they are kept without a copy if that pays.
} hr_lifetime;

typedef struct hr_range_request hr_range_request;

typedef struct {
    hr_dictionary *dictionary;
    uint32_t entry_count; // If this is 0, `dictionary` holds one null.
} hr_loaded_dictionary;

// One unit on its way to being vectors. It is for one thread at a time, and does not move.
typedef struct hr_decoding hr_decoding;

struct hr_decoding {
    // Set by the loader.
    const hr_file *file;
    hr_unit unit;
    hr_arena *arena;   // For the result.
    hr_arena *scratch; // Lasts until the unit is built.
    bool is_mapped;    // The bytes received lie in a mapping, and so change if the file does.
    // HR_UNIT_HEADERS: the columns that will be loaded next, whose likely bytes may be asked for
    // too.
    const uint32_t *expected_columns;
    size_t expected_count;
    // While building: one of those that `list_dictionaries` gave. It outlives the result.
    hr_loaded_dictionary (*find_dictionary)(const hr_decoding *decoding, const hr_unit *unit);
    const void *finder;

    // Set by the format.
    void *state; // NULL at first.
    bool is_last_round;
    const hr_vector *pieces; // The unit's rows, in order. None is empty.
    uint32_t piece_count;

    // Set by hr_decoding_request, or by `decode_next`.
    hr_range_request *requests;
    size_t stored_bytes;
};

struct hr_range_request {
    hr_extent extent;
    hr_lifetime lifetime;
    const uint8_t **data;
    hr_range_request *next;
};

// For `ask`: has at least one byte of the file read. *data points at them, at any alignment, by the
// time that `ask` or `build` is next called.
HR_MUST_USE hr_status hr_decoding_request(hr_decoding *decoding, uint64_t offset, size_t size_bytes,
                                          hr_lifetime lifetime, const uint8_t **data,
                                          hr_error *err);

// Is told of a dictionary whose entries have `type`, and whether later units may well use it too.
typedef hr_status hr_dictionary_visitor(void *context, const hr_unit *unit, const hr_type *type,
                                        bool may_recur, hr_error *err);

// ---- Describing ----

// Distinct names, in the order that they were added. Zero is empty.
typedef struct {
    const char *names[16];
    uint32_t count;
} hr_name_set;

void hr_name_set_add(hr_name_set *set, const char *name);

// What `inspect` says about the files of a table.
typedef struct {
    hr_name_set variants; // Of their formats, such as "stream".
    hr_name_set codecs;
    uint64_t batch_count;
    uint64_t least_rows; // In a batch.
    uint64_t most_rows;
} hr_file_summary;

// ---- The format ----

typedef struct hr_wanted_values hr_wanted_values; // See expr/wanted.h.

struct hr_file_format {
    const char *name;

    // Fails, saying why, unless a file that starts with `head` is of this format. `file_bytes` is
    // UINT64_MAX for a pipe that has not ended.
    hr_status (*recognise)(hr_bytes head, uint64_t file_bytes, hr_error *err);
    // Reads the metadata, and adds an hr_file to the record, or one for each part of a file that
    // joins several. Blocks. Errors name the file.
    hr_status (*open)(const hr_file_opening *opening, hr_error *err);

    // The unit of `column` that holds `row` of `group`. The same arguments must give the same unit.
    // Its `row_count` is 0 if the group must be cut, and that needs headers that are yet to be
    // read.
    hr_unit_plan (*find_unit)(const hr_file *file, uint32_t group, uint32_t column, uint64_t row,
                              const hr_unit_limits *limits);

    // Requests the ranges of the next round, which may depend on the bytes of the last: first
    // offsets, say, and then the strings. It is called until it sets `is_last_round`.
    hr_status (*ask)(hr_decoding *decoding, hr_error *err);
    // Decompresses, decodes, and checks every rule of vector.h. It sets `pieces`, unless the unit
    // is of headers. After a failure here or in `ask`, the unit starts again from nothing.
    hr_status (*build)(hr_decoding *decoding, hr_error *err);

    // These two are for a file that has all its headers. The first adds to *summary.
    void (*summarise)(const hr_file *file, hr_file_summary *summary);
    uint64_t (*stored_bytes)(const hr_file *file, uint32_t field);

    // ---- The others may be NULL. ----

    // Reads whatever `find_unit` needs to know about a column, such as an index of its pages. It
    // may block, and is called each time that a scan of the column opens. `is_needed` is NULL, or
    // has a flag for each group: whether `find_unit` will be asked about it.
    hr_status (*prepare)(const hr_file *file, uint32_t column, const bool *is_needed,
                         hr_activity *activity, hr_error *err);
    // Gives extremes that enclose those rows, from the file's own statistics; or returns false.
    bool (*bounds)(const hr_file *file, hr_row_range rows, uint32_t column, hr_extremes *out);
    // Those of integers are values that the column has, so they can answer min() and max().
    bool has_exact_bounds;
    // `may_hold` has a flag for each group. Of those that are set, clears the ones whose `column`
    // is known to have none of the values, as from a Bloom filter. It may block, as a scan opens.
    hr_status (*probe)(const hr_file *file, uint32_t column, const hr_wanted_values *wanted,
                       bool *may_hold, hr_activity *activity, hr_error *err);
    // The stretch of the file that holds a column in one of a group's batches, counted from 0; or
    // an empty one. An object in a bucket is downloaded and cached by these (remote/object.h).
    hr_extent (*locate)(const hr_file *file, uint32_t group, uint32_t batch, uint32_t column);
    // Visits each dictionary that a unit's codes name. Those are loaded before the unit is built.
    hr_status (*list_dictionaries)(const hr_file *file, const hr_unit *unit,
                                   hr_dictionary_visitor *visit, void *context, hr_error *err);

    // For a format that leaves some row groups' headers unread when it opens a file: as
    // hr_file_count_group and hr_file_read_headers.
    bool (*count_group)(const hr_file *file, uint32_t group, uint64_t *rows);
    hr_status (*read_headers)(const hr_file *file, hr_activity *activity, hr_error *err);

    // For a format with sequential units, it stands for `ask` and `build`. *decoder is NULL at
    // first, then keeps its position in one column of one group, and reads ahead by about
    // `block_bytes` at a time. It either builds the unit, or sets *awaited: call it again when that
    // read ends. It may also be called again after HR_NO_MEMORY. `reader` may differ each time.
    hr_status (*decode_next)(void **decoder, hr_decoding *decoding, hr_reader *reader,
                             size_t block_bytes, hr_fetch **awaited, hr_error *err);
    // Accepts NULL. The file may be gone.
    void (*close_decoder)(void *decoder);
};

// The format of a file that starts with `head`: one of `added`, or else one that is built in.
HR_MUST_USE hr_status hr_file_format_find(const hr_file_format *const *added, size_t added_count,
                                          hr_bytes head, uint64_t file_bytes,
                                          const hr_file_format **out, hr_error *err);
