// export_schema.c: schemas for the C data interface. As with arrays, each node owns one block.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/export.h"

#define FORMAT_BYTES_MAX 48  // Without a time zone or a union's ids.
#define UNION_ID_BYTES_MAX 5 // ",-128"

typedef struct {
    struct ArrowSchema dictionary;
    struct ArrowSchema children[]; // Followed by pointers to them, the metadata, name and format.
} schema_block;

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release != NULL) {
            schema->children[i]->release(schema->children[i]);
        }
    }
    if (schema->dictionary != NULL && schema->dictionary->release != NULL) {
        schema->dictionary->release(schema->dictionary);
    }
    free(schema->private_data);
    schema->release = NULL;
}

// The format of a type, or its start if that takes parameters.
static const char *format_stem(hr_type_kind kind, hr_layout layout) {
    static const char *const stems[][HR_LAYOUT_DAY_TIME + 1] = {
        [HR_TYPE_NULL] = {"n"},
        [HR_TYPE_BOOL] = {"b"},
        [HR_TYPE_INT8] = {"c"},
        [HR_TYPE_INT16] = {"s"},
        [HR_TYPE_INT32] = {"i"},
        [HR_TYPE_INT64] = {"l"},
        [HR_TYPE_UINT8] = {"C"},
        [HR_TYPE_UINT16] = {"S"},
        [HR_TYPE_UINT32] = {"I"},
        [HR_TYPE_UINT64] = {"L"},
        [HR_TYPE_FLOAT16] = {"e"},
        [HR_TYPE_FLOAT32] = {"f"},
        [HR_TYPE_FLOAT64] = {"g"},
        [HR_TYPE_DECIMAL] = {"d:"},
        [HR_TYPE_DATE32] = {"tdD"},
        [HR_TYPE_DATE64] = {"tdm"},
        [HR_TYPE_TIME] = {"tt"},
        [HR_TYPE_TIMESTAMP] = {"ts"},
        [HR_TYPE_DURATION] = {"tD"},
        [HR_TYPE_INTERVAL] = {"tin", [HR_LAYOUT_YEAR_MONTH] = "tiM", [HR_LAYOUT_DAY_TIME] = "tiD"},
        [HR_TYPE_STRING] = {"u", [HR_LAYOUT_LARGE] = "U", [HR_LAYOUT_VIEW] = "vu"},
        [HR_TYPE_BINARY] =
            {"z", [HR_LAYOUT_LARGE] = "Z", [HR_LAYOUT_VIEW] = "vz", [HR_LAYOUT_FIXED] = "w:"},
        [HR_TYPE_LIST] = {"+l", [HR_LAYOUT_LARGE] = "+L", [HR_LAYOUT_VIEW] = "+vl",
                          [HR_LAYOUT_LARGE_VIEW] = "+vL", [HR_LAYOUT_FIXED] = "+w:"},
        [HR_TYPE_MAP] = {"+m"},
        [HR_TYPE_STRUCT] = {"+s"},
        [HR_TYPE_UNION] = {"+us:", [HR_LAYOUT_DENSE] = "+ud:"},
        [HR_TYPE_RUN_END] = {"+r"},
    };
    HR_ASSERT(stems[kind][layout] != NULL);
    return stems[kind][layout];
}

static size_t format_bytes_max(const hr_type *type) {
    return FORMAT_BYTES_MAX + (type->timezone == NULL ? 0 : strlen(type->timezone)) +
           (type->kind == HR_TYPE_UNION ? (size_t)type->field_count * UNION_ID_BYTES_MAX : 0);
}

