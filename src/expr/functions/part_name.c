// The argument that names a part of a date, as in date_trunc('hour', t).
#include "expr/functions/date.h"
#include "expr/node.h"

const hr_expr *hr_site_part_name(hr_site *site, hr_date_part part) {
    const char *name = hr_date_part_name(part);
    return hr_expr_string(site->builder, hr_bytes_of(name), site->position);
}

bool hr_site_date_part(hr_site *site, hr_date_part *out) {
    hr_bytes name;
    if (!hr_site_constant_text(site, 0, "part", &name)) {
        return false;
    }
    if (!hr_date_part_find(name, out)) {
        hr_error_set(site->builder->err, HR_INVALID_SQL, site->arguments[0]->position,
                     "unknown date part \"%.*s\"; try year, quarter, month, week, day, hour, "
                     "minute, second or millisecond",
                     (int)HR_MIN(name.size, 200), name.data);
        return false;
    }
    return true;
}

bool hr_site_length(hr_site *site, hr_date_part *out) {
    if (!hr_site_date_part(site, out)) {
        return false;
    }
    switch (*out) {
    case HR_PART_DAY_OF_WEEK:
    case HR_PART_ISO_DAY_OF_WEEK:
    case HR_PART_DAY_OF_YEAR:
    case HR_PART_JULIAN:
        *out = HR_PART_DAY;
        return true;
    case HR_PART_YEAR_WEEK:
        *out = HR_PART_WEEK;
        return true;
    case HR_PART_EPOCH:
        *out = HR_PART_SECOND;
        return true;
    default:
        if (*out <= HR_PART_MILLENNIUM || *out == HR_PART_ISO_YEAR) {
            return true;
        }
        hr_error_set(site->builder->err, HR_INVALID_SQL, site->arguments[0]->position,
                     "%s needs a length of time, such as hour, day or month", site->function->name);
        return false;
    }
}

// The state has a bit for each part that the function takes.
static hr_status number_part(hr_call *call, uint32_t row) {
    hr_date_part part;
    if (!hr_date_part_find(HR_ARGUMENT(call, hr_bytes, 0, row), &part) ||
        (*(const uint32_t *)call->state >> part & 1) == 0) {
        return hr_call_fail(call, row, "fails: that is no part of this date or time");
    }
    return hr_call_return_exact(call, row, part);
}

const hr_expr *hr_site_for_any_part(hr_site *site) {
    static const hr_function NUMBER_PART = {.name = "number_of_part"};
    hr_expr_builder *builder = site->builder;
    const hr_expr *name = site->arguments[0];
    const hr_expr *branches[2 * (HR_PART_EPOCH + 1) + 1];
    uint32_t count = 0;
    uint32_t taken = 0;
    for (hr_date_part part = 0; part <= HR_PART_EPOCH; part++) {
        site->arguments[0] = hr_site_part_name(site, part);
        branches[count + 1] = hr_expr_call(builder, site->function->name, site->arguments,
                                           site->count, site->position);
        if (branches[count + 1] != NULL) {
            taken |= UINT32_C(1) << part;
            count += 2;
        } else if (builder->err->status != HR_INVALID_SQL) {
            return NULL;
        }
    }
    if (count == 0) {
        return NULL;
    }
    site->arguments[0] = name;
    hr_site of_name = {builder, &NUMBER_PART, site->arguments, 1, site->position};
    const hr_type *integer = hr_type_of(HR_TYPE_INT64);
    const hr_expr *number = hr_site_finish_with(&of_name, integer, (hr_routine){.row = number_part},
                                                &taken, sizeof taken);
    for (uint32_t i = 0; i < count; i += 2, taken &= taken - 1) {
        const int64_t part = __builtin_ctz(taken);
        branches[i] =
            hr_site_call2(site, "=", number, hr_node_constant(builder, integer, &part, -1));
    }
    branches[count] = hr_expr_null(builder, site->position);
    return hr_expr_case(builder, branches, count + 1, site->position);
}
