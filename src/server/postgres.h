// postgres.h: the port that speaks PostgreSQL's protocol. All of these accept NULL for `self`.
//
// Each connection has a thread, which feeds its session and so runs its queries. One more thread
// accepts connections, and cancels the queries of those whose clients hang up.
#pragma once

#include "server/server.h"

typedef struct server_postgres server_postgres;

// Borrows `owner`, and fills in the port of its options.
HR_MUST_USE hr_status server_postgres_open(server *owner, server_postgres **out, hr_error *err);

// Closes the port, and each connection as soon as it has no answer under way.
void server_postgres_drain(server_postgres *self);
// Whether no connection is left.
bool server_postgres_is_idle(server_postgres *self);

// Breaks off the connections that remain, and waits for them. Cancel their queries first.
void server_postgres_close(server_postgres *self);
