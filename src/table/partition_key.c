#include "table/partition_key.h"

#include <string.h>

#include "base/checkpoint.h"
#include "expr/evaluator.h"
#include "expr/key.h"
#include "expr/typing.h"
#include "text/parse.h"
#include "vector/compare.h"

#define DATE_SHAPE "0000-00-00"
#define TIME_SHAPE "00:00:00"

static bool is_text(hr_bytes text, const char *word) {
    return hr_bytes_equal(text, hr_bytes_of(word));
}

static bool is_null_marker(hr_bytes text) {
    return is_text(text, "__HIVE_DEFAULT_PARTITION__");
}

// What some writers put for a null. Among text, it may as well be the text.
static bool may_spell_null(hr_bytes text) {
    return text.size == 0 || hr_text_is_word(text, "null");
}

// A zero in `shape` stands for any digit.
static bool starts_like(hr_bytes text, const char *shape) {
    const size_t size = strlen(shape);
    bool alike = text.size >= size;
    for (size_t i = 0; alike && i < size; i++) {
        alike = shape[i] == '0' ? hr_is_digit(text.data[i]) : text.data[i] == shape[i];
    }
    return alike;
}

// Whether a time of day is followed by an offset from UTC.
static bool has_offset(hr_bytes text) {
    const char *colon = memchr(text.data, ':', text.size);
    for (const char *at = colon; at != NULL && at < text.data + text.size; at++) {
        if (*at == '+' || *at == '-' || hr_is_letter(*at)) {
            return true;
        }
    }
    return false;
}

// ---- Which type the texts suggest ----

// What a text can be read as.
enum {
    AS_INTEGER = 1 << 0,
    AS_PADDED = 1 << 1, // An integer padded to two digits, as months and hours are.
    AS_BOOL = 1 << 2,
    AS_DATE = 1 << 3,
    AS_TIMESTAMP = 1 << 4,
    AS_TIME = 1 << 5,
    IN_MICROS = 1 << 6, // These two go with the two above.
    WITHOUT_ZONE = 1 << 7,
};

// Only as an integer would be printed: 007 is a code.
static bool is_plain_integer(hr_bytes text) {
    const bool negative = text.data[0] == '-';
    int64_t value = 0;
    for (size_t i = negative; i < text.size; i++) {
        const int digit = text.data[i] - '0';
        if (!hr_is_digit(text.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value)) {
            return false;
        }
    }
    return text.size > negative && (text.data[negative] != '0' || text.size == 1);
}

static unsigned details_of(hr_bytes text, const hr_written_time *written) {
    return (written->nanoseconds % 1000 == 0 ? IN_MICROS : 0) |
           (has_offset(text) ? 0 : WITHOUT_ZONE);
}

// `text` is not empty.
static unsigned readings_of(hr_bytes text) {
    hr_written_time written;
    if (starts_like(text, DATE_SHAPE) && hr_text_to_moment(text, &written) &&
        written.zone.size == 0) {
        return AS_TIMESTAMP | details_of(text, &written) |
               (text.size == strlen(DATE_SHAPE) ? AS_DATE : 0);
    }
    if (starts_like(text, TIME_SHAPE) && hr_text_to_time(text, &written) && !has_offset(text)) {
        return AS_TIME | details_of(text, &written);
    }
    if (hr_text_is_word(text, "true") || hr_text_is_word(text, "false")) {
        return AS_BOOL;
    }
    if (is_plain_integer(text)) {
        return AS_INTEGER | (text.size >= 2 ? AS_PADDED : 0);
    }
    return text.size == 2 && starts_like(text, "00") ? AS_PADDED : 0;
}

