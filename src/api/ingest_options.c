#include "api/ingest_options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

#include "api/front_end.h"

#define DAYS_PER_WEEK 7
#define RETAIN_DAYS_MAX 1000000

#define KEPT_IN(its_kind, member)                                                                  \
    .kind = HR_OPTION_##its_kind, .offset = offsetof(hr_intake_options, member)

static bool set_retention(void *settings, const char *value) {
    uint32_t *out = &((hr_intake_options *)settings)->rules.retain_days;
    if (strcmp(value, HR_NO_RULE) == 0) {
        *out = HR_RETAIN_FOREVER;
        return true;
    }
    const size_t digit_count = strspn(value, "0123456789");
    const char *unit = value + digit_count + strspn(value + digit_count, " ");
    const bool is_weeks = strcasecmp(unit, "weeks") == 0 || strcasecmp(unit, "week") == 0;
    const uint64_t count = digit_count > 0 ? strtoull(value, NULL, 10) : 0;
    *out = (uint32_t)count * (is_weeks ? DAYS_PER_WEEK : 1);
    return count > 0 && count <= RETAIN_DAYS_MAX &&
           (is_weeks || strcasecmp(unit, "days") == 0 || strcasecmp(unit, "day") == 0);
}

// After a change to these rows, or to those of ingest/text/options.c, run
// scripts/generate_options.py.
static const hr_option table_options[] = {
    {"time", "COLUMN", "make a day= folder for each day of this column, in UTC",
     .manual = "ingest.md#days", KEPT_IN(TEXT, rules.time)},
    {"sort", "COLUMN,...", "order the rows of each file; a column may end in \" desc\"",
     .manual = "ingest.md#order", KEPT_IN(COLUMNS, rules.sort)},
    {"unique", "COLUMN,...", "keep only the first row of each such key within a day",
     .manual = "tables.md#unique-keys", KEPT_IN(COLUMNS, rules.unique)},
    {"retain", "PERIOD", "have each compaction drop the days before this, such as \"90 days\"",
     .manual = "tables.md#retention", .kind = HR_OPTION_TEXT, .set = set_retention,
     .expected = "a number of days or weeks, such as \"90 days\", or " HR_NO_RULE},
    {"file-size", "SIZE", "the most in one file", "4 GB, the limit", .min = 1,
     KEPT_IN(SIZE, file_bytes_max)},
};

static const hr_option options[] = {
    {"run-id", "ID",
     "a name by which standard input or a query's result is recognised, and taken in only once",
     KEPT_IN(TEXT, run_id)},
    {"again", NULL, "add inputs even if they were taken in before",
     .manual = "ingest.md#inputs-that-were-taken-in-before", KEPT_IN(SWITCH, again)},
};

static const hr_option file_options[] = {
    {"rejects", "FILE", "add bad rows to this file, rather than stop at the first",
     .manual = "ingest.md#bad-rows", KEPT_IN(FILE, rejects_path)},
};

const hr_option_table hr_table_options = {NULL, table_options, HR_COUNT_OF(table_options)};
const hr_option_table hr_ingest_options = {NULL, options, HR_COUNT_OF(options)};
const hr_option_table hr_ingest_file_options = {NULL, file_options, HR_COUNT_OF(file_options)};

static hr_status set_option(const char *name, const char *value, hr_intake_options *out,
                            hr_error *err) {
    const hr_bytes wanted = hr_bytes_of(name);
    const hr_option *text = hr_option_find(&hr_ingest_text_options, wanted);
    if (text == NULL || value == NULL) {
        const hr_option_table *table =
            hr_option_find(&hr_ingest_file_options, wanted) != NULL ? &hr_ingest_file_options
            : hr_option_find(&hr_table_options, wanted) != NULL     ? &hr_table_options
                                                                    : &hr_ingest_options;
        return hr_option_set(table, name, value, out, err);
    }
    HR_TRY(hr_option_set(&hr_ingest_text_options, name, value, &out->text, err));
    // A sum, so that their order does not matter. Ledgers keep it, so it must not change.
    out->text_settings += XXH32(value, strlen(value), XXH32(text->name, strlen(text->name), 0));
    return HR_OK;
}

static hr_status parse_destination(const char *given, hr_arena *arena, hr_intake_options *out,
                                   hr_error *err) {
    if (given == NULL || given[0] == '\0' || strcmp(given, "-") == 0) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a table needs a folder, or s3://BUCKET/PREFIX");
    }
    size_t size = strlen(given);
    const char *scheme = strstr(given, "://");
    const size_t size_min = scheme != NULL ? (size_t)(scheme - given) + strlen("://") : 1;
    while (size > size_min && given[size - 1] == '/') {
        size--;
    }
    out->destination = hr_arena_copy_text(arena, given, size, err);
    return out->destination != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_ingest_options_parse(const char *destination, const char *const *pairs,
                                  hr_arena *arena, hr_intake_options *out, hr_error *err) {
    HR_TRY(parse_destination(destination, arena, out, err));
    for (; pairs != NULL && pairs[0] != NULL; pairs += 2) {
        const char *value = pairs[1];
        if (value != NULL &&
            (value = hr_arena_copy_text(arena, value, strlen(value), err)) == NULL) {
            return HR_NO_MEMORY;
        }
        HR_TRY(set_option(pairs[0], value, out, err));
    }
    hr_write_sort_key *unused;
    uint32_t count;
    HR_TRY(hr_rules_parse_columns("--sort", out->rules.sort, arena, &unused, &count, err));
    return hr_rules_parse_columns("--unique", out->rules.unique, arena, &unused, &count, err);
}
