// Dates and timestamps as text, in English whatever the locale.
#include "text/format.h"
#include "expr/functions/date.h"
#include "expr/local_time.h"
#include "expr/node.h"
#include "expr/temporal.h"
#include "expr/typing.h"

typedef struct {
    int64_t value;
    int width; // 0 if the letter does not stand for a number.
} number;

static number number_of(char letter, const hr_moment_fields *of) {
    const int64_t days = of->moment.days;
    const int64_t time = of->moment.nanoseconds;
    switch (letter) {
    case 'Y':
        return (number){of->date.year, 4};
    case 'y':
        return (number){hr_floor_modulo(of->date.year, 100), 2};
    case 'm':
        return (number){of->date.month, 2};
    case 'd':
        return (number){of->date.day, 2};
    case 'j':
        return (number){hr_day_of_year(days), 3};
    case 'w':
        return (number){hr_day_of_week(days), 1};
    case 'u':
        return (number){(hr_day_of_week(days) + 6) % 7 + 1, 1};
    case 'U':
        return (number){(hr_day_of_year(days) + 6 - hr_day_of_week(days)) / 7, 2};
    case 'W':
        return (number){(hr_day_of_year(days) + 6 - (hr_day_of_week(days) + 6) % 7) / 7, 2};
    case 'V':
        return (number){hr_iso_week_of(days).week, 2};
    case 'G':
        return (number){hr_iso_week_of(days).year, 4};
    case 'H':
        return (number){time / HR_NS_PER_HOUR, 2};
    case 'I':
        return (number){(time / HR_NS_PER_HOUR + 11) % 12 + 1, 2};
    case 'M':
        return (number){time / HR_NS_PER_MINUTE % 60, 2};
    case 'S':
        return (number){time / HR_SECOND_NS % 60, 2};
    case 'g':
        return (number){time % HR_SECOND_NS / HR_NS_PER_MILLI, 3};
    case 'f':
        return (number){time % HR_SECOND_NS / HR_NS_PER_MICRO, 6};
    case 'n':
        return (number){time % HR_SECOND_NS, 9};
    case HR_FIELD_SECOND_OF_DAY:
        return (number){time / HR_SECOND_NS, 1};
    case HR_FIELD_DAY_FROM_SUNDAY:
        return (number){hr_day_of_week(days) + 1, 1};
    case HR_FIELD_WEEK_OF_YEAR:
        return (number){(hr_day_of_year(days) + 6) / 7, 2};
    case HR_FIELD_WEEK_OF_MONTH:
        return (number){(of->date.day + 6) / 7, 1};
    case HR_FIELD_QUARTER:
        return (number){(of->date.month + 2) / 3, 1};
    case HR_FIELD_CENTURY:
        return (number){(of->date.year + 99) / 100, 2};
    case HR_FIELD_JULIAN_DAY:
        return (number){days + HR_JULIAN_DAY_OF_1970, 1};
    default:
        return (number){0};
    }
}

// The word or the longer format that a letter stands for, or NULL.
static const char *expansion_of(char letter, const hr_moment_fields *of) {
    switch (letter) {
    case 'a':
    case 'A':
        return HR_DAY_NAMES[hr_day_of_week(of->moment.days)];
    case 'b':
    case 'h':
    case 'B':
        return HR_MONTH_NAMES[of->date.month - 1];
    case 'p':
        return of->moment.nanoseconds < 12 * HR_NS_PER_HOUR ? "AM" : "PM";
    case 'Z':
        return of->zone_name;
    default:
        return hr_format_shorthand(letter);
    }
}

static void append_number(hr_buffer *out, number field) {
    int64_t limit = 10;
    for (int digits = 1; digits < field.width; digits++, limit *= 10) {
        if (field.value >= 0 && field.value < limit) {
            hr_buffer_append_byte(out, '0');
        }
    }
    hr_text_append_i64(out, field.value);
}

static void append_offset(hr_buffer *out, int64_t offset_seconds, bool with_minutes) {
    const int64_t size = offset_seconds < 0 ? -offset_seconds : offset_seconds;
    hr_buffer_append_byte(out, offset_seconds < 0 ? '-' : '+');
    append_number(out, (number){size / 3600, 2});
    if (with_minutes || size % 3600 != 0) {
        hr_buffer_append_byte(out, ':');
        append_number(out, (number){size / 60 % 60, 2});
    }
    if (!with_minutes && size % 60 != 0) {
        hr_buffer_append_byte(out, ':');
        append_number(out, (number){size % 60, 2});
    }
}

static bool append_formatted(hr_buffer *out, hr_bytes format, const hr_moment_fields *of);

