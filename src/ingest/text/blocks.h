// blocks.h: cuts an input's text into blocks of whole rows, which can be parsed side by side.
// For one thread at a time.
#pragma once

#include "ingest/text/decode.h"
#include "ingest/text/fields.h"
#include "memory/buffer.h"

// Places in a block fit in 28 bits.
#define HR_RAW_BLOCK_BYTES_MAX (128 * HR_MIB)

typedef struct {
    hr_raw_stored *stored;
    hr_raw_decoder *decoder;
    hr_buffer rest; // What follows the last block.
    bool ended;     // Nothing follows `rest`.
    size_t row_bytes_max;
    // NULL for lines, in which quotes mean nothing. The owner may change it between blocks.
    const hr_raw_syntax *syntax;
    bool cuts_objects; // A long line may be cut between objects of JSON. Likewise.
} hr_raw_cutter;

// Starts `stored`, and borrows it. Stop the cutter whether or not this fails.
HR_MUST_USE hr_status hr_raw_cutter_start(hr_raw_cutter *cutter, hr_raw_stored *stored,
                                          hr_pipe_watch watch, bool may_guess_encoding,
                                          hr_error *err);
void hr_raw_cutter_stop(hr_raw_cutter *cutter);

HR_MUST_USE hr_status hr_raw_cutter_skip_lines(hr_raw_cutter *cutter, uint64_t count,
                                               hr_error *err);

// Replaces the contents of `block` with about `wanted_bytes`, or more if one row needs it; or with
// nothing, at the end. They close with a line end, or if they end within a line one follows
// them; then comes padding. A row that is too long is
// HR_UNSUPPORTED, with a message that the caller is to put its place before.
HR_MUST_USE hr_status hr_raw_cutter_next(hr_raw_cutter *cutter, size_t wanted_bytes,
                                         hr_buffer *block, hr_error *err);

// Where the next object of JSON starts on the line, after the one at `at`; or `at` if none does.
// It goes by brackets and quotes alone, so the objects need not be valid.
size_t hr_raw_find_next_object(hr_bytes text, size_t at);

// Takes spaces, line ends and delimiters off the end of `text`, up to this many.
#define HR_RAW_BLANK_END_BYTES_MAX 4096
hr_bytes hr_raw_trim_blank_end(hr_bytes text, hr_raw_syntax syntax);

// The lines that end in `text`, which does not stop between the two halves of a CRLF.
uint64_t hr_raw_count_lines(hr_bytes text);
