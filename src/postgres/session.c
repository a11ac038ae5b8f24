// session.c: cuts the bytes that arrive into messages, and sends the answers.
#include <inttypes.h>
#include <stdlib.h>

#include "api/engine.h"
#include "postgres/transaction.h"

// Of the budget, for one connection's statements, portals and savepoints.
#define SESSION_BYTES_MAX (64 * HR_MIB)
// Answers are gathered up to this, so that a short one takes one packet.
#define GATHERED_BYTES_MAX (32 * HR_KIB)
// Of a message from a stranger. It is PostgreSQL's own limit.
#define STARTUP_BYTES_MAX 10000
// A client may not look for the refusal until it has sent all, so this much is read and dropped.
#define DROPPED_BYTES_MAX (64 * HR_MIB)
#define LENGTH_BYTES 4

// ---- Sending ----

static bool send_now(hr_pg_session *session, hr_bytes data) {
    session->is_lost = session->is_lost || session->out.failed ||
                       (data.size > 0 && !session->host->send(session->host, data.data, data.size));
    session->is_over = session->is_over || session->is_lost;
    return !session->is_lost;
}

bool hr_pg_flush(hr_pg_session *session) {
    hr_pg_set_unread_aside(session);
    const bool is_sent = send_now(session, (hr_bytes){session->out.data, session->out.size});
    session->out.size = 0;
    return is_sent;
}

hr_status hr_pg_send(hr_pg_session *session, hr_bytes data) {
    if (session->out.size + data.size <= GATHERED_BYTES_MAX) {
        hr_buffer_append(&session->out, data.data, data.size);
        return HR_OK;
    }
    return hr_pg_flush(session) && send_now(session, data)
               ? HR_OK
               : hr_fail(&session->failure.error, HR_CANCELLED, "the connection was lost");
}

void hr_pg_put_ready(hr_pg_session *session) {
    if (session->savepoints == NULL) {
        hr_pg_transaction_end(session, true, NULL);
    }
    hr_pg_settings_report(&session->settings, &session->reported, &session->out);
    session->reported = session->settings;
    hr_pg_put_message(&session->out, 'Z',
                      session->savepoints == NULL ? "I"
                      : session->has_failed       ? "E"
                                                  : "T",
                      1);
}

// Before the client is admitted, every failure is fatal.
static void report(hr_pg_session *session, bool is_fatal) {
    is_fatal = is_fatal || session->phase != HR_PG_ADMITTED;
    hr_pg_put_failure(&session->out, is_fatal ? "FATAL" : "ERROR", &session->failure);
    session->failure.sqlstate = NULL;
    session->has_failed = session->savepoints != NULL;
    session->is_over = session->is_over || is_fatal;
}

// ---- Receiving ----

hr_status hr_pg_check_message(hr_pg_session *session, const hr_pg_reader *in) {
    return hr_pg_took_all(in) ? HR_OK
                              : hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                                           "the message is malformed");
}

static hr_status answer(hr_pg_session *session, char type, hr_pg_reader *in) {
    switch (type) {
    case 'Q':
        return hr_pg_on_query(session, in);
    case 'P':
        return hr_pg_on_parse(session, in);
    case 'B':
        return hr_pg_on_bind(session, in);
    case 'D':
        return hr_pg_on_describe(session, in);
    case 'E':
        return hr_pg_on_execute(session, in);
    case 'C':
        return hr_pg_on_close(session, in);
    case 'F':
        return hr_pg_fail(&session->failure, "0A000", "FunctionCall is not supported");
    case 'H':
        hr_pg_flush(session);
        return HR_OK;
    default: // Sync; and what a client may still send of a COPY FROM that was refused.
        return HR_OK;
    }
}

// After a failure in the extended protocol, the client's messages count again from its next Sync.
static void conclude(hr_pg_session *session, char type, hr_status status) {
    const bool ends_exchange = type == 'Q' || type == 'S' || type == 'F';
    status = status == HR_OK ? hr_pg_send(session, (hr_bytes){"", 0}) : status;
    if (status != HR_OK) {
        report(session, false);
    }
    session->skips_to_sync = status != HR_OK && !ends_exchange;
    if (ends_exchange && !session->is_over) {
        hr_pg_put_ready(session);
    }
}

static bool is_skipped(const hr_pg_session *session, char type) {
    return session->skips_to_sync && type != 'S';
}

static void take_message(hr_pg_session *session, char type, hr_bytes body, bool is_last) {
    hr_pg_reader in = {.rest = body};
    if (type == 'X') {
        session->is_over = true;
    } else if (session->phase != HR_PG_ADMITTED) {
        if ((session->phase == HR_PG_AWAITS_STARTUP ? hr_pg_on_startup(session, &in, is_last)
                                                    : hr_pg_on_password(session, &in)) != HR_OK) {
            report(session, true);
        }
    } else if (!is_skipped(session, type)) {
        conclude(session, type, answer(session, type, &in));
    }
}

