// Text for people to read: bars, sizes in bytes, and the names of types.
#include <inttypes.h>

#include "expr/function.h"
#include "text/cursor.h"

#define BAR_WIDTH_MAX 1000

static hr_status bar(hr_call *call, uint32_t row) {
    static const char *const EIGHTHS[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    const double value = HR_ARGUMENT(call, double, 0, row);
    const double least = HR_ARGUMENT(call, double, 1, row);
    const double most = HR_ARGUMENT(call, double, 2, row);
    const double width = call->argument_count == 4 ? HR_ARGUMENT(call, double, 3, row) : 80;
    if (!(width >= 1 && width <= BAR_WIDTH_MAX)) {
        return hr_call_fail(call, row, "fails: the width must be from 1 to 1000");
    }
    const double length = !(value > least) || isnan(most) ? 0
                          : value >= most                 ? width
                                          : width * (value - least) / (most - least);
    if (!isfinite(length)) {
        return hr_call_fail(call, row, "fails: the bar has no finite length");
    }
    int eighths = (int)(length * 8);
    for (int cell = 0; cell < (int)width || eighths > 0; cell++, eighths -= 8) {
        hr_buffer_append_text(call->text, eighths > 0 ? EIGHTHS[HR_MIN(eighths, 8)] : " ");
    }
    return hr_call_return_text(call, row);
}

static const char *const BINARY_UNITS[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
static const char *const DECIMAL_UNITS[] = {"kB", "MB", "GB", "TB", "PB"};

// The variant is the ratio of each unit to the one before. Tenths are rounded down.
static hr_status format_bytes(hr_call *call, uint32_t row) {
    const uint64_t ratio = (uint64_t)call->expr->function->variant;
    const int64_t value = HR_ARGUMENT(call, int64_t, 0, row);
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    hr_buffer_append_text(call->text, value < 0 ? "-" : "");
    if (size < ratio) {
        hr_buffer_printf(call->text, "%" PRIu64 " byte%s", size, size == 1 ? "" : "s");
        return hr_call_return_text(call, row);
    }
    size_t unit = 0;
    for (; size >= ratio * ratio && unit + 1 < HR_COUNT_OF(BINARY_UNITS); unit++) {
        size /= ratio;
    }
    hr_buffer_printf(call->text, "%" PRIu64 ".%" PRIu64 " %s", size / ratio,
                     size % ratio * 10 / ratio,
                     (ratio == 1000 ? DECIMAL_UNITS : BINARY_UNITS)[unit]);
    return hr_call_return_text(call, row);
}

// Reads b, byte, bytes, k, kb, kib, kilobyte, kilobytes and so on. 0 if it is none of them.
static double bytes_in_unit(hr_text_cursor in) {
    static const char *const PREFIXES[] = {"kilo", "mega", "giga", "tera", "peta"};
    double size = 1;
    for (size_t i = 0; size == 1 && i < HR_COUNT_OF(PREFIXES); i++) {
        if (hr_take_word(&in, PREFIXES[i]) || hr_take(&in, PREFIXES[i][0])) {
            size = pow(hr_take(&in, 'i') ? 1024 : 1000, (double)i + 1);
        }
    }
    const bool is_named =
        hr_take_word(&in, "bytes") || hr_take_word(&in, "byte") || hr_take(&in, 'b');
    return in.at == in.end && (is_named || size > 1) ? size : 0;
}

static hr_status parse_bytes(hr_call *call, uint32_t row) {
    const hr_text_cursor whole = hr_text_cursor_over(HR_ARGUMENT(call, hr_bytes, 0, row));
    const char *unit = whole.end;
    while (unit > whole.at && hr_is_letter(unit[-1])) {
        unit--;
    }
    const double step = bytes_in_unit((hr_text_cursor){unit, whole.end});
    double count = 0;
    if (step == 0 || !hr_text_to_f64((hr_bytes){whole.at, (size_t)(unit - whole.at)}, &count) ||
        !(count >= 0 && count * step < 0x1p64)) {
        return hr_call_fail(call, row, "fails: expected a size, as '1.5 GiB' or '200 kB'");
    }
    HR_RESULT(call, uint64_t, row) = (uint64_t)(count * step);
    return HR_OK;
}

static const hr_expr *bind_parse_bytes(hr_site *site) {
    return hr_site_finish(site, hr_type_of(HR_TYPE_UINT64), (hr_routine){.row = parse_bytes});
}

static void append_type(hr_buffer *out, const hr_type *type);

static void append_field_name(hr_buffer *out, const char *name) {
    bool is_plain = name[0] != '\0' && !hr_is_digit(name[0]);
    for (const char *at = name; *at != '\0'; at++) {
        is_plain = is_plain && (hr_is_letter(*at) || hr_is_digit(*at) || *at == '_');
    }
    if (is_plain) {
        hr_buffer_append_text(out, name);
    } else {
        hr_buffer_append_quoted(out, hr_bytes_of(name), '"');
    }
    hr_buffer_append_byte(out, ' ');
}

static void append_fields(hr_buffer *out, const char *word, const hr_type *type, bool has_names) {
    hr_buffer_printf(out, "%s(", word);
    for (uint32_t i = 0; i < type->field_count; i++) {
        hr_buffer_append_text(out, i > 0 ? ", " : "");
        if (has_names) {
            append_field_name(out, type->fields[i].name);
        }
        append_type(out, type->fields[i].type);
    }
    hr_buffer_append_byte(out, ')');
}

static const char *name_of_simple_type(const hr_type *type) {
    static const char *const NAMES[] = {
        [HR_TYPE_NULL] = "\"NULL\"",     [HR_TYPE_BOOL] = "BOOLEAN",
        [HR_TYPE_INT8] = "TINYINT",      [HR_TYPE_INT16] = "SMALLINT",
        [HR_TYPE_INT32] = "INTEGER",     [HR_TYPE_INT64] = "BIGINT",
        [HR_TYPE_UINT8] = "UTINYINT",    [HR_TYPE_UINT16] = "USMALLINT",
        [HR_TYPE_UINT32] = "UINTEGER",   [HR_TYPE_UINT64] = "UBIGINT",
        [HR_TYPE_FLOAT16] = "FLOAT",     [HR_TYPE_FLOAT32] = "FLOAT",
        [HR_TYPE_FLOAT64] = "DOUBLE",    [HR_TYPE_DATE32] = "DATE",
        [HR_TYPE_DATE64] = "DATE",       [HR_TYPE_DURATION] = "INTERVAL",
        [HR_TYPE_INTERVAL] = "INTERVAL", [HR_TYPE_STRING] = "VARCHAR",
        [HR_TYPE_BINARY] = "BLOB",       [HR_TYPE_UUID] = "UUID"};
    static const char *const TIMESTAMPS[] = {"TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP",
                                             "TIMESTAMP_NS"};
    if (type->kind == HR_TYPE_TIMESTAMP) {
        return type->timezone != NULL ? "TIMESTAMP WITH TIME ZONE" : TIMESTAMPS[type->unit];
    }
    if (type->kind == HR_TYPE_TIME) {
        return type->unit == HR_UNIT_NANO ? "TIME_NS" : "TIME";
    }
    return type->is_json ? "JSON" : NAMES[type->kind];
}

// In SQL's words, as a cast would name it.
static void append_type(hr_buffer *out, const hr_type *type) {
    type = hr_type_value(type);
    if (type->kind == HR_TYPE_DECIMAL) {
        hr_buffer_printf(out, "DECIMAL(%d,%d)", type->precision, type->scale);
    } else if (type->kind == HR_TYPE_LIST) {
        append_type(out, type->fields->type);
        hr_buffer_printf(out, "[%.0d]", type->fixed_size); // Nothing for 0.
    } else if (type->kind == HR_TYPE_MAP) {
        append_fields(out, "MAP", hr_type_value(type->fields->type), false);
    } else if (type->kind == HR_TYPE_STRUCT) {
        append_fields(out, type->is_tuple ? "TUPLE" : "STRUCT", type, !type->is_tuple);
    } else if (type->kind == HR_TYPE_UNION) {
        append_fields(out, "UNION", type, true);
    } else {
        hr_buffer_append_text(out, name_of_simple_type(type));
    }
}

static const hr_expr *bind_typeof(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    hr_buffer name = hr_buffer_make(builder->arena->memory);
    append_type(&name, hr_site_type(site, 0));
    const hr_expr *text =
        hr_buffer_check(&name, builder->err) == HR_OK
            ? hr_expr_string(builder, (hr_bytes){name.data, name.size}, site->position)
            : NULL;
    hr_buffer_release(&name);
    return hr_expr_cast(builder, text, hr_type_of(HR_TYPE_STRING), false, site->position);
}

const hr_function hr_display_functions[] = {
    /// # formatting
    /// `bar(x, min, max[, width])`: A bar of block characters, up to 80 wide by default.
    {"bar", "ddd?d:s", .row = bar},
    /// `format_bytes(n)`, `formatReadableDecimalSize(n)`: A size such as `1.5 KiB`, or such as `1.5
    ///   kB`.
    {"format_bytes", "i:s", .row = format_bytes, .variant = 1024},
    {"formatreadabledecimalsize", "i:s", .row = format_bytes, .variant = 1000},
    /// `parse_formatted_bytes(s)`: The number of bytes in such a size.
    {"parse_formatted_bytes", "s", .bind = bind_parse_bytes},
    /// # logic
    /// `typeof(x)`: The name of the value's type in SQL.
    {"typeof", ".", .bind = bind_typeof},
    {0},
};
