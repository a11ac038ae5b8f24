// writer.h: adds posted rows to the engine's writable tables, and compacts those in the background.
//
// Each table has a thread that commits. The bodies that arrive during one commit share the next, so
// the busier the table is, the larger its commits are. One further thread compacts all tables in
// turn.
#pragma once

#include "api/front_end.h"

typedef struct server_writers server_writers;

typedef struct {
    uint64_t posted_rows;
    uint64_t posts; // That were answered with success.
    uint64_t failed_posts;
    uint64_t compacted_files;
    uint64_t failed_compactions;
} server_write_totals;

// Borrows `engine`, and `options`, which are for hr_ingest_open.
HR_MUST_USE hr_status server_writers_open(hr_engine *engine, const char *const *options,
                                          server_writers **out, hr_error *err);

// Blocks until `body` has its result, which is HR_FORBIDDEN unless a writable table has that name.
// From any thread.
void server_writers_post(server_writers *self, const char *table, hr_ingest_body *body);

server_write_totals server_writers_totals(server_writers *self);

// From now on each post soon ends, with HR_BUSY unless it was committed.
void server_writers_stop(server_writers *self);
// Accepts NULL. All posts must have ended.
void server_writers_close(server_writers *self);
