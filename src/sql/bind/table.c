// table.c: a registered table or a path, as a scan of its provider.
#include "sql/bind/table.h"

#include <string.h>

#include "expr/suggest.h"
#include "provider/files.h"
#include "sql/bind/macro.h"
#include "sql/bind/partition.h"
#include "sql/match.h"
#include "table/spelling.h"

static hr_status add_scan_columns(hr_binder *binder, hr_node *scan, int32_t position,
                                  hr_query_tree *out) {
    const hr_schema *schema = scan->scan.table->schema;
    const uint32_t stored_count =
        schema->field_count - hr_provider_partition_count(scan->scan.table);
    HR_TRY(hr_bind_count_columns(binder, schema->field_count, position));
    *out = (hr_query_tree){.node = scan};
    for (uint32_t i = 0; i < schema->field_count; i++) {
        uint32_t column = scan->scan.first_partition_column + (i - stored_count);
        if (i < stored_count) {
            HR_TRY(hr_partitions_declare_stored(binder, scan, &schema->fields[i], &column));
        }
        binder->logical.columns.items[column].source = scan;
        HR_TRY(HR_APPEND(binder->scratch, &scan->columns, binder->err, column));
        HR_TRY(HR_APPEND(binder->scratch, &out->outputs, binder->err,
                         (hr_output){schema->fields[i].name, column}));
    }
    return HR_OK;
}

// Takes a snapshot of the table, unless this statement already has.
static hr_status find_snapshot(hr_binder *binder, hr_named_table named, hr_provider **out) {
    const hr_sql_context *context = binder->context;
    hr_memo *memo = binder->memo;
    hr_named_table identity = named;
    identity.path = hr_table_identity(named.path, memo->arena, binder->err);
    if (identity.path == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < memo->tables.count; i++) {
        const hr_named_table *known = &memo->tables.items[i].named;
        if (known->provider == named.provider && strcmp(known->path, identity.path) == 0) {
            *out = memo->tables.items[i].snapshot;
            return HR_OK;
        }
    }
    const uint32_t use_count = memo->view.use_count;
    HR_TRY(named.provider != NULL
               ? hr_provider_snapshot(named.provider, context->store, context->activity,
                                      context->arena, out, binder->err)
           : context->list != NULL
               ? context->list(context->lister, named.path, out, binder->err)
               : hr_files_provider_list(context->store, context->activity, &memo->view, named.path,
                                        context->arena, out, binder->err));
    return HR_APPEND(memo->arena, &memo->tables, binder->err,
                     (hr_listed_table){identity, *out, memo->view.use_count > use_count});
}

hr_status hr_bind_scan(hr_binder *binder, hr_name name, hr_named_table named,
                       const hr_filters *filters, hr_query_tree *out) {
    const hr_sql_context *context = binder->context;
    hr_node *scan = hr_logical_node(&binder->logical, HR_PLAN_SCAN, NULL);
    if (scan == NULL) {
        return HR_NO_MEMORY;
    }
    scan->scan.name = name.text;
    hr_provider *snapshot = NULL;
    HR_TRY(find_snapshot(binder, named, &snapshot));
    HR_TRY(hr_provider_share(snapshot, context->arena, &scan->scan.table, binder->err));
    // A partition column takes the type that files give it, and guesses must be made in that type.
    const uint32_t scan_count = binder->scans.count;
    const uint32_t guess_count = binder->guesses.count;
    for (bool retyped = true; retyped;) {
        binder->scans.count = scan_count;
        binder->guesses.count = guess_count;
        HR_TRY(hr_partitions_guess(binder, scan, filters));
        HR_TRY(hr_provider_resolve(scan->scan.table, binder->corrections->whole_schemas, &retyped,
                                   binder->err));
    }
    return add_scan_columns(binder, scan, name.position, out);
}

