#include "postgres/catalog.h"

#include <xxhash.h>

#include "postgres/parameter.h"
#include "postgres/value.h"
#include "provider/rows.h"
#include "sql/array.h"
#include "sql/match.h"

#define FIRST_USER_OID 16384
#define USER_OID_COUNT (1 << 30)

typedef struct {
    const char *name;
    const char *sql; // NULL for a table.
    int64_t oid;
} relation;

typedef struct system_table system_table;

typedef struct {
    const hr_pg_session *session;
    const hr_sql_context *context;
    HR_ARRAY(relation) relations; // Empty until they are needed.
    bool is_describing;
} catalog;

typedef struct {
    const char *name;
    const char *columns[7]; // One that holds text has a quote before its name.
    hr_status (*fill)(catalog *self, hr_provider *rows, hr_error *err);
} table_kind;

struct system_table {
    hr_provider provider;
    catalog *owner;
    const table_kind *kind;
};

// ---- Tables and views ----

// An OID follows from the name, since a client finds it in one query and uses it in the next. One
// that is taken gives way to the next that is free.
static hr_status add_relation(catalog *self, const char *name, const char *sql, hr_error *err) {
    relation added = {name, sql,
                      FIRST_USER_OID + (int64_t)(XXH3_64bits(name, strlen(name)) % USER_OID_COUNT)};
    for (uint32_t i = 0; i < self->relations.count;) {
        if (hr_names_match(self->relations.items[i].name, name)) {
            return HR_OK; // A view of a higher layer hides this one.
        }
        const bool is_taken = self->relations.items[i].oid == added.oid;
        added.oid += is_taken;
        i = is_taken ? 0 : i + 1;
    }
    return HR_APPEND(self->context->arena, &self->relations, err, added);
}

static hr_status find_relations(catalog *self, hr_error *err) {
    const hr_sql_context *context = self->context;
    if (self->relations.count > 0) {
        return HR_OK;
    }
    for (size_t i = 0; i < context->table_count; i++) {
        const char *name = context->tables[i].name;
        HR_TRY(hr_rights_may_read(context->rights, name) ? add_relation(self, name, NULL, err)
                                                         : HR_OK);
    }
    for (size_t i = 0; i < context->definition_count; i++) {
        const hr_definition *each = &context->definitions[i];
        const bool is_own = each->layer == context->layer;
        if (!each->is_macro && (is_own || hr_rights_may_read(context->rights, each->name))) {
            // A view's text may name what the user has no right to know of.
            const bool is_shown = is_own || hr_rights_may_read(context->rights, "*");
            HR_TRY(add_relation(self, each->name, is_shown ? each->sql : "", err));
        }
    }
    return HR_OK;
}

static hr_status fill_relations(catalog *self, hr_provider *rows, hr_error *err) {
    HR_TRY(find_relations(self, err));
    for (uint32_t i = 0; i < self->relations.count; i++) {
        const relation *each = &self->relations.items[i];
        const hr_cell row[] = {{.number = each->oid},
                               {each->name},
                               {each->sql != NULL ? "v" : "r"},
                               {each->sql != NULL ? each->sql : ""}};
        HR_TRY(hr_rows_provider_add(rows, row, err));
    }
    return HR_OK;
}

// A relation has the columns that SELECT * gives. One that cannot be read now has none, so that it
// does not stop a client from browsing the others.
static hr_status describe(const hr_sql_context *context, const relation *described,
                          hr_provider *rows, hr_error *err) {
    hr_buffer sql = hr_buffer_make(context->arena->memory);
    hr_buffer_append_text(&sql, "FROM public.");
    hr_buffer_append_quoted(&sql, hr_bytes_of(described->name), '"');
    hr_buffer_append_byte(&sql, '\0');
    hr_statement statement;
    hr_status status = hr_buffer_check(&sql, err);
    status = status == HR_OK ? hr_sql_plan(context, sql.data, &statement, err) : status;
    hr_buffer_release(&sql);
    if (status != HR_OK) {
        const bool is_of_query =
            status == HR_NO_MEMORY || status == HR_CANCELLED || status == HR_TIMED_OUT;
        return is_of_query ? status : HR_OK;
    }
    for (uint32_t i = 0; i < statement.plan->schema.field_count; i++) {
        const hr_field *field = &statement.plan->schema.fields[i];
        const hr_pg_column_type type = hr_pg_type_for(field->type);
        const hr_cell row[] = {
            {.number = described->oid},     {.number = i + 1},         {field->name},
            {.number = hr_pg_oid_of(type)}, {.number = type.modifier}, {.number = field->nullable}};
        HR_TRY(hr_rows_provider_add(rows, row, err));
    }
    return HR_OK;
}

