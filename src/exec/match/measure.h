// measure.h: one term of the measures, for a chunk of the result. For one thread at a time.
#pragma once

#include "exec/match/fold.h"

typedef struct {
    hr_match_rows *rows;
    const hr_match_term *term;
    const uint32_t *inputs;
    hr_match_fold *fold; // For an aggregate.
    hr_builder *builder; // For a value.

    // Of the match at hand, so far or else in all.
    int64_t seen_count; // The rows that the term sees.
    int64_t row;        // The one that it navigates to; or -1.

    int64_t
        targets[HR_CHUNK_ROWS]; // As hr_term_values takes them, or places among a fold's results.
} hr_measure;

// Borrows its arguments. `inputs` has the columns of the arguments of the term's call.
HR_MUST_USE hr_status hr_measure_open(hr_measure *self, hr_match_rows *rows,
                                      const hr_match_term *term, const uint32_t *inputs,
                                      hr_arena *arena, hr_error *err);
// Begins a chunk, whose first rows may be more of the match at hand.
void hr_measure_clear(hr_measure *self, bool keeps_match);
HR_MUST_USE hr_status hr_measure_begin(hr_measure *self, const hr_row_match *match, hr_error *err);
// Sets the value of the chunk's row `at` to that for the rows so far, or for all if it is FINAL.
HR_MUST_USE hr_status hr_measure_put(hr_measure *self, const hr_row_match *match, uint32_t at,
                                     hr_error *err);
// Goes on through some rows of the match, and puts a value for each that is not excluded.
HR_MUST_USE hr_status hr_measure_run(hr_measure *self, const hr_row_match *match, hr_span rows,
                                     uint32_t at, hr_error *err);
// *out lives in `arena`, and lasts until the next chunk begins.
HR_MUST_USE hr_status hr_measure_finish(hr_measure *self, uint32_t count, hr_arena *arena,
                                        hr_vector *out, hr_error *err);
