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

// A clause that no function takes, or NULL.
static const char *name_unsupported(const PgQuery__FuncCall *call) {
    if (call->over != NULL) {
        return "a window function (OVER)";
    }
    return call->func_variadic ? "VARIADIC" : NULL;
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
    for (size_t i = 0; hr_function_name_at(i) != NULL; i++) {
        hr_suggest_offer(&suggestion, hr_function_name_at(i));
    }
    hr_suggest_offer(&suggestion, "now");
    return hr_bind_unknown(binder, "function", (hr_name){name, position}, suggestion.best);
}

const hr_expr *hr_bind_call(const hr_place *place, const PgQuery__FuncCall *call) {
    hr_binder *binder = place->binder;
    const int32_t position = hr_bind_position(binder, call->location);
    if (name_unsupported(call) != NULL) {
        return hr_bind_refused(binder, position, name_unsupported(call));
    }
    const char *name = bind_function_name(binder, call);
    if (name == NULL) {
        return NULL;
    }
    if (hr_aggregate_exists(name)) {
        return hr_bind_aggregate(place, call, name);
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
