// split.c: cuts a script at its semicolons, by the parser's own idea of quotes and comments.
#include <string.h>

#include "sql/limits.h"
#include "sql/parser_thread.h"
#include "sql/sql.h"
#include "sql/token.h"

typedef struct {
    hr_arena scratch;
    const char *script;
    hr_tokens tokens;
} scan_job;

static hr_status scan(void *context, hr_error *err) {
    scan_job *job = context;
    return hr_tokens_scan(&job->scratch, NULL, job->script, &job->tokens, err);
}

static hr_status collect_spans(hr_arena *arena, const hr_tokens *tokens, hr_sql_span **spans,
                               size_t *count, hr_error *err) {
    HR_ARRAY(hr_sql_span) found = {0};
    uint32_t first = 0;
    for (uint32_t i = 0; i <= tokens->count; i++) {
        if (i < tokens->count && tokens->items[i].kind != ';') {
            continue;
        }
        if (i > first) {
            const size_t start = (size_t)tokens->items[first].start;
            const size_t end = (size_t)tokens->items[i - 1].end;
            HR_TRY(HR_APPEND(arena, &found, err, (hr_sql_span){start, end - start}));
        }
        first = i + 1;
    }
    *spans = found.items;
    *count = found.count;
    return HR_OK;
}

hr_status hr_sql_split(hr_arena *arena, const char *script, hr_sql_span **spans, size_t *count,
                       hr_error *err) {
    const size_t size = strlen(script);
    if (size > HR_SQL_SCRIPT_BYTES_MAX) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "the script is too long: it has %zu bytes, and the limit is %zu", size,
                       HR_SQL_SCRIPT_BYTES_MAX);
    }
    scan_job job = {.scratch = hr_arena_make(arena->memory), .script = script};
    hr_status status = hr_parser_thread_run(scan, &job, err);
    if (status == HR_OK) {
        status = collect_spans(arena, &job.tokens, spans, count, err);
    }
    hr_arena_release(&job.scratch);
    return status;
}
