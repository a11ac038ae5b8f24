#include "server/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/reply.h"

static const double bucket_bounds_s[SERVER_BUCKET_COUNT - 1] = {
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 150, 600,
};

static void observe(server_histogram *histogram, double value_s) {
    size_t bucket = 0;
    while (bucket < SERVER_BUCKET_COUNT - 1 && value_s > bucket_bounds_s[bucket]) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->sum_s += value_s;
}

void server_totals_add(server_totals *totals, const server_record *record) {
    const hr_status status = record->outcome.status;
    if (status < SERVER_STATUS_COUNT) {
        totals->queries[status]++;
    }
    // Refusals take no time, and would make an overloaded server look fast.
    if (status != HR_BUSY) {
        observe(&totals->wall, record->stats.wall_s);
        observe(&totals->queued, record->stats.queued_s);
    }
    totals->rows_scanned += record->stats.rows_scanned;
    totals->rows_returned += record->stats.rows_returned;
    totals->result_bytes += record->result_bytes;
    totals->page_cache_bytes += record->stats.page_cache_bytes;
    totals->spilled_bytes += record->stats.spilled_bytes;
}

static void print_heading(const char *name, const char *type, const char *help, FILE *out) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

typedef struct {
    const char *name; // A counter's ends in _total.
    uint64_t value;
    const char *help;
} figure;

static void print_figures(const figure *figures, size_t count, FILE *out) {
    for (size_t i = 0; i < count; i++) {
        const bool is_counter = strcmp(strrchr(figures[i].name, '_'), "_total") == 0;
        print_heading(figures[i].name, is_counter ? "counter" : "gauge", figures[i].help, out);
        fprintf(out, "%s %" PRIu64 "\n", figures[i].name, figures[i].value);
    }
}

static void print_histogram(const char *name, const char *help, const server_histogram *histogram,
                            FILE *out) {
    print_heading(name, "histogram", help, out);
    uint64_t count = 0;
    for (size_t i = 0; i < SERVER_BUCKET_COUNT - 1; i++) {
        count += histogram->counts[i];
        fprintf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bucket_bounds_s[i], count);
    }
    count += histogram->counts[SERVER_BUCKET_COUNT - 1];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    fprintf(out, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name, histogram->sum_s, name, count);
}

static void print_queries(const server_metrics *metrics, FILE *out) {
    const server_totals *totals = &metrics->totals;
    print_heading("headrace_queries_total", "counter", "Queries ended, by how they ended.", out);
    for (size_t i = 0; i < SERVER_STATUS_COUNT; i++) {
        fprintf(out, "headrace_queries_total{state=\"%s\"} %" PRIu64 "\n",
                server_status_name((hr_status)i), totals->queries[i]);
    }
    print_histogram("headrace_query_duration_seconds", "From arrival to the end of the result.",
                    &totals->wall, out);
    print_histogram("headrace_queue_wait_seconds", "From arrival to admission.", &totals->queued,
                    out);
    const figure figures[] = {
        {"headrace_running_queries", metrics->engine.running_queries, "Queries admitted."},
        {"headrace_running_queries_limit", metrics->engine.max_queries, "--max-queries."},
        {"headrace_resting_queries", metrics->engine.resting_queries,
         "Queries whose results are not being read."},
        {"headrace_queue_depth", metrics->engine.queued_queries, "Queries awaiting admission."},
        {"headrace_queue_depth_limit", metrics->engine.max_queued, "--max-queued."},
        {"headrace_scanned_rows_total", totals->rows_scanned, "Rows that ended queries scanned."},
        {"headrace_returned_rows_total", totals->rows_returned, "Rows in their results."},
        {"headrace_result_bytes_total", totals->result_bytes, "Bytes in their results."},
        {"headrace_page_cache_bytes_total", totals->page_cache_bytes,
         "Bytes that they took from the kernel's page cache."},
        {"headrace_spilled_bytes_total", totals->spilled_bytes,
         "Bytes that they wrote to temporary files."},
        {"headrace_connections", metrics->connection_count, "Open connections, of both protocols."},
        {"headrace_refused_requests_total", metrics->refused_requests,
         "Requests turned away before they reached the engine."},
    };
    print_figures(figures, sizeof figures / sizeof *figures, out);
}

