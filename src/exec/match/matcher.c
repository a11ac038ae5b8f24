#include "exec/match/matcher.h"

#include "base/checkpoint.h"
#include "exec/match/measure.h"
#include "exec/match/search.h"

struct hr_matcher {
    const hr_window_layout *layout;
    const hr_recognition *recognition;
    hr_arena arena;
    hr_arena scratch; // For one chunk.
    hr_match_rows rows;
    hr_search *search;
    hr_measure *measures;
    uint32_t measure_count;
    hr_builder **builders; // For the columns that are passed on.
    hr_vector *columns;
    hr_chunk result;

    int64_t end;               // Of the rows to search.
    int64_t covered;           // The rows before it are in a match, or were given as unmatched.
    const hr_row_match *found; // A match that has yet to be taken up; or NULL.
    hr_row_match unmatched;
    const hr_row_match *match; // The one at hand, which may stand for an unmatched row; or NULL.
    int64_t done;              // Its rows that have been gone through.
    bool has_ended;

    uint32_t count; // Of the rows of the chunk.
    int64_t positions[HR_CHUNK_ROWS];
};

static hr_status prepare(hr_matcher *self, hr_error *err) {
    const hr_window_layout *layout = self->layout;
    const hr_exec_context *context = layout->context;
    hr_arena *arena = &self->arena;
    self->measures = HR_NEW(arena, hr_measure, self->measure_count, err);
    self->builders = HR_NEW(arena, hr_builder *, layout->output_count, err);
    self->columns = HR_NEW(arena, hr_vector, layout->output_count + layout->plan->call_count, err);
    if (self->measures == NULL || self->builders == NULL || self->columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_evaluator_open(context->memory, &self->rows.evaluator, err));
    for (uint32_t i = 0; i < layout->output_count; i++) {
        HR_TRY(hr_builder_open_in(arena, layout->values[layout->outputs[i]]->type,
                                  &self->builders[i], err));
    }
    for (uint32_t i = 0; i < self->measure_count; i++) {
        const hr_window_step *step = &layout->steps[i + 1];
        HR_TRY(hr_measure_open(&self->measures[i], &self->rows, step->call->term, step->arguments,
                               arena, err));
    }
    // The pages have the other half.
    const size_t share =
        hr_grant_scale(context->memory, hr_window_own_bytes(context) / 2 / context->lane_count);
    return hr_search_open(&self->rows, share, arena, &self->search, err);
}

