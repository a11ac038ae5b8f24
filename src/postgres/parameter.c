#include "postgres/parameter.h"

#include "expr/node.h"
#include "postgres/wire.h"
#include "sql/array.h"
#include "text/calendar.h"
#include "text/parse.h"
#include "vector/decimal.h"

#define JSONB_VERSION 1
#define SHOWN_BYTES_MAX 100
#define MICROSECONDS_PER_DAY (HR_SECONDS_PER_DAY * 1000000)

static bool is_json(const hr_pg_type *base) {
    return base->oid == HR_PG_JSON || base->oid == HR_PG_JSONB;
}

bool hr_pg_is_literal(uint32_t oid) {
    const hr_pg_column_type type = hr_pg_type_with_oid(oid);
    return type.base == NULL ||
           (type.base->kind == HR_TYPE_STRING && !type.is_array && !is_json(type.base));
}

// A numeric that is not null has the scale of its own digits instead.
static const hr_type *our_type(hr_expr_builder *b, hr_pg_column_type type) {
    const hr_pg_type *base = type.base;
    const hr_type *plain =
        base->oid == HR_PG_NUMERIC ? hr_type_decimal(b->arena, 18, 3, b->err)
        : base->oid == HR_PG_TIMESTAMPTZ
            ? hr_type_temporal(b->arena, HR_TYPE_TIMESTAMP, HR_UNIT_MICRO, "UTC", b->err)
        : is_json(base) ? hr_type_json()
                        : hr_type_of(base->kind);
    return plain != NULL && type.is_array ? hr_type_list(b->arena, plain, b->err) : plain;
}

static const hr_type *base_type(hr_expr_builder *b, const hr_pg_type *base) {
    return our_type(b, (hr_pg_column_type){.base = base});
}

static const hr_expr *refuse_text(hr_expr_builder *b, hr_bytes text, const char *type) {
    hr_error_set(b->err, HR_INVALID_VALUE, -1, "cannot read \"%.*s\" as %s",
                 (int)HR_MIN(text.size, SHOWN_BYTES_MAX), text.data, type);
    return NULL;
}

static const hr_expr *refuse_binary(hr_expr_builder *b, const hr_pg_type *base) {
    hr_error_set(b->err, HR_INVALID_VALUE, -1,
                 "cannot read the binary value as %s: it is malformed, infinite or out of range",
                 base->sql_name);
    return NULL;
}

static const hr_expr *bytes_constant(hr_expr_builder *b, hr_type_kind kind, hr_bytes bytes) {
    bytes.data = hr_arena_copy_text(b->arena, bytes.data, bytes.size, b->err);
    return bytes.data != NULL ? hr_node_constant(b, hr_type_of(kind), &bytes, -1) : NULL;
}

// ---- Text ----

static const hr_expr *read_numeric_text(hr_expr_builder *b, hr_bytes text) {
    hr_numeral numeral;
    hr_i128 exact;
    if (!hr_numeral_scan(text, &numeral)) {
        return refuse_text(b, text, "numeric");
    }
    const int64_t scale = HR_MAX(numeral.fraction_digits - numeral.exponent, 0);
    const int64_t digits = HR_MAX(numeral.whole_digits + numeral.exponent, 0) + scale;
    if (scale > HR_DECIMAL_DIGITS_MAX || !hr_numeral_to_exact(&numeral, scale, &exact) ||
        (exact < 0 ? -exact : exact) >= hr_power_of_ten(HR_DECIMAL_DIGITS_MAX)) {
        return refuse_text(b, text, "a numeric of at most 38 digits");
    }
    const int32_t precision = (int32_t)HR_MIN(HR_MAX(digits, 1), HR_DECIMAL_DIGITS_MAX);
    return hr_node_constant(b, hr_type_decimal(b->arena, precision, (int32_t)scale, b->err), &exact,
                            -1);
}

// So many digits in a base up to 16, or -1.
static int take_digits(hr_pg_reader *in, size_t count, int base) {
    const hr_bytes digits = hr_pg_take_bytes(in, count);
    int value = in->is_broken ? -1 : 0;
    for (size_t i = 0; i < digits.size && value >= 0; i++) {
        const int digit = hr_hex_digit(digits.data[i]);
        value = digit >= 0 && digit < base ? value * base + digit : -1;
    }
    return value;
}

static bool take_byte(hr_pg_reader *in, char wanted) {
    const bool is_found = in->rest.size > 0 && in->rest.data[0] == wanted;
    hr_pg_take_bytes(in, is_found);
    return is_found;
}

