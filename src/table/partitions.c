#include "table/partitions.h"

#include <string.h>

#include "expr/evaluator.h"
#include "table/drift.h"
#include "text/parse.h"
#include "text/utf8.h"
#include "vector/compare.h"

typedef struct {
    hr_arena *arena;
    hr_error *err;
    uint32_t file_count;
    uint32_t key_count;
    hr_partition_key *keys; // With room for HR_PARTITION_KEYS_MAX.
} parser;

// A percent sign without two hexadecimal digits stands for itself.
static hr_status percent_decode(parser *p, hr_bytes *text) {
    if (memchr(text->data, '%', text->size) == NULL) {
        return HR_OK;
    }
    char *decoded = hr_arena_alloc(p->arena, text->size, p->err);
    if (decoded == NULL) {
        return HR_NO_MEMORY;
    }
    size_t size = 0;
    for (size_t i = 0; i < text->size; i++) {
        const char *at = text->data + i;
        if (*at == '%' && i + 2 < text->size && hr_hex_byte(at + 1) >= 0) {
            decoded[size++] = (char)hr_hex_byte(at + 1);
            i += 2;
        } else {
            decoded[size++] = *at;
        }
    }
    *text = (hr_bytes){decoded, size};
    return HR_OK;
}

static hr_status find_key(parser *p, hr_bytes name, const char *path, hr_partition_key **out) {
    for (uint32_t i = 0; i < p->key_count; i++) {
        if (hr_bytes_compare(p->keys[i].name, name) == 0) {
            *out = &p->keys[i];
            return HR_OK;
        }
    }
    if (p->key_count == HR_PARTITION_KEYS_MAX) {
        return hr_fail(p->err, HR_UNSUPPORTED,
                       "%s: the key=value folders have more than %d keys, which is the limit", path,
                       HR_PARTITION_KEYS_MAX);
    }
    hr_partition_key *key = *out = &p->keys[p->key_count++];
    key->name = (hr_bytes){hr_arena_copy_text(p->arena, name.data, name.size, p->err), name.size};
    key->texts = HR_NEW(p->arena, hr_bytes, p->file_count, p->err);
    return key->name.data == NULL || key->texts == NULL ? HR_NO_MEMORY : HR_OK;
}

// If a path has one key twice, the deeper folder counts.
static hr_status parse_path(parser *p, const char *path, size_t base_size, uint32_t file) {
    const char *start = path + base_size;
    for (const char *end; (end = strchr(start, '/')) != NULL; start = end + 1) {
        const char *equals = memchr(start, '=', (size_t)(end - start));
        if (equals == NULL || equals == start) {
            continue;
        }
        hr_bytes name = {start, (size_t)(equals - start)};
        hr_bytes value = {equals + 1, (size_t)(end - equals - 1)};
        HR_TRY(percent_decode(p, &name));
        HR_TRY(percent_decode(p, &value));
        if (!hr_utf8_is_valid(name.data, name.size) || !hr_utf8_is_valid(value.data, value.size) ||
            memchr(name.data, '\0', name.size) != NULL) {
            return hr_fail(p->err, HR_UNSUPPORTED,
                           "%s: the name of a key=value folder is not UTF-8 text; rename it", path);
        }
        hr_partition_key *key = NULL;
        HR_TRY(find_key(p, name, path, &key));
        key->texts[file] = value;
    }
    return HR_OK;
}

hr_status hr_partitions_parse(const hr_listing *listing, hr_arena *arena, hr_partitions *out,
                              hr_error *err) {
    hr_partition_key found[HR_PARTITION_KEYS_MAX] = {0};
    parser p = {.arena = arena, .err = err, .file_count = listing->count, .keys = found};
    for (uint32_t i = 0; i < listing->count; i++) {
        HR_TRY(parse_path(&p, listing->paths[i], listing->base_size, i));
    }
    hr_field *fields = HR_NEW(arena, hr_field, p.key_count, err);
    hr_partition_key *keys = HR_NEW(arena, hr_partition_key, p.key_count, err);
    if (fields == NULL || keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < p.key_count; i++) {
        keys[i] = found[i];
        fields[i] = (hr_field){.name = keys[i].name.data,
                               .type = hr_partition_key_infer(&keys[i], listing->count),
                               .nullable = true};
        HR_TRY(hr_partition_key_read(&keys[i], listing->count, fields[i].type, arena, err));
    }
    *out = (hr_partitions){.schema = {.fields = fields, .field_count = p.key_count},
                           .keys = keys,
                           .file_count = listing->count};
    return HR_OK;
}

// Widens *held by a schema's column of that name. Text can hold what no other type can.
static hr_status join_held_type(hr_field *held, const hr_schema *schema, hr_arena *arena,
                                hr_error *err) {
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (strcmp(schema->fields[i].name, held->name) == 0) {
            const hr_field values = {.name = held->name,
                                     .type = hr_type_value(schema->fields[i].type)};
            bool conflict = false;
            HR_TRY(hr_drift_join(held, &values, arena, &conflict, err));
            held->type = conflict ? hr_type_of(HR_TYPE_STRING) : held->type;
            break;
        }
    }
    return HR_OK;
}

