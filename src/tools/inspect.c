// inspect.c: describes the files under a path for a person, from their metadata alone.
#include "tools/inspect.h"

#include <inttypes.h>
#include <string.h>

#include "api/engine.h"
#include "format/format.h"
#include "table/table.h"
#include "text/format.h"

#define COLUMN_GAP 2
#define TYPE_WIDTH_MAX 60 // A longer type pushes its own line out, and leaves the others alone.

typedef struct {
    uint64_t files;
    uint64_t size_bytes;
    hr_name_set formats;
    hr_file_summary contents;
} totals;

static totals add_up(const hr_table *table) {
    totals sum = {.contents.least_rows = UINT64_MAX};
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const hr_file *file = hr_table_file(table, i);
        if (file->next_part == NULL) {
            sum.files++;
            sum.size_bytes += file->size_bytes;
        }
        hr_name_set_add(&sum.formats, file->format->name);
        file->format->summarise(file, &sum.contents);
    }
    if (sum.contents.codecs.count == 0) {
        hr_name_set_add(&sum.contents.codecs, "none");
    }
    return sum;
}

static size_t append_safely(hr_buffer *out, const char *text) {
    return hr_text_append_safe(out, hr_bytes_of(text));
}

static void append_names(hr_buffer *out, const char *before, const hr_name_set *set,
                         const char *between) {
    for (uint32_t i = 0; i < set->count; i++) {
        hr_buffer_printf(out, "%s%s", i == 0 ? before : between, set->names[i]);
    }
}

static void append_summary(const hr_table *table, const char *path, const totals *sum,
                           hr_buffer *out) {
    hr_buffer_append_text(out, "path     ");
    append_safely(out, path);
    const hr_file_summary *contents = &sum->contents;
    append_names(out, "\nformat   ", &sum->formats, ", ");
    append_names(out, " ", &contents->variants, " and ");
    hr_buffer_printf(out, "\nfiles    %" PRIu64 "\nbytes    %" PRIu64 "\n", sum->files,
                     sum->size_bytes);
    hr_buffer_printf(out, "rows     %" PRIu64 "\nbatches  %" PRIu64, hr_table_rows(table),
                     contents->batch_count);
    if (contents->batch_count > 1 && contents->least_rows == contents->most_rows) {
        hr_buffer_printf(out, " (%" PRIu64 " rows each)", contents->most_rows);
    } else if (contents->batch_count > 1) {
        hr_buffer_printf(out, " (%" PRIu64 " to %" PRIu64 " rows each)", contents->least_rows,
                         contents->most_rows);
    }
    append_names(out, "\ncodec    ", &contents->codecs, ", ");
    hr_buffer_append_text(out, "\n\n");
}

// Its size as stored, dictionaries included; then what else is worth knowing about it.
static void append_storage(const hr_table *table, uint32_t column, const totals *sum,
                           hr_buffer *out) {
    uint64_t size_bytes = 0;
    uint32_t counts[HR_SOURCE_PARTITION + 1] = {0};
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const hr_file *file = hr_table_file(table, i);
        const hr_column_source source = hr_table_source(table, i, column);
        counts[source.kind]++;
        if (source.kind == HR_SOURCE_FILE) {
            size_bytes += file->format->stored_bytes(file, source.field);
        }
    }
    HR_ASSERT(sum->size_bytes > 0); // A table has a file, and an empty file is refused.
    hr_buffer_printf(
        out, "%14" PRIu64 "  %4" PRIu64 "%%", size_bytes,
        (uint64_t)(((hr_u128)size_bytes * 100 + sum->size_bytes / 2) / sum->size_bytes));
    if (counts[HR_SOURCE_PARTITION] > 0) {
        hr_buffer_append_text(out, "  from folder names");
    } else if (counts[HR_SOURCE_MISSING] > 0) {
        hr_buffer_printf(out, "  missing from %u of %u", counts[HR_SOURCE_MISSING],
                         hr_table_file_count(table));
    }
    hr_buffer_append_byte(out, '\n');
}

static size_t append_type(hr_buffer *out, const hr_field *field, const char *type) {
    const size_t width = append_safely(out, type);
    return width + append_safely(out, field->nullable ? "" : " not null");
}

static hr_status append_columns(const hr_table *table, const totals *sum, hr_arena *arena,
                                hr_buffer *out, hr_error *err) {
    const hr_schema *schema = hr_table_schema(table);
    const char **types = HR_NEW(arena, const char *, schema->field_count, err);
    if (types == NULL) {
        return HR_NO_MEMORY;
    }
    size_t name_width = strlen("column");
    size_t type_width = strlen("type");
    // Escapes and wide characters make a width known only once the text is written.
    const size_t start = out->size;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        types[i] = hr_type_full_name(arena, schema->fields[i].type, err);
        if (types[i] == NULL) {
            return HR_NO_MEMORY;
        }
        const size_t name = append_safely(out, schema->fields[i].name);
        const size_t type = append_type(out, &schema->fields[i], types[i]);
        name_width = HR_MAX(name_width, name);
        type_width = type > TYPE_WIDTH_MAX ? type_width : HR_MAX(type_width, type);
        out->size = start;
    }
    name_width += COLUMN_GAP;
    hr_buffer_printf(out, "%-*s%-*s%14s  share\n", (int)name_width, "column", (int)type_width,
                     "type", "bytes");
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_field *field = &schema->fields[i];
        hr_buffer_append_repeated(out, ' ', name_width - append_safely(out, field->name));
        const size_t type = append_type(out, field, types[i]);
        hr_buffer_append_repeated(out, ' ', type_width - HR_MIN(type, type_width));
        append_storage(table, i, sum, out);
    }
    return HR_OK;
}

static hr_status describe(hr_table *table, const char *path, hr_arena *arena, hr_buffer *out,
                          hr_error *err) {
    HR_TRY(hr_table_open(table, true, err));
    const totals sum = add_up(table);
    append_summary(table, path, &sum, out);
    HR_TRY(append_columns(table, &sum, arena, out, err));
    for (uint32_t i = 0; i < hr_table_schema(table)->field_count; i++) {
        const hr_status status = hr_table_check_column(table, i, err);
        if (status == HR_NO_MEMORY) {
            return status;
        }
        if (status != HR_OK) {
            hr_buffer_append_text(out, "\nconflict: ");
            append_safely(out, err->message);
            hr_buffer_append_byte(out, '\n');
        }
    }
    return hr_buffer_check(out, err);
}

static hr_status inspect_path(const hr_store *store, const char *path, hr_buffer *out,
                              hr_error *err) {
    hr_activity activity = {0};
    hr_table *table = NULL;
    HR_TRY(hr_table_list(store, store->memory, &activity, NULL, path, &table, err));
    hr_arena arena = hr_arena_make(store->memory);
    const hr_status status = describe(table, path, &arena, out, err);
    hr_arena_release(&arena);
    hr_table_close(table);
    return status;
}

hr_status hr_engine_inspect(hr_engine *engine, const char *path, hr_write_function *write,
                            void *context, hr_error *err) {
    hr_buffer text = hr_buffer_make(engine->store.memory);
    hr_status status = inspect_path(&engine->store, path, &text, err);
    if (status == HR_OK) {
        status = write(context, text.data, text.size, err);
    }
    hr_buffer_release(&text);
    return status;
}
