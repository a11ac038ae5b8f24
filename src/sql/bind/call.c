// call.c: calls: which kind of function a name means, and the clauses that each may have.
#include "sql/bind/call.h"

#include <inttypes.h>
#include <string.h>

#include "expr/suggest.h"
#include "sql/bind/expr.h"
#include "sql/bind/grouping_sets.h"
#include "sql/bind/json.h"
#include "sql/bind/lambda.h"
#include "sql/bind/name.h"
#include "sql/bind/nested.h"
#include "sql/bind/row_marker.h"
#include "sql/bind/unnest.h"
#include "sql/bind/window.h"

// A function that gives the start of the statement.
typedef struct {
    const char *name;
    hr_type_kind kind;
    bool has_zone;
    const char *applies; // If not NULL, the function that it gives that time to, and its argument.
} clock_function;

static const clock_function *find_clock(const char *name, uint32_t argument_count) {
    static const clock_function clocks[] = {
        /// # clock
        /// `now()`, `current_timestamp`, `get_current_timestamp()`, `transaction_timestamp()`: The
        ///   timestamp, with a zone.
        {"now", HR_TYPE_TIMESTAMP, true, NULL},
        {"current_timestamp", HR_TYPE_TIMESTAMP, true, NULL},
        {"get_current_timestamp", HR_TYPE_TIMESTAMP, true, NULL},
        {"transaction_timestamp", HR_TYPE_TIMESTAMP, true, NULL},
        /// `localtimestamp`, `current_localtimestamp()`: The timestamp, without a zone.
        {"current_localtimestamp", HR_TYPE_TIMESTAMP, false, NULL},
        {"current_localtime", HR_TYPE_TIME, false, NULL},
        {"localtimestamp", HR_TYPE_TIMESTAMP, false, NULL},
        /// `ago(interval)`: The same as `now() - interval`.
        {"ago", HR_TYPE_TIMESTAMP, true, "-"},
        {"age", HR_TYPE_DATE32, false, "age"},
        /// `today()`, `current_date`: The date.
        {"today", HR_TYPE_DATE32, false, NULL},
        {"current_date", HR_TYPE_DATE32, false, NULL},
        /// `current_time`, `localtime`, `current_localtime()`: The time of day.
        {"current_time", HR_TYPE_TIME, false, NULL},
        {"localtime", HR_TYPE_TIME, false, NULL},
    };
    for (size_t i = 0; i < HR_COUNT_OF(clocks); i++) {
        if (strcmp(name, clocks[i].name) == 0 &&
            (clocks[i].applies == NULL || argument_count == 1)) {
            return &clocks[i];
        }
    }
    return NULL;
}

static const hr_expr *bind_clock(const hr_place *place, const hr_ast *node,
                                 const clock_function *clock) {
    hr_binder *binder = place->binder;
    const int32_t position = node->position;
    if (clock->applies == NULL && node->call->arguments->count > 0) {
        hr_error_set(binder->err, HR_UNSUPPORTED, position,
                     "%s takes no arguments; a precision is not supported", clock->name);
        return NULL;
    }
    hr_arena *arena = binder->builder->arena;
    const char *digits = hr_arena_printf(arena, binder->err, "%" PRId64, binder->now_us);
    const hr_type *type =
        clock->has_zone ? hr_type_temporal(arena, clock->kind, HR_UNIT_MICRO, "UTC", binder->err)
                        : hr_type_of(clock->kind);
    if (digits == NULL || type == NULL) {
        return NULL;
    }
    const hr_expr *now = hr_bind_unary(binder, "make_timestamptz",
                                       hr_expr_number(binder->builder, digits, position), position);
    now = hr_expr_cast(binder->builder, now, type, false, position);
    return now != NULL && clock->applies != NULL
               ? hr_bind_pair(binder, clock->applies, now,
                              hr_bind_expr(place, node->call->arguments->children[0]), position)
               : now;
}

// The call's arguments, and after them the values of its ORDER BY or WITHIN GROUP.
static hr_status bind_arguments(const hr_place *inside, const hr_ast *node,
                                hr_aggregate *aggregate) {
    const hr_ast_call *call = node->call;
    hr_binder *binder = inside->binder;
    const uint32_t order_count = hr_ast_count(call->order);
    const uint32_t plain_count = call->arguments->count;
    const hr_expr **arguments =
        HR_NEW(binder->builder->arena, const hr_expr *, plain_count + order_count, binder->err);
    hr_aggregate_order *order =
        HR_NEW(binder->builder->arena, hr_aggregate_order, order_count, binder->err);
    if (arguments == NULL || order == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < plain_count + order_count; i++) {
        const hr_ast *key = i < plain_count ? NULL : call->order->children[i - plain_count];
        if (key != NULL) {
            order[i - plain_count] =
                (hr_aggregate_order){.descending = key->flags & HR_WITH_DESC,
                                     .nulls_first = key->flags & HR_WITH_NULLS_FIRST};
        }
        arguments[i] = key != NULL ? hr_bind_expr(inside, hr_ast_operand(key))
                       : hr_counts_table_rows(node)
                           ? hr_bind_row_marker(inside, node)
                           : hr_bind_expr(inside, call->arguments->children[i]);
        if (arguments[i] == NULL) {
            return hr_bind_failure(binder);
        }
    }
    aggregate->arguments = arguments;
    aggregate->argument_count = plain_count + order_count;
    aggregate->order = order;
    aggregate->order_count = order_count;
    return HR_OK;
}

