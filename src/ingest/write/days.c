#include "ingest/write/days.h"

#include <inttypes.h>
#include <stdio.h>

#include "text/calendar.h"

bool hr_days_can_find(const hr_type *type) {
    const hr_type_kind kind = hr_type_value(type)->kind;
    return kind == HR_TYPE_TIMESTAMP || kind == HR_TYPE_DATE32 || kind == HR_TYPE_DATE64 ||
           kind == HR_TYPE_NULL;
}

hr_status hr_days_find(const hr_field *field, const hr_vector *times, uint32_t count,
                       hr_arena *scratch, int32_t *days, hr_error *err) {
    hr_vector flat;
    HR_TRY(hr_vector_flatten(times, hr_rows_all(count), scratch, &flat, err));
    const int64_t per_day = hr_units_per_day(hr_type_value(field->type));
    // Neighbours mostly share a day, which spares the division.
    int64_t day = 0;
    hr_i128 midnight = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (!hr_vector_is_valid(&flat, row)) {
            days[row] = HR_NULL_DAY;
            continue;
        }
        const int64_t time = flat.storage == HR_STORAGE_I32 ? ((const int32_t *)flat.data)[row]
                                                            : ((const int64_t *)flat.data)[row];
        if ((hr_u128)(time - midnight) >= (uint64_t)per_day) {
            day = hr_floor_divide(time, per_day);
            midnight = (hr_i128)day * per_day;
            if (day < HR_FIRST_DAY || day > HR_LAST_DAY) {
                return hr_fail(err, HR_INVALID_VALUE,
                               "--time: \"%s\" has a time in the year %" PRId64
                               ", and day= folders run from 0000 to 9999; check the column's unit",
                               field->name, hr_civil_from_days(day).year);
            }
        }
        days[row] = (int32_t)day;
    }
    return HR_OK;
}

hr_folder_name hr_day_folder(int32_t day) {
    if (day == HR_EVERY_DAY) {
        return (hr_folder_name){""};
    }
    hr_folder_name name = {HR_DAY_KEY "=__HIVE_DEFAULT_PARTITION__"};
    if (day != HR_NULL_DAY) {
        const hr_civil_date date = hr_civil_from_days(day);
        (void)snprintf(name.text, sizeof name.text, HR_DAY_KEY "=%04d-%02d-%02d",
                       (int16_t)date.year, (int8_t)date.month, (int8_t)date.day);
    }
    return name;
}