// Says whether the message is to be read. If not, it is dropped or the session is over.
static bool check_header(hr_pg_session *session, char type, uint32_t length) {
    const bool is_admitted = session->phase == HR_PG_ADMITTED;
    const char *types = is_admitted ? "QPBDECSHXFdcf" : "pX";
    if ((session->phase != HR_PG_AWAITS_STARTUP && (type == '\0' || strchr(types, type) == NULL)) ||
        length < LENGTH_BYTES || (!is_admitted && length > STARTUP_BYTES_MAX)) {
        (void)hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                         "PostgreSQL's protocol has no message of this type or length here");
        report(session, true);
        return false;
    }
    const uint64_t size = length - LENGTH_BYTES;
    if (!is_admitted || size <= session->host->message_bytes_max) {
        return true;
    }
    const hr_status status =
        hr_pg_fail(&session->failure, "54000",
                   "the message has %" PRIu64 " bytes, over the limit of %" PRIu64
                   " that --max-request-bytes sets",
                   size, session->host->message_bytes_max);
    session->bytes_to_drop = 1 + (uint64_t)length;
    if (size > DROPPED_BYTES_MAX) {
        report(session, true);
    } else if (!is_skipped(session, type)) {
        conclude(session, type, status);
    }
    session->failure.sqlstate = NULL;
    return false;
}

// Returns what is left: the start of a message.
static hr_bytes take_messages(hr_pg_session *session, hr_bytes rest) {
    while (!session->is_over && rest.size > 0) {
        hr_pg_reader in = {.rest = rest};
        if (session->bytes_to_drop > 0) {
            session->bytes_to_drop -=
                hr_pg_take_bytes(&in, HR_MIN(session->bytes_to_drop, rest.size)).size;
            rest = in.rest;
            continue;
        }
        const char type = (char)hr_pg_take_unsigned(&in, session->phase != HR_PG_AWAITS_STARTUP);
        const uint32_t length = hr_pg_take_u32(&in);
        if (!in.is_broken && !check_header(session, type, length)) {
            continue;
        }
        const hr_bytes body = hr_pg_take_bytes(&in, length - LENGTH_BYTES);
        if (in.is_broken) {
            break;
        }
        rest = in.rest;
        take_message(session, type, body, rest.size == 0);
    }
    return rest;
}

bool hr_pg_session_feed(hr_pg_session *session, const char *data, size_t size) {
    hr_buffer *in = &session->in;
    hr_buffer_append(in, data, size);
    session->is_over = session->is_over || in->failed;
    const hr_bytes rest = take_messages(session, (hr_bytes){in->data, in->size});
    if (rest.size == 0) {
        hr_buffer_release(in);
    } else if (rest.size < in->size) {
        memmove(in->data, rest.data, rest.size);
        in->size = rest.size;
    }
    hr_pg_flush(session);
    hr_buffer_release(&session->out); // An idle connection holds neither buffer.
    return !session->is_over;
}

// ---- Opening and closing ----

hr_status hr_pg_session_open(hr_pg_host *host, hr_pg_session **out, hr_error *err) {
    *out = NULL;
    hr_pg_session *session = calloc(1, sizeof *session);
    if (session == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    const hr_status status = hr_memory_open_account(host->engine->store.memory, SESSION_BYTES_MAX,
                                                    &session->memory, err);
    if (status != HR_OK) {
        free(session);
        return status;
    }
    session->host = host;
    // These are outside the budget, so that the client can be told when that is spent.
    session->in = session->out = session->scram.transcript = hr_buffer_make(NULL);
    hr_session_init(&session->definitions, &host->engine->session);
    hr_pg_settings_init(&session->defaults);
    *out = session;
    return HR_OK;
}

bool hr_pg_session_is_admitted(const hr_pg_session *session) {
    return session->phase == HR_PG_ADMITTED;
}

bool hr_pg_session_is_between_messages(const hr_pg_session *session) {
    return session->phase == HR_PG_ADMITTED && session->in.size == 0 && session->bytes_to_drop == 0;
}

uint64_t hr_pg_session_awaited_query(const hr_pg_session *session) {
    return session->awaited_query;
}

void hr_pg_session_dismiss(hr_pg_session *session) {
    (void)hr_pg_fail(&session->failure, "57P01", "the server is shutting down");
    report(session, true);
    hr_pg_flush(session);
}

void hr_pg_session_close(hr_pg_session *session, const char *reason) {
    if (session == NULL) {
        return;
    }
    session->parting_reason = reason;
    hr_pg_portal_close_all(session, NULL, false);
    hr_pg_transaction_end(session, false, NULL);
    hr_pg_statement_forget(session, NULL);
    hr_session_destroy(&session->definitions);
    hr_buffer_release(&session->scram.transcript);
    hr_buffer_release(&session->in);
    hr_buffer_release(&session->out);
    hr_memory_close(session->memory);
    free(session);
}