hr_status hr_bind_call_parts(const hr_place *inside, const hr_ast *node, hr_aggregate *out) {
    hr_binder *binder = inside->binder;
    *out = (hr_aggregate){.name = node->text,
                          .distinct = node->flags & HR_WITH_DISTINCT,
                          .within_group = node->flags & HR_WITH_WITHIN_GROUP,
                          .position = node->position};
    if ((node->flags & HR_WITH_STAR) && strcmp(node->text, "count") != 0) {
        return hr_bind_fail(binder, node->position, "%s cannot take *; only count can", node->text);
    }
    HR_TRY(bind_arguments(inside, node, out));
    if (node->call->filter == NULL) {
        return HR_OK;
    }
    out->filter = hr_bind_condition(inside, node->call->filter, "FILTER");
    return out->filter != NULL ? HR_OK : hr_bind_failure(binder);
}

// A clause that only aggregates take, or NULL.
static const char *name_aggregate_clause(const hr_ast *node) {
    if (node->flags & HR_WITH_STAR) {
        return "*";
    }
    if (node->flags & HR_WITH_WITHIN_GROUP) {
        return "WITHIN GROUP";
    }
    if (node->call->order != NULL) {
        return "ORDER BY inside a call";
    }
    if (node->call->window != NULL) {
        return "OVER";
    }
    if (node->flags & HR_WITH_DISTINCT) {
        return "DISTINCT";
    }
    return node->call->filter != NULL ? "FILTER" : NULL;
}

static void *fail_unknown(hr_binder *binder, const char *name, int32_t position) {
    hr_suggestion suggestion = hr_suggest_start(name);
    for (size_t i = 0; hr_aggregate_name_at(i) != NULL; i++) {
        hr_suggest_offer(&suggestion, hr_aggregate_name_at(i));
    }
    for (size_t i = 0; hr_window_function_name_at(i) != NULL; i++) {
        hr_suggest_offer(&suggestion, hr_window_function_name_at(i));
    }
    for (size_t i = 0; hr_function_name_at(i) != NULL; i++) {
        hr_suggest_offer(&suggestion, hr_function_name_at(i));
    }
    hr_suggest_offer(&suggestion, "now");
    return hr_bind_unknown(binder, "function", (hr_name){name, position}, suggestion.best);
}

const hr_expr *hr_bind_call(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const char *name = node->text;
    const int32_t position = node->position;
    if ((node->flags & HR_WITH_IGNORE_NULLS) && node->call->window == NULL) {
        return hr_bind_failed(binder, position, "IGNORE NULLS needs OVER (...) after the call");
    }
    const bool is_grouping = strcmp(name, "grouping") == 0 || strcmp(name, "grouping_id") == 0;
    if (hr_is_json_call(name)) {
        return hr_bind_json_call(place, node);
    }
    if (node->call->window != NULL &&
        (hr_aggregate_exists(name) || hr_window_function_exists(name))) {
        return hr_bind_before_lambdas(place, node, hr_bind_window_call, "a window function");
    }
    if (hr_aggregate_exists(name)) {
        return hr_bind_before_lambdas(place, node, hr_bind_owned_aggregate, "an aggregate");
    }
    if (hr_window_function_exists(name)) {
        return hr_bind_failed(binder, position,
                              "%s is a window function, so it needs OVER (...) after it", name);
    }
    const clock_function *clock = find_clock(name, node->call->arguments->count);
    const bool is_nested = hr_is_nested_call(name);
    if (clock == NULL && !is_nested && !is_grouping && !hr_is_unnest_call(name) &&
        !hr_function_exists(name)) {
        return fail_unknown(binder, name, position);
    }
    if (name_aggregate_clause(node) != NULL) {
        return hr_bind_failed(binder, position, "%s is not an aggregate, so it cannot take %s",
                              name, name_aggregate_clause(node));
    }
    if (is_grouping || hr_is_unnest_call(name)) {
        return hr_bind_before_lambdas(place, node,
                                      is_grouping ? hr_bind_grouping_call : hr_bind_unnest, name);
    }
    if (is_nested) {
        return hr_bind_nested_call(place, node);
    }
    return clock != NULL ? bind_clock(place, node, clock)
                         : hr_bind_function(place, name, node->call->arguments, position);
}
