#include "exec/match/search.h"

#include <inttypes.h>

#include "base/checkpoint.h"
#include "exec/match/failures.h"
#include "exec/match/liveness.h"
#include "exec/match/path.h"

#define RETREATS_PER_ROW 16
#define TEST_WORK 64 // For checkpoints: a condition that is computed for one row.
#define KEY_HEAD_WORDS 2
// Most searches end sooner, and remembering their dead ends would cost more than it saves.
#define UNREMEMBERED_RETREATS 64

// How a row of the match was reached.
typedef struct {
    uint16_t state;
    uint16_t move; // Its place among those of the state before.
} step;

struct hr_search {
    hr_match_rows *rows;
    const hr_automaton *automaton;
    hr_liveness *liveness;
    const hr_live_page *page; // The one that was asked for last.
    int64_t next;             // The first row from which no match has been tried.
    int64_t end;
    uint32_t partition_index; // On some page: a guess at that of `next`.
    hr_row_match match;
    hr_buffer labels;

    // Only if some condition depends on the match so far.
    hr_path *path;
    uint64_t watched;
    hr_buffer steps;
    hr_failures failures;
    uint64_t era;         // Tells apart the failures of different page lists.
    int64_t last_failure; // No failure is known after this position.
};

static const hr_live_page no_page = {0};

static void release(void *context) {
    hr_search *self = context;
    hr_buffer_release(&self->labels);
    hr_buffer_release(&self->steps);
    hr_failures_release(&self->failures);
}

hr_status hr_search_open(hr_match_rows *rows, size_t memory_bytes, hr_arena *arena, hr_search **out,
                         hr_error *err) {
    const hr_recognition *recognition = rows->recognition;
    hr_search *self = *out = HR_NEW(arena, hr_search, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_search){.rows = rows,
                        .automaton = &recognition->automaton,
                        .labels = hr_buffer_make(arena->memory),
                        .steps = hr_buffer_make(arena->memory),
                        .failures = {.memory = arena->memory, .limit_bytes = memory_bytes}};
    HR_TRY(hr_arena_defer(arena, release, self, err));
    for (uint32_t i = 0; self->path == NULL && i < recognition->term_count; i++) {
        if (recognition->terms[i].dependent_readers != 0) {
            HR_TRY(hr_path_open(rows, &self->match, arena, &self->path, err));
            self->watched = hr_path_watched(self->path);
            self->failures.key_words = KEY_HEAD_WORDS + hr_path_context_words(self->path);
        }
    }
    return hr_liveness_open(rows, arena, &self->liveness, err);
}

void hr_search_begin(hr_search *self, hr_span span) {
    hr_liveness_forget(self->liveness);
    self->page = &no_page;
    self->next = span.begin;
    self->end = span.end;
    self->match = (hr_row_match){0};
    self->era++;
    self->last_failure = -1;
}

static inline hr_status turn_to(hr_search *self, int64_t position, hr_error *err) {
    return HR_LIKELY(position >= self->page->rows.begin && position < self->page->rows.end)
               ? HR_OK
               : hr_liveness_page(self->liveness, position, &self->page, err);
}

// `position` is on the page at hand.
static inline const uint64_t *live_at(const hr_search *self, int64_t position) {
    return self->page->states + ((position - self->page->rows.begin) * self->automaton->word_count);
}

// The first of the moves, from `first` on, whose target is live; or else their count.
static inline uint32_t find_move(const hr_moves *moves, uint32_t first, const uint64_t *live) {
    while (first < moves->count && !hr_states_have(live, moves->targets[first])) {
        first++;
    }
    return first;
}

static inline uint8_t label_of(const hr_pattern_state *state) {
    return state->variable | (state->is_excluded ? HR_LABEL_EXCLUDED : 0);
}

static const hr_moves *first_moves(const hr_search *self) {
    return &self->automaton->starts[self->match.begin == self->match.partition.begin];
}

