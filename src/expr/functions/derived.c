// Functions that are short for calls of others.
#include "expr/function.h"

static const hr_expr *number(hr_site *site, const char *digits) {
    return hr_expr_number(site->builder, digits, site->position);
}

// overlay(text, part, start[, length]). Without a length, or with a negative one, it replaces as
// many characters as the part has.
static const hr_expr *bind_overlay(hr_site *site) {
    const hr_expr *const *of = site->arguments;
    const hr_expr *zero = number(site, "0");
    const hr_expr *length = hr_site_call1(site, "length", of[1]);
    if (site->count == 4) {
        length = hr_site_call3(site, "if", hr_site_call2(site, "<", of[3], zero), length, of[3]);
    }
    const hr_expr *one = number(site, "1");
    const hr_expr *kept =
        hr_site_call2(site, "greatest", hr_site_call2(site, "-", of[2], one), zero);
    const hr_expr *resume = hr_site_call2(site, "+", of[2], length);
    resume = hr_site_call3(site, "if", hr_site_call2(site, "<", resume, one), one, resume);
    return hr_site_call2(site, "||",
                         hr_site_call2(site, "||", hr_site_call2(site, "left", of[0], kept), of[1]),
                         hr_site_call2(site, "substring", of[0], resume));
}

static const hr_expr *bind_bit_length(hr_site *site) {
    return hr_site_call2(site, "*", hr_site_call1(site, "octet_length", site->arguments[0]),
                         number(site, "8"));
}

// The detail names the function that it negates.
static const hr_expr *bind_negation(hr_site *site) {
    return hr_site_call1(site, "not",
                         hr_expr_call(site->builder, site->function->detail, site->arguments,
                                      site->count, site->position));
}

// The first argument, unless any other is null.
static const hr_expr *bind_constant_or_null(hr_site *site) {
    const hr_expr *has_null = hr_expr_bool(site->builder, false, site->position);
    for (uint32_t i = 1; i < site->count; i++) {
        has_null =
            hr_site_call2(site, "or", has_null, hr_site_call1(site, "is_null", site->arguments[i]));
    }
    return hr_site_call3(site, "if", has_null, hr_expr_null(site->builder, site->position),
                         site->arguments[0]);
}

static const hr_expr *bind_cast_to_type(hr_site *site) {
    return hr_expr_cast(site->builder, site->arguments[0], hr_site_type(site, 1), false,
                        site->position);
}

static const hr_expr *bind_date(hr_site *site) {
    return hr_expr_cast(site->builder, site->arguments[0], hr_type_of(HR_TYPE_DATE32), false,
                        site->position);
}

static const hr_expr *bind_days_in_month(hr_site *site) {
    return hr_site_call1(site, "day", hr_site_call1(site, "last_day", site->arguments[0]));
}

const hr_function hr_derived_functions[] = {
    /// # strings
    /// `overlay(s PLACING part FROM start [FOR length])`: The string with `part` written over it
    ///   from `start`.
    {"overlay", "ssi?i", .bind = bind_overlay},
    /// `bit_length(s)`: The length in bits.
    {"bit_length", "s", .bind = bind_bit_length},
    /// # matching
    /// `not_like_escape(s, pattern, escape)`, `not_ilike_escape`: `NOT LIKE` and `NOT ILIKE` as
    ///   functions.
    {"not_like_escape", "sss", .bind = bind_negation, .detail = "like"},
    {"not_ilike_escape", "sss", .bind = bind_negation, .detail = "ilike"},
    /// # logic
    /// `constant_or_null(x, a, ...)`: Null if any later argument is null, and otherwise `x`.
    {"constant_or_null", "..*", .bind = bind_constant_or_null},
    /// `cast_to_type(x, y)`: The value `x`, cast to the type of `y`.
    {"cast_to_type", "..", .bind = bind_cast_to_type},
    /// # times
    /// `date(t)`: The value cast to a date.
    {"date", ".", .bind = bind_date},
    /// `days_in_month(t)`: The number of days in the month of `t`.
    {"days_in_month", "t", .bind = bind_days_in_month},
    {0},
};
