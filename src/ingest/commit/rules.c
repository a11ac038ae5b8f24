#include "ingest/commit/rules.h"

#include <string.h>
#include <strings.h>

#include "ingest/write/days.h"
#include "table/member.h"

static const char *choose(const char *given, const char *remembered) {
    return given == NULL ? remembered : strcmp(given, HR_NO_RULE) == 0 ? NULL : given;
}

hr_table_settings hr_rules_apply(const hr_given_rules *given, hr_table_settings table) {
    hr_table_settings out = table;
    out.time = given->time != NULL ? given->time : table.time;
    out.sort = choose(given->sort, table.sort);
    out.unique = choose(given->unique, table.unique);
    if (given->retain_days != 0) {
        out.retain_days = given->retain_days == HR_RETAIN_FOREVER ? 0 : given->retain_days;
    }
    const bool has_files = table.schema.field_count > 0;
    const bool is_stricter = (out.sort != NULL && !hr_setting_equal(out.sort, table.sort)) ||
                             (out.unique != NULL && !hr_setting_equal(out.unique, table.unique));
    out.is_untidy = has_files && (table.is_untidy || is_stricter);
    out.has_days = has_files ? table.has_days : out.time != NULL;
    out.days_follow_time =
        has_files ? table.days_follow_time && hr_setting_equal(out.time, table.time) : out.has_days;
    return out;
}

static char *trim(char *text) {
    size_t size = strlen(text);
    while (size > 0 && text[size - 1] == ' ') {
        text[--size] = '\0';
    }
    return text + strspn(text, " ");
}

hr_status hr_rules_parse_columns(const char *option, const char *text, hr_arena *arena,
                                 hr_write_sort_key **out, uint32_t *count, hr_error *err) {
    const bool is_order = strcmp(option, "--sort") == 0;
    *count = text != NULL;
    for (const char *at = text; at != NULL && (at = strchr(at, ',')) != NULL; at++) {
        ++*count;
    }
    char *rest = hr_arena_printf(arena, err, "%s", text != NULL ? text : "");
    hr_write_sort_key *keys = *out = HR_NEW(arena, hr_write_sort_key, *count, err);
    if (rest == NULL || keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < *count; i++) {
        char *column = trim(strsep(&rest, ","));
        char *space = is_order ? strrchr(column, ' ') : NULL;
        keys[i].descending = space != NULL && strcasecmp(space, " desc") == 0;
        if (space != NULL && (keys[i].descending || strcasecmp(space, " asc") == 0)) {
            *space = '\0';
        }
        keys[i].column = trim(column);
        if (keys[i].column[0] == '\0') {
            return hr_fail(err, HR_INVALID_ARGUMENT,
                           "%s takes columns between commas, as in \"user_id,ts%s\"", option,
                           is_order ? " desc" : "");
        }
    }
    return HR_OK;
}

hr_status hr_rules_find_order(const hr_table_settings *rules, bool was_given,
                              const hr_schema *schema, hr_arena *arena, hr_write_sort_key **out,
                              uint32_t *count, hr_error *err) {
    uint32_t named_count;
    HR_TRY(hr_rules_parse_columns("--sort", rules->sort, arena, out, &named_count, err));
    *count = 0;
    for (uint32_t i = 0; i < named_count; i++) {
        const char *name = (*out)[i].column;
        hr_member member;
        hr_error ignored;
        if (hr_member_find(schema, name, "--sort", &member, err) == HR_OK) {
            (*out)[(*count)++] = (*out)[i];
        } else if (was_given && !(rules->has_days && strcmp(name, HR_DAY_KEY) == 0) &&
                   hr_member_find(&rules->schema, name, "--sort", &member, &ignored) != HR_OK) {
            return err->status;
        }
    }
    return HR_OK;
}
