#include "sql/bind/show.h"

#include "sql/bind/macro.h"
#include "sql/bind/template.h"
#include "sql/match.h"

static hr_status add_row(hr_binder *binder, const hr_ast *node, const char *name,
                         hr_ast_array *rows) {
    const hr_ast *cell = hr_make_string(binder, node, name);
    return hr_append_node(binder, rows, hr_make_node(binder, node, HR_AST_LIST, NULL, &cell, 1));
}

static const hr_ast *list_tables(hr_binder *binder, const hr_ast *node) {
    const hr_sql_context *context = binder->context;
    hr_ast_array rows = {0};
    hr_status status =
        add_row(binder, node, "", &rows); // VALUES needs a row, and no name is empty.
    for (size_t i = 0; status == HR_OK && i < context->table_count; i++) {
        if (hr_may_read_table(binder, context->tables[i].name)) {
            status = add_row(binder, node, context->tables[i].name, &rows);
        }
    }
    for (size_t i = 0; status == HR_OK && i < context->definition_count; i++) {
        const hr_definition *each = &context->definitions[i];
        if (hr_find_definition(binder, each->name, false) == each &&
            hr_may_read_view(binder, each)) {
            status = add_row(binder, node, each->name, &rows);
        }
    }
    const hr_ast *values =
        status == HR_OK ? hr_make_node(binder, node, HR_AST_VALUES, NULL, rows.items, rows.count)
                        : NULL;
    return hr_fill_query(binder, node, "SELECT #1 AS name FROM source WHERE name <> '' ORDER BY 1",
                         &values, 1);
}

// `second` is NULL for one word.
static bool says(const hr_ast *node, const char *first, const char *second) {
    return node->count == (second != NULL ? 2 : 1) &&
           hr_names_match(node->children[0]->text, first) &&
           (second == NULL || hr_names_match(node->children[1]->text, second));
}

const hr_ast *hr_translate_show(hr_binder *binder, const hr_ast *node) {
    if (says(node, "tables", NULL)) {
        return list_tables(binder, node);
    }
    if (says(node, "TimeZone", NULL) || says(node, "time", "zone")) {
        const char *zone = binder->context->time_zone;
        return hr_fill_query(binder, node, "SELECT $1 AS TimeZone",
                             HR_PARTS(hr_make_string(binder, node, zone != NULL ? zone : "UTC")));
    }
    if (node->count > 1 || says(node, "all", NULL)) {
        return hr_bind_refused(binder, node->position,
                               "SHOW of anything but TABLES, TimeZone or one table");
    }
    return hr_fill_query(
        binder, node, "DESCRIBE FROM source",
        HR_PARTS(hr_make_node(binder, node, HR_AST_TABLE, NULL, node->children, 1)));
}
