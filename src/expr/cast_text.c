// Casts from and to strings.
#include "expr/cast.h"
#include "expr/local_time.h"
#include "expr/temporal.h"
#include "expr/typing.h"
#include "text/format.h"
#include "text/parse.h"
#include "text/quick.h"

static hr_bytes text_argument(const hr_call *call, uint32_t row) {
    return HR_ARGUMENT(call, hr_bytes, 0, row);
}

static hr_status to_text(hr_call *call, uint32_t row) {
    hr_text_append_value(call->text, hr_cast_source(call), &call->arguments[0], row);
    return hr_call_return_text(call, row);
}

static hr_status text_to_bool(hr_call *call, uint32_t row) {
    bool value;
    if (!hr_text_to_bool(text_argument(call, row), &value)) {
        return hr_call_fail(call, row, "fails: expected true or false");
    }
    HR_RESULT(call, uint8_t, row) = value;
    return HR_OK;
}

static hr_status text_to_exact(hr_call *call, uint32_t row) {
    const hr_type *type = call->expr->type;
    const hr_bytes text = text_argument(call, row);
    hr_bytes padded = text;
    hr_quick_room room;
    int64_t whole;
    if (hr_type_is_integer(type) && hr_quick_pad(&padded, &room) &&
        hr_quick_integer(padded, &whole)) {
        return hr_call_return_exact(call, row, whole);
    }
    hr_numeral numeral;
    hr_i128 value;
    if (hr_numeral_scan(text, &numeral)) {
        // Zeros that the scale adds are left to the shift, which can go beyond 128 bits.
        const int64_t scale = HR_MIN(type->scale, numeral.fraction_digits - numeral.exponent);
        return hr_numeral_to_exact(&numeral, scale, &value)
                   ? hr_cast_return_shifted(call, row, value, type->scale - scale)
                   : hr_call_overflow(call, row);
    }
    if (hr_type_is_integer(type) && hr_text_to_radix_integer(text, &value)) {
        return hr_call_return_exact(call, row, value);
    }
    return hr_call_fail(call, row, "fails: the text is not a number");
}

static hr_status text_to_float(hr_call *call, uint32_t row) {
    const hr_bytes text = text_argument(call, row);
    const bool read = call->expr->type->kind == HR_TYPE_FLOAT32
                          ? hr_text_to_f32(text, &HR_RESULT(call, float, row))
                          : hr_text_to_f64(text, &HR_RESULT(call, double, row));
    return read ? HR_OK : hr_call_fail(call, row, "fails: the text is not a number");
}

// An unknown zone is left with no changes, and fails only if a row ever reaches it.
static hr_status load_named_zone(hr_expr_builder *builder, const hr_written_time *written,
                                 const hr_zone **out) {
    hr_zone *zone = HR_NEW(builder->arena, hr_zone, 1, builder->err);
    if (zone == NULL) {
        return HR_NO_MEMORY;
    }
    *out = zone;
    const hr_status status =
        hr_zone_load(HR_ZONEINFO_FOLDER, written->zone, builder->arena, zone, builder->err);
    return status == HR_INVALID_VALUE ? HR_OK : status;
}

const hr_text_zones *hr_cast_prepare_zones(hr_expr_builder *builder, const hr_type *type,
                                           const hr_written_time *written) {
    hr_text_zones *zones = HR_NEW(builder->arena, hr_text_zones, 1, builder->err);
    if (zones == NULL || (written != NULL && written->zone.size > 0 &&
                          load_named_zone(builder, written, &zones->named) != HR_OK)) {
        return NULL;
    }
    if (!hr_is_read_locally(builder, type)) {
        return zones;
    }
    zones->assumed = hr_local_zone(builder);
    return zones->assumed != NULL ? zones : NULL;
}

static hr_status find_offset(hr_call *call, uint32_t row, const hr_written_time *written,
                             const hr_zone *zone, int64_t *seconds) {
    if (zone != NULL && zone->count > 0) {
        const hr_i128 local =
            (hr_i128)written->days * HR_SECONDS_PER_DAY + written->nanoseconds / HR_SECOND_NS;
        if (local != (int64_t)local) {
            return hr_call_overflow(call, row);
        }
        *seconds = hr_zone_period_at(zone, (int64_t)local, true).offset;
        return HR_OK;
    }
    if (zone != NULL || memchr(written->zone.data, '/', written->zone.size) == NULL) {
        return hr_call_fail(call, row, "fails: what follows the time is not a known time zone");
    }
    // Not an invalid value, which TRY_CAST would quietly turn into a null.
    return call->expr->type->timezone == NULL
               ? HR_OK
               : hr_fail_at(
                     call->err, HR_UNSUPPORTED, call->expr->position,
                     "a column's text names the time zone \"%.*s\", which only a constant may; "
                     "read it as a timestamp without a zone, and apply AT TIME ZONE",
                     (int)HR_MIN(written->zone.size, 100), written->zone.data);
}

