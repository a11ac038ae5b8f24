#include "postgres/statement.h"

#include "postgres/parameter.h"
#include "postgres/result.h"

hr_status hr_pg_heading_make(hr_arena *arena, const hr_schema *schema, hr_pg_heading *out,
                             hr_error *err) {
    const char **names = HR_NEW(arena, const char *, schema->field_count, err);
    hr_pg_column_type *types = HR_NEW(arena, hr_pg_column_type, schema->field_count, err);
    if (names == NULL || types == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_field *field = &schema->fields[i];
        types[i] = hr_pg_type_for(field->type);
        names[i] = hr_arena_copy_text(arena, field->name, strlen(field->name), err);
        if (names[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    *out = (hr_pg_heading){names, types, schema->field_count};
    return HR_OK;
}

void hr_pg_put_heading(hr_buffer *out, const hr_pg_heading *heading, const hr_pg_layout *layout) {
    const size_t place = hr_pg_begin_message(out, 'T');
    hr_pg_put(out, heading->count, 2);
    for (uint32_t i = 0; i < heading->count; i++) {
        const hr_pg_column_type type = heading->types[i];
        hr_pg_put_text(out, heading->names[i]);
        hr_pg_put(out, 0, 4 + 2); // The table and column that it comes from.
        hr_pg_put(out, hr_pg_oid_of(type), 4);
        hr_pg_put(out, (uint64_t)(type.is_array ? -1 : type.base->size_bytes), 2);
        hr_pg_put(out, (uint64_t)type.modifier, 4);
        hr_pg_put(out, hr_pg_layout_is_binary(layout, i), 2);
    }
    hr_pg_end_message(out, place);
}

// ---- Making and finding ----

static void locate(hr_error *err, const hr_pg_statement *statement, int32_t offset) {
    err->position =
        err->position < 0 || offset < 0
            ? -1
            : statement->characters_before +
                  hr_pg_count_characters(statement->sql, (size_t)offset + (size_t)err->position);
}

void hr_pg_statement_locate(hr_pg_session *session, const hr_pg_statement *statement) {
    locate(&session->failure.error, statement, statement->command.query_offset);
}

static hr_status fill(hr_pg_statement *self, const char *name, hr_bytes sql, uint32_t oid_count,
                      hr_error *err) {
    self->name = hr_arena_copy_text(&self->arena, name, strlen(name), err);
    self->sql = hr_arena_copy_text(&self->arena, sql.data, sql.size, err);
    if (self->name == NULL || self->sql == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = hr_pg_command_parse(&self->arena, self->sql, &self->command, err);
    if (status != HR_OK) {
        locate(err, self, 0);
        return status;
    }
    self->parameter_count = HR_MAX(oid_count, self->command.parameter_count);
    self->parameter_oids = HR_NEW(&self->arena, uint32_t, self->parameter_count, err);
    return self->parameter_oids != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_pg_statement_make(hr_pg_session *session, const char *name, hr_bytes sql,
                               int32_t characters_before, uint32_t oid_count,
                               hr_pg_statement **out) {
    *out = NULL;
    hr_arena arena = hr_arena_make(session->memory);
    hr_pg_statement *self = HR_NEW(&arena, hr_pg_statement, 1, &session->failure.error);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_pg_statement){.references = 1,
                              .arena = arena,
                              .characters_before = characters_before,
                              .told_oids = hr_buffer_make(session->memory)};
    const hr_status status = fill(self, name, sql, oid_count, &session->failure.error);
    if (status != HR_OK) {
        hr_pg_statement_release(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void hr_pg_statement_release(hr_pg_statement *statement) {
    if (statement != NULL && --statement->references == 0) {
        hr_buffer_release(&statement->told_oids);
        hr_arena arena = statement->arena;
        hr_arena_release(&arena);
    }
}

hr_pg_statement *hr_pg_statement_find(hr_pg_session *session, const char *name) {
    hr_pg_statement *each = session->statements;
    while (each != NULL && strcmp(each->name, name) != 0) {
        each = each->next;
    }
    return each;
}

hr_status hr_pg_statement_need(hr_pg_session *session, const char *name, hr_pg_statement **out) {
    *out = hr_pg_statement_find(session, name);
    return *out != NULL ? HR_OK
                        : hr_pg_fail(&session->failure, "26000",
                                     "the prepared statement \"%.100s\" does not exist", name);
}

void hr_pg_statement_forget(hr_pg_session *session, const char *name) {
    for (hr_pg_statement **link = &session->statements; *link != NULL;) {
        hr_pg_statement *each = *link;
        if (name != NULL && strcmp(each->name, name) != 0) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        hr_pg_statement_release(each);
    }
}

const char *hr_pg_statement_query(hr_pg_session *session, const hr_pg_statement *statement,
                                  hr_buffer *room) {
    if (statement->command.kind != HR_PG_SHOW) {
        return statement->command.query;
    }
    hr_pg_settings_write_query(&session->settings, statement->command.name, room);
    hr_buffer_append_byte(room, '\0');
    return hr_buffer_check(room, &session->failure.error) == HR_OK ? room->data : NULL;
}

// ---- Describing ----

typedef struct {
    hr_pg_column_type type; // Its `base` is NULL while it is unknown.
    const hr_type *wanted;  // Until the result is closed.
} guess;

typedef struct {
    guess *guesses;
    uint32_t count;
    bool has_values;
} inference;

static const hr_expr *make_stand_in(void *context, hr_expr_builder *builder, uint32_t index) {
    const inference *state = context;
    guess *each = &state->guesses[index];
    each->wanted = NULL;
    return each->type.base != NULL ? hr_pg_sample_parameter(builder, each->type, state->has_values)
                                   : hr_expr_placeholder(builder, &each->wanted);
}

// Takes what the last plan has shown. If it has shown nothing, the rest become text. Returns false
// if no type was unknown, so that the plan counts.
static bool learn(inference *state) {
    bool has_learned = false;
    for (guess *each = state->guesses; each < state->guesses + state->count; each++) {
        if (each->wanted != NULL && hr_type_value(each->wanted)->kind != HR_TYPE_NULL) {
            each->type = hr_pg_type_for(each->wanted);
            has_learned = true;
        }
        each->wanted = NULL;
    }
    bool was_unknown = has_learned;
    for (guess *each = state->guesses; each < state->guesses + state->count; each++) {
        if (each->type.base == NULL && !has_learned) {
            each->type = hr_pg_type_with_oid(HR_PG_TEXT);
            was_unknown = true;
        }
    }
    return was_unknown;
}

// A failure may be the stand-ins' fault, and not the statement's.
static bool may_be_of_stand_ins(hr_status status) {
    return status == HR_INVALID_SQL || status == HR_INVALID_VALUE || status == HR_UNSUPPORTED;
}

// Plans until every type is known; each turn learns at least one. If the last plan fails, it is
// tried once more with nulls.
static hr_status infer(hr_pg_session *session, const hr_pg_request *request, inference *state,
                       hr_arena *arena, hr_pg_heading *heading) {
    for (;;) {
        hr_pg_result result;
        hr_status status = hr_pg_result_open(session, request, &result);
        bool is_last = status != HR_OK && !may_be_of_stand_ins(status);
        if (!is_last && !learn(state)) {
            is_last = status == HR_OK || !state->has_values || state->count == 0;
            state->has_values = false;
        }
        if (is_last && status == HR_OK) {
            status = hr_pg_heading_make(arena, result.schema, heading, &session->failure.error);
        }
        hr_pg_result_close(&result, status, is_last && status != HR_OK);
        if (is_last) {
            return status;
        }
    }
}

hr_status hr_pg_statement_describe(hr_pg_session *session, hr_pg_statement *statement,
                                   hr_arena *arena, hr_pg_heading *heading) {
    uint32_t *oids = statement->parameter_oids;
    inference state = {HR_NEW(arena, guess, statement->parameter_count, &session->failure.error),
                       statement->parameter_count, true};
    if (state.guesses == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < state.count; i++) {
        state.guesses[i].type = hr_pg_type_with_oid(hr_pg_is_literal(oids[i]) ? 0 : oids[i]);
    }
    hr_status status = HR_OK;
    if (statement->command.query != NULL || statement->command.kind == HR_PG_SHOW) {
        hr_buffer room = hr_buffer_make(session->memory);
        const hr_pg_request request = {.sql = hr_pg_statement_query(session, statement, &room),
                                       .logged_sql = statement->sql,
                                       .parameter_count = state.count,
                                       .make_parameter = make_stand_in,
                                       .context = &state,
                                       .only_plans = true};
        status =
            request.sql != NULL ? infer(session, &request, &state, arena, heading) : HR_NO_MEMORY;
        hr_buffer_release(&room);
    }
    if (status != HR_OK) {
        hr_pg_statement_locate(session, statement);
        return status;
    }
    learn(&state);
    for (uint32_t i = 0; i < state.count; i++) {
        oids[i] = oids[i] != 0 ? oids[i] : hr_pg_oid_of(state.guesses[i].type);
    }
    return HR_OK;
}

hr_status hr_pg_statement_note_heading(hr_pg_session *session, hr_pg_statement *statement,
                                       const hr_pg_heading *heading) {
    statement->told_oids.size = 0;
    for (uint32_t i = 0; i < heading->count; i++) {
        hr_pg_put(&statement->told_oids, hr_pg_oid_of(heading->types[i]), 4);
    }
    return hr_buffer_check(&statement->told_oids, &session->failure.error);
}

hr_status hr_pg_statement_check_heading(hr_pg_session *session, const hr_pg_statement *statement,
                                        const hr_pg_heading *heading) {
    if (statement->told_oids.size == 0) {
        return HR_OK;
    }
    hr_pg_reader told = {.rest = {statement->told_oids.data, statement->told_oids.size}};
    bool is_same = true;
    for (uint32_t i = 0; i < heading->count; i++) {
        is_same = is_same && hr_pg_take_u32(&told) == hr_pg_oid_of(heading->types[i]);
    }
    // Drivers know these words, and prepare the statement again.
    return is_same && hr_pg_took_all(&told)
               ? HR_OK
               : hr_pg_fail(&session->failure, "0A000", "cached plan must not change result type");
}