// \x and pairs of hexadecimal digits; or else bytes as they are, but for \\ and \ooo in octal.
static const hr_expr *read_bytea_text(hr_expr_builder *b, hr_bytes text) {
    char *bytes = hr_arena_alloc(b->arena, text.size, b->err);
    if (bytes == NULL) {
        return NULL;
    }
    const bool is_hex = text.size >= 2 && memcmp(text.data, "\\x", 2) == 0;
    hr_pg_reader in = {.rest = text};
    hr_pg_take_bytes(&in, is_hex ? 2 : 0);
    size_t size = 0;
    while (in.rest.size > 0) {
        const int byte = is_hex                  ? take_digits(&in, 2, 16)
                         : !take_byte(&in, '\\') ? (int)hr_pg_take_unsigned(&in, 1)
                         : take_byte(&in, '\\')  ? '\\'
                                                 : take_digits(&in, 3, 8);
        if (byte < 0 || byte > UINT8_MAX) {
            return refuse_text(b, text, "bytea");
        }
        bytes[size++] = (char)byte;
    }
    return hr_node_constant(b, hr_type_of(HR_TYPE_BINARY), &(hr_bytes){bytes, size}, -1);
}

static const hr_expr *read_text(hr_expr_builder *b, const hr_pg_type *base, hr_bytes text) {
    if (base->oid == HR_PG_BYTEA) {
        return read_bytea_text(b, text);
    }
    const hr_expr *literal = hr_expr_string(b, text, -1);
    if (literal == NULL || hr_pg_is_literal(base->oid)) {
        return literal;
    }
    if (base->oid == HR_PG_NUMERIC) {
        return read_numeric_text(b, text);
    }
    const hr_type *type = base_type(b, base);
    hr_numeral numeral;
    // Our cast would round, and so change what a comparison means.
    if (type != NULL && hr_type_is_integer(type) &&
        (!hr_numeral_scan(text, &numeral) || numeral.has_point || numeral.has_exponent)) {
        return refuse_text(b, text, base->sql_name);
    }
    // A cast that fails is not folded, but left for the rows to report.
    const hr_expr *value = hr_expr_cast(b, literal, type, false, -1);
    return value == NULL || value->kind == HR_EXPR_CONSTANT ? value
                                                            : refuse_text(b, text, base->sql_name);
}

// ---- Binary ----

static const hr_expr *read_numeric_binary(hr_expr_builder *b, const hr_pg_type *base,
                                          hr_pg_reader in) {
    const int32_t count = hr_pg_take_u16(&in);
    const int32_t weight = (int16_t)hr_pg_take_u16(&in);
    const uint16_t sign = hr_pg_take_u16(&in);
    const int32_t scale = hr_pg_take_u16(&in);
    bool is_valid = (sign == HR_PG_NUMERIC_PLUS || sign == HR_PG_NUMERIC_MINUS) &&
                    scale <= HR_DECIMAL_DIGITS_MAX;
    hr_i128 exact = 0;
    for (int32_t i = 0; is_valid && i < count; i++) {
        const uint16_t digit = hr_pg_take_u16(&in);
        const int32_t power = 4 * (weight - i) + scale; // Of ten, by which the digit counts.
        hr_i128 part = 0;
        if (digit > 0 && power >= 0) {
            is_valid = power < HR_DECIMAL_DIGITS_MAX &&
                       !__builtin_mul_overflow(hr_power_of_ten(power), digit, &part);
        } else if (digit > 0 && power > -4) {
            part = digit / hr_power_of_ten(-power);
        }
        is_valid = is_valid && digit < HR_PG_NUMERIC_BASE &&
                   part < hr_power_of_ten(HR_DECIMAL_DIGITS_MAX) - exact;
        exact += is_valid ? part : 0;
    }
    if (!is_valid || !hr_pg_took_all(&in)) {
        return refuse_binary(b, base);
    }
    int32_t precision = HR_MAX(scale, 1);
    while (exact >= hr_power_of_ten(precision)) {
        precision++;
    }
    exact = sign == HR_PG_NUMERIC_MINUS ? -exact : exact;
    return hr_node_constant(b, hr_type_decimal(b->arena, precision, scale, b->err), &exact, -1);
}

