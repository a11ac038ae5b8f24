// execute.c: what a portal of each kind of statement does.
#include <inttypes.h>

#include "postgres/transaction.h"

// The signature, then no flags, and an extension of no length.
static const char binary_header[] = "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0";
static const hr_bytes no_prefix = {"", 0};

// `rows` is NULL if the tag has no count.
static void put_complete(hr_pg_session *session, const char *tag, const uint64_t *rows) {
    const size_t place = hr_pg_begin_message(&session->out, 'C');
    hr_buffer_append_text(&session->out, tag);
    if (rows != NULL) {
        hr_buffer_printf(&session->out, " %" PRIu64, *rows);
    }
    hr_buffer_append_byte(&session->out, '\0');
    hr_pg_end_message(&session->out, place);
}

static bool has_own_rows(const hr_pg_portal *portal) {
    const hr_pg_command_kind kind = portal->statement->command.kind;
    return portal->is_cursor || kind == HR_PG_QUERY || kind == HR_PG_SHOW;
}

// Starts the portal whose rows this one gives, which for FETCH and MOVE is the cursor. Sets *layout
// to the one in which they go.
static hr_status start_source(hr_pg_session *session, hr_pg_portal *portal, hr_pg_portal **source,
                              const hr_pg_layout **layout) {
    *source = portal;
    if (!has_own_rows(portal)) {
        HR_TRY(hr_pg_portal_need(session, portal->statement->command.name, source));
        if (!has_own_rows(*source)) {
            return hr_pg_fail(&session->failure, "55000", "the portal \"%.100s\" has no rows",
                              (*source)->name);
        }
    }
    HR_TRY(hr_pg_portal_start(session, *source));
    *layout = portal->is_simple ? &(*source)->layout : &portal->layout;
    const uint32_t count = (*layout)->format_count;
    return count <= 1 || count == (*source)->heading.count
               ? HR_OK
               : hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                            "Bind gave %u formats for a result of %u columns", count,
                            (*source)->heading.count);
}

hr_status hr_pg_portal_describe(hr_pg_session *session, hr_pg_portal *portal) {
    const hr_pg_command *command = &portal->statement->command;
    HR_TRY(hr_pg_transaction_check(session, command));
    if (!has_own_rows(portal) && command->kind != HR_PG_FETCH) {
        if (!portal->is_simple) {
            hr_pg_put_message(&session->out, 'n', "", 0);
        }
        return HR_OK;
    }
    hr_pg_portal *source = NULL;
    const hr_pg_layout *layout = NULL;
    HR_TRY(start_source(session, portal, &source, &layout));
    portal->was_described = true;
    hr_pg_put_heading(&session->out, &source->heading, layout);
    return hr_pg_statement_note_heading(session, portal->statement, &source->heading);
}

static hr_status send_rows(hr_pg_session *session, hr_pg_portal *portal, uint64_t rows_max) {
    const hr_pg_command *command = &portal->statement->command;
    hr_pg_portal *source = NULL;
    const hr_pg_layout *layout = NULL;
    HR_TRY(start_source(session, portal, &source, &layout));
    if (!portal->was_described) {
        HR_TRY(hr_pg_statement_check_heading(session, portal->statement, &source->heading));
    }
    const bool is_move = command->kind == HR_PG_MOVE;
    const uint64_t rows_left =
        source != portal ? command->rows - portal->rows_sent : HR_PG_ALL_ROWS;
    rows_max = is_move ? rows_left : HR_MIN(rows_max, rows_left);
    uint64_t rows = 0;
    const hr_status status =
        hr_pg_portal_send(session, source, is_move ? NULL : layout, no_prefix, rows_max, &rows);
    if (status != HR_OK) {
        if (source != portal) { // The position is in a text that the client sent long ago.
            session->failure.error.position = -1;
        }
        return status;
    }
    portal->rows_sent += rows;
    if (source->result.query != NULL && rows < rows_left) {
        hr_pg_put_message(&session->out, 's', "", 0);
    } else {
        put_complete(session, portal->is_cursor ? "SELECT" : command->tag,
                     command->kind != HR_PG_SHOW ? &rows : NULL);
    }
    return HR_OK;
}

// As in PostgreSQL, the binary header shares a message with the first row. ADBC depends on that.
static hr_status copy(hr_pg_session *session, hr_pg_portal *portal) {
    const hr_pg_layout *layout = &portal->statement->command.layout;
    const bool is_binary = layout->framing == HR_PG_COPY_BINARY;
    hr_buffer *out = &session->out;
    HR_TRY(hr_pg_portal_start(session, portal));
    size_t place = hr_pg_begin_message(out, 'H');
    hr_pg_put(out, is_binary, 1);
    hr_pg_put(out, portal->heading.count, 2);
    for (uint32_t i = 0; i < portal->heading.count; i++) {
        hr_pg_put(out, is_binary, 2);
    }
    hr_pg_end_message(out, place);
    if (layout->has_header) {
        hr_pg_append_header(layout, portal->result.schema, out);
    }
    const hr_bytes prefix = {binary_header, is_binary ? sizeof binary_header - 1 : 0};
    uint64_t rows = 0;
    HR_TRY(hr_pg_portal_send(session, portal, layout, prefix, HR_PG_ALL_ROWS, &rows));
    if (is_binary) {
        place = hr_pg_begin_message(out, 'd');
        hr_buffer_append(out, prefix.data, rows == 0 ? prefix.size : 0);
        hr_pg_put(out, UINT16_MAX, 2);
        hr_pg_end_message(out, place);
    }
    hr_pg_put_message(out, 'c', "", 0);
    put_complete(session, "COPY", &rows);
    return HR_OK;
}