// As in DuckDB, an offset counts only for a timestamp with a zone, and digits past the sixth only
// for one in nanoseconds.
hr_status hr_cast_return_written(hr_call *call, uint32_t row, const hr_written_time *written,
                                 const hr_text_zones *zones) {
    const hr_type *type = call->expr->type;
    int64_t offset_seconds = written->offset_seconds;
    if (written->zone.size > 0) {
        HR_TRY(find_offset(call, row, written, zones->named, &offset_seconds));
    } else if (!written->has_offset && zones->assumed != NULL) {
        HR_TRY(find_offset(call, row, written, zones->assumed, &offset_seconds));
    }
    hr_i128 nanoseconds = (hr_i128)written->days * HR_NS_PER_DAY;
    if (type->kind == HR_TYPE_TIMESTAMP) {
        nanoseconds += written->nanoseconds;
        nanoseconds -= type->unit == HR_UNIT_NANO ? 0 : written->nanoseconds % HR_NS_PER_MICRO;
        nanoseconds -= type->timezone == NULL ? 0 : offset_seconds * HR_SECOND_NS;
    }
    return hr_cast_return_nanoseconds(call, row, nanoseconds);
}

static hr_status text_to_moment(hr_call *call, uint32_t row) {
    hr_written_time written;
    if (!hr_text_to_moment(text_argument(call, row), &written)) {
        return hr_call_fail(
            call, row,
            hr_type_is_date(call->expr->type)
                ? "fails: expected a valid date, as YYYY-MM-DD"
                : "fails: expected a valid time, as YYYY-MM-DD HH:MM:SS[.F][+HH:MM]");
    }
    return hr_cast_return_written(call, row, &written, call->state);
}

static hr_status text_to_time(hr_call *call, uint32_t row) {
    hr_written_time written;
    if (!hr_text_to_time(text_argument(call, row), &written)) {
        return hr_call_fail(call, row, "fails: expected a valid time, as HH:MM:SS[.F]");
    }
    return hr_cast_return_nanoseconds(call, row, written.nanoseconds);
}

static hr_status text_to_span(hr_call *call, uint32_t row) {
    hr_interval interval;
    if (!hr_text_to_interval(text_argument(call, row), &interval)) {
        return hr_call_fail(call, row, "fails: expected a length of time, as '1 hour 30 minutes'");
    }
    if (call->expr->type->kind == HR_TYPE_DURATION) {
        return hr_cast_return_nanoseconds(call, row, hr_interval_span(interval));
    }
    HR_RESULT(call, hr_interval, row) = interval;
    return HR_OK;
}

static hr_status text_to_binary(hr_call *call, uint32_t row) {
    const hr_bytes text = text_argument(call, row);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '\\') {
            hr_buffer_append_byte(call->text, text.data[i]);
            continue;
        }
        const bool has_room = text.size - i >= 4 && text.data[i + 1] == 'x';
        const int byte = has_room ? hr_hex_byte(text.data + i + 2) : -1;
        if (byte < 0) {
            return hr_call_fail(call, row, "fails: a backslash must start a byte, as in \\xFF");
        }
        hr_buffer_append_byte(call->text, (char)byte);
        i += 3;
    }
    return hr_call_return_text(call, row);
}

static hr_row_function *reader_of(const hr_type *to) {
    switch (to->kind) {
    case HR_TYPE_BOOL:
        return text_to_bool;
    case HR_TYPE_FLOAT32:
    case HR_TYPE_FLOAT64:
        return text_to_float;
    case HR_TYPE_DATE32:
    case HR_TYPE_DATE64:
    case HR_TYPE_TIMESTAMP:
        return text_to_moment;
    case HR_TYPE_TIME:
        return text_to_time;
    case HR_TYPE_DURATION:
    case HR_TYPE_INTERVAL:
        return to->layout == HR_LAYOUT_DEFAULT ? text_to_span : NULL;
    case HR_TYPE_BINARY:
        return to->layout != HR_LAYOUT_FIXED ? text_to_binary : NULL;
    default:
        return hr_type_is_exact(to) ? text_to_exact : NULL;
    }
}

hr_routine hr_cast_text_routine(const hr_type *from, const hr_type *to) {
    if (to->kind == HR_TYPE_STRING) {
        return (hr_routine){.row = to_text};
    }
    return (hr_routine){.row = from->kind == HR_TYPE_STRING ? reader_of(to) : NULL};
}
