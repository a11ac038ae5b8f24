#include "exec/match/path.h"

#include "exec/match/deadline.h"
#include "exec/match/fold.h"

#define NO_CONTEXT UINT32_MAX

// The rows of the match that are mapped to some variables.
typedef struct {
    uint64_t variables;
    hr_buffer rows; // Of uint32_t. Not kept for the set of all variables.
} row_set;

typedef struct {
    const hr_match_term *term;
    uint32_t index; // Among all the terms.
    const row_set *set;
    uint32_t context_words; // Or NO_CONTEXT.
    int64_t target;
    hr_match_fold *fold;
    int64_t folded; // The rows of the match that the fold has seen; or -1, if it must start again.
} path_term;

typedef struct {
    const hr_deadline *deadline;
    const path_term *origin;
    hr_deadline_watch watch;
} path_deadline;

struct hr_path {
    hr_match_rows *rows;
    const hr_row_match *match;
    hr_arena scratch; // For one test.
    row_set *sets;
    uint32_t set_count;
    path_term *terms;
    uint32_t term_count;
    uint32_t context_words;
    bool has_folds;
    path_deadline *deadlines;
    hr_builder **builders;
    hr_vector *values;
};

static void release(void *context) {
    hr_path *self = context;
    hr_arena_release(&self->scratch);
    for (uint32_t i = 0; i < self->set_count; i++) {
        hr_buffer_release(&self->sets[i].rows);
    }
}

// NULL for the set of all variables.
static const row_set *find_set(hr_path *self, const hr_match_term *term) {
    if (term->variables == HR_ALL_VARIABLES || term->kind == HR_TERM_AGGREGATE) {
        return NULL;
    }
    uint32_t index = 0;
    while (index < self->set_count && self->sets[index].variables != term->variables) {
        index++;
    }
    if (index == self->set_count) {
        self->sets[self->set_count++] =
            (row_set){term->variables, hr_buffer_make(self->scratch.memory)};
    }
    return &self->sets[index];
}

// How many words say all that the rows so far can ever give to the term.
static int64_t count_context(const hr_match_term *term) {
    const bool sees_all = term->variables == HR_ALL_VARIABLES;
    if (term->kind == HR_TERM_AGGREGATE) {
        return NO_CONTEXT;
    }
    if (term->kind == HR_TERM_CLASSIFIER && term->shift != 0) {
        return sees_all && !term->from_first ? term->offset + HR_MAX(-term->shift, 0) : NO_CONTEXT;
    }
    if (term->kind > HR_TERM_CLASSIFIER || term->from_first) {
        return 1;
    }
    return term->offset + !sees_all; // The row on trial will be the last of all.
}

static hr_status add_term(hr_path *self, uint32_t index, hr_arena *arena, hr_error *err) {
    const hr_match_term *term = &self->rows->recognition->terms[index];
    const int64_t words = count_context(term);
    const bool fits = words <= HR_PATH_CONTEXT_WORDS_MAX - self->context_words;
    path_term *own = &self->terms[self->term_count++];
    *own = (path_term){.term = term,
                       .index = index,
                       .set = find_set(self, term),
                       .context_words = fits ? (uint32_t)words : NO_CONTEXT,
                       .folded = -1};
    for (uint32_t i = 0; i < self->rows->recognition->deadline_count; i++) {
        const hr_deadline *deadline = &self->rows->recognition->deadlines[i];
        if (deadline->term == index) {
            self->deadlines[i] = (path_deadline){deadline, own, hr_no_origin};
        }
    }
    self->context_words += fits ? (uint32_t)words : 0;
    self->has_folds |= term->kind == HR_TERM_AGGREGATE;
    return term->kind == HR_TERM_AGGREGATE
               ? hr_match_fold_open(self->rows, term, self->rows->inputs, arena, &own->fold, err)
               : HR_OK;
}

