// startup.c: from the first message until the client is admitted.
#include <stdio.h>

#include "postgres/session.h"
#include "text/utf8.h"

// What the first message has in place of a type.
#define MAJOR_VERSION 3
#define CANCEL_REQUEST 80877102
#define SSL_REQUEST 80877103
#define GSS_REQUEST 80877104

// Parameters with this prefix ask for extensions of the protocol.
#define EXTENSION_PREFIX "_pq_."

enum { AUTHENTICATION_OK = 0, SASL = 10, SASL_CONTINUE = 11, SASL_FINAL = 12 };

static size_t begin_authentication(hr_buffer *out, uint32_t step) {
    const size_t place = hr_pg_begin_message(out, 'R');
    hr_pg_put(out, step, 4);
    return place;
}

static void welcome(hr_pg_session *session) {
    hr_buffer *out = &session->out;
    session->phase = HR_PG_ADMITTED;
    hr_pg_end_message(out, begin_authentication(out, AUTHENTICATION_OK));
    session->settings = session->lasting = session->reported = session->defaults;
    hr_pg_settings_report(&session->settings, NULL, out);
    const size_t place = hr_pg_begin_message(out, 'K');
    hr_pg_put(out, session->host->key.process_id, 4);
    hr_pg_put(out, session->host->key.secret, 4);
    hr_pg_end_message(out, place);
    hr_pg_put_ready(session);
}

static hr_status assign(hr_pg_session *session, const char *name, const char *value) {
    return hr_pg_settings_assign(&session->defaults, NULL, name, value, session->memory,
                                 &session->failure);
}

// Cuts off the next word, in place. A backslash keeps the byte after it.
static char *take_word(char **rest) {
    char *from = *rest + strspn(*rest, " ");
    char *word = from;
    char *to = from;
    for (; *from != '\0' && *from != ' '; from++) {
        from += from[0] == '\\' && from[1] != '\0';
        *to++ = *from;
    }
    *rest = from + (*from != '\0');
    *to = '\0';
    return word;
}

// -c name=value, or --name=value, any number of times.
static hr_status assign_options(hr_pg_session *session, char *rest) {
    for (char *word = take_word(&rest); word[0] != '\0'; word = take_word(&rest)) {
        const bool is_flag = strncmp(word, "-c", 2) == 0 || strncmp(word, "--", 2) == 0;
        char *name = !is_flag ? word : word[2] != '\0' ? word + 2 : take_word(&rest);
        char *equals = strchr(name, '=');
        if (!is_flag || equals == NULL) {
            return hr_pg_fail(&session->failure, "42601",
                              "options takes -c name=value, not \"%.100s\"", word);
        }
        *equals = '\0';
        HR_TRY(assign(session, name, equals + 1));
    }
    return HR_OK;
}

static hr_status take_parameter(hr_pg_session *session, const char *name, const char *value,
                                hr_arena *scratch) {
    hr_pg_failure *failure = &session->failure;
    if (strcmp(name, "user") == 0) {
        if (strlen(value) >= HR_PG_SETTING_BYTES || !hr_utf8_is_valid(value, strlen(value))) {
            return hr_pg_fail(failure, "28000", "a user's name has fewer than %d bytes of UTF-8",
                              HR_PG_SETTING_BYTES);
        }
        snprintf(session->defaults.values[HR_PG_USER], HR_PG_SETTING_BYTES, "%s", value);
        return HR_OK;
    }
    if (strcmp(name, "database") == 0) {
        return value[0] == '\0' || strcmp(value, HR_PG_DATABASE) == 0
                   ? HR_OK
                   : hr_pg_fail(
                         failure, "3D000",
                         "the database \"%.100s\" does not exist: the only one is \"" HR_PG_DATABASE
                         "\"",
                         value);
    }
    if (strcmp(name, "options") == 0) {
        char *copy = hr_arena_copy_text(scratch, value, strlen(value), &failure->error);
        return copy != NULL ? assign_options(session, copy) : HR_NO_MEMORY;
    }
    return assign(session, name, value);
}

// The engine's `init` file may have set the time zone.
static hr_status take_engine_zone(hr_pg_session *session, hr_arena *scratch) {
    hr_sql_context context = {.arena = scratch};
    HR_TRY(hr_session_lend(&session->definitions, &context, &session->failure.error));
    return context.time_zone != NULL ? assign(session, "TimeZone", context.time_zone) : HR_OK;
}

static hr_status take_parameters(hr_pg_session *session, hr_pg_reader *in, uint32_t minor_version,
                                 hr_arena *scratch, hr_buffer *extensions) {
    HR_TRY(take_engine_zone(session, scratch));
    uint32_t extension_count = 0;
    for (const char *name = hr_pg_take_text(in); name[0] != '\0'; name = hr_pg_take_text(in)) {
        const char *value = hr_pg_take_text(in);
        if (strncmp(name, EXTENSION_PREFIX, strlen(EXTENSION_PREFIX)) == 0) {
            hr_pg_put_text(extensions, name);
            extension_count++;
        } else {
            HR_TRY(take_parameter(session, name, value, scratch));
        }
    }
    HR_TRY(hr_pg_check_message(session, in));
    HR_TRY(hr_buffer_check(extensions, &session->failure.error));
    if (minor_version > 0 || extension_count > 0) { // NegotiateProtocolVersion.
        const size_t place = hr_pg_begin_message(&session->out, 'v');
        hr_pg_put(&session->out, MAJOR_VERSION << 16, 4);
        hr_pg_put(&session->out, extension_count, 4);
        hr_buffer_append(&session->out, extension_count > 0 ? extensions->data : "",
                         extensions->size);
        hr_pg_end_message(&session->out, place);
    }
    return HR_OK;
}

