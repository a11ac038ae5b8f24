// fuzz_postgres.c: feeds any bytes to a session of PostgreSQL's protocol. Its answers must be whole
// messages, and each query that it starts must be ended.
//
// The first byte of an input holds the flags below. The rest is cut into messages at SEPARATOR, and
// each gets its length here, since a mutation would seldom get one right.
#include <stdlib.h>
#include <string.h>

#include "postgres/postgres.h"
#include "postgres/wire.h"

#define SEPARATOR "\xfe\xfe"
#define OUTPUT_BYTES_MAX (256 * HR_KIB)
#define MESSAGE_BYTES_MAX 2048
#define JOB_COUNT_MAX 80

enum {
    IS_RAW = 1,        // The bytes go as they are.
    STARTS_ITSELF = 2, // Otherwise a good startup message comes first.
    HAS_PASSWORD = 4,
    HAS_TLS = 8,
    TRICKLES = 16, // The bytes arrive a few at a time.
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    hr_pg_host host;
    uint8_t flags;
    hr_buffer answers;
    bool is_cut_off;
    uint32_t started_count;
    uint32_t open_count;
} fake_server;

static fake_server *server_of(hr_pg_host *host) {
    return HR_CONTAINER_OF(host, fake_server, host);
}

static bool keep_answer(hr_pg_host *host, const void *data, size_t size) {
    fake_server *server = server_of(host);
    // The answer to a request for encryption is one byte, and no message.
    if (server->answers.size > 0 || size > 1) {
        server->is_cut_off = server->answers.size + size > OUTPUT_BYTES_MAX;
        hr_buffer_append(&server->answers, data, server->is_cut_off ? 0 : size);
    }
    return !server->is_cut_off;
}

static bool start_tls(hr_pg_host *host) {
    (void)host;
    return true;
}

static void cancel(hr_pg_host *host, hr_pg_cancel_key key) {
    (void)host;
    (void)key;
}

static hr_status admit(hr_pg_host *host, const char *user, hr_pg_secret *secret, hr_error *err) {
    static const uint8_t key[HR_PG_KEY_BYTES];
    (void)err;
    if (server_of(host)->flags & HAS_PASSWORD) {
        *secret = hr_pg_secret_decoy(key, user);
    }
    return HR_OK;
}

static hr_status start_job(hr_pg_host *host, hr_query *query, const char *sql, void **job,
                           hr_error *err) {
    fake_server *server = server_of(host);
    HR_ASSERT(sql != NULL && !(server->flags & HAS_PASSWORD)); // No password matches a decoy.
    *job = query;
    server->open_count++;
    return ++server->started_count <= JOB_COUNT_MAX
               ? hr_query_enqueue(query, err)
               : hr_fail(err, HR_BUSY, "that is enough queries");
}

static void end_job(hr_pg_host *host, void *job, bool is_logged, uint64_t result_bytes,
                    hr_error *outcome) {
    (void)is_logged;
    (void)result_bytes;
    HR_ASSERT(outcome->status == HR_OK || outcome->message[0] != '\0');
    server_of(host)->open_count--;
    hr_query_close(job);
}

static void check_answers(hr_pg_reader in) {
    while (in.rest.size > 0) {
        const char type = (char)hr_pg_take_unsigned(&in, 1);
        hr_pg_reader body = {.rest = hr_pg_take_bytes(&in, hr_pg_take_u32(&in) - 4)};
        HR_ASSERT(!in.is_broken && type != '\0' && strchr("123CDEHIKNRSTZcdnstv", type) != NULL);
        if (type == 'D') {
            for (uint32_t count = hr_pg_take_u16(&body); count > 0; count--) {
                hr_pg_take_value(&body);
            }
            HR_ASSERT(hr_pg_took_all(&body));
        }
    }
}

static bool feed(hr_pg_session *session, uint8_t flags, hr_bytes bytes) {
    hr_pg_reader in = {.rest = bytes};
    bool goes_on = true;
    while (goes_on && in.rest.size > 0) {
        const hr_bytes piece =
            hr_pg_take_bytes(&in, HR_MIN(flags & TRICKLES ? 3 : SIZE_MAX, in.rest.size));
        goes_on = hr_pg_session_feed(session, piece.data, piece.size);
    }
    return goes_on;
}

// A message that starts with a byte below the space has no type, as the first ones do not.
static void feed_messages(hr_pg_session *session, uint8_t flags, hr_bytes bytes) {
    hr_buffer message = hr_buffer_make(NULL);
    hr_pg_reader in = {.rest = bytes};
    for (bool goes_on = true; goes_on && in.rest.size > 0;) {
        const char *end = memmem(in.rest.data, in.rest.size, SEPARATOR, strlen(SEPARATOR));
        const hr_bytes part =
            hr_pg_take_bytes(&in, end != NULL ? (size_t)(end - in.rest.data) : in.rest.size);
        hr_pg_take_bytes(&in, end != NULL ? strlen(SEPARATOR) : 0);
        const size_t type_size = part.size > 0 && (uint8_t)part.data[0] >= ' ';
        message.size = 0;
        hr_buffer_append(&message, part.data, type_size);
        hr_pg_put(&message, part.size - type_size + 4, 4);
        hr_buffer_append(&message, part.data + type_size, part.size - type_size);
        goes_on = feed(session, flags, (hr_bytes){message.data, message.size});
    }
    hr_buffer_release(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char startup[] = "\0\3\0\0user\0me\0";
    static hr_engine *engine;
    hr_error err;
    if (engine == NULL) {
        const char *const options[] = {"memory", "64M",         "threads", "1", "timeout",
                                       "0.2",    "allow-paths", "off",     NULL};
        HR_ASSERT(hr_engine_open(options, &engine, &err) == HR_OK);
    }
    if (size == 0) {
        return 0;
    }
    const uint8_t flags = data[0];
    fake_server server = {.host = {.engine = engine,
                                   .message_bytes_max = MESSAGE_BYTES_MAX,
                                   .send = keep_answer,
                                   .start_tls = flags & HAS_TLS ? start_tls : NULL,
                                   .cancel = cancel,
                                   .admit = admit,
                                   .start_job = start_job,
                                   .end_job = end_job},
                          .flags = flags,
                          .answers = hr_buffer_make(NULL)};
    hr_pg_session *session = NULL;
    HR_ASSERT(hr_pg_session_open(&server.host, &session, &err) == HR_OK);
    if (!(flags & STARTS_ITSELF)) {
        feed_messages(session, flags, (hr_bytes){startup, sizeof startup});
    }
    const hr_bytes rest = {(const char *)data + 1, size - 1};
    if (flags & IS_RAW) {
        feed(session, flags, rest);
    } else {
        feed_messages(session, flags, rest);
    }
    hr_pg_session_close(session, "the input has ended");
    HR_ASSERT(server.open_count == 0);
    if (!server.is_cut_off) {
        check_answers((hr_pg_reader){.rest = {server.answers.data, server.answers.size}});
    }
    hr_buffer_release(&server.answers);
    return 0;
}
