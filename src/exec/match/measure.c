#include "exec/match/measure.h"

hr_status hr_measure_open(hr_measure *self, hr_match_rows *rows, const hr_match_term *term,
                          const uint32_t *inputs, hr_arena *arena, hr_error *err) {
    self->rows = rows;
    self->term = term;
    self->inputs = inputs;
    if (term->kind == HR_TERM_AGGREGATE) {
        return hr_match_fold_open(rows, term, inputs, arena, &self->fold, err);
    }
    return term->kind == HR_TERM_VALUE ? hr_builder_open_in(arena, term->type, &self->builder, err)
                                       : HR_OK;
}

void hr_measure_clear(hr_measure *self, bool keeps_match) {
    if (self->fold != NULL) {
        hr_match_fold_clear(self->fold, keeps_match);
    }
}

static int64_t count_seen(const hr_match_term *term, const hr_row_match *match) {
    if (term->variables == HR_ALL_VARIABLES) {
        return match->length;
    }
    int64_t count = 0;
    for (int64_t row = 0; row < match->length; row++) {
        count += hr_match_term_sees(term, hr_label_variable(match->labels[row]));
    }
    return count;
}

hr_status hr_measure_begin(hr_measure *self, const hr_row_match *match, hr_error *err) {
    const hr_match_term *term = self->term;
    if (self->fold != NULL) {
        HR_TRY(hr_match_fold_restart(self->fold, err));
        return term->is_final ? hr_match_fold_add(self->fold, match, 0, match->length, err) : HR_OK;
    }
    self->seen_count = term->is_final && term->kind == HR_TERM_COUNT ? count_seen(term, match) : 0;
    self->row = term->is_final && term->kind <= HR_TERM_CLASSIFIER ? hr_term_row(term, match) : -1;
    return HR_OK;
}

hr_status hr_measure_put(hr_measure *self, const hr_row_match *match, uint32_t at, hr_error *err) {
    switch (self->term->kind) {
    case HR_TERM_AGGREGATE:
        return hr_match_fold_ask(self->fold, &self->targets[at], err);
    case HR_TERM_COUNT:
        self->targets[at] = self->seen_count;
        return HR_OK;
    case HR_TERM_MATCH_NUMBER:
        self->targets[at] = match->number > 0 ? match->number : -1;
        return HR_OK;
    default:
        self->targets[at] = hr_term_target(self->term, match, self->row);
        return HR_OK;
    }
}

// The term sees one more row, so it may navigate to the next of those that it sees.
static void see_row(hr_measure *self, const hr_row_match *match, int64_t row) {
    const hr_match_term *term = self->term;
    const int64_t place = self->seen_count++;
    if (term->from_first) {
        self->row = place == term->offset ? row : self->row;
    } else if (place >= term->offset) {
        do {
            self->row++;
        } while (!hr_match_term_sees(term, hr_label_variable(match->labels[self->row])));
    }
}

hr_status hr_measure_run(hr_measure *self, const hr_row_match *match, hr_span rows, uint32_t at,
                         hr_error *err) {
    const hr_match_term *term = self->term;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const uint8_t label = match->labels[row];
        if (!term->is_final && hr_match_term_sees(term, hr_label_variable(label))) {
            if (self->fold != NULL) {
                HR_TRY(hr_match_fold_add(self->fold, match, row, row + 1, err));
            } else {
                see_row(self, match, row);
            }
        }
        HR_TRY(label & HR_LABEL_EXCLUDED ? HR_OK : hr_measure_put(self, match, at++, err));
    }
    return HR_OK;
}

hr_status hr_measure_finish(hr_measure *self, uint32_t count, hr_arena *arena, hr_vector *out,
                            hr_error *err) {
    if (self->fold == NULL) {
        return hr_term_values(self->rows, self->term, self->inputs, self->targets, count,
                              self->builder, arena, out, err);
    }
    const hr_vector *results = NULL;
    HR_TRY(hr_match_fold_results(self->fold, &results, err));
    uint32_t index[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        index[i] = (uint32_t)self->targets[i];
    }
    return hr_vector_gather(results, (hr_rows){index, count}, arena, out, err);
}
