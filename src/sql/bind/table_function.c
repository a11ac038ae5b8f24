// table_function.c: a function is an UNNEST of one row without columns, whose arguments may read
// the queries around it. A series of constants is a RANGE instead, which runs on every core.
#include "sql/bind/table_function.h"

#include <string.h>

#include "expr/local_time.h"
#include "expr/series.h"
#include "expr/typing.h"
#include "sql/bind/expr.h"
#include "sql/bind/generator.h"
#include "sql/bind/json.h"
#include "sql/bind/subquery.h"

static const hr_type *type_of(const hr_expr *value) {
    return hr_type_value(value->type);
}

static bool may_be(const hr_expr *value, bool is_of_kind) {
    return is_of_kind || type_of(value)->kind == HR_TYPE_NULL ||
           (value->kind == HR_EXPR_CONSTANT && type_of(value)->kind == HR_TYPE_STRING);
}

// Fills `out` with the start, the end and the step.
static hr_status type_series(hr_binder *binder, const hr_ast *call, const hr_expr *const *given,
                             const hr_expr *out[3]) {
    const uint32_t count = call->call->arguments->count;
    const bool has_times =
        count == 3 && (hr_type_is_moment(type_of(given[0])) || hr_type_is_span(type_of(given[2])));
    bool is_right = count >= 1 && count <= 3;
    for (uint32_t i = 0; is_right && i < count; i++) {
        const hr_type *type = type_of(given[i]);
        is_right = may_be(given[i], !has_times ? hr_type_is_integer(type)
                                    : i < 2    ? hr_type_is_moment(type)
                                               : hr_type_is_span(type));
    }
    if (!is_right) {
        return hr_bind_fail(binder, call->position,
                            "%s takes one to three integers, or two timestamps and an interval",
                            call->text);
    }
    const hr_type *type = hr_type_of(has_times ? HR_TYPE_TIMESTAMP : HR_TYPE_INT64);
    if (has_times &&
        (hr_type_is_moment(type_of(given[0])) || hr_type_is_moment(type_of(given[1])))) {
        type = hr_expr_common_type(binder->builder, given, 2, call->text);
        type = type != NULL ? hr_type_timestamp_for(binder->builder, type, HR_UNIT_MICRO) : NULL;
    }
    HR_TRY(type != NULL ? HR_OK : hr_bind_failure(binder));
    out[0] = count > 1 ? given[0] : hr_bind_bigint(binder, 0, call->position);
    out[1] = given[count > 1];
    out[2] = count > 2 ? given[2] : hr_bind_bigint(binder, 1, call->position);
    for (uint32_t i = 0; i < 3; i++) {
        out[i] = hr_expr_cast(binder->builder, out[i],
                              has_times && i == 2 ? hr_type_of(HR_TYPE_INTERVAL) : type, false,
                              call->position);
        HR_TRY(out[i] != NULL ? HR_OK : hr_bind_failure(binder));
    }
    return HR_OK;
}

// Turns an UNNEST of one series into a RANGE, if its values are known and evenly spaced.
static hr_status settle_series(hr_binder *binder, const hr_expr *const arguments[3],
                               hr_node *node) {
    const hr_vector *values[3];
    for (uint32_t i = 0; i < 3; i++) {
        if (arguments[i]->kind != HR_EXPR_CONSTANT) {
            return HR_OK;
        }
        values[i] = &arguments[i]->value;
    }
    hr_series series;
    HR_TRY(hr_series_start(arguments[0]->type, node->unnest.zone, values, 0,
                           node->unnest.generators.items[0] == HR_GENERATE_SERIES, &series,
                           binder->err));
    if (!series.is_uneven) {
        node->kind = HR_PLAN_RANGE;
        node->input = NULL;
        node->arguments.count = 0;
        node->range.values = (hr_progression){series.next, series.step};
        node->range.row_count = series.count;
    }
    return HR_OK;
}

static hr_status add_output(hr_binder *binder, hr_generator_kind kind,
                            const hr_expr *const *arguments, int32_t position,
                            hr_query_tree *query) {
    const hr_expr *read = hr_bind_generator(binder, query->node, kind, arguments, position);
    return read != NULL ? HR_APPEND(binder->scratch, &query->outputs, binder->err,
                                    (hr_output){hr_generator_name(kind), read->column})
                        : hr_bind_failure(binder);
}

/// # rows
/// `json_each(j[, path])`: In `FROM`, a row for each member of a JSON object or item of an array,
///   and one row for any other value. Its columns are `key`, `value` and `type`. The key of an item
///   is its index, as a string.
static hr_status add_json_members(hr_binder *binder, const hr_ast *call,
                                  const hr_expr *const *given, hr_query_tree *query) {
    const hr_expr *lists[HR_JSON_EACH_COLUMNS];
    const char *names[HR_JSON_EACH_COLUMNS];
    HR_TRY(hr_bind_json_members(binder, call, given, lists, names));
    for (uint32_t i = 0; i < HR_JSON_EACH_COLUMNS; i++) {
        HR_TRY(add_output(binder, HR_GENERATE_ITEMS, &lists[i], call->position, query));
        query->outputs.items[i].name = names[i];
    }
    return HR_OK;
}

