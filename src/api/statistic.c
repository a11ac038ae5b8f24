// A query's statistics one at a time, by name, so that later releases can add to them.
#include <string.h>

#include "api/front_end.h"
#include "api/query.h"
#include "base/error.h"

double hr_query_progress(hr_query *query) {
    if (hr_query_is_complete(query)) {
        return 1;
    }
    hr_query_stats stats;
    hr_query_read_stats(query, &stats);
    return (double)HR_MIN(stats.rows_scanned, stats.rows_to_scan) /
           (double)HR_MAX(stats.rows_to_scan, 1);
}

hr_query_counts hr_query_counts_of(const hr_query_stats *stats) {
    return (hr_query_counts){{
        {"rows_scanned", stats->rows_scanned},
        {"rows_returned", stats->rows_returned},
        {"files_opened", stats->files_opened},
        {"bytes_read", stats->bytes_read},
        {"metadata_bytes_read", stats->metadata_bytes_read},
        {"page_cache_bytes", stats->page_cache_bytes},
        {"cache_hit_bytes", stats->cache_hit_bytes},
        {"spilled_bytes", stats->spilled_bytes},
        {"downloaded_bytes", stats->downloaded_bytes},
        {"peak_memory_bytes", stats->peak_memory_bytes},
        {"minor_faults", stats->minor_faults},
        {"major_faults", stats->major_faults},
        {"context_switches", stats->context_switches},
        {NULL, 0},
    }};
}

hr_status hr_query_statistic(hr_query *query, const char *name, double *out, hr_error *err) {
    hr_query_stats stats;
    hr_query_read_stats(query, &stats);
    if (name != NULL && strcmp(name, "wall_s") == 0) {
        *out = stats.wall_s;
        return HR_OK;
    }
    const hr_query_counts counts = hr_query_counts_of(&stats);
    for (const hr_named_count *count = counts.items; name != NULL && count->name != NULL; count++) {
        if (strcmp(count->name, name) == 0) {
            *out = (double)count->value;
            return HR_OK;
        }
    }
    return hr_fail(err, HR_INVALID_ARGUMENT, "a query has no statistic named \"%.200s\"",
                   name != NULL ? name : "");
}
