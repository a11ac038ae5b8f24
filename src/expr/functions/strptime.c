// Timestamps from text in a given format: the inverse of strftime.
#include "expr/cast.h"
#include "expr/function.h"
#include "expr/node.h"
#include "expr/temporal.h"
#include "text/parse.h"

typedef struct {
    hr_bytes *formats; // The first that fits is taken.
    uint32_t format_count;
    const hr_text_zones *zones;
} parsing;

static bool parse(const parsing *how, hr_bytes text, hr_written_time *out) {
    for (uint32_t i = 0; i < how->format_count; i++) {
        if (hr_text_to_moment_as(text, how->formats[i], out)) {
            return true;
        }
    }
    return false;
}

static hr_status parse_row(hr_call *call, uint32_t row) {
    const parsing *how = call->state;
    hr_written_time written;
    HR_TRY(hr_checkpoint(how->format_count, call->err));
    return parse(how, HR_ARGUMENT(call, hr_bytes, 0, row), &written)
               ? hr_cast_return_written(call, row, &written, how->zones)
               : hr_call_fail(call, row, "fails: the text is not a valid time in that format");
}

static bool check_format(hr_site *site, hr_bytes format, bool *zoned, bool *fine) {
    for (size_t at = 0; at < format.size; at++) {
        if (format.data[at] != '%') {
            continue;
        }
        const char letter = hr_format_specifier_at(format, &at);
        if (letter == '\0' || strchr(HR_MOMENT_SPECIFIERS, letter) == NULL) {
            hr_error_set(site->builder->err, HR_INVALID_SQL, site->position,
                         "in the format of %s, %% must be followed by one of %s",
                         site->function->name, HR_MOMENT_SPECIFIERS);
            return false;
        }
        *zoned |= letter == 'z' || letter == 'Z';
        *fine |= letter == 'n';
    }
    return true;
}

// The second argument is one format, or a list of them.
static bool read_formats(hr_site *site, parsing *out) {
    if (hr_site_type(site, 1)->kind == HR_TYPE_LIST) {
        return hr_site_constant_texts(site, 1, "formats", &out->formats, &out->format_count);
    }
    out->formats = HR_NEW(site->builder->arena, hr_bytes, 1, site->builder->err);
    out->format_count = 1;
    return out->formats != NULL && hr_site_constant_text(site, 1, "format", out->formats);
}

// The timestamp has a zone if a format has, and nanoseconds if one has.
static const hr_expr *bind_strptime(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    if (hr_node_is_null(site->arguments[1])) {
        return hr_site_null(site, hr_type_of(HR_TYPE_TIMESTAMP));
    }
    parsing how = {0};
    bool zoned = false;
    bool fine = false;
    bool is_sound = read_formats(site, &how);
    for (uint32_t i = 0; is_sound && i < how.format_count; i++) {
        is_sound = check_format(site, how.formats[i], &zoned, &fine);
    }
    const hr_type *type = is_sound ? hr_type_temporal(builder->arena, HR_TYPE_TIMESTAMP,
                                                      fine ? HR_UNIT_NANO : HR_UNIT_MICRO,
                                                      zoned ? "UTC" : NULL, builder->err)
                                   : NULL;
    if (type == NULL) {
        return NULL;
    }
    const hr_expr *text = site->arguments[0];
    hr_written_time written;
    const bool is_known = hr_node_is_value(text) && parse(&how, hr_node_bytes(text), &written);
    how.zones = hr_cast_prepare_zones(builder, type, is_known ? &written : NULL);
    const hr_routine routine = {
        .row = parse_row, .operand_count = 1, .null_on_failure = site->function->variant};
    return how.zones != NULL ? hr_site_finish_with(site, type, routine, &how, sizeof how) : NULL;
}

// The variant says whether text that does not fit gives null.
const hr_function hr_strptime_functions[] = {
    /// # times as text
    /// `strptime(s, format)`, `try_strptime`: The timestamp that the text spells. For text that
    ///   does not fit, `try_strptime` gives null. Given a list of formats, both use the first that
    ///   fits.
    {"strptime", "s.", .bind = bind_strptime, .variant = false},
    {"try_strptime", "s.", .bind = bind_strptime, .variant = true},
    {0},
};
