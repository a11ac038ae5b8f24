// value.c: the functions that give the value of another row.
#include <string.h>

#include "base/checkpoint.h"
#include "exec/window/fetch.h"
#include "exec/window/sorted_frame.h"

// For each row of the page, the position of the row to read; or -1 if it has none.
typedef struct {
    int64_t positions[HR_CHUNK_ROWS];
    uint8_t found[HR_CHUNK_ROWS / 8];
    bool all_found;
} targets;

static void shift_targets(const hr_window_computer *self, int64_t offset, targets *out) {
    const int64_t shift = self->page->first + offset;
    for (uint32_t i = 0; i < self->partition_count; i++) {
        const hr_span partition = self->partitions[i];
        const hr_span rows = hr_page_rows(self->page, partition);
        const int64_t begin = HR_MIN(HR_MAX(partition.begin - shift, rows.begin), rows.end);
        const int64_t end = HR_MAX(HR_MIN(partition.end - shift, rows.end), begin);
        for (int64_t row = rows.begin; row < begin; row++) {
            out->positions[row] = -1;
            hr_bit_clear(out->found, (size_t)row);
        }
        for (int64_t row = begin; row < end; row++) {
            out->positions[row] = row + shift;
        }
        for (int64_t row = end; row < rows.end; row++) {
            out->positions[row] = -1;
            hr_bit_clear(out->found, (size_t)row);
        }
        out->all_found &= end - begin == rows.end - rows.begin;
    }
}

// Looks for the targets of a page, one row at a time.
typedef struct {
    hr_window_computer *computer;
    const hr_window_step *step;
    hr_step_state *state;
    hr_error *err;
} search;

// Moves a cursor towards the position `goal`, but stops at the value that has `rank`.
static hr_status advance(const search *job, hr_value_cursor *cursor, int64_t goal, int64_t rank) {
    hr_page_reader *reader = &job->computer->reader;
    const bool goes_back = goal < cursor->position;
    while (cursor->position != goal) {
        const hr_page *page = hr_page_list_page_at(reader->page_list, cursor->position - goes_back);
        const int64_t start = cursor->position;
        const int64_t stop =
            goes_back ? HR_MAX(goal, page->first) : HR_MIN(goal, hr_page_end(page));
        const hr_vector *values = NULL;
        HR_TRY(hr_page_list_read(reader, page, &values, job->err));
        values += job->step->arguments[0];
        while (cursor->position != stop) {
            const bool is_valid =
                hr_vector_is_valid(values, (uint32_t)(cursor->position - goes_back - page->first));
            if (goes_back) {
                cursor->position--;
                cursor->rank -= is_valid;
            }
            if (is_valid && cursor->rank == rank) {
                return HR_OK;
            }
            if (!goes_back) {
                cursor->position++;
                cursor->rank += is_valid;
            }
        }
        HR_TRY(hr_checkpoint((size_t)(goes_back ? start - stop : stop - start), job->err));
    }
    return HR_OK;
}

// Sets *out to the row of one part that has *skipped values before it, or after it. If there is
// none, takes the part's values from *skipped. A cursor moves only as far as the frame does.
static hr_status pick_in_part(const search *job, int part, hr_span span, bool from_end,
                              int64_t *skipped, int64_t *out) {
    hr_span ranks = span;
    hr_value_cursor *begin = &job->state->cursors[part].begin;
    hr_value_cursor *end = &job->state->cursors[part].end;
    hr_value_cursor *taken = &job->state->cursors[part].taken;
    if (job->step->call->ignores_nulls && span.begin < span.end) {
        HR_TRY(advance(job, begin, span.begin, INT64_MAX));
        HR_TRY(advance(job, end, span.end, INT64_MAX));
        ranks = (hr_span){begin->rank, end->rank};
    }
    if (*skipped >= ranks.end - ranks.begin) {
        *skipped -= ranks.end - ranks.begin;
        return HR_OK;
    }
    *out = from_end ? ranks.end - 1 - *skipped : ranks.begin + *skipped;
    if (job->step->call->ignores_nulls) {
        HR_TRY(advance(job, taken, *out < taken->rank ? span.begin : span.end, *out));
        *out = taken->position;
    }
    return HR_OK;
}

static hr_status pick_in_frame(const search *job, const hr_frame_parts *frame, int64_t skipped,
                               int64_t *out) {
    const bool from_end = job->step->call->function == HR_WINDOW_LAST_VALUE;
    for (int i = 0; i < HR_FRAME_PARTS && *out < 0 && skipped >= 0; i++) {
        const int part = from_end ? HR_FRAME_PARTS - 1 - i : i;
        HR_TRY(pick_in_part(job, part, frame->parts[part], from_end, &skipped, out));
    }
    return HR_OK;
}

