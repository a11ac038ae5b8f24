// messages.c: Query, and the messages of the extended protocol.
#include "postgres/transaction.h"

static const hr_pg_layout as_text = {.framing = HR_PG_ROWS};

typedef struct {
    hr_arena arena;
    hr_sql_span *spans;
    size_t count;
} script;

// The caller releases out->arena, whatever the result.
static hr_status split(hr_pg_session *session, const char *text, script *out) {
    *out = (script){.arena = hr_arena_make(session->memory)};
    hr_error *err = &session->failure.error;
    const hr_status status = hr_sql_split(&out->arena, text, &out->spans, &out->count, err);
    if (status != HR_OK && err->position >= 0) {
        err->position = hr_pg_count_characters(text, (size_t)err->position);
    }
    return status;
}

// ---- The simple protocol ----

static hr_status run_statement(hr_pg_session *session, hr_pg_statement *statement) {
    statement->parameter_count = 0; // The engine says so if it needs one.
    hr_pg_portal *portal = NULL;
    HR_TRY(hr_pg_portal_open(session, "", statement, NULL, &as_text, &portal));
    portal->is_simple = true;
    hr_status status = hr_pg_portal_describe(session, portal);
    if (status == HR_OK) {
        status = hr_pg_portal_execute(session, portal, HR_PG_ALL_ROWS);
    }
    hr_pg_portal_close(session, portal);
    return status == HR_OK ? hr_pg_send(session, (hr_bytes){"", 0}) : status;
}

hr_status hr_pg_on_query(hr_pg_session *session, hr_pg_reader *in) {
    const char *text = hr_pg_take_text(in);
    HR_TRY(hr_pg_check_message(session, in));
    hr_pg_statement_forget(session, "");
    script all;
    hr_status status = split(session, text, &all);
    if (status == HR_OK && all.count == 0) {
        hr_pg_put_message(&session->out, 'I', "", 0);
    }
    int32_t characters = 0;
    for (size_t i = 0, counted = 0; status == HR_OK && i < all.count; i++) {
        const hr_sql_span span = all.spans[i];
        characters += hr_pg_count_characters(text + counted, span.offset - counted);
        counted = span.offset;
        hr_pg_statement *statement = NULL;
        status = hr_pg_statement_make(session, "", (hr_bytes){text + span.offset, span.size},
                                      characters, 0, &statement);
        status = status == HR_OK ? run_statement(session, statement) : status;
        hr_pg_statement_release(statement);
    }
    hr_arena_release(&all.arena);
    return status;
}

// ---- The extended protocol ----

static hr_status make_sole_statement(hr_pg_session *session, const char *name, const char *text,
                                     uint32_t oid_count, hr_pg_statement **out) {
    script all;
    hr_status status = split(session, text, &all);
    if (status == HR_OK && all.count > 1) {
        status = hr_pg_fail(&session->failure, "42601",
                            "a prepared statement is one statement, but a second begins here");
        session->failure.error.position = hr_pg_count_characters(text, all.spans[1].offset);
    }
    if (status == HR_OK) {
        const hr_sql_span span = all.count > 0 ? all.spans[0] : (hr_sql_span){0};
        status = hr_pg_statement_make(session, name, (hr_bytes){text + span.offset, span.size},
                                      hr_pg_count_characters(text, span.offset), oid_count, out);
    }
    hr_arena_release(&all.arena);
    return status;
}

hr_status hr_pg_on_parse(hr_pg_session *session, hr_pg_reader *in) {
    const char *name = hr_pg_take_text(in);
    const char *text = hr_pg_take_text(in);
    const uint32_t oid_count = hr_pg_take_u16(in);
    hr_pg_reader oids = {.rest = hr_pg_take_bytes(in, oid_count * sizeof(uint32_t))};
    HR_TRY(hr_pg_check_message(session, in));
    if (name[0] != '\0' && hr_pg_statement_find(session, name) != NULL) {
        return hr_pg_fail(&session->failure, "42P05",
                          "the prepared statement \"%.100s\" exists already", name);
    }
    hr_pg_statement_forget(session, name);
    hr_pg_statement *statement = NULL;
    HR_TRY(make_sole_statement(session, name, text, oid_count, &statement));
    const hr_status status = hr_pg_transaction_check(session, &statement->command);
    if (status != HR_OK) {
        hr_pg_statement_release(statement);
        return status;
    }
    for (uint32_t i = 0; i < oid_count; i++) {
        const uint32_t oid = hr_pg_take_u32(&oids);
        statement->parameter_oids[i] = oid != HR_PG_UNKNOWN ? oid : 0;
    }
    statement->next = session->statements;
    session->statements = statement;
    hr_pg_put_message(&session->out, '1', "", 0);
    return HR_OK;
}

static hr_status take_formats(hr_pg_reader *in, hr_arena *arena, hr_pg_layout *out, hr_error *err) {
    *out = (hr_pg_layout){.format_count = hr_pg_take_u16(in)};
    bool *is_binary = HR_NEW(arena, bool, out->format_count, err);
    if (is_binary == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < out->format_count; i++) {
        const uint16_t format = hr_pg_take_u16(in);
        in->is_broken = in->is_broken || format > 1;
        is_binary[i] = format == 1;
    }
    out->is_binary = is_binary;
    return HR_OK;
}

