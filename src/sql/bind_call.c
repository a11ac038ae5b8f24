// bind_call.c: calls of functions, in either the plain syntax or one of SQL's own.
#include <inttypes.h>
#include <string.h>

#include "expr/suggest.h"
#include "sql/binder.h"

// Kept for the life of the plan.
static const char *lower_case(hr_binder *binder, const char *name) {
    char *copy = hr_arena_copy_text(binder->builder->arena, name, strlen(name), binder->err);
    for (char *at = copy; at != NULL && *at != '\0'; at++) {
        if (*at >= 'A' && *at <= 'Z') {
            *at = (char)(*at - 'A' + 'a');
        }
    }
    return copy;
}

// The function behind a syntax such as extract(... FROM ...), from the grammar's name for it.
static const char *bind_syntax_name(hr_binder *binder, const PgQuery__FuncCall *call) {
    static const char *const names[][2] = {
        {"extract", "date_part"}, {"btrim", "trim"},      {"ltrim", "ltrim"},
        {"rtrim", "rtrim"},       {"position", "strpos"}, {"substring", "substring"},
        {"timezone", "timezone"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        if (strcmp(call->funcname[1]->string->sval, names[i][0]) == 0) {
            return names[i][1];
        }
    }
    const hr_token *token = hr_syntax_token(binder->syntax, call->location);
    return hr_bind_refused(binder, token->start,
                           token->kind == HR_TOKEN(IS) ? "IS NORMALIZED" : token->word);
}

static const char *bind_function_name(hr_binder *binder, const PgQuery__FuncCall *call) {
    if (call->n_funcname == 1) {
        return lower_case(binder, hr_syntax_word(binder->syntax, call->funcname[0]->string->sval));
    }
    if (strcmp(call->funcname[0]->string->sval, "pg_catalog") == 0) { // A user's would be marked.
        return bind_syntax_name(binder, call);
    }
    return hr_bind_refused(binder, hr_bind_position(binder, call->location),
                           "a function name with a dot");
}

// The start of the statement, as a timestamp in UTC or as a date, a time or one with no zone.
static const hr_expr *bind_now(hr_binder *binder, hr_type_kind kind, bool has_zone,
                               int32_t position) {
    hr_arena *arena = binder->builder->arena;
    const char *digits = hr_arena_printf(arena, binder->err, "%" PRId64, binder->now_us);
    const hr_type *type = has_zone
                              ? hr_type_temporal(arena, kind, HR_UNIT_MICRO, "UTC", binder->err)
                              : hr_type_of(kind);
    if (digits == NULL || type == NULL) {
        return NULL;
    }
    const hr_expr *now = hr_bind_unary(binder, "make_timestamp",
                                       hr_expr_number(binder->builder, digits, position), position);
    return hr_expr_cast(binder->builder, now, type, false, position);
}

const hr_expr *hr_bind_clock(hr_binder *binder, const PgQuery__SQLValueFunction *function) {
    const int32_t position = hr_bind_position(binder, function->location);
    switch (function->op) {
    case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_DATE:
        return bind_now(binder, HR_TYPE_DATE32, false, position);
    case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIME:
    case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIME:
        return bind_now(binder, HR_TYPE_TIME, false, position);
    case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIMESTAMP:
        return bind_now(binder, HR_TYPE_TIMESTAMP, true, position);
    case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIMESTAMP:
        return bind_now(binder, HR_TYPE_TIMESTAMP, false, position);
    default:
        return hr_bind_refused(binder, position, "a precision for the current time");
    }
}

// The call's arguments, and after them the values of its ORDER BY or WITHIN GROUP.
static hr_status bind_arguments(const hr_place *inside, const PgQuery__FuncCall *call,
                                hr_aggregate *aggregate) {
    hr_binder *binder = inside->binder;
    const size_t count = call->n_args + call->n_agg_order;
    const hr_expr **arguments = HR_NEW(binder->builder->arena, const hr_expr *, count, binder->err);
    hr_aggregate_order *order =
        HR_NEW(binder->builder->arena, hr_aggregate_order, call->n_agg_order, binder->err);
    if (arguments == NULL || order == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        const PgQuery__SortBy *item =
            i < call->n_args ? NULL : call->agg_order[i - call->n_args]->sort_by;
        if (item != NULL && item->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_USING) {
            return hr_bind_refuse(binder, aggregate->position, "ORDER BY with USING");
        }
        if (item != NULL) {
            order[i - call->n_args] = (hr_aggregate_order){
                .descending = item->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_DESC,
                .nulls_first = item->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST};
        }
        arguments[i] = hr_bind_expr(inside, item != NULL ? item->node : call->args[i]);
        if (arguments[i] == NULL) {
            return hr_bind_failure(binder);
        }
    }
    aggregate->arguments = arguments;
    aggregate->argument_count = (uint32_t)count;
    aggregate->order = order;
    aggregate->order_count = (uint32_t)call->n_agg_order;
    aggregate->within_group = call->agg_within_group;
    return HR_OK;
}

hr_status hr_bind_call_parts(const hr_place *inside, const PgQuery__FuncCall *call,
                             const char *name, hr_aggregate *out) {
    hr_binder *binder = inside->binder;
    *out = (hr_aggregate){.name = name,
                          .distinct = call->agg_distinct,
                          .position = hr_bind_position(binder, call->location)};
    if (call->agg_star && strcmp(name, "count") != 0) {
        return hr_bind_fail(binder, out->position, "%s cannot take *; only count can", name);
    }
    HR_TRY(bind_arguments(inside, call, out));
    if (call->agg_filter == NULL) {
        return HR_OK;
    }
    out->filter = hr_bind_condition(inside, call->agg_filter, "FILTER");
    return out->filter != NULL ? HR_OK : hr_bind_failure(binder);
}

// A clause that only aggregates take, or NULL.
static const char *name_aggregate_clause(const PgQuery__FuncCall *call) {
    if (call->agg_star) {
        return "*";
    }
    if (call->agg_within_group) {
        return "WITHIN GROUP";
    }
    if (call->n_agg_order > 0) {
        return "ORDER BY inside a call";
    }
    if (call->over != NULL) {
        return "OVER";
    }
    if (call->agg_distinct) {
        return "DISTINCT";
    }
    return call->agg_filter != NULL ? "FILTER" : NULL;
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

const hr_expr *hr_bind_call(const hr_place *place, const PgQuery__FuncCall *call) {
    hr_binder *binder = place->binder;
    const int32_t position = hr_bind_position(binder, call->location);
    if (call->func_variadic) {
        return hr_bind_refused(binder, position, "VARIADIC");
    }
    const char *name = bind_function_name(binder, call);
    if (name == NULL) {
        return NULL;
    }
    if (call->over != NULL && (hr_aggregate_exists(name) || hr_window_function_exists(name))) {
        return hr_bind_window_call(place, call, name);
    }
    if (hr_aggregate_exists(name)) {
        return hr_bind_aggregate(place, call, name);
    }
    if (hr_window_function_exists(name)) {
        return hr_bind_failed(binder, position,
                              "%s is a window function, so it needs OVER (...) after it", name);
    }
    const bool is_now = strcmp(name, "now") == 0;
    const bool is_clock = is_now || strcmp(name, "today") == 0;
    if (!is_clock && !hr_function_exists(name)) {
        return fail_unknown(binder, name, position);
    }
    if (name_aggregate_clause(call) != NULL) {
        return hr_bind_failed(binder, position, "%s is not an aggregate, so it cannot take %s",
                              name, name_aggregate_clause(call));
    }
    if (is_clock) {
        return call->n_args == 0
                   ? bind_now(binder, is_now ? HR_TYPE_TIMESTAMP : HR_TYPE_DATE32, is_now, position)
                   : hr_bind_failed(binder, position, "%s takes no arguments", name);
    }
    const hr_expr **arguments = hr_bind_list(place, call->args, call->n_args, 0);
    return arguments != NULL
               ? hr_expr_call(binder->builder, name, arguments, (uint32_t)call->n_args, position)
               : NULL;
}
