#include "exec/match/liveness.h"

#include <string.h>

#include "base/checkpoint.h"

// So that matches which overlap at the end of a page do not have it computed again for each.
#define KEPT_PAGES 4

struct hr_liveness {
    hr_match_rows *rows;
    const hr_automaton *automaton;
    hr_arena *arena;
    hr_arena scratch; // For one page.
    hr_builder **builders;
    hr_vector *terms;
    hr_live_page kept[KEPT_PAGES]; // By the page's index. Each gets its memory at first use.
    // The states of the first row of some pages in a row, which one partition reaches into.
    hr_buffer heads;
    size_t first_head;
    size_t end_head;
};

static void release(void *context) {
    hr_liveness *self = context;
    hr_arena_release(&self->scratch);
    hr_buffer_release(&self->heads);
}

hr_status hr_liveness_open(hr_match_rows *rows, hr_arena *arena, hr_liveness **out, hr_error *err) {
    hr_liveness *self = *out = HR_NEW(arena, hr_liveness, 1, err);
    hr_vector *terms = HR_NEW(arena, hr_vector, rows->recognition->term_count, err);
    if (self == NULL || terms == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_liveness){.rows = rows,
                          .automaton = &rows->recognition->automaton,
                          .arena = arena,
                          .scratch = hr_arena_make(arena->memory),
                          .terms = terms,
                          .heads = hr_buffer_make(arena->memory)};
    HR_TRY(hr_arena_defer(arena, release, self, err));
    return hr_term_builders_open(rows->recognition, arena, &self->builders, err);
}

void hr_liveness_forget(hr_liveness *self) {
    for (size_t i = 0; i < KEPT_PAGES; i++) {
        self->kept[i].rows = (hr_span){0};
    }
    self->first_head = self->end_head = 0;
}

static uint32_t count_rows(const hr_live_page *live) {
    return (uint32_t)(live->rows.end - live->rows.begin);
}

static hr_status fetch_nearby(hr_liveness *self, const hr_live_page *live, uint32_t index,
                              hr_error *err) {
    const hr_match_term *term = &self->rows->recognition->terms[index];
    int64_t positions[HR_CHUNK_ROWS];
    const hr_span *partition = live->partitions;
    for (int64_t at = live->rows.begin; at < live->rows.end; partition++) {
        for (const int64_t end = HR_MIN(partition->end, live->rows.end); at < end; at++) {
            const int64_t target = at + term->shift;
            positions[at - live->rows.begin] =
                target >= partition->begin && target < partition->end ? target : -1;
        }
    }
    return hr_term_values(self->rows, term, self->rows->inputs, positions, count_rows(live),
                          self->builders[index], &self->scratch, &self->terms[index], err);
}

// Sets a byte for each row, to whether it meets those conditions of a variable that are known here.
static hr_status test_rows(hr_liveness *self, const hr_vector *columns,
                           const hr_pattern_variable *variable, uint32_t count, uint8_t *meets,
                           hr_error *err) {
    if (variable->own_input == HR_NO_COLUMN) {
        memset(meets, 1, count);
    } else {
        hr_vector own;
        HR_TRY(hr_vector_flatten(&columns[self->rows->inputs[variable->own_input]],
                                 hr_rows_all(count), &self->scratch, &own, err));
        memcpy(meets, own.data, count);
        for (uint32_t i = 0; own.validity != NULL && i < count; i++) {
            meets[i] &= hr_bit_get(own.validity, i);
        }
    }
    if (variable->nearby == NULL) {
        return HR_OK;
    }
    uint32_t index[HR_CHUNK_ROWS];
    const uint32_t kept = hr_flags_to_index(meets, count, index);
    if (kept == 0) {
        return HR_OK;
    }
    const hr_chunk chunk = {self->terms, self->rows->recognition->term_count, count,
                            (hr_rows){kept < count ? index : NULL, kept}};
    hr_mask mask;
    hr_evaluator_reset(self->rows->evaluator);
    HR_TRY(hr_evaluate_mask(self->rows->evaluator, variable->nearby, &chunk, &mask, err));
    hr_mask_to_bytes(&mask, hr_rows_all(count), meets);
    return HR_OK;
}

// Gives each row the states of the variables that it meets.
static hr_status mark_states(hr_liveness *self, const hr_vector *columns, const hr_live_page *live,
                             hr_error *err) {
    const hr_recognition *recognition = self->rows->recognition;
    const size_t words = self->automaton->word_count;
    const uint32_t count = count_rows(live);
    for (uint32_t i = 0; i < recognition->term_count; i++) {
        HR_TRY(recognition->terms[i].nearby_readers != 0 ? fetch_nearby(self, live, i, err)
                                                         : HR_OK);
    }
    uint64_t *states = live->states;
    memset(states, 0, count * words * sizeof *states);
    for (uint32_t i = 0; i < recognition->variable_count; i++) {
        uint8_t meets[HR_CHUNK_ROWS];
        HR_TRY(test_rows(self, columns, &recognition->variables[i], count, meets, err));
        for (size_t word = 0; word < words; word++) {
            const uint64_t own = self->automaton->by_variable[(i * words) + word];
            if (words == 1) { // Without a stride, the loop is vectorised.
                for (uint32_t row = 0; row < count; row++) {
                    states[row] |= own & (0 - (uint64_t)meets[row]);
                }
            } else if (own != 0) {
                for (uint32_t row = 0; row < count; row++) {
                    states[(row * words) + word] |= own & (0 - (uint64_t)meets[row]);
                }
            }
        }
    }
    return HR_OK;
}

// These keep, of the states of `count` rows of one partition, those that are live. `after` has the
// live states of the next row, or is NULL if the partition ends.

