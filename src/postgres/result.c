#include "postgres/result.h"

#include "api/query.h"
#include "base/checkpoint.h"
#include "postgres/catalog.h"

// Each is a query in the engine and in the server's list, though it holds no place.
#define RESULT_COUNT_MAX 64
#define COLUMN_COUNT_MAX INT16_MAX

static const char *zone_of(const hr_pg_result *result) {
    return strcmp(result->time_zone, "UTC") != 0 ? result->time_zone : NULL;
}

static hr_status complete_context(hr_client *client, hr_sql_context *context, hr_error *err) {
    hr_pg_result *result = HR_CONTAINER_OF(client, hr_pg_result, client);
    const hr_pg_request *request = result->request;
    context->time_zone = zone_of(result);
    const hr_expr **values = HR_NEW(context->arena, const hr_expr *, request->parameter_count, err);
    if (values == NULL) {
        return HR_NO_MEMORY;
    }
    hr_expr_builder builder = {
        .arena = context->arena, .err = err, .time_zone = context->time_zone};
    for (uint32_t i = 0; i < request->parameter_count; i++) {
        values[i] = request->make_parameter(request->context, &builder, i);
        if (values[i] == NULL) {
            hr_error_prefix(err, "$%u", i + 1);
            return err->status;
        }
    }
    context->parameters = values;
    context->parameter_count = request->parameter_count;
    return hr_pg_catalog_lend(result->session, context, err);
}

void hr_pg_set_unread_aside(hr_pg_session *session) {
    if (session->unread != NULL) {
        hr_query_enter(session->unread->query);
        hr_query_give_up_place(session->unread->query);
        hr_query_leave(session->unread->query);
        session->unread = NULL;
    }
}

static hr_status plan(hr_pg_result *result, hr_query *query, hr_error *err) {
    hr_pg_session *session = result->session;
    const hr_status started = session->host->start_job(
        session->host, query, result->request->logged_sql, &result->job, err);
    if (result->job != NULL) {
        result->query = query;
        session->result_count++;
    }
    HR_TRY(started);
    hr_query_enter(query);
    const hr_status status = hr_query_start(query, &result->schema, err);
    hr_query_leave(query);
    HR_TRY(status);
    session->unread = result;
    return result->schema->field_count <= COLUMN_COUNT_MAX
               ? HR_OK
               : hr_fail(err, HR_UNSUPPORTED,
                         "the result has %u columns, and PostgreSQL's protocol allows %d",
                         result->schema->field_count, COLUMN_COUNT_MAX);
}

hr_status hr_pg_result_open(hr_pg_session *session, const hr_pg_request *request,
                            hr_pg_result *result) {
    hr_error *err = &session->failure.error;
    *result = (hr_pg_result){.session = session,
                             .request = request,
                             .client = {.session = &session->definitions,
                                        .timeout_ns = hr_pg_settings_timeout_ns(&session->settings),
                                        .only_plans = request->only_plans,
                                        .complete = complete_context}};
    memcpy(result->time_zone, session->settings.values[HR_PG_TIME_ZONE], sizeof result->time_zone);
    if (session->result_count == RESULT_COUNT_MAX) {
        return hr_pg_fail(&session->failure, "54000",
                          "a connection has at most %d queries under way; close a cursor",
                          RESULT_COUNT_MAX);
    }
    hr_pg_set_unread_aside(session);
    hr_query *query = NULL;
    HR_TRY(hr_query_open(session->host->engine, request->sql, &query, err));
    hr_query_attach(query, &result->client);
    session->awaited_query = hr_query_id(query);
    const hr_status status = plan(result, query, err);
    session->awaited_query = 0;
    result->request = NULL;
    return status;
}

// Inside the query. Leaves a chunk with rows to send, unless the result is exhausted.
static hr_status find_rows(hr_pg_result *result, hr_error *err) {
    HR_TRY(hr_query_check(result->query, err)); // Otherwise the chunk may be gone.
    while (!result->is_exhausted &&
           (result->chunk == NULL || result->row == result->chunk->rows.count)) {
        HR_TRY(hr_query_next(result->query, &result->chunk, err));
        result->row = 0;
        result->is_exhausted = result->chunk == NULL;
    }
    return HR_OK;
}