hr_status hr_matcher_open(const hr_window_layout *layout, hr_matcher **out, hr_error *err) {
    hr_memory *memory = layout->context->memory;
    hr_matcher *self = *out = hr_alloc_zeroed(memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->layout = layout;
    self->recognition = layout->plan->calls->recognition;
    self->arena = self->scratch = hr_arena_make(memory);
    self->rows = (hr_match_rows){.recognition = self->recognition,
                                 .inputs = layout->steps->arguments,
                                 .marks_column = layout->carried_count,
                                 .reader.memory = memory};
    self->measure_count = layout->plan->call_count - 1;
    self->has_ended = true;
    const hr_status status = prepare(self, err);
    if (status != HR_OK) {
        hr_matcher_close(self);
        *out = NULL;
    }
    return status;
}

void hr_matcher_close(hr_matcher *self) {
    if (self == NULL) {
        return;
    }
    hr_page_reader_clear(&self->rows.reader);
    hr_evaluator_close(self->rows.evaluator);
    hr_arena_release(&self->scratch);
    hr_arena_release(&self->arena);
    hr_free(self->rows.reader.memory, self, sizeof *self);
}

void hr_matcher_begin(hr_matcher *self, const hr_page_list *page_list, size_t first, size_t end) {
    const hr_page *pages = hr_page_list_items(page_list);
    const hr_page_groups *starts = &pages[first].partitions;
    self->covered =
        starts->start_count > 0 ? pages[first].first + starts->first_start : starts->reach.end;
    self->end = pages[end - 1].partitions.reach.end;
    self->found = self->match = NULL;
    self->has_ended = false;
    hr_page_reader_clear(&self->rows.reader);
    self->rows.reader.page_list = page_list;
    hr_search_begin(self->search, (hr_span){self->covered, self->end});
}

// Takes up the next match or unmatched row, if there is one.
static hr_status take_up(hr_matcher *self, hr_error *err) {
    if (self->found == NULL) {
        HR_TRY(hr_search_next(self->search, &self->found, err));
    }
    const hr_row_match *found = self->found;
    self->done = 0;
    if (self->recognition->rows == HR_ALL_ROWS_AND_UNMATCHED && self->covered < found->begin) {
        self->unmatched.begin = self->covered++;
        self->match = &self->unmatched;
    } else if (found->begin == self->end) {
        self->has_ended = true;
    } else {
        const bool is_omitted =
            found->length == 0 && self->recognition->rows == HR_ALL_ROWS_BUT_EMPTY;
        self->covered = HR_MAX(self->covered, found->begin + HR_MAX(found->length, 1));
        self->match = is_omitted ? NULL : found;
        self->found = NULL;
    }
    return HR_OK;
}

// Adds as many rows of the match at hand as there is room for, which is at least one.
static hr_status add_rows(hr_matcher *self, hr_error *err) {
    const hr_row_match *match = self->match;
    const bool is_one_row = self->recognition->rows == HR_ONE_ROW || match->length == 0;
    const hr_span rows = {self->done,
                          HR_MIN(match->length, self->done + (HR_CHUNK_ROWS - self->count))};
    for (uint32_t i = 0; i < self->measure_count; i++) {
        hr_measure *measure = &self->measures[i];
        HR_TRY(self->done == 0 ? hr_measure_begin(measure, match, err) : HR_OK);
        HR_TRY(is_one_row ? hr_measure_put(measure, match, self->count, err)
                          : hr_measure_run(measure, match, rows, self->count, err));
    }
    if (is_one_row) {
        self->positions[self->count++] = match->begin;
        self->match = NULL;
        return HR_OK;
    }
    for (int64_t row = rows.begin; row < rows.end; row++) {
        self->positions[self->count] = match->begin + row;
        self->count += !(match->labels[row] & HR_LABEL_EXCLUDED);
    }
    self->done = rows.end;
    self->match = rows.end < match->length ? match : NULL;
    return hr_checkpoint((size_t)(rows.end - rows.begin) * (self->measure_count + 1), err);
}

// A chunk has only matches that begin on one page, so that most values need no copy, and no page is
// read from disk again for each column. A match that is carried over from the chunk before has it
// alone, so that the states of aggregates can be freed after it.
static hr_status fill_chunk(hr_matcher *self, hr_error *err) {
    const bool is_carried = self->match != NULL && self->done > 0;
    for (uint32_t i = 0; i < self->measure_count; i++) {
        hr_measure_clear(&self->measures[i], is_carried);
    }
    self->count = 0;
    int64_t page_end = is_carried ? 0 : -1;
    while (self->count < HR_CHUNK_ROWS && !self->has_ended) {
        if (self->match == NULL) {
            HR_TRY(take_up(self, err));
            continue;
        }
        if (page_end < 0) {
            page_end =
                hr_page_end(hr_page_list_page_at(self->rows.reader.page_list, self->match->begin));
        }
        if (self->done == 0 && self->match->begin >= page_end) {
            break;
        }
        HR_TRY(add_rows(self, err));
    }
    return HR_OK;
}

hr_status hr_matcher_next(hr_matcher *self, const hr_chunk **out, hr_error *err) {
    static const uint8_t is_recognized = 1;
    const hr_window_layout *layout = self->layout;
    *out = NULL;
    do {
        if (self->has_ended) {
            return HR_OK;
        }
        HR_TRY(fill_chunk(self, err));
    } while (self->count == 0);
    hr_arena_reset(&self->scratch);
    hr_vector *column = self->columns;
    for (uint32_t i = 0; i < layout->output_count; i++) {
        HR_TRY(hr_fetch(&self->rows.reader, layout->outputs[i],
                        layout->values[layout->outputs[i]]->type, self->positions, self->count,
                        self->builders[i], &self->scratch, column++, err));
    }
    *column++ = (hr_vector){.storage = HR_STORAGE_BOOL,
                            .encoding = HR_CONSTANT,
                            .length = self->count,
                            .data = &is_recognized};
    for (uint32_t i = 0; i < self->measure_count; i++) {
        HR_TRY(hr_measure_finish(&self->measures[i], self->count, &self->scratch, column++, err));
    }
    self->result = (hr_chunk){self->columns, (uint32_t)(column - self->columns), self->count,
                              hr_rows_all(self->count)};
    *out = &self->result;
    return HR_OK;
}