// Where every live move leads to a match, the first of them is always right.
static hr_status walk(hr_search *self, bool *is_found, hr_error *err) {
    hr_row_match *match = &self->match;
    const hr_pattern_state *states = self->automaton->states;
    const size_t words = self->automaton->word_count;
    const hr_moves *moves = first_moves(self);
    for (bool goes_on = true; goes_on;) {
        const int64_t position = match->begin + match->length;
        HR_TRY(turn_to(self, position, err));
        const size_t room = (size_t)(HR_MIN(self->page->rows.end, match->partition.end) - position);
        self->labels.size = (size_t)match->length;
        uint8_t *labels = (uint8_t *)hr_buffer_reserve(&self->labels, room);
        if (labels == NULL) {
            return hr_buffer_check(&self->labels, err);
        }
        size_t count = 0;
        for (const uint64_t *live = live_at(self, position); count < room; live += words) {
            const uint32_t move = find_move(moves, 0, live);
            if (move == moves->count) {
                break;
            }
            const hr_pattern_state *state = &states[moves->targets[move]];
            labels[count++] = label_of(state);
            moves = &state->moves;
        }
        match->length += (int64_t)count;
        self->rows->step_count += count + 1;
        goes_on = count == room && match->begin + match->length < match->partition.end;
    }
    match->labels = (const uint8_t *)self->labels.data;
    *is_found = match->length > 0 || moves->accepts;
    return HR_OK;
}

static inline step last_step(const hr_search *self) {
    return ((const step *)self->steps.data)[self->match.length - 1];
}

// What decides whether a match can finish from the last row on. False if that cannot be told.
static bool make_key(const hr_search *self, uint64_t *key) {
    const uint16_t state = last_step(self).state;
    key[0] = self->era << 16 | state;
    key[1] = (uint64_t)(self->match.begin + self->match.length);
    return hr_path_context(self->path, self->automaton->states[state].later_variables,
                           key + KEY_HEAD_WORDS);
}

static hr_status make_room(hr_search *self, hr_error *err) {
    const size_t length = (size_t)self->match.length;
    if (length >= INT32_MAX) {
        return hr_fail_at(err, HR_UNSUPPORTED, self->rows->recognition->position,
                          "the match is too long for conditions that read its earlier rows: the "
                          "limit is %d rows",
                          INT32_MAX);
    }
    self->labels.size = length;
    self->steps.size = length * sizeof(step);
    if (hr_buffer_reserve(&self->labels, 1) == NULL) {
        return hr_buffer_check(&self->labels, err);
    }
    self->match.labels = (const uint8_t *)self->labels.data;
    return hr_buffer_reserve(&self->steps, sizeof(step)) != NULL
               ? HR_OK
               : hr_buffer_check(&self->steps, err);
}

static inline void drop_row(hr_search *self) {
    self->match.length--;
    hr_path_cut(self->path);
}

// Maps the next row to the state of `taken`, unless its condition fails or that is a dead end.
static inline hr_status try_step(hr_search *self, step taken, bool *holds, hr_error *err) {
    hr_row_match *match = &self->match;
    const hr_pattern_state *state = &self->automaton->states[taken.state];
    const size_t length = (size_t)match->length;
    if (HR_UNLIKELY(length >= self->labels.capacity || length >= INT32_MAX ||
                    (length + 1) * sizeof(step) > self->steps.capacity)) {
        HR_TRY(make_room(self, err));
    }
    ((step *)self->steps.data)[length] = taken;
    ((uint8_t *)self->labels.data)[length] = label_of(state);
    match->length++;
    self->rows->step_count++;
    HR_TRY((self->watched >> state->variable) & 1 ? hr_path_push(self->path, err) : HR_OK);
    uint64_t key[KEY_HEAD_WORDS + HR_PATH_CONTEXT_WORDS_MAX];
    int64_t until = 0;
    HR_TRY(hr_path_time_left(self->path, state, &until, err));
    const int64_t end = match->begin + match->length;
    *holds = end <= until && (end > self->last_failure || !make_key(self, key) ||
                              !hr_failures_have(&self->failures, key));
    if (*holds && self->rows->recognition->variables[state->variable].dependent != NULL) {
        HR_TRY(hr_path_test(self->path, holds, err));
        HR_TRY(hr_checkpoint(TEST_WORK, err));
    }
    if (!*holds) {
        drop_row(self);
    }
    return HR_OK;
}

static hr_status retreat(hr_search *self, int64_t retreat_count, hr_error *err) {
    const hr_row_match *match = &self->match;
    const int64_t limit = HR_SEARCH_RETREATS_BASE +
                          (RETREATS_PER_ROW * (match->partition.end - match->partition.begin));
    if (retreat_count > limit) {
        return hr_fail_at(err, HR_UNSUPPORTED, self->rows->recognition->position,
                          "the pattern can match in too many ways: a search from one row passed "
                          "its limit of %" PRId64 " steps back; let fewer variables accept the "
                          "same rows, or bound the repeats",
                          limit);
    }
    uint64_t key[KEY_HEAD_WORDS + HR_PATH_CONTEXT_WORDS_MAX];
    if (retreat_count > UNREMEMBERED_RETREATS && make_key(self, key)) {
        HR_TRY(hr_failures_add(&self->failures, key, err));
        self->last_failure = HR_MAX(self->last_failure, match->begin + match->length);
    }
    drop_row(self);
    return hr_checkpoint(TEST_WORK, err);
}

