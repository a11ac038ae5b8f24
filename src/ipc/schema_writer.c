#include "ipc/schema_writer.h"

#include <string.h>

#include "ipc/flat_writer.h"
#include "ipc/format.h"
#include "vector/extension.h"

#define TYPE_SLOTS_MAX 3

typedef struct {
    hr_buffer *out;
    int64_t next_dictionary_id;
} schema_writer;

static hr_ipc_type_tag tag_of(const hr_type *type) {
    static const uint8_t tags[][HR_LAYOUT_COUNT] = {
        [HR_TYPE_NULL] = {HR_IPC_TYPE_NULL},
        [HR_TYPE_BOOL] = {HR_IPC_TYPE_BOOL},
        [HR_TYPE_DECIMAL] = {HR_IPC_TYPE_DECIMAL},
        [HR_TYPE_DATE32] = {HR_IPC_TYPE_DATE},
        [HR_TYPE_DATE64] = {HR_IPC_TYPE_DATE},
        [HR_TYPE_TIME] = {HR_IPC_TYPE_TIME},
        [HR_TYPE_TIMESTAMP] = {HR_IPC_TYPE_TIMESTAMP},
        [HR_TYPE_DURATION] = {HR_IPC_TYPE_DURATION},
        [HR_TYPE_INTERVAL] = {HR_IPC_TYPE_INTERVAL},
        [HR_TYPE_STRING] = {HR_IPC_TYPE_UTF8, [HR_LAYOUT_LARGE] = HR_IPC_TYPE_LARGE_UTF8,
                            [HR_LAYOUT_VIEW] = HR_IPC_TYPE_UTF8_VIEW},
        [HR_TYPE_BINARY] = {HR_IPC_TYPE_BINARY, [HR_LAYOUT_LARGE] = HR_IPC_TYPE_LARGE_BINARY,
                            [HR_LAYOUT_VIEW] = HR_IPC_TYPE_BINARY_VIEW,
                            [HR_LAYOUT_FIXED] = HR_IPC_TYPE_FIXED_BINARY},
        [HR_TYPE_LIST] = {HR_IPC_TYPE_LIST, [HR_LAYOUT_LARGE] = HR_IPC_TYPE_LARGE_LIST,
                          [HR_LAYOUT_VIEW] = HR_IPC_TYPE_LIST_VIEW,
                          [HR_LAYOUT_LARGE_VIEW] = HR_IPC_TYPE_LARGE_LIST_VIEW,
                          [HR_LAYOUT_FIXED] = HR_IPC_TYPE_FIXED_LIST},
        [HR_TYPE_MAP] = {HR_IPC_TYPE_MAP},
        [HR_TYPE_STRUCT] = {HR_IPC_TYPE_STRUCT},
        [HR_TYPE_UNION] = {HR_IPC_TYPE_UNION},
        [HR_TYPE_RUN_END] = {HR_IPC_TYPE_RUN_END},
    };
    if (type->kind != HR_TYPE_RUN_END && hr_type_is_integer(type)) {
        return HR_IPC_TYPE_INT;
    }
    if (type->kind != HR_TYPE_RUN_END && hr_type_is_float(type)) {
        return HR_IPC_TYPE_FLOAT;
    }
    // Where layouts share a tag, it is listed once.
    const uint8_t tag = tags[type->kind][type->layout];
    return tag != HR_IPC_TYPE_NONE ? tag : tags[type->kind][HR_LAYOUT_DEFAULT];
}

static int16_t precision_of(const hr_type *type) {
    if (type->kind == HR_TYPE_FLOAT16) {
        return HR_IPC_HALF;
    }
    return type->kind == HR_TYPE_FLOAT32 ? HR_IPC_SINGLE : HR_IPC_DOUBLE;
}

static int16_t interval_unit_of(const hr_type *type) {
    if (type->layout == HR_LAYOUT_YEAR_MONTH) {
        return HR_IPC_YEAR_MONTH;
    }
    return type->layout == HR_LAYOUT_DAY_TIME ? HR_IPC_DAY_TIME : HR_IPC_MONTH_DAY_NANO;
}