static hr_status refuse_in_transaction(hr_pg_session *session, const char *tag) {
    return session->savepoints == NULL
               ? HR_OK
               : hr_pg_fail(&session->failure, "25001",
                            "%s takes effect at once and cannot be rolled back, so it cannot run "
                            "after BEGIN; turn autocommit on",
                            tag);
}

static hr_status write_table(hr_pg_session *session, hr_pg_portal *portal) {
    const char *tag = portal->statement->command.tag;
    if (hr_pg_settings_are_read_only(&session->settings)) {
        return hr_pg_fail(&session->failure, "25006", "%s cannot run in a read-only transaction",
                          tag);
    }
    HR_TRY(refuse_in_transaction(session, tag));
    HR_TRY(hr_pg_portal_start(session, portal));
    uint64_t rows = 0;
    HR_TRY(
        hr_pg_result_close(&portal->result, hr_pg_result_read_count(&portal->result, &rows), true));
    put_complete(session, tag, &rows);
    return HR_OK;
}

static hr_status declare(hr_pg_session *session, hr_pg_portal *portal) {
    const hr_pg_command *command = &portal->statement->command;
    if (session->savepoints == NULL && !command->is_held) {
        return hr_pg_fail(&session->failure, "25P01",
                          "a cursor ends with its transaction, so it needs BEGIN, or WITH HOLD");
    }
    const hr_pg_layout layout = {.is_binary = &command->is_binary, .format_count = 1};
    hr_pg_portal *cursor = NULL;
    HR_TRY(hr_pg_portal_open(session, command->name, portal->statement, portal->values, &layout,
                             &cursor));
    cursor->is_cursor = true;
    const hr_status status = hr_pg_portal_start(session, cursor);
    if (status != HR_OK) {
        hr_pg_portal_close(session, cursor);
    }
    return status;
}

static hr_status close_cursor(hr_pg_session *session, hr_pg_portal *portal, const char *name) {
    if (name == NULL) {
        hr_pg_portal_close_all(session, portal, false);
        return HR_OK;
    }
    hr_pg_portal *cursor = NULL;
    HR_TRY(hr_pg_portal_need(session, name, &cursor));
    hr_pg_portal_close(session, cursor != portal ? cursor : NULL);
    return HR_OK;
}

static hr_status deallocate(hr_pg_session *session, const char *name) {
    hr_pg_statement *unused;
    HR_TRY(name != NULL ? hr_pg_statement_need(session, name, &unused) : HR_OK);
    hr_pg_statement_forget(session, name);
    return HR_OK;
}

// A pool sends this before it gives the connection to another program.
static hr_status discard_all(hr_pg_session *session, hr_pg_portal *portal) {
    HR_TRY(refuse_in_transaction(session, "DISCARD ALL"));
    hr_pg_portal_close_all(session, portal, false);
    hr_pg_statement_forget(session, NULL);
    hr_session *under = session->definitions.under;
    hr_session_destroy(&session->definitions);
    hr_session_init(&session->definitions, under);
    session->settings = session->lasting = session->defaults;
    return HR_OK;
}

// For a statement that has neither rows nor a count.
static hr_status run_utility(hr_pg_session *session, hr_pg_portal *portal, const char **tag) {
    const hr_pg_command *command = &portal->statement->command;
    switch (command->kind) {
    case HR_PG_DEFINE:
        HR_TRY(hr_pg_portal_start(session, portal));
        return hr_pg_result_close(&portal->result, HR_OK, true);
    case HR_PG_DECLARE:
        return declare(session, portal);
    case HR_PG_CLOSE:
        return close_cursor(session, portal, command->name);
    case HR_PG_DEALLOCATE:
        return deallocate(session, command->name);
    case HR_PG_DISCARD_ALL:
        return discard_all(session, portal);
    default:
        return hr_pg_transaction_run(session, portal, tag);
    }
}

hr_status hr_pg_portal_execute(hr_pg_session *session, hr_pg_portal *portal, uint64_t rows_max) {
    const hr_pg_command *command = &portal->statement->command;
    HR_TRY(hr_pg_transaction_check(session, command));
    if (has_own_rows(portal) || command->kind == HR_PG_FETCH || command->kind == HR_PG_MOVE) {
        return send_rows(session, portal, rows_max);
    }
    if (command->kind == HR_PG_EMPTY) {
        hr_pg_put_message(&session->out, 'I', "", 0);
        return HR_OK;
    }
    if (portal->has_run) {
        return hr_pg_fail(&session->failure, "55000", "the portal \"%.100s\" has run already",
                          portal->name);
    }
    portal->has_run = true;
    if (command->kind == HR_PG_COPY || command->kind == HR_PG_WRITE) {
        return command->kind == HR_PG_COPY ? copy(session, portal) : write_table(session, portal);
    }
    const char *tag = command->tag;
    HR_TRY(run_utility(session, portal, &tag));
    put_complete(session, tag, NULL);
    return HR_OK;
}
