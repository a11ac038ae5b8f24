// expand_source.c: lends each chunk once for each grouping set. It only swaps vectors for
// constants, so no value is touched. The first morsel is its own, and has the rows that are not
// real.
#include "exec/relay.h"
#include "exec/sources.h"

typedef struct {
    const hr_chunk *input;
    uint32_t next_set; // 0 when the input has been given for all.
    uint32_t set;
    hr_vector *columns;
    hr_chunk chunk;
    char own_cache_line[64];
} expand_lane;

typedef struct {
    hr_relay relay;
    hr_arena arena;
    const hr_plan *plan;
    expand_lane *lanes;
    hr_vector *nulls; // By column of the output.
    atomic_bool is_first_morsel_taken;
} expand_source;

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    expand_source *self = (expand_source *)source;
    if (!self->is_first_morsel_taken && !atomic_exchange(&self->is_first_morsel_taken, true)) {
        lane->morsel = 0;
        *state = HR_SOURCE_READY;
        return HR_OK;
    }
    HR_TRY(self->relay.input->poll(self->relay.input, lane, state, err));
    lane->morsel += *state == HR_SOURCE_READY;
    return HR_OK;
}

// With no `input`, it is the one row that is not real.
static const hr_chunk *give(const expand_source *self, expand_lane *own, const hr_chunk *input) {
    static const uint8_t booleans[] = {false, true};
    const hr_plan *plan = self->plan;
    const hr_expand_plan *expand = &plan->expand;
    own->chunk = input != NULL ? *input : (hr_chunk){.length = 1, .rows = hr_rows_all(1)};
    own->chunk.columns = own->columns;
    own->chunk.column_count = plan->schema.field_count;
    hr_vector *columns = own->columns;
    for (uint32_t i = 0; i < plan->schema.field_count; i++) {
        columns[i] = self->nulls[i];
        columns[i].length = own->chunk.length;
    }
    columns[HR_EXPAND_SET_NUMBER].data = &own->set;
    columns[HR_EXPAND_IS_REAL].data = &booleans[input != NULL];
    columns[HR_EXPAND_SET_NUMBER].validity = columns[HR_EXPAND_IS_REAL].validity = NULL;
    columns += HR_EXPAND_FIRST_KEY;
    for (uint32_t i = 0; input != NULL && i < expand->key_count; i++) {
        if (expand->has_key[(size_t)own->set * expand->key_count + i]) {
            columns[i] = input->columns[expand->keys[i]];
        }
    }
    for (uint32_t i = 0; input != NULL && i < plan->passed_count; i++) {
        columns[expand->key_count + i] = input->columns[plan->passed[i]];
    }
    return &own->chunk;
}

static const hr_chunk *give_next_empty_set(const expand_source *self, expand_lane *own) {
    const hr_expand_plan *expand = &self->plan->expand;
    while (expand->has_empty_set && own->next_set < expand->set_count) {
        own->set = own->next_set++;
        bool is_empty = true;
        for (uint32_t i = 0; is_empty && i < expand->key_count; i++) {
            is_empty = !expand->has_key[(size_t)own->set * expand->key_count + i];
        }
        if (is_empty) {
            return give(self, own, NULL);
        }
    }
    own->next_set = 0;
    return NULL;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    const expand_source *self = (expand_source *)source;
    expand_lane *own = &self->lanes[lane->index];
    if (lane->morsel == 0) {
        *chunk = give_next_empty_set(self, own);
        return HR_OK;
    }
    if (own->next_set == 0) {
        hr_lane inner = *lane;
        inner.morsel--;
        HR_TRY(self->relay.input->next(self->relay.input, &inner, chunk, err));
        if (*chunk == NULL || (*chunk)->rows.count == 0) {
            return HR_OK;
        }
        own->input = *chunk;
    }
    own->set = own->next_set;
    own->next_set = (own->set + 1) % self->plan->expand.set_count;
    *chunk = give(self, own, own->input);
    return HR_OK;
}

static void source_close(hr_source *source) {
    expand_source *self = (expand_source *)source;
    self->relay.input->close(self->relay.input);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

static hr_status prepare(expand_source *self, uint32_t lane_count, hr_error *err) {
    const hr_schema *schema = &self->plan->schema;
    self->lanes = HR_NEW(&self->arena, expand_lane, lane_count, err);
    self->nulls =
        HR_NEW(&self->arena, hr_vector, (size_t)(1 + lane_count) * schema->field_count, err);
    if (self->lanes == NULL || self->nulls == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < lane_count; i++) {
        self->lanes[i].columns = self->nulls + (size_t)(1 + i) * schema->field_count;
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        HR_TRY(hr_vector_null(schema->fields[i].type, 1, &self->arena, &self->nulls[i], err));
    }
    return HR_OK;
}

hr_status hr_expand_source_open(const hr_exec_context *context, const hr_plan *plan,
                                hr_source *input, hr_source **out, hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    expand_source *self = HR_NEW(&arena, expand_source, 1, err);
    if (self == NULL) {
        input->close(input);
        return HR_NO_MEMORY;
    }
    *self =
        (expand_source){.relay = {{source_poll, source_next, hr_relay_leave, source_close}, input},
                        .arena = arena,
                        .plan = plan};
    const hr_status status = prepare(self, context->lane_count, err);
    if (status != HR_OK) {
        source_close(&self->relay.source);
        return status;
    }
    *out = &self->relay.source;
    return HR_OK;
}