const hr_type *hr_partition_key_infer(const hr_partition_key *key, uint32_t file_count) {
    // The first type is taken whose readings every text has.
    static const struct {
        unsigned readings;
        hr_type type;
    } choices[] = {
        {AS_INTEGER | AS_DATE, {.kind = HR_TYPE_STRING}}, // So there is no text to judge by.
        {AS_INTEGER, {.kind = HR_TYPE_INT64}},
        {AS_PADDED, {.kind = HR_TYPE_INT64}},
        {AS_BOOL, {.kind = HR_TYPE_BOOL}},
        {AS_DATE, {.kind = HR_TYPE_DATE32}},
        {AS_TIME | IN_MICROS, {.kind = HR_TYPE_TIME, .unit = HR_UNIT_MICRO}},
        {AS_TIME, {.kind = HR_TYPE_TIME, .unit = HR_UNIT_NANO}},
        {AS_TIMESTAMP | IN_MICROS | WITHOUT_ZONE,
         {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO}},
        {AS_TIMESTAMP | WITHOUT_ZONE, {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_NANO}},
        {AS_TIMESTAMP | IN_MICROS,
         {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO, .timezone = "UTC"}},
        {AS_TIMESTAMP, {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_NANO, .timezone = "UTC"}},
    };
    unsigned shared = ~0U;
    for (uint32_t i = 0; i < file_count && shared != 0; i++) {
        const hr_bytes text = key->texts[i];
        if (text.data != NULL && !is_null_marker(text) && !may_spell_null(text)) {
            shared &= readings_of(text);
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(choices); i++) {
        if ((shared & choices[i].readings) == choices[i].readings) {
            return &choices[i].type;
        }
    }
    return hr_type_of(HR_TYPE_STRING);
}

// ---- Values of a given type ----

static hr_folder_claim judge_number(hr_bytes text, const hr_type *type) {
    hr_numeral numeral;
    if (!hr_numeral_scan(text, &numeral)) {
        return HR_FOLDER_UNREADABLE;
    }
    const char *last = numeral.digits.data + numeral.digits.size - 1;
    int64_t places = numeral.fraction_digits;
    for (; places > 0 && *last == '0'; last--) {
        places--;
    }
    return places - numeral.exponent <= type->scale ? HR_FOLDER_CERTAIN : HR_FOLDER_UNREADABLE;
}

static hr_folder_claim judge_time(hr_bytes text, const hr_type *type) {
    hr_written_time written;
    const bool is_read = type->kind == HR_TYPE_TIME ? hr_text_to_time(text, &written)
                                                    : hr_text_to_moment(text, &written);
    if (!is_read || written.zone.size > 0 ||
        (hr_type_is_date(type) ? written.nanoseconds != 0
                               : written.nanoseconds % hr_key_nanoseconds(type) != 0)) {
        return HR_FOLDER_UNREADABLE;
    }
    if (type->kind != HR_TYPE_TIMESTAMP) {
        return HR_FOLDER_CERTAIN;
    }
    // A date alone may be the day of the file's times, and a time without an offset a local one.
    const bool is_whole = memchr(text.data, ':', text.size) != NULL;
    const bool in_utc = type->timezone == NULL || strcmp(type->timezone, "UTC") == 0;
    const bool zones_agree = has_offset(text) ? type->timezone != NULL : in_utc;
    return is_whole && zones_agree ? HR_FOLDER_CERTAIN : HR_FOLDER_LIKELY;
}

// A cast of text rounds, and drops what its type has no room for. This says whether it would.
static hr_folder_claim judge(hr_bytes text, const hr_type *type) {
    if (hr_type_is_integer(type) || type->kind == HR_TYPE_DECIMAL) {
        return judge_number(text, type);
    }
    if (hr_type_is_moment(type) || type->kind == HR_TYPE_TIME) {
        return judge_time(text, type);
    }
    // Writers print floats with too few digits, and spell bytes and spans in ways of their own.
    return type->kind == HR_TYPE_BOOL || type->kind == HR_TYPE_UUID ? HR_FOLDER_CERTAIN
                                                                    : HR_FOLDER_LIKELY;
}

typedef struct {
    hr_partition_key *key;
    const hr_type *type;
    const hr_expr *cast; // From text, or NULL if the type has none.
    hr_evaluator *evaluator;
    char *data;
    size_t value_bytes;
    uint8_t *validity;
    hr_arena *arena;
    hr_error *err;
} reader;

// Leaves the row null if the text is no value of the type.
static hr_status cast_text(reader *r, uint32_t file) {
    const hr_vector text = {.storage = HR_STORAGE_BYTES, .length = 1, .data = &r->key->texts[file]};
    const hr_chunk chunk = {&text, 1, 1, hr_rows_all(1)};
    hr_vector result;
    hr_evaluator_reset(r->evaluator);
    HR_TRY(hr_evaluate(r->evaluator, r->cast, &chunk, &result, r->err));
    if (!hr_vector_is_valid(&result, 0)) {
        return HR_OK;
    }
    uint32_t row = 0;
    const hr_vector *flat = hr_vector_resolve(&result, &row);
    void *value = r->data + file * r->value_bytes;
    memcpy(value, (const char *)flat->data + row * r->value_bytes, r->value_bytes);
    hr_bits_fill(r->validity, file, 1, true);
    if (flat->storage != HR_STORAGE_BYTES) {
        return HR_OK;
    }
    hr_bytes *bytes = value;
    bytes->data = hr_arena_copy_text(r->arena, bytes->data, bytes->size, r->err);
    return bytes->data != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status read_value(reader *r, uint32_t file, hr_folder_claim *out) {
    const hr_bytes text = r->key->texts[file];
    HR_TRY(hr_checkpoint(text.size, r->err));
    if (hr_type_storage(r->type) == HR_STORAGE_BYTES) {
        ((hr_bytes *)r->data)[file] = (hr_bytes){"", 0};
    }
    if (text.data == NULL) {
        *out = HR_FOLDER_ABSENT;
    } else if (r->cast == NULL) {
        *out = is_null_marker(text) ? HR_FOLDER_ABSENT : HR_FOLDER_UNREADABLE;
    } else if (is_null_marker(text)) {
        // Hive and Spark put empty text there too.
        *out = r->type->kind == HR_TYPE_STRING ? HR_FOLDER_LIKELY : HR_FOLDER_CERTAIN;
    } else if (r->type->kind == HR_TYPE_STRING) {
        ((hr_bytes *)r->data)[file] = text;
        hr_bits_fill(r->validity, file, 1, true);
        *out = may_spell_null(text) ? HR_FOLDER_LIKELY : HR_FOLDER_CERTAIN;
    } else if (may_spell_null(text)) {
        *out = r->type->kind == HR_TYPE_BINARY ? HR_FOLDER_LIKELY : HR_FOLDER_CERTAIN;
    } else {
        *out = judge(text, r->type);
        if (*out != HR_FOLDER_UNREADABLE) {
            HR_TRY(cast_text(r, file));
        }
        *out = hr_bit_get(r->validity, file) ? *out : HR_FOLDER_UNREADABLE;
    }
    return HR_OK;
}

hr_status hr_partition_key_read(hr_partition_key *key, uint32_t file_count, const hr_type *type,
                                hr_arena *arena, hr_error *err) {
    const hr_storage storage = hr_type_storage(type);
    reader r = {.key = key,
                .type = type,
                .data =
                    hr_arena_array(arena, file_count, HR_MAX(hr_storage_bytes(storage), 1), err),
                .value_bytes = hr_storage_bytes(storage),
                .validity = HR_NEW(arena, uint8_t, hr_bits_size(file_count), err),
                .arena = arena,
                .err = err};
    key->claims = HR_NEW(arena, hr_folder_claim, file_count, err);
    if (r.data == NULL || r.validity == NULL || key->claims == NULL) {
        return HR_NO_MEMORY;
    }
    key->values = (hr_vector){
        .storage = storage, .length = file_count, .validity = r.validity, .data = r.data};
    // The key's values have no room for children, so only the files supply nested ones.
    if (!hr_type_is_nested(type)) {
        hr_expr_builder builder = {.arena = arena, .err = err};
        const hr_expr *text =
            hr_expr_column(&builder, 0, key->name.data, hr_type_of(HR_TYPE_STRING), -1);
        r.cast = hr_expr_cast(&builder, text, type, true, -1);
        if (r.cast == NULL && err->status == HR_NO_MEMORY) {
            return HR_NO_MEMORY;
        }
    }
    HR_TRY(hr_evaluator_open(arena->memory, &r.evaluator, err));
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < file_count && status == HR_OK; i++) {
        status = read_value(&r, i, &key->claims[i]);
    }
    hr_evaluator_close(r.evaluator);
    return status;
}