// Inside the query. Takes up to *count rows, and sets it to their number.
static hr_status take_rows(hr_pg_result *result, const hr_pg_layout *layout, uint32_t *count,
                           hr_bytes *out, hr_error *err) {
    HR_TRY(find_rows(result, err));
    *count = result->is_exhausted ? 0 : HR_MIN(*count, result->chunk->rows.count - result->row);
    if (*count > 0 && layout != NULL) {
        if (result->encoder == NULL) { // Only now is the query's share of memory settled.
            HR_TRY(hr_pg_encoder_open(hr_query_memory(result->query), result->schema,
                                      zone_of(result), &result->encoder, err));
        }
        hr_checkpoint_enter(hr_query_activity(result->query), NULL);
        const hr_status status =
            hr_pg_encode(result->encoder, layout, result->chunk, result->row, count, out, err);
        hr_checkpoint_leave();
        HR_TRY(status);
    }
    result->row += *count;
    return HR_OK;
}

static void begin_reading(hr_pg_result *result) {
    hr_pg_session *session = result->session;
    session->unread = session->unread == result ? NULL : session->unread;
    hr_pg_set_unread_aside(session);
    session->awaited_query = hr_query_id(result->query);
}

// Starts the first message of `rows` anew with `prefix`, and leaves in `rows` what follows.
static void put_prefix(hr_buffer *out, hr_bytes prefix, hr_bytes *rows) {
    hr_pg_reader in = {.rest = *rows};
    hr_buffer_append(out, hr_pg_take_bytes(&in, 1).data, 1);
    hr_pg_put(out, hr_pg_take_u32(&in) + prefix.size, 4);
    hr_buffer_append(out, prefix.data, prefix.size);
    *rows = in.rest;
}

hr_status hr_pg_result_send(hr_pg_result *result, const hr_pg_layout *layout, hr_bytes prefix,
                            uint64_t rows_max, uint64_t *rows) {
    hr_pg_session *session = result->session;
    begin_reading(result);
    hr_status status = HR_OK;
    for (uint64_t sent = 0; status == HR_OK && sent < rows_max && !result->is_exhausted;) {
        uint32_t count = (uint32_t)HR_MIN(rows_max - sent, HR_CHUNK_ROWS);
        hr_bytes encoded = {"", 0};
        hr_query_enter(result->query);
        status = take_rows(result, layout, &count, &encoded, &session->failure.error);
        hr_query_leave(result->query);
        if (status == HR_OK && encoded.size > 0) {
            result->sent_bytes += encoded.size;
            if (sent == 0 && prefix.size > 0) {
                put_prefix(&session->out, prefix, &encoded);
            }
            status = hr_pg_send(session, encoded);
        }
        sent += count;
        *rows += count;
    }
    session->awaited_query = 0;
    return status;
}

hr_status hr_pg_result_read_count(hr_pg_result *result, uint64_t *count) {
    begin_reading(result);
    hr_query_enter(result->query);
    const hr_status status = find_rows(result, &result->session->failure.error);
    if (status == HR_OK && !result->is_exhausted) {
        uint32_t row = 0;
        const hr_vector *flat = hr_vector_resolve(result->chunk->columns, &row);
        HR_ASSERT(flat->storage == HR_STORAGE_I64);
        *count = ((const uint64_t *)flat->data)[row];
    }
    hr_query_leave(result->query);
    result->is_exhausted = true;
    result->session->awaited_query = 0;
    return status;
}

hr_status hr_pg_result_close(hr_pg_result *result, hr_status status, bool is_logged) {
    if (result->query == NULL) {
        return status;
    }
    hr_pg_session *session = result->session;
    session->unread = session->unread == result ? NULL : session->unread;
    hr_pg_encoder_close(result->encoder);
    hr_error outcome = {.status = HR_OK, .position = -1};
    hr_query_enter(result->query);
    hr_query_stop(result->query);
    hr_query_leave(result->query);
    if (status == HR_OK && session->parting_reason != NULL) {
        hr_error_set(&outcome, HR_CANCELLED, -1, "%s", session->parting_reason);
    }
    session->host->end_job(session->host, result->job, is_logged, result->sent_bytes,
                           status != HR_OK ? &session->failure.error : &outcome);
    session->result_count--;
    *result = (hr_pg_result){0};
    return status;
}