static void pass_back_word(const hr_automaton *automaton, uint64_t *states, uint32_t count,
                           const uint64_t *after) {
    uint64_t(*const sources)[256] = automaton->sources_by_byte;
    const uint64_t accepting = *automaton->accepting[0];
    const bool is_one_byte = automaton->state_count <= 8;
    uint64_t live = after != NULL ? *after : (states[--count] &= *automaton->accepting[1]);
    while (count-- > 0) {
        uint64_t allowed = accepting | sources[0][live & UINT8_MAX];
        for (size_t byte = 1; !is_one_byte && (live >>= 8) != 0; byte++) {
            allowed |= sources[byte][live & UINT8_MAX];
        }
        live = states[count] &= allowed;
    }
}

static void pass_back_words(const hr_automaton *automaton, uint64_t *states, uint32_t count,
                            const uint64_t *after) {
    const size_t words = automaton->word_count;
    while (count-- > 0) {
        uint64_t allowed[(HR_PATTERN_STATES_MAX + 63) / 64];
        memcpy(allowed, automaton->accepting[after == NULL], words * sizeof *allowed);
        for (size_t word = 0; after != NULL && word < words; word++) {
            for (uint64_t bits = after[word]; bits != 0; bits &= bits - 1) {
                const hr_pattern_state *state =
                    &automaton->states[(word * 64) + (size_t)__builtin_ctzll(bits)];
                for (uint32_t i = state->first_word; i < state->end_word; i++) {
                    allowed[i] |= state->sources[i];
                }
            }
        }
        uint64_t *own = states + (count * words);
        for (size_t word = 0; word < words; word++) {
            own[word] &= allowed[word];
        }
        after = own;
    }
}

// Computes the rows of `page` that lie before `end`, where either it or a partition ends. `after`
// has the live states of the row at `end`, if that is in the same partition as the one before it.
static hr_status compute(hr_liveness *self, const hr_page *page, int64_t end, const uint64_t *after,
                         hr_live_page *live, hr_error *err) {
    hr_match_rows *rows = self->rows;
    const size_t words = self->automaton->word_count;
    const hr_vector *columns = NULL;
    hr_arena_reset(&self->scratch);
    rows->reader.pinned = page;
    HR_TRY(hr_page_list_read(&rows->reader, page, &columns, err));
    live->rows = (hr_span){page->first, HR_MIN(end, hr_page_end(page))};
    live->partition_count =
        hr_page_spans(page, columns[rows->marks_column].data, HR_MARK_PARTITION, live->partitions);
    HR_TRY(mark_states(self, columns, live, err));
    rows->reader.pinned = NULL;
    for (uint32_t i = 0; i < live->partition_count && live->partitions[i].begin < end; i++) {
        const hr_span own = hr_page_rows(page, live->partitions[i]);
        (words == 1 ? pass_back_word
                    : pass_back_words)(self->automaton, live->states + ((size_t)own.begin * words),
                                       (uint32_t)(own.end - own.begin),
                                       live->partitions[i].end > hr_page_end(page) ? after : NULL);
    }
    rows->step_count += count_rows(live);
    return hr_checkpoint((size_t)count_rows(live) * (self->automaton->state_count + 1), err);
}

// Sets *out to the live states of the first row of the page after `index`, which is in the same
// partition as the row before it. `room` is used meanwhile.
static hr_status look_ahead(hr_liveness *self, size_t index, hr_live_page *room,
                            const uint64_t **out, hr_error *err) {
    const hr_page_list *page_list = self->rows->reader.page_list;
    const hr_page *pages = hr_page_list_items(page_list);
    const size_t words = self->automaton->word_count;
    if (index + 1 < self->first_head || index + 1 >= self->end_head) {
        const int64_t end = pages[index].partitions.reach.end;
        const size_t count = hr_page_list_find(page_list, end - 1) - index;
        self->heads.size = self->end_head = 0;
        uint64_t *heads = hr_buffer_extend(&self->heads, count * words * sizeof *heads);
        HR_TRY(hr_buffer_check(&self->heads, err));
        for (size_t i = count; i-- > 0;) {
            uint64_t *head = heads + (i * words);
            HR_TRY(compute(self, &pages[index + 1 + i], end, head + words, room, err));
            memcpy(head, room->states, words * sizeof *head);
        }
        self->first_head = index + 1;
        self->end_head = index + 1 + count;
    }
    *out = (const uint64_t *)self->heads.data + ((index + 1 - self->first_head) * words);
    return HR_OK;
}

hr_status hr_liveness_page(hr_liveness *self, int64_t position, const hr_live_page **out,
                           hr_error *err) {
    const size_t index = hr_page_list_find(self->rows->reader.page_list, position);
    const hr_page *page = hr_page_list_items(self->rows->reader.page_list) + index;
    hr_live_page *live = &self->kept[index % KEPT_PAGES];
    *out = live;
    if (position >= live->rows.begin && position < live->rows.end) {
        return HR_OK;
    }
    if (live->states == NULL) {
        const size_t set_bytes = self->automaton->word_count * sizeof(uint64_t);
        live->partitions = hr_arena_alloc(self->arena, HR_CHUNK_ROWS * sizeof(hr_span), err);
        live->states = live->partitions != NULL
                           ? hr_arena_alloc(self->arena, HR_CHUNK_ROWS * set_bytes, err)
                           : NULL;
        HR_TRY(live->states != NULL ? HR_OK : HR_NO_MEMORY);
    }
    const uint64_t *after = NULL;
    if (page->partitions.reach.end > hr_page_end(page)) {
        HR_TRY(look_ahead(self, index, live, &after, err));
    }
    return compute(self, page, hr_page_end(page), after, live, err);
}