// A path goes by its last part, less any ending: 'logs/events.arrow' is `events`.
static const char *name_path(hr_binder *binder, const char *path) {
    size_t start = strlen(path);
    while (start > 0 && path[start - 1] == '/') {
        start--;
    }
    while (start > 0 && path[start - 1] != '/') {
        start--;
    }
    return hr_arena_copy_text(binder->scratch, path + start, strcspn(path + start, "./"),
                              binder->err);
}

hr_status hr_bind_path(hr_binder *binder, hr_name path, const hr_setting *setting,
                       hr_from_item *out) {
    if (!hr_may_name_paths(binder)) {
        return hr_bind_fail(binder, path.position,
                            "FROM 'path' is not allowed here; use the name of a registered table");
    }
    out->name = name_path(binder, path.text);
    return out->name != NULL ? hr_bind_scan(binder, path, (hr_named_table){.path = path.text},
                                            setting->filters, &out->query)
                             : HR_NO_MEMORY;
}

static hr_status fail_unknown_table(hr_binder *binder, hr_name name, const hr_ctes *ctes) {
    const hr_sql_context *context = binder->context;
    hr_suggestion suggestion = hr_suggest_start(name.text);
    for (; ctes != NULL; ctes = ctes->outer) {
        for (size_t i = 0; i < ctes->count; i++) {
            hr_suggest_offer(&suggestion, ctes->items[i]->definition->name->text);
        }
    }
    for (size_t i = 0; i < context->table_count; i++) {
        if (hr_may_read_table(binder, context->tables[i].name)) {
            hr_suggest_offer(&suggestion, context->tables[i].name);
        }
    }
    for (size_t i = 0; i < context->definition_count; i++) {
        if (!context->definitions[i].is_macro &&
            hr_may_read_view(binder, &context->definitions[i])) {
            hr_suggest_offer(&suggestion, context->definitions[i].name);
        }
    }
    if (suggestion.best == NULL && context->allow_paths) {
        return hr_bind_fail(binder, name.position,
                            "unknown table \"%s\"; register it, or give a path in single quotes",
                            name.text);
    }
    hr_bind_unknown(binder, "table", name, suggestion.best);
    return HR_INVALID_SQL;
}

static hr_status forbid(hr_binder *binder, hr_name name) {
    return hr_fail_at(binder->err, HR_FORBIDDEN, name.position,
                      "permission denied: the user \"%s\" may not read \"%s\"",
                      binder->context->rights->user, name.text);
}

hr_status hr_bind_registered(hr_binder *binder, const hr_ast *written, const hr_setting *setting,
                             hr_from_item *out) {
    const hr_sql_context *context = binder->context;
    const hr_name name = hr_name_of(written);
    hr_match match = hr_match_start(name.text);
    for (uint32_t i = 0; i < context->table_count; i++) {
        hr_match_offer(&match, context->tables[i].name, i);
    }
    const hr_definition *view = hr_find_definition(binder, name.text, false);
    if (view != NULL && !hr_may_read_view(binder, view)) {
        return forbid(binder, name);
    }
    if (view != NULL) {
        return match.found == NULL
                   ? hr_bind_saved_query(binder, view, written, setting, out)
                   : hr_bind_fail(binder, name.position,
                                  "the name \"%s\" is ambiguous: both a table and a view have it",
                                  name.text);
    }
    if (match.found == NULL) {
        return fail_unknown_table(binder, name, setting->ctes);
    }
    if (match.ambiguous) {
        return hr_bind_fail(binder, name.position,
                            "the name \"%s\" is ambiguous: several tables differ from it only in "
                            "letter case; spell it exactly as the one that you mean",
                            name.text);
    }
    if (!context->tables[match.value].is_public &&
        !hr_may_read_table(binder, context->tables[match.value].name)) {
        return forbid(binder, name);
    }
    out->name = name.text;
    return hr_bind_scan(binder, name, context->tables[match.value], setting->filters, &out->query);
}