/// `range([start, ]end[, step])`, `generate_series`: In `FROM`, a row for each integer, or for each
///   timestamp if the step is an interval. Only `generate_series` includes the end.
static hr_status find_kind(hr_binder *binder, const hr_ast *call, hr_generator_kind *out) {
    for (*out = HR_GENERATE_ITEMS; *out < HR_GENERATE_ORDINALITY; ++*out) {
        if (strcmp(call->text, hr_generator_name(*out)) == 0) {
            return HR_OK;
        }
    }
    return hr_fail_at(binder->err, HR_UNSUPPORTED, call->position,
                      "the function %s in FROM is not supported; to read files, write FROM 'path'",
                      call->text);
}

hr_status hr_bind_table_function(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                                 hr_from_item *out) {
    const hr_ast *call = hr_ast_operand(node);
    const hr_ast *written = call->call->arguments;
    hr_generator_kind kind = HR_GENERATE_ITEMS;
    const bool is_json = strcmp(call->text, "json_each") == 0;
    HR_TRY(is_json ? HR_OK : find_kind(binder, call, &kind));
    HR_TRY(hr_bind_count_join(binder, node->position));
    const hr_scope scope = {.outer = setting->outer};
    hr_needs needs = {.ctes = setting->ctes};
    const hr_place place = {.binder = binder, .scope = &scope, .needs = &needs, .clause = "FROM"};
    const hr_expr **given = hr_bind_list(&place, written->children, written->count, 0);
    hr_node *row = given != NULL ? hr_logical_node(&binder->logical, HR_PLAN_VALUES, NULL) : NULL;
    hr_node *unnest = row != NULL ? hr_bind_empty_unnest(binder) : NULL;
    HR_TRY(unnest != NULL ? HR_OK : hr_bind_failure(binder));
    row->values.row_count = 1;
    unnest->input->input = row;
    hr_attach_all(&needs.over_rows, &unnest->input->input);
    *out = (hr_from_item){.name = call->text, .query.node = unnest};

    const hr_expr *series[3] = {0};
    if (kind != HR_GENERATE_ITEMS) {
        HR_TRY(type_series(binder, call, given, series));
        if (hr_is_read_locally(binder->builder, series[0]->type)) {
            unnest->unnest.zone = hr_local_zone(binder->builder);
            HR_TRY(unnest->unnest.zone != NULL ? HR_OK : hr_bind_failure(binder));
        }
        HR_TRY(add_output(binder, kind, series, call->position, &out->query));
    } else if (is_json) {
        HR_TRY(add_json_members(binder, call, given, &out->query));
    } else if (written->count == 0) {
        return hr_bind_fail(binder, call->position, "unnest needs a list");
    }
    for (uint32_t i = 0; kind == HR_GENERATE_ITEMS && !is_json && i < written->count; i++) {
        const hr_expr *list = hr_bind_as_list(binder, given[i], call);
        HR_TRY(add_output(binder, kind, &list, call->position, &out->query));
    }
    if (node->flags & HR_WITH_ORDINALITY) {
        HR_TRY(add_output(binder, HR_GENERATE_ORDINALITY, NULL, call->position, &out->query));
    }
    return kind != HR_GENERATE_ITEMS ? settle_series(binder, series, unnest) : HR_OK;
}

void hr_name_table_function(const hr_ast *node, hr_scope *scope) {
    if (node->kind != HR_AST_ALIAS || hr_ast_count(node->definition->columns) > 0) {
        return;
    }
    const hr_ast *body = node->definition->body;
    body = body->kind == HR_AST_LATERAL ? hr_ast_operand(body) : body;
    hr_output *first = &scope->columns.items[0];
    if (body->kind == HR_AST_TABLE_FUNCTION &&
        strcmp(first->name, hr_ast_operand(body)->text) == 0) {
        scope->relations.items[0].synonym = first->name;
        first->name = node->definition->name->text;
    }
}

void hr_join_table_function(hr_logical *logical, hr_node *join) {
    hr_node *unnest = join->join.build;
    const bool is_outer = join->join.kind == HR_JOIN_PROBE_OUTER;
    if ((!is_outer && join->join.kind != HR_JOIN_INNER) || unnest->kind != HR_PLAN_UNNEST ||
        unnest->unnest.is_outer || unnest->input->kind != HR_PLAN_PROJECT) {
        return;
    }
    hr_node *arguments = unnest->input;
    const hr_node *row = arguments->input;
    if (row->kind != HR_PLAN_VALUES || row->values.row_count != 1 || row->columns.count > 0) {
        return;
    }
    hr_logical_mark_sides(logical, join->input, unnest);
    unsigned sides = 0;
    for (uint32_t i = 0; i < arguments->columns.count; i++) {
        sides |= hr_logical_sides_read(
            logical, logical->columns.items[arguments->columns.items[i]].definition);
    }
    if ((sides & HR_SIDE_LEFT) == 0) {
        return;
    }
    arguments->input = join->input;
    unnest->unnest.is_outer = is_outer;
    unnest->conjuncts = is_outer ? join->conjuncts : (hr_conjuncts){0};
    *join = (hr_node){.kind = HR_PLAN_FILTER,
                      .input = unnest,
                      .conjuncts = is_outer ? (hr_conjuncts){0} : join->conjuncts};
}
