// query_state.h: the inside of an hr_query, for query.c, which runs it, and prepare.c, which
// turns its text into a plan.
#pragma once

#include <sys/resource.h>

#include "api/client.h"
#include "api/parameters.h"
#include "api/query.h"
#include "api/reviser.h"
#include "api/writable.h"

// The process's clock and counters at one moment.
typedef struct {
    uint64_t time_ns;
    struct rusage usage;
} hr_reading;

struct hr_query {
    hr_engine *engine;
    char *sql;
    _Atomic uint32_t references;
    hr_parameters parameters;
    hr_session *session; // The engine's, the client's, or the next.
    hr_session own_session;
    hr_client *client;       // Or NULL.
    const hr_rights *rights; // Or NULL.
    uint64_t timeout_ns;     // Or 0.
    uint64_t memory_bytes_max;
    bool is_command;
    hr_deleted deleted;
    hr_activity activity;
    _Atomic uint64_t rows_returned;
    hr_ticket ticket;
    hr_store store; // With a group of workers of its own.
    hr_memory *_Atomic memory;
    bool outgrew_codes;
    size_t line_width; // Of a table; or 0.
    hr_error outcome;  // Written once, before the flag below it.
    atomic_bool has_outcome;

    hr_watch watch; // Its lock guards the members down to the readings.
    bool has_started;
    hr_arena arena;
    hr_runner runner;
    uint64_t left_ns;            // When the reader last left.
    uint64_t seen_service_ns;    // The workers' time at the watchdog's last look.
    uint64_t rested_service_ns;  // The same when it last shed its read-ahead.
    size_t rested_ceiling_bytes; // Its grant then; or 0, if shedding may free yet more.
    bool is_resting;
    bool may_rewind; // Only once, so that readers who take turns cannot multiply the work.
    bool is_rewound;

    hr_reading start; // Each reading is written once, before the flag below it.
    atomic_bool enqueued;
    hr_reading stop;
    atomic_bool stopped;
};

// For a query that has its slot and its account: carries out the statements that have an effect,
// and starts the runner on the plan of the result.
HR_MUST_USE hr_status hr_query_prepare(hr_query *query, hr_reviser *reviser, hr_error *err);

// Adds an event that lasted until now to the trace, if there is one.
void hr_query_trace(const hr_query *query, hr_event_kind kind, uint64_t start_ns);