static hr_status find_held_type(const hr_file *const *files, uint32_t file_count, hr_field *held,
                                hr_arena *arena, hr_error *err) {
    const hr_schema *last = NULL;
    for (uint32_t i = 0; i < file_count; i++) {
        for (const hr_file *part = files[i]; part != NULL; part = part->next_part) {
            if (part->schema != last) {
                HR_TRY(join_held_type(held, part->schema, arena, err));
                last = part->schema;
            }
        }
    }
    return HR_OK;
}

// In new arrays, since several tables of one statement may share the old.
static hr_status retype(hr_partitions *partitions, uint32_t key, const hr_type *type,
                        hr_arena *arena, hr_error *err) {
    const uint32_t count = partitions->schema.field_count;
    hr_field *fields = HR_NEW(arena, hr_field, count, err);
    hr_partition_key *keys = HR_NEW(arena, hr_partition_key, count, err);
    if (fields == NULL || keys == NULL) {
        return HR_NO_MEMORY;
    }
    partitions->schema.fields = memcpy(fields, partitions->schema.fields, count * sizeof *fields);
    partitions->keys = memcpy(keys, partitions->keys, count * sizeof *keys);
    fields[key].type = type;
    return hr_partition_key_read(&keys[key], partitions->file_count, type, arena, err);
}

hr_status hr_partitions_adopt_types(hr_partitions *partitions, const hr_file *const *files,
                                    hr_arena *arena, bool *changed, hr_error *err) {
    for (uint32_t key = 0; key < partitions->schema.field_count; key++) {
        const hr_field *field = &partitions->schema.fields[key];
        hr_field held = {.name = field->name, .type = hr_type_of(HR_TYPE_NULL)};
        HR_TRY(find_held_type(files, partitions->file_count, &held, arena, err));
        if (held.type->kind != HR_TYPE_NULL && !hr_type_equal(held.type, field->type)) {
            *changed = true;
            HR_TRY(retype(partitions, key, held.type, arena, err));
        }
    }
    return HR_OK;
}

hr_folder_claim hr_partitions_claim(const hr_partitions *partitions, uint32_t key, uint32_t file) {
    return partitions->keys[key].claims[file];
}

hr_status hr_partitions_check_value(const hr_partitions *partitions, uint32_t key, uint32_t file,
                                    const char *path, hr_error *err) {
    if (hr_partitions_claim(partitions, key, file) != HR_FOLDER_UNREADABLE) {
        return HR_OK;
    }
    const hr_field *field = &partitions->schema.fields[key];
    return hr_fail(err, HR_UNSUPPORTED,
                   "column \"%.100s\" is %s, but the folder of %s gives it a value that is not; "
                   "rename the folder, or query it separately",
                   field->name, hr_type_name(field->type).text, path);
}

hr_vector hr_partitions_value(const hr_partitions *partitions, uint32_t key, uint32_t file) {
    static const uint8_t null = 0;
    const hr_vector *column = &partitions->keys[key].values;
    return (hr_vector){
        .storage = column->storage,
        .encoding = HR_CONSTANT,
        .length = 1,
        .validity = hr_vector_is_valid(column, file) ? NULL : &null,
        .data = (const char *)column->data + file * hr_storage_bytes(column->storage),
    };
}

// Whether the file's folders settle every column that `expr` reads.
static bool is_settled(const hr_partitions *partitions, const hr_expr *expr, uint32_t file) {
    if (expr->kind == HR_EXPR_COLUMN) {
        return expr->column < partitions->schema.field_count &&
               hr_partitions_claim(partitions, expr->column, file) == HR_FOLDER_CERTAIN;
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        if (!is_settled(partitions, expr->arguments[i], file)) {
            return false;
        }
    }
    return true;
}

// File by file, so that one value which makes the condition fail keeps only its own file.
static hr_status prune_files(const hr_partitions *partitions, const hr_expr *condition,
                             hr_evaluator *evaluator, bool *pruned, hr_error *err) {
    hr_vector values[HR_PARTITION_KEYS_MAX];
    const hr_chunk chunk = {.columns = values,
                            .column_count = partitions->schema.field_count,
                            .length = 1,
                            .rows = hr_rows_all(1)};
    for (uint32_t file = 0; file < partitions->file_count; file++) {
        if (pruned[file] || !is_settled(partitions, condition, file)) {
            continue;
        }
        for (uint32_t key = 0; key < chunk.column_count; key++) {
            values[key] = hr_partitions_value(partitions, key, file);
        }
        hr_evaluator_reset(evaluator);
        hr_rows kept;
        const hr_status status = hr_evaluate_filter(evaluator, condition, &chunk, &kept, err);
        if (status == HR_NO_MEMORY) {
            return status;
        }
        pruned[file] = status == HR_OK && kept.count == 0;
    }
    return HR_OK;
}

hr_status hr_partitions_prune(const hr_partitions *partitions, const hr_expr *condition,
                              hr_memory *memory, bool *pruned, hr_error *err) {
    hr_evaluator *evaluator = NULL;
    HR_TRY(hr_evaluator_open(memory, &evaluator, err));
    const hr_status status = prune_files(partitions, condition, evaluator, pruned, err);
    hr_evaluator_close(evaluator);
    return status;
}