static void fill_type_slots(const hr_type *type, hr_flat_slot slots[TYPE_SLOTS_MAX]) {
    const int64_t bit_width = (int64_t)hr_storage_bytes(hr_type_storage(type)) * 8;
    switch (tag_of(type)) {
    case HR_IPC_TYPE_INT:
        slots[HR_INT_BIT_WIDTH] = hr_flat_slot_scalar(4, bit_width);
        slots[HR_INT_IS_SIGNED] = hr_flat_slot_scalar(1, !hr_type_is_unsigned(type));
        break;
    case HR_IPC_TYPE_FLOAT:
        slots[HR_FLOAT_PRECISION] = hr_flat_slot_scalar(2, precision_of(type));
        break;
    case HR_IPC_TYPE_DECIMAL:
        slots[HR_DECIMAL_PRECISION] = hr_flat_slot_scalar(4, type->precision);
        slots[HR_DECIMAL_SCALE] = hr_flat_slot_scalar(4, type->scale);
        slots[HR_DECIMAL_BIT_WIDTH] = hr_flat_slot_scalar(4, type->bit_width);
        break;
    case HR_IPC_TYPE_DATE:
        slots[HR_DATE_UNIT] = hr_flat_slot_scalar(
            2, type->kind == HR_TYPE_DATE32 ? HR_IPC_DATE_DAY : HR_IPC_DATE_MILLI);
        break;
    case HR_IPC_TYPE_TIME:
        slots[HR_TIME_UNIT] = hr_flat_slot_scalar(2, type->unit);
        slots[HR_TIME_BIT_WIDTH] = hr_flat_slot_scalar(4, bit_width);
        break;
    case HR_IPC_TYPE_TIMESTAMP:
        slots[HR_TIMESTAMP_UNIT] = hr_flat_slot_scalar(2, type->unit);
        slots[HR_TIMESTAMP_ZONE] = hr_flat_slot_reference(type->timezone != NULL);
        break;
    case HR_IPC_TYPE_DURATION:
        slots[HR_DURATION_UNIT] = hr_flat_slot_scalar(2, type->unit);
        break;
    case HR_IPC_TYPE_INTERVAL:
        slots[HR_INTERVAL_UNIT] = hr_flat_slot_scalar(2, interval_unit_of(type));
        break;
    case HR_IPC_TYPE_UNION:
        slots[HR_UNION_MODE] =
            hr_flat_slot_scalar(2, type->layout == HR_LAYOUT_DENSE ? HR_IPC_DENSE : HR_IPC_SPARSE);
        slots[HR_UNION_TYPE_IDS] = hr_flat_slot_reference(true);
        break;
    case HR_IPC_TYPE_FIXED_BINARY:
    case HR_IPC_TYPE_FIXED_LIST:
        slots[HR_FIXED_SIZE] = hr_flat_slot_scalar(4, type->fixed_size);
        break;
    case HR_IPC_TYPE_MAP:
        slots[HR_MAP_KEYS_SORTED] = hr_flat_slot_scalar(1, type->ordered);
        break;
    default:
        break;
    }
}

static void put_type(hr_buffer *out, size_t link, const hr_type *type) {
    hr_flat_slot slots[TYPE_SLOTS_MAX] = {0};
    fill_type_slots(type, slots);
    hr_flat_put_table(out, link, slots, TYPE_SLOTS_MAX);
    if (type->kind == HR_TYPE_TIMESTAMP && type->timezone != NULL) {
        hr_flat_put_string(out, slots[HR_TIMESTAMP_ZONE].position, hr_bytes_of(type->timezone));
    } else if (type->kind == HR_TYPE_UNION) {
        hr_flat_put_vector(out, slots[HR_UNION_TYPE_IDS].position, type->field_count);
        for (uint32_t i = 0; i < type->field_count; i++) {
            const int32_t id = (uint8_t)type->union_ids[i]; // Never negative.
            hr_buffer_append(out, &id, sizeof id);
        }
    }
}

// One list of the pairs of both.
static void put_pairs(hr_buffer *out, size_t link, hr_metadata first, hr_metadata second) {
    const uint32_t count = first.count + second.count;
    if (count == 0) {
        return;
    }
    link = hr_flat_put_references(out, link, count);
    for (uint32_t i = 0; i < count; i++, link += HR_FLAT_REFERENCE_BYTES) {
        const hr_key_value pair = i < first.count ? first.pairs[i] : second.pairs[i - first.count];
        hr_flat_slot slots[] = {[HR_PAIR_KEY] = hr_flat_slot_reference(true),
                                [HR_PAIR_VALUE] = hr_flat_slot_reference(true)};
        hr_flat_put_table(out, link, slots, HR_COUNT_OF(slots));
        hr_flat_put_string(out, slots[HR_PAIR_KEY].position, pair.key);
        hr_flat_put_string(out, slots[HR_PAIR_VALUE].position, pair.value);
    }
}

