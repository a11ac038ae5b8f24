#include "table/day_folders.h"

#include <string.h>

#include "expr/bounds.h"
#include "expr/typing.h"
#include "text/calendar.h"

int64_t hr_units_per_day(const hr_type *type) {
    if (type->kind == HR_TYPE_TIMESTAMP) {
        return hr_unit_per_second(type->unit) * HR_SECONDS_PER_DAY;
    }
    return type->kind == HR_TYPE_DATE64 ? HR_MILLISECONDS_PER_DAY : 1;
}

hr_time_column hr_time_column_find(const hr_listing *listing) {
    const hr_table_settings *settings = listing->settings;
    hr_member member;
    hr_error ignored;
    if (settings == NULL || !settings->days_follow_time || settings->time == NULL ||
        hr_member_find(&settings->schema, settings->time, "--time", &member, &ignored) != HR_OK ||
        !hr_type_is_moment(hr_type_value(member.field->type))) {
        return (hr_time_column){0};
    }
    return (hr_time_column){&settings->schema.fields[member.column], member};
}

// `day` has one row. The day of a null time is null.
static bool may_match(const hr_expr *condition, uint32_t time_place, const hr_type *type,
                      const hr_vector *day) {
    hr_bounds columns[HR_PARTITION_KEYS_MAX + 1] = {0};
    if (!hr_vector_is_valid(day, 0)) {
        columns[time_place] = (hr_bounds){.known = true, .has_null = true};
        return hr_bounds_may_match(condition, columns);
    }
    const int64_t per_day = hr_units_per_day(type);
    int64_t first = 0;
    int64_t last = 0;
    if (__builtin_mul_overflow(*(const int32_t *)day->data, per_day, &first) ||
        __builtin_add_overflow(first, per_day - 1, &last)) {
        return true;
    }
    const bool is_day = type->kind == HR_TYPE_DATE32;
    columns[time_place] = (hr_bounds){.known = true,
                                      .has_value = true,
                                      .min = is_day ? day->data : &first,
                                      .max = is_day ? day->data : &last};
    return hr_bounds_may_match(condition, columns);
}

void hr_day_folders_prune(const hr_listing *listing, const hr_partitions *partitions,
                          const hr_time_column *time, const hr_expr *condition, bool *pruned) {
    const hr_schema *keys = &partitions->schema;
    uint32_t key = 0;
    while (key < keys->field_count && strcmp(keys->fields[key].name, HR_DAY_KEY) != 0) {
        key++;
    }
    if (key == keys->field_count || keys->fields[key].type->kind != HR_TYPE_DATE32) {
        return;
    }
    const hr_type *type = hr_type_value(time->member.field->type);
    for (uint32_t file = 0; file < partitions->file_count; file++) {
        // Another program may have put any rows in the folder.
        if (!pruned[file] && hr_run_of_file(listing->paths[file], &(hr_run){0}) &&
            hr_partitions_claim(partitions, key, file) == HR_FOLDER_CERTAIN) {
            const hr_vector day = hr_partitions_value(partitions, key, file);
            pruned[file] = !may_match(condition, keys->field_count, type, &day);
        }
    }
}
