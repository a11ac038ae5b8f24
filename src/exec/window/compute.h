// compute.h: the results of the calls, a page of a page list at a time. For one thread at a time:
// open; then begin and compute neighbouring pages in order, any number of times; then close.
#pragma once

#include "exec/window/page_list.h"
#include "vector/builder.h"

typedef struct hr_accumulator hr_accumulator;
typedef struct hr_sorted_frame hr_sorted_frame;

// What EXCLUDE leaves of a frame: the rows before those that it drops, the current row, and the
// rows after. They are in order, and any may be empty.
#define HR_FRAME_PARTS 3

typedef struct {
    hr_span parts[HR_FRAME_PARTS];
} hr_frame_parts;

// A position, and how many values that are not null lie between some fixed one and it.
typedef struct {
    int64_t position;
    int64_t rank;
} hr_value_cursor;

// What one step remembers from page to page.
typedef struct {
    hr_builder *builder;         // Of the result's type.
    int64_t range_edges[2];      // Where the last RANGE frame began and ended; or -1.
    hr_accumulator *accumulator; // These two are made at first use.
    hr_sorted_frame *sorted;
    bool has_cursors; // For IGNORE NULLS: at the ends of each part, and at the value taken from it.
    struct {
        hr_value_cursor begin;
        hr_value_cursor end;
        hr_value_cursor taken;
    } cursors[HR_FRAME_PARTS];
} hr_step_state;

typedef struct {
    const hr_window_layout *layout;
    hr_page_reader reader;
    hr_arena arena;
    hr_arena scratch; // For one page.
    hr_arena heap;    // For the states of some of its frames.
    hr_step_state *states;

    // The page at hand.
    const hr_page *page;
    const hr_vector *columns;
    hr_span *partitions;
    uint32_t partition_count;
    hr_span *peers; // Only if the layout needs them.
    uint32_t peer_count;
    hr_chunk result;
} hr_window_computer;

// Borrows `layout`. On success the caller owns *out.
HR_MUST_USE hr_status hr_window_computer_open(const hr_window_layout *layout,
                                              hr_window_computer **out, hr_error *err);
// Accepts NULL.
void hr_window_computer_close(hr_window_computer *self);
// Borrows an indexed page list, and forgets the one before. NULL only forgets.
void hr_window_computer_begin(hr_window_computer *self, const hr_page_list *page_list);
// Lends the operator's output for the page, until the next call.
HR_MUST_USE hr_status hr_window_compute(hr_window_computer *self, const hr_page *page,
                                        const hr_chunk **out, hr_error *err);

// The parts of hr_window_compute. Each gives one entry for each row of the page.

// Before EXCLUDE. Frames are never reversed, and neither end moves back unless the step wanders.
HR_MUST_USE hr_status hr_window_frames(hr_window_computer *self, const hr_window_step *step,
                                       hr_step_state *state, hr_span *frames, hr_error *err);
// After EXCLUDE. *out lasts as long as the page is at hand.
HR_MUST_USE hr_status hr_window_parted_frames(hr_window_computer *self, const hr_window_step *step,
                                              hr_step_state *state, hr_frame_parts **out,
                                              hr_error *err);
HR_MUST_USE hr_status hr_window_rank(hr_window_computer *self, const hr_window_step *step,
                                     hr_step_state *state, hr_vector *out, hr_error *err);
HR_MUST_USE hr_status hr_window_value(hr_window_computer *self, const hr_window_step *step,
                                      hr_step_state *state, hr_vector *out, hr_error *err);
HR_MUST_USE hr_status hr_window_aggregate(hr_window_computer *self, const hr_window_step *step,
                                          hr_step_state *state, hr_vector *out, hr_error *err);
HR_MUST_USE hr_status hr_window_holistic(hr_window_computer *self, const hr_window_step *step,
                                         hr_step_state *state, hr_vector *out, hr_error *err);

// The number of lag, lead, ntile or nth_value for a row of the page. False if it is null.
static inline bool hr_window_number(const hr_window_computer *self, const hr_window_step *step,
                                    uint32_t row, int64_t *out) {
    const hr_vector *numbers = step->number != HR_NO_COLUMN ? &self->columns[step->number] : NULL;
    *out = hr_window_clamp_offset(numbers != NULL ? ((const int64_t *)numbers->data)[row]
                                                  : step->call->number);
    return numbers == NULL || hr_vector_is_valid(numbers, row);
}