// The rows before and after the current one are two parts of its partition.
static hr_status pick_by_shift(const search *job, hr_span partition, int64_t position,
                               int64_t shift, int64_t *out) {
    if (shift == 0) {
        *out = position;
        return HR_OK;
    }
    int64_t skipped = (shift < 0 ? -shift : shift) - 1;
    return shift < 0
               ? pick_in_part(job, 0, (hr_span){partition.begin, position}, true, &skipped, out)
               : pick_in_part(job, 2, (hr_span){position + 1, partition.end}, false, &skipped, out);
}

static bool shifts(const hr_window_call *call) {
    return call->function == HR_WINDOW_LAG || call->function == HR_WINDOW_LEAD;
}

// `number` is a shift, or else the rows to skip.
static hr_status pick_in_order(const search *job, const hr_frame_parts *frame, uint32_t row,
                               int64_t number, int64_t *out) {
    HR_TRY(hr_sorted_frame_move(job->computer, job->step, job->state, frame, job->err));
    const hr_rank_tree *rows = &job->state->sorted->rows;
    int64_t rank = job->step->call->function == HR_WINDOW_LAST_VALUE ? rows->count - 1 : number;
    if (shifts(job->step->call)) {
        hr_standing own;
        HR_TRY(hr_sorted_frame_standing(job->state->sorted, job->computer, row, &own, job->err));
        rank = own.rank + number - (number > 0 && !own.is_among);
    }
    *out = rank >= 0 && rank < rows->count ? hr_rank_tree_at(rows, rank).position : -1;
    return HR_OK;
}

static void start_cursors(hr_step_state *state, int64_t position) {
    for (int i = 0; !state->has_cursors && i < HR_FRAME_PARTS; i++) {
        state->cursors[i].begin = state->cursors[i].end = state->cursors[i].taken =
            (hr_value_cursor){position, 0};
    }
    state->has_cursors = true;
}

static hr_status search_targets(const search *job, targets *out) {
    hr_window_computer *self = job->computer;
    const hr_window_step *step = job->step;
    const hr_window_function function = step->call->function;
    hr_frame_parts *frames = NULL;
    HR_TRY(hr_window_parted_frames(self, step, job->state, &frames, job->err));
    start_cursors(job->state, self->page->first);
    for (uint32_t row = 0; row < self->page->row_count; row++) {
        int64_t *target = &out->positions[row];
        int64_t number = 0;
        const bool has_number = hr_window_number(self, step, row, &number);
        number = function == HR_WINDOW_LAG ? -number : number - (function == HR_WINDOW_NTH_VALUE);
        *target = -1;
        if (has_number && step->sorts_frame) {
            HR_TRY(pick_in_order(job, &frames[row], row, number, target));
        } else if (has_number && shifts(step->call)) { // Its frame is its partition.
            HR_TRY(
                pick_by_shift(job, frames[row].parts[0], self->page->first + row, number, target));
        } else if (has_number) {
            HR_TRY(pick_in_frame(job, &frames[row], number, target));
        }
        if (*target < 0) {
            hr_bit_clear(out->found, row);
            out->all_found = false;
        }
    }
    return HR_OK;
}

hr_status hr_window_value(hr_window_computer *self, const hr_window_step *step,
                          hr_step_state *state, hr_vector *out, hr_error *err) {
    const hr_window_call *call = step->call;
    targets wanted = {.all_found = true};
    memset(wanted.found, UINT8_MAX, sizeof wanted.found);
    if (shifts(call) && !call->number_varies && !call->ignores_nulls && !step->sorts_frame) {
        const int64_t offset = hr_window_clamp_offset(call->number);
        shift_targets(self, call->function == HR_WINDOW_LAG ? -offset : offset, &wanted);
    } else {
        HR_TRY(search_targets(&(search){self, step, state, err}, &wanted));
    }
    HR_TRY(hr_fetch_any(&self->reader, self->page, step->arguments[0], wanted.positions,
                        self->page->row_count, state->builder, &self->scratch, out, err));
    if (wanted.all_found) {
        return HR_OK;
    }
    const hr_vector *defaults = call->has_default ? &self->columns[step->arguments[1]] : NULL;
    HR_TRY(hr_fill_missing(call->call.type, wanted.found, defaults, &self->scratch, out, err));
    // A null offset gives null, and not the default.
    const uint8_t *has_number = call->number_varies ? self->columns[step->number].validity : NULL;
    return defaults != NULL && has_number != NULL
               ? hr_fill_missing(call->call.type, has_number, NULL, &self->scratch, out, err)
               : HR_OK;
}
