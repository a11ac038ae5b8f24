// session.h: the inside of an hr_pg_session, and what the files of this folder do to one.
//
// A function that fails leaves its error in `failure`, for session.c to report.
#pragma once

#include <stdatomic.h>

#include "api/session.h"
#include "postgres/postgres.h"
#include "postgres/scram.h"
#include "postgres/settings.h"
#include "postgres/wire.h"

typedef struct hr_pg_statement hr_pg_statement;
typedef struct hr_pg_portal hr_pg_portal;
typedef struct hr_pg_result hr_pg_result;
typedef struct hr_pg_savepoint hr_pg_savepoint;

typedef enum {
    HR_PG_AWAITS_STARTUP,
    HR_PG_AWAITS_MECHANISM,
    HR_PG_AWAITS_PROOF,
    HR_PG_ADMITTED,
} hr_pg_phase;

struct hr_pg_session {
    hr_pg_host *host;
    hr_memory *memory; // An account, for statements, portals and savepoints.
    hr_pg_phase phase;
    bool is_over; // No further message counts.
    bool is_lost; // Nothing more can be sent, either.
    bool has_asked_for_tls;
    bool has_asked_for_gss;
    hr_pg_scram scram;
    hr_pg_failure failure;

    hr_buffer in;           // The start of a message.
    uint64_t bytes_to_drop; // Of one that is too long.
    hr_buffer out;
    bool skips_to_sync;

    hr_session definitions;
    hr_pg_settings defaults;
    hr_pg_settings settings;
    hr_pg_settings lasting;      // Without the effects of SET LOCAL.
    hr_pg_settings reported;     // As the client knows them.
    hr_pg_savepoint *savepoints; // The newest first. The last is BEGIN's, which has no name.
    bool has_failed;             // The transaction has.

    hr_pg_statement *statements;
    hr_pg_portal *portals;
    uint32_t result_count;
    hr_pg_result *unread; // It is planned and holds a place in the engine, but has given no row.
    const char *parting_reason; // Once the session is closing.
    _Atomic uint64_t awaited_query;
};

// session.c

// Sends `out`, and then `data`; or keeps both for later, if they are short. Fails once the
// connection is lost.
HR_MUST_USE hr_status hr_pg_send(hr_pg_session *session, hr_bytes data);
// Returns false if the connection is lost.
bool hr_pg_flush(hr_pg_session *session);
void hr_pg_put_ready(hr_pg_session *session);
// Fails unless the message was read to its end, and no further.
HR_MUST_USE hr_status hr_pg_check_message(hr_pg_session *session, const hr_pg_reader *in);

// startup.c: the messages before the client is admitted. A failure ends the session.

// `is_last` says that nothing has arrived after this message.
HR_MUST_USE hr_status hr_pg_on_startup(hr_pg_session *session, hr_pg_reader *in, bool is_last);
HR_MUST_USE hr_status hr_pg_on_password(hr_pg_session *session, hr_pg_reader *in);

// messages.c: the messages of the simple and extended protocols.

HR_MUST_USE hr_status hr_pg_on_query(hr_pg_session *session, hr_pg_reader *in);
HR_MUST_USE hr_status hr_pg_on_parse(hr_pg_session *session, hr_pg_reader *in);
HR_MUST_USE hr_status hr_pg_on_bind(hr_pg_session *session, hr_pg_reader *in);
HR_MUST_USE hr_status hr_pg_on_describe(hr_pg_session *session, hr_pg_reader *in);
HR_MUST_USE hr_status hr_pg_on_execute(hr_pg_session *session, hr_pg_reader *in);
HR_MUST_USE hr_status hr_pg_on_close(hr_pg_session *session, hr_pg_reader *in);
