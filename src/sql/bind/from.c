// from.c: FROM: which kind of source each part of it is, and the names that it gives.
#include "sql/bind/from.h"

#include <inttypes.h>

#include "sql/bind/cte.h"
#include "sql/bind/join.h"
#include "sql/bind/macro.h"
#include "sql/bind/query.h"
#include "sql/bind/recognize.h"
#include "sql/bind/row_marker.h"
#include "sql/bind/sample.h"
#include "sql/bind/system.h"
#include "sql/bind/table.h"
#include "sql/bind/table_function.h"
#include "sql/bind/unique_names.h"
#include "sql/schemas.h"

static hr_status rename_columns(hr_binder *binder, const hr_ast_definition *names,
                                hr_query_tree *query) {
    const uint32_t count = hr_ast_count(names->columns);
    if (count > query->outputs.count) {
        return hr_bind_fail(binder, names->name->position,
                            "\"%s\" is given %" PRIu32 " column names, but has only %" PRIu32
                            " to name",
                            names->name->text, count, query->outputs.count);
    }
    for (uint32_t i = 0; i < count; i++) {
        query->outputs.items[i].name = names->columns->children[i]->text;
    }
    return HR_OK;
}

static hr_status bind_named(hr_binder *binder, const hr_ast *table, const hr_setting *setting,
                            hr_from_item *out) {
    const hr_ast *name = table->children[table->count - 1];
    const char *schema = table->children[0]->text;
    hr_ctes before;
    const bool is_cte = table->count == 1 && hr_find_cte(setting->ctes, name->text, &before);
    if (!is_cte && hr_system_has_table(binder, table)) {
        return hr_system_bind_table(binder, table, setting, out);
    }
    if (table->count > 1 && (table->count > 2 || !hr_names_schema(schema, HR_SCHEMAS_USER))) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, table->position,
                          "a schema other than main or public is not supported; a path takes "
                          "single quotes");
    }
    if (!is_cte) {
        return hr_bind_registered(binder, name, setting, out);
    }
    const hr_ast_definition *cte = before.items[before.count]->definition;
    out->name = cte->name->text;
    HR_TRY(hr_bind_cte_use(binder, &before, setting->filters, &out->query));
    HR_TRY(rename_columns(binder, cte, &out->query));
    return hr_make_names_unique(binder, &out->query.outputs);
}

static hr_status make_scope(hr_binder *binder, const hr_from_item *found, hr_from *out) {
    const hr_outputs *columns = &found->query.outputs;
    *out = (hr_from){.node = found->query.node, .scope.columns = *columns};
    return HR_APPEND(binder->scratch, &out->scope.relations, binder->err,
                     (hr_relation){found->name, columns->items, columns->count, NULL, NULL});
}

static hr_status bind_function(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                               hr_from_item *out) {
    bool is_scalar;
    HR_TRY(hr_system_is_scalar_source(binder, node, &is_scalar));
    if (is_scalar) {
        return hr_system_bind_scalar_source(binder, node, setting, out);
    }
    if (hr_find_macro(binder, hr_ast_operand(node)) != NULL) {
        return hr_bind_table_macro(binder, node, setting, out);
    }
    return hr_bind_table_function(binder, node, setting, out);
}

// Any source but a join or an alias.
static hr_status bind_relation(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                               hr_from_item *out) {
    switch (node->kind) {
    case HR_AST_TABLE:
        return bind_named(binder, node, setting, out);
    case HR_AST_PATH:
        return hr_bind_path(binder, hr_name_of(node), setting, out);
    case HR_AST_TABLE_FUNCTION:
        return bind_function(binder, node, setting, out);
    case HR_AST_RECOGNIZE:
        HR_TRY(hr_bind_recognize(binder, node, setting, &out->query));
        return hr_make_names_unique(binder, &out->query.outputs);
    case HR_AST_SET_OPERATION: // The parser puts one under a SELECT * to give it an ORDER BY.
        return hr_bind_query(binder, node, setting, &out->query);
    default:
        HR_TRY(hr_bind_query(binder, node, setting, &out->query));
        return hr_make_names_unique(binder, &out->query.outputs);
    }
}

// Aliases may be stacked, as in (t AS a) AS b. A loop keeps them from adding to the recursion.
static hr_status bind_alias(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                            hr_from_item *out) {
    HR_ARRAY(const hr_ast_definition *) aliases = {0};
    out->name = node->definition->name->text;
    for (; node->kind == HR_AST_ALIAS; node = node->definition->body) {
        HR_TRY(hr_bind_count_term(binder, node->position));
        HR_TRY(HR_APPEND(binder->scratch, &aliases, binder->err, node->definition));
    }
    hr_from inside = {0};
    HR_TRY(hr_bind_source(binder, node, setting, &inside));
    out->query = (hr_query_tree){inside.node, inside.scope.columns};
    for (uint32_t i = aliases.count; i-- > 0;) {
        HR_TRY(rename_columns(binder, aliases.items[i], &out->query));
    }
    const bool may_be_file = node->kind == HR_AST_TABLE || node->kind == HR_AST_PATH;
    return may_be_file ? HR_OK : hr_make_names_unique(binder, &out->query.outputs);
}

hr_status hr_bind_source(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                         hr_from *out) {
    while (node->kind == HR_AST_LATERAL) { // Every source may read those before it.
        node = hr_ast_operand(node);
    }
    if (node->kind == HR_AST_SAMPLE) {
        HR_TRY(hr_bind_source(binder, node->sample->source, setting, out));
        return hr_bind_sample(binder, node, &out->node);
    }
    if (node->kind == HR_AST_JOIN) {
        return hr_bind_join(binder, node, setting, out);
    }
    hr_from_item found = {.name = ""};
    HR_TRY(node->kind == HR_AST_ALIAS ? bind_alias(binder, node, setting, &found)
                                      : bind_relation(binder, node, setting, &found));
    HR_TRY(make_scope(binder, &found, out));
    hr_name_table_function(node, &out->scope);
    return setting->marks_rows ? hr_add_row_marker(binder, node->position, out) : HR_OK;
}

hr_status hr_bind_from(hr_binder *binder, const hr_ast_select *select, const hr_setting *setting,
                       hr_from *out) {
    if (select->from == NULL) {
        *out = (hr_from){.node = hr_logical_node(&binder->logical, HR_PLAN_VALUES, NULL)};
        if (out->node == NULL) {
            return HR_NO_MEMORY;
        }
        out->node->values.row_count = 1;
        return HR_OK;
    }
    // A condition from outside a LIMIT cannot reach the tables inside it.
    const bool is_limited = select->limit != NULL || select->offset != NULL;
    const hr_filters filters = {.where = select->where,
                                .having = select->having,
                                .outer = is_limited ? NULL : setting->filters};
    hr_setting inside = *setting;
    inside.filters = &filters;
    HR_TRY(hr_needs_row_markers(binder, select, &inside.marks_rows));
    return hr_bind_source(binder, select->from, &inside, out);
}