static void print_writes(const server_write_totals *writes, FILE *out) {
    const figure figures[] = {
        {"headrace_posts_total", writes->posts, "Posts of rows that succeeded."},
        {"headrace_failed_posts_total", writes->failed_posts, "Those that failed once read."},
        {"headrace_posted_rows_total", writes->posted_rows, "Rows posted, without replays."},
        {"headrace_compacted_files_total", writes->compacted_files,
         "Files that background compaction replaced."},
        {"headrace_failed_compactions_total", writes->failed_compactions, "Its failures."},
    };
    print_figures(figures, sizeof figures / sizeof *figures, out);
}

static void print_engine(const hr_engine_stats *engine, FILE *out) {
    print_heading("headrace_info", "gauge", "The release and the method of reading.", out);
    fprintf(out, "headrace_info{version=\"%s\",io=\"%s\"} 1\n", hr_version(), engine->io);
    const figure figures[] = {
        {"headrace_worker_threads", engine->threads, "--threads."},
        {"headrace_read_bytes_total", engine->read_bytes, "Bytes read from storage."},
        {"headrace_reads_total", engine->reads, "Reads from storage."},
        {"headrace_in_flight_bytes", engine->in_flight_bytes, "Bytes being read."},
        {"headrace_queued_reads", engine->queued_reads, "Reads awaiting their turn."},
        {"headrace_open_files", engine->open_descriptors, "Descriptors held for tables' files."},
        {"headrace_cache_hits_total", engine->cache_hits, "Slices found in the cache."},
        {"headrace_cache_misses_total", engine->cache_misses, "Slices that had to be loaded."},
        {"headrace_cache_evictions_total", engine->cache_evictions, "Slices evicted."},
        {"headrace_cache_hit_bytes_total", engine->cache_hit_bytes, "Bytes found in the cache."},
        {"headrace_cache_evicted_bytes_total", engine->cache_evicted_bytes, "Bytes evicted."},
        {"headrace_cache_bytes", engine->cache_bytes, "Bytes in the cache."},
        {"headrace_cache_pinned_bytes", engine->cache_pinned_bytes, "Cached bytes in use."},
        {"headrace_memory_limit_bytes", engine->memory_limit_bytes, "The budget."},
        {"headrace_memory_used_bytes", engine->memory_used_bytes, "Of it, with the cache."},
        {"headrace_memory_peak_bytes", engine->memory_peak_bytes, "The most ever used."},
        {"headrace_memory_reserved_bytes", engine->memory_reserved_bytes,
         "Promised to running queries."},
        {"headrace_temp_bytes", engine->temp_bytes, "Bytes in temporary files."},
        {"headrace_downloaded_bytes_total", engine->downloaded_bytes, "Bytes from object storage."},
        {"headrace_disk_cache_bytes", engine->disk_cache_bytes, "Bytes in the disk cache."},
        {"headrace_disk_cache_limit_bytes", engine->disk_cache_limit_bytes, "--disk-limit."},
        {"headrace_disk_cache_evictions_total", engine->disk_cache_evictions,
         "Files evicted from the disk cache."},
    };
    print_figures(figures, sizeof figures / sizeof *figures, out);
}

// 0 without /proc.
static uint64_t resident_bytes(void) {
    char line[128] = {0};
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL) {
        return 0;
    }
    const char *second = fgets(line, sizeof line, file) == NULL ? NULL : strchr(line, ' ');
    fclose(file);
    return second == NULL ? 0 : strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void print_cpu(const char *mode, struct timeval time, FILE *out) {
    fprintf(out, "headrace_cpu_seconds_total{mode=\"%s\"} %jd.%06ld\n", mode, (intmax_t)time.tv_sec,
            (long)time.tv_usec);
}

static void print_process(FILE *out) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    print_heading("headrace_cpu_seconds_total", "counter", "CPU time of the process.", out);
    print_cpu("user", usage.ru_utime, out);
    print_cpu("system", usage.ru_stime, out);
    const figure figures[] = {
        {"headrace_minor_faults_total", (uint64_t)usage.ru_minflt, "Page faults without I/O."},
        {"headrace_major_faults_total", (uint64_t)usage.ru_majflt, "Page faults with I/O."},
        {"headrace_context_switches_total", (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw),
         "Context switches of all threads."},
        {"headrace_preemptions_total", (uint64_t)usage.ru_nivcsw, "Those that were involuntary."},
        {"process_resident_memory_bytes", resident_bytes(), "Resident memory."},
    };
    print_figures(figures, sizeof figures / sizeof *figures, out);
}

void server_metrics_print(const server_metrics *metrics, FILE *out) {
    print_queries(metrics, out);
    print_writes(&metrics->writes, out);
    print_engine(&metrics->engine, out);
    print_process(out);
}