static const hr_expr *read_interval_binary(hr_expr_builder *b, const hr_pg_type *base,
                                           hr_pg_reader in) {
    const int64_t microseconds = (int64_t)hr_pg_take_unsigned(&in, 8);
    hr_interval value = {.days = (int32_t)hr_pg_take_u32(&in)};
    value.months = (int32_t)hr_pg_take_u32(&in);
    return __builtin_mul_overflow(microseconds, 1000, &value.nanoseconds)
               ? refuse_binary(b, base)
               : hr_node_constant(b, hr_type_of(HR_TYPE_INTERVAL), &value, -1);
}

static const hr_expr *read_word(hr_expr_builder *b, const hr_pg_type *base, hr_pg_reader in) {
    int64_t word = (int64_t)hr_pg_take_unsigned(&in, in.rest.size);
    bool is_valid = true;
    if (base->kind == HR_TYPE_BOOL) {
        word = word != 0;
    } else if (base->kind == HR_TYPE_DATE32) {
        is_valid = (int32_t)word > INT32_MIN && (int32_t)word <= INT32_MAX - HR_PG_EPOCH_DAYS;
        word += HR_PG_EPOCH_DAYS;
    } else if (base->kind == HR_TYPE_TIME) {
        is_valid = word >= 0 && word <= MICROSECONDS_PER_DAY;
    } else if (base->kind == HR_TYPE_TIMESTAMP) {
        is_valid =
            word > INT64_MIN && !__builtin_add_overflow(word, HR_PG_EPOCH_MICROSECONDS, &word);
    }
    // The machine is little-endian, so a narrower value is the start of the word.
    return is_valid ? hr_node_constant(b, base_type(b, base), &word, -1) : refuse_binary(b, base);
}

static const hr_expr *read_binary(hr_expr_builder *b, const hr_pg_type *base, hr_bytes bytes) {
    hr_pg_reader in = {.rest = bytes};
    if (base->kind == HR_TYPE_STRING) {
        return base->oid != HR_PG_JSONB || take_byte(&in, JSONB_VERSION)
                   ? read_text(b, base, in.rest)
                   : refuse_binary(b, base);
    }
    if (base->size_bytes > 0 && bytes.size != (size_t)base->size_bytes) {
        return refuse_binary(b, base);
    }
    switch (base->kind) {
    case HR_TYPE_BINARY:
    case HR_TYPE_UUID:
        return bytes_constant(b, base->kind, bytes);
    case HR_TYPE_DECIMAL:
        return read_numeric_binary(b, base, in);
    case HR_TYPE_INTERVAL:
        return read_interval_binary(b, base, in);
    default:
        return read_word(b, base, in);
    }
}

static const hr_expr *read_plain(hr_expr_builder *b, const hr_pg_type *base, hr_pg_value value) {
    return value.bytes.data == NULL ? hr_node_null(b, base_type(b, base), -1)
           : value.is_binary        ? read_binary(b, base, value.bytes)
                                    : read_text(b, base, value.bytes);
}

// ---- Arrays ----

typedef HR_ARRAY(hr_bytes) array_items; // For a null, `data` is NULL.

static hr_status refuse_array(hr_error *err) {
    return hr_fail(err, HR_INVALID_VALUE,
                   "cannot read the array: it is malformed, or has more than one dimension");
}

static hr_status split_binary_array(hr_expr_builder *b, const hr_pg_type *base, hr_pg_reader in,
                                    array_items *items) {
    const uint32_t dimensions = hr_pg_take_u32(&in);
    hr_pg_take_u32(&in); // Whether any item is null.
    const uint32_t oid = hr_pg_take_u32(&in);
    const uint32_t count = dimensions > 0 ? hr_pg_take_u32(&in) : 0;
    hr_pg_take_bytes(&in, dimensions > 0 ? 4 : 0); // The first subscript.
    for (uint32_t i = 0; i < count && !in.is_broken; i++) {
        HR_TRY(HR_APPEND(b->arena, items, b->err, hr_pg_take_value(&in)));
    }
    return dimensions <= 1 && oid == base->oid && hr_pg_took_all(&in) ? HR_OK
                                                                      : refuse_array(b->err);
}