hr_status hr_path_open(hr_match_rows *rows, const hr_row_match *match, hr_arena *arena,
                       hr_path **out, hr_error *err) {
    const hr_recognition *recognition = rows->recognition;
    hr_path *self = *out = HR_NEW(arena, hr_path, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_path){.rows = rows,
                      .match = match,
                      .scratch = hr_arena_make(arena->memory),
                      .sets = HR_NEW(arena, row_set, recognition->term_count, err),
                      .terms = HR_NEW(arena, path_term, recognition->term_count, err),
                      .deadlines = HR_NEW(arena, path_deadline, recognition->deadline_count, err),
                      .values = HR_NEW(arena, hr_vector, recognition->term_count, err)};
    if (self->sets == NULL || self->terms == NULL || self->deadlines == NULL ||
        self->values == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_arena_defer(arena, release, self, err));
    for (uint32_t i = 0; i < recognition->term_count; i++) {
        HR_TRY(recognition->terms[i].dependent_readers != 0 ? add_term(self, i, arena, err)
                                                            : HR_OK);
    }
    return hr_term_builders_open(recognition, arena, &self->builders, err);
}

uint64_t hr_path_watched(const hr_path *self) {
    uint64_t variables = 0;
    for (uint32_t i = 0; i < self->set_count; i++) {
        variables |= self->sets[i].variables;
    }
    return variables;
}

static uint32_t last_variable(const hr_path *self) {
    return hr_label_variable(self->match->labels[self->match->length - 1]);
}

static int64_t count_rows(const hr_path *self, const row_set *set) {
    return set != NULL ? (int64_t)(set->rows.size / sizeof(uint32_t)) : self->match->length;
}

// The row of the match that has this place in the set; or -1.
static int64_t row_at(const hr_path *self, const row_set *set, int64_t place) {
    if (place < 0 || place >= count_rows(self, set)) {
        return -1;
    }
    return set != NULL ? ((const uint32_t *)set->rows.data)[place] : place;
}

hr_status hr_path_push(hr_path *self, hr_error *err) {
    const uint32_t row = (uint32_t)(self->match->length - 1);
    for (uint32_t i = 0; i < self->set_count; i++) {
        row_set *set = &self->sets[i];
        if ((set->variables >> last_variable(self)) & 1) {
            hr_buffer_append(&set->rows, &row, sizeof row);
            HR_TRY(hr_buffer_check(&set->rows, err));
        }
    }
    return HR_OK;
}

void hr_path_cut(hr_path *self) {
    const int64_t length = self->match->length;
    for (uint32_t i = 0; i < self->set_count; i++) {
        row_set *set = &self->sets[i];
        while (row_at(self, set, count_rows(self, set) - 1) >= length) {
            set->rows.size -= sizeof(uint32_t);
        }
    }
    for (uint32_t i = 0; length == 0 && i < self->rows->recognition->deadline_count; i++) {
        self->deadlines[i].watch = hr_no_origin; // The next match may be on another page list.
    }
    for (uint32_t i = 0; self->has_folds && i < self->term_count; i++) {
        path_term *own = &self->terms[i];
        own->folded = own->folded > length || length == 0 ? -1 : own->folded;
    }
}

// A state cannot give a row back, so it starts again once the match has lost one that it has.
static hr_status fold_path(const hr_path *self, path_term *own, hr_vector *out, hr_error *err) {
    const hr_row_match *match = self->match;
    hr_match_fold_clear(own->fold, own->folded >= 0);
    HR_TRY(own->folded < 0 ? hr_match_fold_restart(own->fold, err) : HR_OK);
    const int64_t first = HR_MAX(own->folded, 0);
    // A last row that the term does not see is left for later, so that its loss costs nothing.
    own->folded = match->length - !hr_match_term_sees(own->term, last_variable(self));
    HR_TRY(hr_match_fold_add(own->fold, match, first, own->folded, err));
    HR_TRY(hr_match_fold_ask(own->fold, &own->target, err));
    const hr_vector *results = NULL;
    HR_TRY(hr_match_fold_results(own->fold, &results, err));
    *out = *results;
    return HR_OK;
}

static int64_t find_target(const hr_path *self, const path_term *own) {
    const hr_match_term *term = own->term;
    const int64_t count = count_rows(self, own->set);
    if (term->kind > HR_TERM_CLASSIFIER) {
        return term->kind == HR_TERM_COUNT ? count : self->match->number;
    }
    const int64_t place = term->from_first ? term->offset : count - 1 - term->offset;
    return hr_term_target(term, self->match, row_at(self, own->set, place));
}