static hr_status start(hr_pg_session *session, hr_pg_reader *in, uint32_t minor_version) {
    hr_arena scratch = hr_arena_make(session->memory);
    hr_buffer extensions = hr_buffer_make(session->memory);
    hr_status status = take_parameters(session, in, minor_version, &scratch, &extensions);
    hr_buffer_release(&extensions);
    hr_arena_release(&scratch);
    HR_TRY(status);
    const char *user = session->defaults.values[HR_PG_USER];
    if (user[0] == '\0') {
        return hr_pg_fail(&session->failure, "28000", "the startup message names no user");
    }
    status =
        session->host->admit(session->host, user, &session->scram.secret, &session->failure.error);
    if (status != HR_OK) {
        session->failure.sqlstate = status == HR_BUSY ? "53300" : "28000";
        return status;
    }
    if (session->scram.secret.iterations == 0) {
        welcome(session);
        return HR_OK;
    }
    session->phase = HR_PG_AWAITS_MECHANISM;
    const size_t place = begin_authentication(&session->out, SASL);
    hr_pg_put_text(&session->out, HR_PG_SCRAM_MECHANISM);
    hr_pg_put_text(&session->out, "");
    hr_pg_end_message(&session->out, place);
    return HR_OK;
}

// Bytes that came before the handshake could be anyone's, so they must not pass for the client's.
static hr_status negotiate_encryption(hr_pg_session *session, bool is_tls, bool is_last) {
    bool *has_asked = is_tls ? &session->has_asked_for_tls : &session->has_asked_for_gss;
    if (*has_asked || !is_last) {
        return hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                          "a request for encryption comes once, and nothing may follow it before "
                          "its answer");
    }
    *has_asked = true;
    hr_pg_host *host = session->host;
    const bool accepts = is_tls && host->start_tls != NULL;
    hr_buffer_append_byte(&session->out, accepts ? 'S' : 'N');
    session->is_over = !hr_pg_flush(session) || (accepts && !host->start_tls(host));
    return HR_OK;
}

hr_status hr_pg_on_startup(hr_pg_session *session, hr_pg_reader *in, bool is_last) {
    const uint32_t code = hr_pg_take_u32(in);
    if (code == SSL_REQUEST || code == GSS_REQUEST) {
        HR_TRY(hr_pg_check_message(session, in));
        return negotiate_encryption(session, code == SSL_REQUEST, is_last);
    }
    if (code == CANCEL_REQUEST) { // It gets no answer, right or wrong.
        hr_pg_cancel_key key = {.process_id = hr_pg_take_u32(in)};
        key.secret = hr_pg_take_u32(in);
        if (hr_pg_took_all(in)) {
            session->host->cancel(session->host, key);
        }
        session->is_over = true;
        return HR_OK;
    }
    return code >> 16 == MAJOR_VERSION
               ? start(session, in, code & UINT16_MAX)
               : hr_pg_fail(&session->failure, "0A000",
                            "version %u of the protocol is not supported; only 3 is", code >> 16);
}

hr_status hr_pg_on_password(hr_pg_session *session, hr_pg_reader *in) {
    const bool is_first = session->phase == HR_PG_AWAITS_MECHANISM;
    if (is_first && strcmp(hr_pg_take_text(in), HR_PG_SCRAM_MECHANISM) != 0) {
        return hr_pg_fail(&session->failure, HR_PG_PROTOCOL_VIOLATION,
                          "the only mechanism is " HR_PG_SCRAM_MECHANISM);
    }
    const hr_bytes message = hr_pg_take_bytes(in, is_first ? hr_pg_take_u32(in) : in->rest.size);
    HR_TRY(hr_pg_check_message(session, in));
    hr_buffer *out = &session->out;
    const size_t size_before = out->size;
    const size_t place = begin_authentication(out, is_first ? SASL_CONTINUE : SASL_FINAL);
    const hr_status status = (is_first ? hr_pg_scram_challenge : hr_pg_scram_verify)(
        &session->scram, message, out, &session->failure.error);
    if (status != HR_OK) {
        out->size = size_before;
        session->failure.sqlstate = HR_PG_PROTOCOL_VIOLATION;
        // psql and others look for these words.
        return status != HR_FORBIDDEN ? status
                                      : hr_pg_fail(&session->failure, "28P01",
                                                   "password authentication failed for user \"%s\"",
                                                   session->defaults.values[HR_PG_USER]);
    }
    hr_pg_end_message(out, place);
    session->phase = HR_PG_AWAITS_PROOF;
    if (!is_first) {
        hr_buffer_release(&session->scram.transcript);
        welcome(session);
    }
    return HR_OK;
}