bool hr_format_field(hr_buffer *out, char letter, const hr_moment_fields *of) {
    const number field = number_of(letter, of);
    if (field.width > 0) {
        append_number(out, field);
        return true;
    }
    if (letter == 'z' || letter == HR_FIELD_FULL_OFFSET) {
        append_offset(out, of->offset_seconds, letter != 'z');
        return true;
    }
    const char *expansion = expansion_of(letter, of);
    const bool is_short = letter == 'a' || letter == 'b' || letter == 'h';
    return expansion != NULL &&
           append_formatted(out, (hr_bytes){expansion, is_short ? 3 : strlen(expansion)}, of);
}

// False if the format has an unknown specifier.
static bool append_formatted(hr_buffer *out, hr_bytes format, const hr_moment_fields *of) {
    const char *end = format.data + format.size;
    for (const char *at = format.data; at < end; at++) {
        if (*at != '%' || (++at < end && *at == '%')) {
            hr_buffer_append_byte(out, *at);
            continue;
        }
        const bool unpadded = at < end && *at == '-';
        at += unpadded;
        if (at == end || *at < 'A') {
            return false;
        }
        if (unpadded && number_of(*at, of).width > 0) {
            append_number(out, (number){number_of(*at, of).value, 1});
        } else if (!hr_format_field(out, *at, of)) {
            return false;
        }
    }
    return true;
}

typedef struct {
    hr_day_splitter splitter;
    const hr_zone *zone; // NULL for UTC, or for none.
    const char *zone_name;
} clocks;

hr_moment_fields hr_moment_fields_at(const hr_call *call, uint32_t row) {
    const clocks *on = call->state;
    hr_moment_fields of = {.moment =
                               hr_day_split(&on->splitter, (int64_t)hr_call_key(call, 0, row)),
                           .zone_name = on->zone_name};
    if (on->zone != NULL) {
        const hr_i128 seconds =
            (hr_i128)of.moment.days * HR_SECONDS_PER_DAY + of.moment.nanoseconds / HR_SECOND_NS;
        of.offset_seconds = hr_zone_period_at(on->zone, (int64_t)seconds, false).offset;
        const int64_t local = of.moment.nanoseconds + of.offset_seconds * HR_SECOND_NS;
        of.moment = (hr_day_time){of.moment.days + hr_floor_divide(local, HR_NS_PER_DAY),
                                  hr_floor_modulo(local, HR_NS_PER_DAY)};
    }
    of.date = hr_civil_from_days(of.moment.days);
    return of;
}

const hr_expr *hr_site_finish_format(hr_site *site, hr_row_function *format) {
    const hr_type *type = hr_site_type(site, 0);
    clocks on = {hr_day_splitter_make(type), NULL, type->timezone != NULL ? "UTC" : ""};
    if (hr_is_read_locally(site->builder, type)) {
        on.zone = hr_local_zone(site->builder);
        on.zone_name = hr_arena_printf(site->builder->arena, site->builder->err, "%s",
                                       site->builder->time_zone);
        if (on.zone == NULL || on.zone_name == NULL) {
            return NULL;
        }
    }
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_STRING), (hr_routine){.row = format}, &on,
                               sizeof on);
}

static hr_status format_moment(hr_call *call, uint32_t row) {
    const hr_moment_fields of = hr_moment_fields_at(call, row);
    const char *fixed = call->expr->function->detail;
    const hr_bytes format =
        fixed != NULL ? hr_bytes_of(fixed) : HR_ARGUMENT(call, hr_bytes, 1, row);
    return append_formatted(call->text, format, &of)
               ? hr_call_return_text(call, row)
               : hr_call_fail(call, row, "fails: the format has an unknown % specifier");
}

static const hr_expr *bind_format(hr_site *site) {
    if (site->count == 2 && hr_type_is_moment(hr_site_type(site, 1))) {
        // The format may come first.
        const hr_expr *format = site->arguments[0];
        site->arguments[0] = site->arguments[1];
        site->arguments[1] = format;
    }
    if (!hr_site_accept(site, 0, 't') || (site->count == 2 && !hr_site_accept(site, 1, 's'))) {
        return NULL;
    }
    return hr_site_finish_format(site, format_moment);
}

const hr_function hr_format_functions[] = {
    /// # times as text
    /// `strftime(t, format)`: The time as text, in English.
    {"strftime", "..", .bind = bind_format},
    /// `dayname(t)`, `monthname(t)`: The English name of the day or the month.
    {"dayname", "t", .bind = bind_format, .detail = "%A"},
    {"monthname", "t", .bind = bind_format, .detail = "%B"},
    {0},
};