static hr_status fill_columns(catalog *self, hr_provider *rows, hr_error *err) {
    if (self->is_describing) {
        return HR_OK; // A view reads the catalog, and only its own columns are wanted.
    }
    HR_TRY(find_relations(self, err));
    self->is_describing = true;
    hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < self->relations.count; i++) {
        hr_arena arena = hr_arena_make(self->context->arena->memory);
        hr_sql_context context = *self->context;
        context.arena = &arena;
        context.keeps_as_written = true;
        status = describe(&context, &self->relations.items[i], rows, err);
        hr_arena_release(&arena);
    }
    self->is_describing = false;
    return status;
}

// ---- Types and settings ----

static hr_status fill_types(catalog *self, hr_provider *rows, hr_error *err) {
    (void)self;
    for (const hr_pg_type *each = hr_pg_types; each < hr_pg_types + hr_pg_type_count; each++) {
        const hr_cell row[] = {{.number = each->oid},
                               {.number = each->array_oid},
                               {each->name},
                               {each->sql_name},
                               {.number = each->size_bytes}};
        HR_TRY(hr_rows_provider_add(rows, row, err));
    }
    return HR_OK;
}

static hr_status fill_settings(catalog *self, hr_provider *rows, hr_error *err) {
    for (size_t i = 0; i < HR_PG_SETTING_COUNT; i++) {
        const hr_cell row[] = {{hr_pg_setting_name(i)},
                               {self->session->settings.values[i]},
                               {.number = self->session->host->key.process_id}};
        HR_TRY(hr_rows_provider_add(rows, row, err));
    }
    return HR_OK;
}

// ---- Lending ----

static const table_kind kinds[] = {
    {"relations", {"oid", "'name", "'kind", "'sql"}, fill_relations},
    {"attributes", {"relation", "number", "'name", "type", "modifier", "nullable"}, fill_columns},
    {"types", {"oid", "array_oid", "'name", "'sql_name", "size"}, fill_types},
    {"settings", {"'name", "'setting", "process_id"}, fill_settings},
};

static hr_status take_snapshot(const hr_provider *provider, const hr_store *store,
                               hr_activity *activity, hr_arena *arena, hr_provider **out,
                               hr_error *err) {
    (void)store;
    (void)activity;
    const system_table *self = (const system_table *)provider;
    hr_schema *schema = HR_NEW(arena, hr_schema, 1, err);
    hr_field *fields = HR_NEW(arena, hr_field, HR_COUNT_OF(self->kind->columns), err);
    if (schema == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    schema->fields = fields;
    for (const char *const *column = self->kind->columns; *column != NULL; column++) {
        const bool is_text = **column == '\'';
        fields[schema->field_count++] =
            (hr_field){.name = *column + is_text,
                       .type = hr_type_of(is_text ? HR_TYPE_STRING : HR_TYPE_INT64)};
    }
    *out = hr_rows_provider_make(arena, schema, err);
    return *out != NULL ? self->kind->fill(self->owner, *out, err) : HR_NO_MEMORY;
}

static const hr_expr *read_array(hr_expr_builder *builder, hr_bytes text) {
    const uint32_t oid = hr_pg_type_with_oid(HR_PG_TEXT).base->array_oid;
    return hr_pg_read_parameter(builder, oid, (hr_pg_value){.bytes = text});
}

hr_status hr_pg_catalog_lend(const hr_pg_session *session, hr_sql_context *context, hr_error *err) {
    static const hr_provider_methods methods = {.snapshot = take_snapshot};
    typedef struct {
        catalog state;
        hr_system system;
        system_table tables[HR_COUNT_OF(kinds)];
        hr_named_table names[HR_COUNT_OF(kinds)];
    } loan;
    loan *self = HR_NEW(context->arena, loan, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->state = (catalog){.session = session, .context = context};
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++) {
        self->tables[i] = (system_table){{.methods = &methods}, &self->state, &kinds[i]};
        self->names[i] = (hr_named_table){
            .name = kinds[i].name, .path = kinds[i].name, .provider = &self->tables[i].provider};
    }
    self->system = (hr_system){
        .tables = self->names, .table_count = HR_COUNT_OF(kinds), .read_array = read_array};
    self->system.definitions = hr_pg_catalog_definitions(&self->system.definition_count);
    context->system = &self->system;
    return HR_OK;
}