static void put_format(char *at, const hr_type *type) {
    const char *end = at + format_bytes_max(type);
    const char unit = "smun"[type->unit];
    at = stpcpy(at, type->kind == HR_TYPE_DICTIONARY
                        ? format_stem(type->index_kind, HR_LAYOUT_DEFAULT)
                        : format_stem(type->kind, type->layout));
    if (type->layout == HR_LAYOUT_FIXED) {
        snprintf(at, (size_t)(end - at), "%d", type->fixed_size);
    } else if (type->kind == HR_TYPE_DECIMAL) {
        at += snprintf(at, (size_t)(end - at), "%d,%d", type->precision, type->scale);
        if (type->bit_width != 128) {
            snprintf(at, (size_t)(end - at), ",%d", type->bit_width);
        }
    } else if (type->kind == HR_TYPE_TIME || type->kind == HR_TYPE_DURATION) {
        snprintf(at, (size_t)(end - at), "%c", unit);
    } else if (type->kind == HR_TYPE_TIMESTAMP) {
        snprintf(at, (size_t)(end - at), "%c:%s", unit,
                 type->timezone == NULL ? "" : type->timezone);
    } else if (type->kind == HR_TYPE_UNION) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            at += snprintf(at, (size_t)(end - at), "%s%d", i == 0 ? "" : ",", type->union_ids[i]);
        }
    }
}

static size_t metadata_bytes(hr_metadata metadata) {
    size_t size = sizeof(int32_t);
    for (uint32_t i = 0; i < metadata.count; i++) {
        size += 2 * sizeof(int32_t) + metadata.pairs[i].key.size + metadata.pairs[i].value.size;
    }
    return size;
}

static char *put_count(char *at, size_t count) {
    const int32_t value = (int32_t)count;
    return mempcpy(at, &value, sizeof value);
}

static char *put_metadata(char *at, hr_metadata metadata) {
    at = put_count(at, metadata.count);
    for (uint32_t i = 0; i < metadata.count; i++) {
        const hr_key_value pair = metadata.pairs[i];
        at = mempcpy(put_count(at, pair.key.size), pair.key.data, pair.key.size);
        at = mempcpy(put_count(at, pair.value.size), pair.value.data, pair.value.size);
    }
    return at;
}

static int64_t flags_of(const hr_field *field) {
    const int64_t ordered = field->type->kind == HR_TYPE_MAP ? ARROW_FLAG_MAP_KEYS_SORTED
                                                             : ARROW_FLAG_DICTIONARY_ORDERED;
    return (field->nullable ? ARROW_FLAG_NULLABLE : 0) | (field->type->ordered ? ordered : 0);
}

// After a failure *out may hold a part, which goes with its parent.
static hr_status export_field(const hr_field *field, struct ArrowSchema *out, hr_error *err) {
    const hr_type *type = field->type;
    const uint32_t child_count = type->kind == HR_TYPE_DICTIONARY ? 0 : type->field_count;
    const size_t child_bytes = sizeof(struct ArrowSchema) + sizeof(struct ArrowSchema *);
    const size_t size = sizeof(schema_block) + child_count * child_bytes +
                        metadata_bytes(field->metadata) + strlen(field->name) + 1 +
                        format_bytes_max(type);
    schema_block *block = calloc(1, size);
    if (block == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "the system has no %zu bytes left for a schema", size);
    }
    struct ArrowSchema **children = (struct ArrowSchema **)(block->children + child_count);
    for (uint32_t i = 0; i < child_count; i++) {
        children[i] = &block->children[i];
    }
    char *metadata = (char *)(children + child_count);
    char *name = put_metadata(metadata, field->metadata);
    char *format = stpcpy(name, field->name) + 1;
    put_format(format, type);
    *out = (struct ArrowSchema){.format = format,
                                .name = name,
                                .metadata = field->metadata.count == 0 ? NULL : metadata,
                                .flags = flags_of(field),
                                .n_children = child_count,
                                .children = children,
                                .release = release_schema,
                                .private_data = block};
    if (type->kind == HR_TYPE_DICTIONARY) {
        out->dictionary = &block->dictionary;
        return export_field(type->fields, out->dictionary, err);
    }
    for (uint32_t i = 0; i < child_count; i++) {
        HR_TRY(export_field(&type->fields[i], children[i], err));
    }
    return HR_OK;
}

hr_status hr_export_schema(const hr_schema *schema, struct ArrowSchema *out, hr_error *err) {
    const hr_type type = {
        .kind = HR_TYPE_STRUCT, .fields = schema->fields, .field_count = schema->field_count};
    const hr_field root = {.name = "", .type = &type, .metadata = schema->metadata};
    out->release = NULL;
    const hr_status status = export_field(&root, out, err);
    if (status != HR_OK && out->release != NULL) {
        release_schema(out);
    }
    return status;
}
