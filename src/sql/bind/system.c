#include "sql/bind/system.h"

#include <string.h>

#include "sql/bind/macro.h"
#include "sql/bind/query.h"
#include "sql/bind/template.h"
#include "sql/match.h"
#include "sql/schemas.h"

const hr_definition *hr_system_find(const hr_binder *binder, const char *prefix, const char *name,
                                    bool is_macro) {
    const hr_system *system = binder->context->system;
    const size_t size = strlen(prefix);
    for (size_t i = 0; system != NULL && i < system->definition_count; i++) {
        const hr_definition *each = &system->definitions[i];
        if (each->is_macro == is_macro && strncmp(each->name, prefix, size) == 0 &&
            hr_names_match(each->name + size, name)) {
            return each;
        }
    }
    return NULL;
}

bool hr_system_is_client_sql(const hr_binder *binder) {
    const hr_sql_context *context = binder->context;
    return context->system != NULL &&
           (binder->expansion == NULL || binder->expansion->definition->layer == context->layer);
}

static bool is_in_system(const hr_binder *binder) {
    return binder->expansion != NULL && binder->expansion->definition->is_system;
}

bool hr_system_has_table(const hr_binder *binder, const hr_ast *table) {
    const hr_sql_context *context = binder->context;
    const char *first = table->children[0]->text;
    if (context->system == NULL || table->count > 2) {
        return false;
    }
    if (table->count == 2 || is_in_system(binder)) {
        return table->count == 1 || hr_names_schema(first, HR_SCHEMAS_SYSTEM);
    }
    for (size_t i = 0; i < context->table_count; i++) {
        if (hr_names_match(context->tables[i].name, first)) {
            return false;
        }
    }
    return hr_find_definition(binder, first, false) == NULL &&
           hr_system_find(binder, "", first, false) != NULL;
}

hr_status hr_system_bind_table(hr_binder *binder, const hr_ast *table, const hr_setting *setting,
                               hr_from_item *out) {
    const hr_system *system = binder->context->system;
    const hr_ast *name = table->children[table->count - 1];
    const bool is_standard = hr_names_schema(table->children[0]->text, HR_SCHEMA_INFORMATION);
    const hr_definition *view =
        hr_system_find(binder, is_standard ? HR_INFORMATION_SCHEMA "." : "", name->text, false);
    if (view != NULL) {
        HR_TRY(hr_bind_saved_query(binder, view, name, setting, out));
        out->name = name->text;
        return HR_OK;
    }
    // Only the system's views see its tables, and they need no rights for that.
    for (size_t i = 0; is_in_system(binder) && i < system->table_count; i++) {
        if (hr_names_match(system->tables[i].name, name->text)) {
            out->name = name->text;
            return hr_bind_scan(binder, hr_name_of(name), system->tables[i], setting->filters,
                                &out->query);
        }
    }
    hr_bind_unknown(binder, "table", hr_name_of(name), NULL);
    return HR_INVALID_SQL;
}

hr_status hr_system_is_scalar_source(hr_binder *binder, const hr_ast *function, bool *out) {
    const hr_ast *call = hr_ast_operand(function);
    const hr_definition *macro = hr_find_macro(binder, call);
    if (macro == NULL) {
        *out = binder->context->system != NULL && hr_function_exists(call->text) &&
               !hr_name_is_any(call->text, (const char *[]){"range", "generate_series", NULL});
        return HR_OK;
    }
    bool gives_table = true;
    HR_TRY(macro->is_system ? hr_macro_gives_table(binder, macro, call, &gives_table) : HR_OK);
    *out = !gives_table;
    return HR_OK;
}

hr_status hr_system_bind_scalar_source(hr_binder *binder, const hr_ast *function,
                                       const hr_setting *setting, hr_from_item *out) {
    const hr_ast *call = hr_ast_operand(function);
    const hr_ast *query = hr_fill_query(binder, call, "SELECT $1", HR_PARTS(call));
    HR_TRY(query != NULL ? hr_bind_query(binder, query, setting, &out->query)
                         : hr_bind_failure(binder));
    out->name = out->query.outputs.items[0].name = call->text;
    return HR_OK;
}