// Whether a row of `state` must meet the deadline: for its own variable, or for a later one that
// the match cannot do without, and that will count from the same row.
static bool must_meet(const path_deadline *own, const hr_pattern_state *state) {
    const hr_match_term *term = own->origin->term;
    if ((own->deadline->variables >> state->variable) & 1) {
        return true;
    }
    return (own->deadline->variables & state->required_variables) != 0 &&
           ((term->variables & state->later_variables) == 0 ||
            (term->variables == HR_ALL_VARIABLES && term->from_first && term->offset == 0));
}

hr_status hr_path_time_left(hr_path *self, const hr_pattern_state *state, int64_t *until,
                            hr_error *err) {
    const hr_row_match *match = self->match;
    const hr_span rest = {match->begin + match->length - 1, match->partition.end};
    *until = rest.end;
    for (uint32_t i = 0; i < self->rows->recognition->deadline_count; i++) {
        path_deadline *own = &self->deadlines[i];
        if (!must_meet(own, state)) {
            continue;
        }
        const int64_t origin = find_target(self, own->origin);
        if (origin < 0) {
            *until = 0;
            break;
        }
        hr_deadline_watch *watch = &own->watch;
        if (origin != watch->origin ||
            (rest.begin >= watch->met_before && rest.begin < watch->missed_from)) {
            HR_TRY(hr_deadline_look(watch, self->rows, own->deadline, origin, rest, err));
        }
        *until = HR_MIN(*until, HR_MIN(watch->met_before, watch->missed_from));
    }
    return HR_OK;
}

hr_status hr_path_test(hr_path *self, bool *holds, hr_error *err) {
    hr_match_rows *rows = self->rows;
    const uint32_t variable = last_variable(self);
    hr_arena_reset(&self->scratch);
    for (uint32_t i = 0; i < self->term_count; i++) {
        path_term *own = &self->terms[i];
        hr_vector *value = &self->values[own->index];
        if (!((own->term->dependent_readers >> variable) & 1)) {
            continue;
        }
        if (own->fold != NULL) {
            HR_TRY(fold_path(self, own, value, err));
        } else {
            own->target = find_target(self, own);
            HR_TRY(hr_term_values(rows, own->term, rows->inputs, &own->target, 1,
                                  self->builders[own->index], &self->scratch, value, err));
        }
    }
    const hr_chunk chunk = {self->values, rows->recognition->term_count, 1, hr_rows_all(1)};
    hr_rows kept;
    hr_evaluator_reset(rows->evaluator);
    HR_TRY(hr_evaluate_filter(rows->evaluator, rows->recognition->variables[variable].dependent,
                              &chunk, &kept, err));
    *holds = kept.count > 0;
    return HR_OK;
}

uint32_t hr_path_context_words(const hr_path *self) {
    return self->context_words;
}

static uint64_t context_word(const hr_path *self, const path_term *own, uint32_t word) {
    const hr_match_term *term = own->term;
    if (term->kind > HR_TERM_CLASSIFIER) {
        return (uint64_t)find_target(self, own);
    }
    const int64_t count = count_rows(self, own->set);
    const int64_t row = row_at(self, own->set, term->from_first ? term->offset : count - 1 - word);
    if (row < 0) {
        return (uint64_t)(-1 - count);
    }
    return term->kind == HR_TERM_CLASSIFIER ? hr_label_variable(self->match->labels[row])
                                            : (uint64_t)(self->match->begin + row);
}

bool hr_path_context(const hr_path *self, uint64_t later, uint64_t *words) {
    for (uint32_t i = 0; i < self->term_count; i++) {
        const path_term *own = &self->terms[i];
        const bool is_read = (own->term->dependent_readers & later) != 0;
        if (own->context_words == NO_CONTEXT && is_read) {
            return false;
        }
        for (uint32_t j = 0; own->context_words != NO_CONTEXT && j < own->context_words; j++) {
            *words++ = is_read ? context_word(self, own, j) : 0;
        }
    }
    return true;
}
