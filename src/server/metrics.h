// metrics.h: GET /metrics, in the text format of Prometheus.
#pragma once

#include "server/record.h"
#include "server/writer.h"

#define SERVER_STATUS_COUNT (HR_FORBIDDEN + 1)
#define SERVER_BUCKET_COUNT 18

typedef struct {
    uint64_t counts[SERVER_BUCKET_COUNT]; // Not cumulative. The last has no upper bound.
    double sum_s;
} server_histogram;

// Of the queries that have ended.
typedef struct {
    uint64_t queries[SERVER_STATUS_COUNT];
    server_histogram wall;
    server_histogram queued;
    uint64_t rows_scanned;
    uint64_t rows_returned;
    uint64_t result_bytes;
    uint64_t page_cache_bytes;
    uint64_t spilled_bytes;
} server_totals;

void server_totals_add(server_totals *totals, const server_record *record);

typedef struct {
    server_totals totals;
    server_write_totals writes;
    hr_engine_stats engine;
    uint64_t connection_count;
    uint64_t refused_requests;
} server_metrics;

// Adds the figures of the process.
void server_metrics_print(const server_metrics *metrics, FILE *out);