void hr_ipc_put_metadata(hr_buffer *out, size_t link, hr_metadata metadata) {
    put_pairs(out, link, metadata, (hr_metadata){0});
}

static void put_encoding(schema_writer *writer, size_t link, const hr_type *type) {
    hr_flat_slot slots[] = {
        [HR_ENCODING_ID] = hr_flat_slot_scalar(8, writer->next_dictionary_id++),
        [HR_ENCODING_INDEX_TYPE] = hr_flat_slot_reference(true),
        [HR_ENCODING_IS_ORDERED] = hr_flat_slot_scalar(1, type->ordered),
    };
    hr_flat_put_table(writer->out, link, slots, HR_COUNT_OF(slots));
    put_type(writer->out, slots[HR_ENCODING_INDEX_TYPE].position, hr_type_of(type->index_kind));
}

static hr_status put_fields(schema_writer *writer, size_t link, const hr_field *fields,
                            uint32_t count, hr_error *err);

static hr_status put_field(schema_writer *writer, size_t link, const hr_field *field,
                           hr_error *err) {
    const bool is_encoded = field->type->kind == HR_TYPE_DICTIONARY;
    const hr_type *values = is_encoded ? field->type->fields[0].type : field->type;
    const hr_metadata extension = hr_extension_metadata(values);
    const hr_type *type = hr_extension_storage(values);
    if (type->kind == HR_TYPE_DICTIONARY) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "\"%s\" is a dictionary of a dictionary, which Arrow IPC cannot hold; cast "
                       "it to the type of its values",
                       field->name);
    }
    hr_flat_slot slots[] = {
        [HR_FIELD_NAME] = hr_flat_slot_reference(true),
        [HR_FIELD_NULLABLE] = hr_flat_slot_scalar(1, field->nullable),
        [HR_FIELD_TYPE_TAG] = hr_flat_slot_scalar(1, tag_of(type)),
        [HR_FIELD_TYPE] = hr_flat_slot_reference(true),
        [HR_FIELD_DICTIONARY] = hr_flat_slot_reference(is_encoded),
        [HR_FIELD_CHILDREN] = hr_flat_slot_reference(true),
        [HR_FIELD_METADATA] = hr_flat_slot_reference(field->metadata.count + extension.count > 0),
    };
    hr_flat_put_table(writer->out, link, slots, HR_COUNT_OF(slots));
    hr_flat_put_string(writer->out, slots[HR_FIELD_NAME].position, hr_bytes_of(field->name));
    put_type(writer->out, slots[HR_FIELD_TYPE].position, type);
    put_pairs(writer->out, slots[HR_FIELD_METADATA].position, field->metadata, extension);
    HR_TRY(put_fields(writer, slots[HR_FIELD_CHILDREN].position, type->fields, type->field_count,
                      err));
    if (is_encoded) {
        put_encoding(writer, slots[HR_FIELD_DICTIONARY].position, field->type);
    }
    return HR_OK;
}

static hr_status put_fields(schema_writer *writer, size_t link, const hr_field *fields,
                            uint32_t count, hr_error *err) {
    link = hr_flat_put_references(writer->out, link, count);
    for (uint32_t i = 0; i < count; i++, link += HR_FLAT_REFERENCE_BYTES) {
        HR_TRY(put_field(writer, link, &fields[i], err));
    }
    return HR_OK;
}

hr_status hr_ipc_put_schema(hr_buffer *out, size_t link, const hr_schema *schema, hr_error *err) {
    hr_flat_slot slots[] = {
        [HR_SCHEMA_ENDIANNESS] = hr_flat_slot_scalar(2, HR_IPC_LITTLE_ENDIAN),
        [HR_SCHEMA_FIELDS] = hr_flat_slot_reference(true),
        [HR_SCHEMA_METADATA] = hr_flat_slot_reference(schema->metadata.count > 0),
    };
    hr_flat_put_table(out, link, slots, HR_COUNT_OF(slots));
    hr_ipc_put_metadata(out, slots[HR_SCHEMA_METADATA].position, schema->metadata);
    schema_writer writer = {.out = out};
    HR_TRY(put_fields(&writer, slots[HR_SCHEMA_FIELDS].position, schema->fields,
                      schema->field_count, err));
    return hr_buffer_check(out, err);
}