// Copies one item to *room without its quotes and escapes, and moves *room past it.
static hr_bytes take_text_item(hr_pg_reader *in, char **room) {
    in->rest = hr_text_trim_space(in->rest);
    const bool is_quoted = take_byte(in, '"');
    bool has_escape = false;
    hr_bytes item = {*room, 0};
    size_t size = 0;
    while (!in->is_broken &&
           (is_quoted ? !take_byte(in, '"') : in->rest.size > 0 && in->rest.data[0] != ',')) {
        const bool is_escaped = take_byte(in, '\\');
        const char byte = (char)hr_pg_take_unsigned(in, 1);
        const bool is_bare = !is_quoted && !is_escaped;
        in->is_broken = in->is_broken || (is_bare && (byte == '{' || byte == '}' || byte == '"'));
        has_escape = has_escape || is_escaped;
        (*room)[size++] = byte;
        item.size = is_bare && hr_is_space(byte) ? item.size : size;
    }
    *room += size;
    in->rest = hr_text_trim_space(in->rest);
    in->is_broken = in->is_broken || (!is_quoted && item.size == 0);
    return !is_quoted && !has_escape && hr_text_is_word(item, "null") ? (hr_bytes){NULL, 0} : item;
}

// {a,"b c",NULL}
static hr_status split_text_array(hr_expr_builder *b, hr_bytes text, array_items *items) {
    text = hr_text_trim_space(text);
    if (text.size < 2 || text.data[0] != '{' || text.data[text.size - 1] != '}') {
        return refuse_array(b->err);
    }
    char *room = hr_arena_alloc(b->arena, text.size, b->err);
    if (room == NULL) {
        return HR_NO_MEMORY;
    }
    hr_pg_reader in = {.rest = hr_text_trim_space((hr_bytes){text.data + 1, text.size - 2})};
    for (bool has_more = in.rest.size > 0; has_more;
         has_more = !in.is_broken && take_byte(&in, ',')) {
        HR_TRY(HR_APPEND(b->arena, items, b->err, take_text_item(&in, &room)));
    }
    return hr_pg_took_all(&in) ? HR_OK : refuse_array(b->err);
}

static const hr_expr *read_array(hr_expr_builder *b, hr_pg_column_type type, hr_pg_value value) {
    array_items items = {0};
    if ((value.is_binary
             ? split_binary_array(b, type.base, (hr_pg_reader){.rest = value.bytes}, &items)
             : split_text_array(b, value.bytes, &items)) != HR_OK) {
        return NULL;
    }
    const hr_expr **values = HR_NEW(b->arena, const hr_expr *, items.count, b->err);
    if (values == NULL) {
        return NULL;
    }
    bool has_value = false;
    for (uint32_t i = 0; i < items.count; i++) {
        has_value = has_value || items.items[i].data != NULL;
        values[i] = items.items[i].data == NULL
                        ? hr_expr_null(b, -1)
                        : read_plain(b, type.base, (hr_pg_value){items.items[i], value.is_binary});
        if (values[i] == NULL) {
            return NULL;
        }
    }
    const hr_expr *list = hr_expr_call(b, "list_value", values, items.count, -1);
    return has_value ? list : hr_expr_cast(b, list, our_type(b, type), false, -1);
}

const hr_expr *hr_pg_read_parameter(hr_expr_builder *b, uint32_t oid, hr_pg_value value) {
    hr_pg_column_type type = hr_pg_type_with_oid(oid);
    if (value.bytes.data == NULL) {
        return hr_pg_is_literal(oid) ? hr_expr_null(b, -1) : hr_node_null(b, our_type(b, type), -1);
    }
    if (type.base == NULL && value.is_binary) {
        hr_error_set(b->err, HR_UNSUPPORTED, -1,
                     "the type with OID %u is not supported in binary; send it as text", oid);
        return NULL;
    }
    type = type.base != NULL ? type : hr_pg_type_with_oid(HR_PG_TEXT);
    return type.is_array ? read_array(b, type, value) : read_plain(b, type.base, value);
}

static const char *sample_text(const hr_pg_type *base) {
    switch (base->kind) {
    case HR_TYPE_STRING:
        return is_json(base) ? "1" : "second"; // Text that must be a constant is mostly a unit.
    case HR_TYPE_DATE32:
    case HR_TYPE_TIMESTAMP:
        return "2000-01-01";
    case HR_TYPE_TIME:
    case HR_TYPE_INTERVAL:
        return "00:00:01";
    case HR_TYPE_UUID:
        return "00000000-0000-0000-0000-000000000000";
    default:
        return "1";
    }
}

const hr_expr *hr_pg_sample_parameter(hr_expr_builder *b, hr_pg_column_type type, bool has_value) {
    if (!has_value) {
        return hr_node_null(b, our_type(b, type), -1);
    }
    const char *text = sample_text(type.base);
    const hr_expr *value = read_text(b, type.base, hr_bytes_of(text));
    return type.is_array ? hr_expr_call(b, "list_value", &value, 1, -1) : value;
}