// Tries the live moves in order, depth first.
static hr_status backtrack(hr_search *self, bool *is_found, hr_error *err) {
    hr_row_match *match = &self->match;
    match->labels = (const uint8_t *)self->labels.data;
    hr_path_cut(self->path);
    const hr_moves *moves = first_moves(self);
    uint32_t move = 0;
    for (int64_t retreat_count = 0;;) {
        const int64_t position = match->begin + match->length;
        if (position == match->partition.end) { // Only a state that may end there is live there.
            *is_found = true;
            return HR_OK;
        }
        HR_TRY(turn_to(self, position, err));
        move = find_move(moves, move, live_at(self, position));
        if (move < moves->count) {
            const step taken = {moves->targets[move], (uint16_t)move};
            bool holds = false;
            HR_TRY(try_step(self, taken, &holds, err));
            moves = holds ? &self->automaton->states[taken.state].moves : moves;
            move = holds ? 0 : move + 1;
        } else if (moves->accepts || match->length == 0) {
            *is_found = moves->accepts;
            return HR_OK;
        } else {
            move = last_step(self).move + 1U;
            HR_TRY(retreat(self, ++retreat_count, err));
            moves = match->length > 0 ? &self->automaton->states[last_step(self).state].moves
                                      : first_moves(self);
        }
    }
}

// The first row from self->next on, which is on the page at hand, where a match may begin; or else
// the end of the page or the span.
static int64_t find_start(const hr_search *self) {
    const hr_automaton *automaton = self->automaton;
    const int64_t end = HR_MIN(self->page->rows.end, self->end);
    if (automaton->starts[0].accepts || automaton->starts[1].accepts) {
        return self->next;
    }
    const uint64_t *live = live_at(self, self->next);
    const size_t words = automaton->word_count;
    const size_t count = (size_t)(end - self->next) * words;
    size_t at = 0;
    if (words == 1) {
        for (const uint64_t starting = *automaton->starting;
             at < count && !(live[at] & starting);) {
            at++;
        }
        return self->next + (int64_t)at;
    }
    while (at < count && !(live[at] & automaton->starting[at % words])) {
        at++;
    }
    return self->next + (int64_t)(at / words);
}

static void enter_partition(hr_search *self) {
    const hr_live_page *page = self->page;
    uint32_t index = self->partition_index;
    if (index >= page->partition_count || page->partitions[index].begin > self->next) {
        index = 0;
    }
    while (page->partitions[index].end <= self->next) {
        index++;
    }
    self->partition_index = index;
    self->match.partition = page->partitions[index];
    self->match.number = 0;
    self->failures.added_count = 0;
}

// Sets where the search goes on after the match that it has found.
static hr_status skip(hr_search *self, hr_error *err) {
    const hr_recognition *recognition = self->rows->recognition;
    const hr_row_match *match = &self->match;
    int64_t skipped = match->length;
    if (match->length == 0 || recognition->skip == HR_SKIP_TO_NEXT_ROW) {
        skipped = 1;
    } else if (recognition->skip == HR_SKIP_TO_VARIABLE) {
        skipped = hr_term_row(&recognition->skip_target, match);
    }
    if (skipped <= 0) {
        return hr_fail_at(err, HR_INVALID_VALUE, recognition->position,
                          "AFTER MATCH SKIP TO %s failed: %s", recognition->skip_target.name,
                          skipped < 0 ? "a match has no such row"
                                      : "that is the first row of a match, which would be found "
                                        "again");
    }
    self->next = match->begin + skipped;
    return HR_OK;
}

hr_status hr_search_next(hr_search *self, const hr_row_match **out, hr_error *err) {
    hr_row_match *match = &self->match;
    *out = match;
    while (self->next < self->end) {
        HR_TRY(turn_to(self, self->next, err));
        self->next = find_start(self);
        if (self->next == HR_MIN(self->page->rows.end, self->end)) {
            continue;
        }
        if (self->next >= match->partition.end) {
            enter_partition(self);
        }
        match->begin = self->next;
        match->length = 0;
        match->number++;
        bool is_found = false;
        HR_TRY(self->path != NULL ? backtrack(self, &is_found, err) : walk(self, &is_found, err));
        HR_TRY(hr_checkpoint((size_t)match->length + 1, err));
        if (is_found) {
            return skip(self, err);
        }
        match->number--;
        self->next++;
    }
    *match = (hr_row_match){.begin = self->end};
    return HR_OK;
}
