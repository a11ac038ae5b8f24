#include "postgres/portal.h"

static hr_status copy_inputs(hr_pg_portal *self, const char *name, const hr_pg_value *values,
                             hr_error *err) {
    const uint32_t count = self->statement->parameter_count;
    self->name = hr_arena_copy_text(&self->arena, name, strlen(name), err);
    self->values = HR_NEW(&self->arena, hr_pg_value, count, err);
    bool *is_binary = HR_NEW(&self->arena, bool, self->layout.format_count, err);
    if (self->name == NULL || self->values == NULL || is_binary == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < self->layout.format_count; i++) {
        is_binary[i] = self->layout.is_binary[i];
    }
    self->layout.is_binary = is_binary;
    for (uint32_t i = 0; i < count; i++) {
        self->values[i] = values[i];
        hr_bytes *bytes = &self->values[i].bytes;
        if (bytes->data != NULL) {
            bytes->data = hr_arena_copy_text(&self->arena, bytes->data, bytes->size, err);
            HR_TRY(bytes->data != NULL ? HR_OK : HR_NO_MEMORY);
        }
    }
    return HR_OK;
}

hr_status hr_pg_portal_open(hr_pg_session *session, const char *name, hr_pg_statement *statement,
                            const hr_pg_value *values, const hr_pg_layout *layout,
                            hr_pg_portal **out) {
    *out = NULL;
    hr_pg_portal *earlier = hr_pg_portal_find(session, name);
    if (earlier != NULL && name[0] != '\0') {
        return hr_pg_fail(&session->failure, "42P03", "the cursor \"%.100s\" exists already", name);
    }
    hr_pg_portal_close(session, earlier);
    hr_arena arena = hr_arena_make(session->memory);
    hr_pg_portal *self = HR_NEW(&arena, hr_pg_portal, 1, &session->failure.error);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    statement->references++;
    *self = (hr_pg_portal){
        .next = session->portals, .arena = arena, .statement = statement, .layout = *layout};
    session->portals = self;
    const hr_status status = copy_inputs(self, name, values, &session->failure.error);
    if (status != HR_OK) {
        hr_pg_portal_close(session, self);
        return status;
    }
    *out = self;
    return HR_OK;
}

hr_pg_portal *hr_pg_portal_find(hr_pg_session *session, const char *name) {
    hr_pg_portal *each = session->portals;
    while (each != NULL && strcmp(each->name, name) != 0) {
        each = each->next;
    }
    return each;
}

hr_status hr_pg_portal_need(hr_pg_session *session, const char *name, hr_pg_portal **out) {
    *out = hr_pg_portal_find(session, name);
    return *out != NULL ? HR_OK
                        : hr_pg_fail(&session->failure, "34000",
                                     "the cursor or portal \"%.100s\" does not exist", name);
}

static const hr_expr *make_parameter(void *context, hr_expr_builder *builder, uint32_t index) {
    const hr_pg_portal *portal = context;
    return hr_pg_read_parameter(builder, portal->statement->parameter_oids[index],
                                portal->values[index]);
}

// Text of an open type is read like a quoted literal, which saves planning twice. That will not do
// for a binary value, or for the spellings of an array or of bytes that only PostgreSQL has.
static bool needs_types(const hr_pg_portal *portal) {
    for (uint32_t i = 0; i < portal->statement->parameter_count; i++) {
        const hr_pg_value *value = &portal->values[i];
        if (portal->statement->parameter_oids[i] == 0 && value->bytes.data != NULL &&
            (value->is_binary || value->bytes.data[0] == '{' || value->bytes.data[0] == '\\')) {
            return true;
        }
    }
    return false;
}

static hr_status open_result(hr_pg_session *session, hr_pg_portal *portal) {
    const hr_pg_statement *statement = portal->statement;
    hr_buffer room = hr_buffer_make(session->memory);
    const hr_pg_request request = {.sql = hr_pg_statement_query(session, statement, &room),
                                   .logged_sql = statement->sql,
                                   .parameter_count = statement->parameter_count,
                                   .make_parameter = make_parameter,
                                   .context = portal};
    const hr_status status =
        request.sql != NULL ? hr_pg_result_open(session, &request, &portal->result) : HR_NO_MEMORY;
    hr_buffer_release(&room);
    HR_TRY(status);
    return hr_pg_heading_make(&portal->arena, portal->result.schema, &portal->heading,
                              &session->failure.error);
}

hr_status hr_pg_portal_start(hr_pg_session *session, hr_pg_portal *portal) {
    if (portal->has_started) {
        return HR_OK;
    }
    if (needs_types(portal)) {
        HR_TRY(
            hr_pg_statement_describe(session, portal->statement, &portal->arena, &portal->heading));
    }
    const hr_status status = open_result(session, portal);
    if (status != HR_OK) {
        hr_pg_result_close(&portal->result, status, true);
        hr_pg_statement_locate(session, portal->statement);
    }
    portal->has_started = status == HR_OK;
    return status;
}

hr_status hr_pg_portal_send(hr_pg_session *session, hr_pg_portal *portal,
                            const hr_pg_layout *layout, hr_bytes prefix, uint64_t rows_max,
                            uint64_t *rows) {
    hr_pg_result *result = &portal->result;
    if (portal->has_failed) { // No rows would look like the end of a whole result.
        return hr_pg_fail(&session->failure, "55000", "the cursor \"%.100s\" has failed",
                          portal->name);
    }
    if (result->query == NULL) {
        return HR_OK;
    }
    const hr_status status = hr_pg_result_send(result, layout, prefix, rows_max, rows);
    if (status != HR_OK || result->is_exhausted) {
        hr_pg_result_close(result, status, true);
    }
    if (status != HR_OK) {
        hr_pg_statement_locate(session, portal->statement);
        portal->has_failed = true;
    }
    return status;
}

void hr_pg_portal_close(hr_pg_session *session, hr_pg_portal *portal) {
    if (portal == NULL) {
        return;
    }
    hr_pg_portal **link = &session->portals;
    while (*link != portal) {
        link = &(*link)->next;
    }
    *link = portal->next;
    hr_pg_result_close(&portal->result, HR_OK, true);
    hr_pg_statement_release(portal->statement);
    hr_arena arena = portal->arena;
    hr_arena_release(&arena);
}

void hr_pg_portal_close_all(hr_pg_session *session, const hr_pg_portal *spared, bool keeps_held) {
    for (hr_pg_portal *each = session->portals; each != NULL;) {
        hr_pg_portal *next = each->next;
        if (each != spared &&
            !(keeps_held && each->is_cursor && each->statement->command.is_held)) {
            hr_pg_portal_close(session, each);
        }
        each = next;
    }
}