static hr_status bind_portal(hr_pg_session *session, hr_pg_reader *in, hr_arena *scratch) {
    hr_error *err = &session->failure.error;
    const char *name = hr_pg_take_text(in);
    const char *statement_name = hr_pg_take_text(in);
    hr_pg_layout formats;
    HR_TRY(take_formats(in, scratch, &formats, err));
    const uint32_t count = hr_pg_take_u16(in);
    hr_pg_value *values = HR_NEW(scratch, hr_pg_value, count, err);
    if (values == NULL) {
        return HR_NO_MEMORY;
    }
    in->is_broken = in->is_broken || (formats.format_count > 1 && formats.format_count != count);
    for (uint32_t i = 0; i < count && !in->is_broken; i++) {
        values[i] = (hr_pg_value){hr_pg_take_value(in), hr_pg_layout_is_binary(&formats, i)};
    }
    HR_TRY(take_formats(in, scratch, &formats, err));
    HR_TRY(hr_pg_check_message(session, in));
    hr_pg_statement *statement = NULL;
    HR_TRY(hr_pg_statement_need(session, statement_name, &statement));
    HR_TRY(hr_pg_transaction_check(session, &statement->command));
    if (count != statement->parameter_count) {
        return hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                          "Bind gave %u values to a statement with %u parameters", count,
                          statement->parameter_count);
    }
    hr_pg_portal *unused;
    HR_TRY(hr_pg_portal_open(session, name, statement, values, &formats, &unused));
    hr_pg_put_message(&session->out, '2', "", 0);
    return HR_OK;
}

hr_status hr_pg_on_bind(hr_pg_session *session, hr_pg_reader *in) {
    hr_arena scratch = hr_arena_make(session->memory);
    const hr_status status = bind_portal(session, in, &scratch);
    hr_arena_release(&scratch);
    return status;
}

static hr_status describe_statement(hr_pg_session *session, hr_pg_statement *statement,
                                    hr_arena *scratch) {
    const hr_pg_command *command = &statement->command;
    HR_TRY(hr_pg_transaction_check(session, command));
    hr_pg_heading heading = {0};
    HR_TRY(hr_pg_statement_describe(session, statement, scratch, &heading));
    const size_t place = hr_pg_begin_message(&session->out, 't');
    hr_pg_put(&session->out, statement->parameter_count, 2);
    for (uint32_t i = 0; i < statement->parameter_count; i++) {
        hr_pg_put(&session->out, statement->parameter_oids[i], 4);
    }
    hr_pg_end_message(&session->out, place);
    if (command->kind != HR_PG_QUERY && command->kind != HR_PG_SHOW) {
        const hr_pg_portal *cursor =
            command->kind == HR_PG_FETCH ? hr_pg_portal_find(session, command->name) : NULL;
        heading = cursor != NULL ? cursor->heading : (hr_pg_heading){0};
    }
    if (heading.count == 0) {
        hr_pg_put_message(&session->out, 'n', "", 0);
        return HR_OK;
    }
    hr_pg_put_heading(&session->out, &heading, &as_text);
    return hr_pg_statement_note_heading(session, statement, &heading);
}

// Reads the body of Describe or Close.
static hr_status take_target(hr_pg_session *session, hr_pg_reader *in, bool *is_portal,
                             const char **name) {
    const uint64_t kind = hr_pg_take_unsigned(in, 1);
    in->is_broken = in->is_broken || (kind != 'P' && kind != 'S');
    *is_portal = kind == 'P';
    *name = hr_pg_take_text(in);
    return hr_pg_check_message(session, in);
}

hr_status hr_pg_on_describe(hr_pg_session *session, hr_pg_reader *in) {
    bool is_portal;
    const char *name;
    HR_TRY(take_target(session, in, &is_portal, &name));
    if (is_portal) {
        hr_pg_portal *portal = NULL;
        HR_TRY(hr_pg_portal_need(session, name, &portal));
        return hr_pg_portal_describe(session, portal);
    }
    hr_pg_statement *statement = NULL;
    HR_TRY(hr_pg_statement_need(session, name, &statement));
    hr_arena scratch = hr_arena_make(session->memory);
    const hr_status status = describe_statement(session, statement, &scratch);
    hr_arena_release(&scratch);
    return status;
}

hr_status hr_pg_on_execute(hr_pg_session *session, hr_pg_reader *in) {
    const char *name = hr_pg_take_text(in);
    const int32_t rows_max = (int32_t)hr_pg_take_u32(in);
    HR_TRY(hr_pg_check_message(session, in));
    hr_pg_portal *portal = NULL;
    HR_TRY(hr_pg_portal_need(session, name, &portal));
    return hr_pg_portal_execute(session, portal,
                                rows_max > 0 ? (uint64_t)rows_max : HR_PG_ALL_ROWS);
}

hr_status hr_pg_on_close(hr_pg_session *session, hr_pg_reader *in) {
    bool is_portal;
    const char *name;
    HR_TRY(take_target(session, in, &is_portal, &name));
    if (is_portal) {
        hr_pg_portal_close(session, hr_pg_portal_find(session, name));
    } else {
        hr_pg_statement_forget(session, name);
    }
    hr_pg_put_message(&session->out, '3', "", 0);
    return HR_OK;
}
