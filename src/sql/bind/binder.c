#include "sql/bind/binder.h"

#include <stdarg.h>
#include <stdio.h>

#include "sql/limits.h"

void *hr_bind_failed(hr_binder *binder, int32_t position, const char *format, ...) {
    char message[sizeof binder->err->message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    hr_error_set(binder->err, HR_INVALID_SQL, position, "%s", message);
    return NULL;
}

void *hr_bind_refused(hr_binder *binder, int32_t position, const char *what) {
    (void)hr_bind_refuse(binder, position, what);
    return NULL;
}

void *hr_bind_unknown(hr_binder *binder, const char *kind, hr_name name, const char *nearest) {
    if (nearest == NULL) {
        return hr_bind_failed(binder, name.position, "unknown %s \"%s\"", kind, name.text);
    }
    return hr_bind_failed(binder, name.position, "unknown %s \"%s\"; did you mean \"%s\"?", kind,
                          name.text, nearest);
}

hr_status hr_bind_forgive(hr_binder *binder) {
    const hr_status status = hr_bind_failure(binder);
    if (status != HR_INVALID_SQL && status != HR_UNSUPPORTED && status != HR_INVALID_VALUE) {
        return status;
    }
    binder->err->status = HR_OK;
    return HR_OK;
}

hr_status hr_bind_count_term(hr_binder *binder, int32_t position) {
    if (binder->terms_left == 0) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                          "the statement is too large once its aliases and CTEs are expanded: the "
                          "limit is %d terms, plus %d for each token",
                          HR_SQL_TERMS_BASE, HR_SQL_TERMS_PER_TOKEN);
    }
    binder->terms_left--;
    return hr_activity_check(binder->context->activity, binder->err);
}

hr_status hr_bind_count_columns(hr_binder *binder, size_t count, int32_t position) {
    if (count > binder->columns_left) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                          "the statement has too many columns: the limit is %d over all its "
                          "tables and SELECT lists",
                          HR_SQL_COLUMNS_MAX);
    }
    binder->columns_left -= (uint32_t)count;
    return hr_activity_check(binder->context->activity, binder->err);
}

hr_status hr_bind_count_depth(hr_binder *binder, uint32_t levels, int32_t position) {
    const uint32_t depth = binder->query_depth + levels;
    if (depth > HR_SQL_QUERY_DEPTH_MAX) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                          "the queries are nested too deeply: the limit is %d levels, with CTEs "
                          "expanded",
                          HR_SQL_QUERY_DEPTH_MAX);
    }
    binder->query_depth_reached = HR_MAX(binder->query_depth_reached, depth);
    return HR_OK;
}

hr_status hr_bind_count_join(hr_binder *binder, int32_t position) {
    if (binder->joins_left == 0) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                          "the statement is too large: the limit is %d "
                          "joins, windows and subqueries in expressions",
                          HR_SQL_JOINS_MAX);
    }
    binder->joins_left--;
    return HR_OK;
}

const char *hr_bind_print(hr_binder *binder, const hr_expr *value, const hr_aggregate *call) {
    if (call == NULL) {
        return hr_expr_text(value, binder->builder->arena, binder->err);
    }
    hr_buffer text = hr_buffer_make(binder->scratch->memory);
    hr_aggregate_print(call, &text);
    return hr_buffer_move_text(&text, binder->builder->arena, binder->err);
}
