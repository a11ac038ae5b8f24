#include "postgres/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "expr/zone.h"
#include "postgres/value.h"
#include "postgres/wire.h"
#include "text/parse.h"
#include "text/utf8.h"

#define NAME_BYTES_MAX 63

typedef enum {
    FIXED,
    FREE,   // Nothing depends on it.
    CHOICE, // One of `choices`.
    SWITCH,
    NAME,
    ZONE,
    TIME_SPAN,
    DATE_STYLE,
    ENCODING,
} setting_kind;

typedef struct {
    const char *name;
    const char *initial;
    setting_kind kind;
    bool is_reported;
    const char *other_choice; // Beside the initial value.
} setting;

// Each statement sees its tables as they are when it starts, which is what READ COMMITTED promises.
static const setting known[] = {
    [HR_PG_TIME_ZONE] = {"TimeZone", "UTC", ZONE, true, NULL},
    [HR_PG_STATEMENT_TIMEOUT] = {"statement_timeout", "0", TIME_SPAN, false, NULL},
    [HR_PG_READ_ONLY] = {"transaction_read_only", "off", SWITCH, false, NULL},
    [HR_PG_DEFAULT_READ_ONLY] = {"default_transaction_read_only", "off", SWITCH, true, NULL},
    [HR_PG_USER] = {"session_authorization", "", FIXED, true, NULL},
    {"application_name", "", NAME, true, NULL},
    {"bytea_output", "hex", CHOICE, false, NULL},
    {"client_encoding", "UTF8", ENCODING, true, NULL},
    {"client_min_messages", "notice", FREE, false, NULL},
    {"DateStyle", "ISO, MDY", DATE_STYLE, true, NULL},
    {"default_transaction_isolation", "read committed", CHOICE, false, "read uncommitted"},
    {"extra_float_digits", "1", FREE, false, NULL},
    {"idle_in_transaction_session_timeout", "0", FREE, false, NULL},
    {"in_hot_standby", "off", FIXED, true, NULL},
    {"integer_datetimes", "on", FIXED, true, NULL},
    {"IntervalStyle", "postgres", CHOICE, true, NULL},
    {"is_superuser", "off", FIXED, true, NULL},
    {"jit", "off", FREE, false, NULL},
    {"lc_collate", "C", FIXED, false, NULL},
    {"lock_timeout", "0", FREE, false, NULL},
    {"max_identifier_length", "63", FIXED, false, NULL},
    {"max_index_keys", "32", FIXED, false, NULL},
    {"search_path", "\"$user\", public", FREE, false, NULL},
    {"server_encoding", "UTF8", FIXED, true, NULL},
    {"server_version", "15.0", FIXED, true, NULL},
    {"server_version_num", "150000", FIXED, false, NULL},
    {"standard_conforming_strings", "on", CHOICE, true, NULL},
    {"transaction_isolation", "read committed", CHOICE, false, "read uncommitted"},
};
_Static_assert(HR_COUNT_OF(known) == HR_PG_SETTING_COUNT, "count them in settings.h");

static void store(char *out, const char *value) {
    snprintf(out, HR_PG_SETTING_BYTES, "%s", value);
}

void hr_pg_settings_init(hr_pg_settings *settings) {
    for (size_t i = 0; i < HR_PG_SETTING_COUNT; i++) {
        store(settings->values[i], known[i].initial);
    }
}

bool hr_pg_setting_find(const char *name, size_t *index) {
    *index = 0;
    while (*index < HR_PG_SETTING_COUNT && strcasecmp(known[*index].name, name) != 0) {
        ++*index;
    }
    return *index < HR_PG_SETTING_COUNT;
}

const char *hr_pg_setting_name(size_t index) {
    return known[index].name;
}

// A number of milliseconds, or of the unit that follows it.
static bool read_time_span(const char *text, uint64_t *ns) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1},       {"us", 0.001}, {"ms", 1},     {"s", 1000},
                 {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    const size_t size = strspn(text, " .0123456789");
    double amount;
    for (size_t i = 0; i < HR_COUNT_OF(units); i++) {
        if (strcmp(text + size, units[i].name) == 0 &&
            hr_text_to_f64((hr_bytes){text, size}, &amount) && amount * units[i].ms <= INT32_MAX) {
            *ns = (uint64_t)(amount * units[i].ms * (double)HR_NS_PER_MS);
            return true;
        }
    }
    return false;
}

// Output is always ISO. An order of day and month is taken too: it is for dates that we never read.
static bool is_iso_style(const char *text) {
    while (*(text += strspn(text, ", ")) != '\0') {
        const hr_bytes word = {text, strcspn(text, ", ")};
        if (!hr_text_is_word(word, "iso") && !hr_text_is_word(word, "mdy") &&
            !hr_text_is_word(word, "dmy") && !hr_text_is_word(word, "ymd")) {
            return false;
        }
        text += word.size;
    }
    return true;
}

// JDBC names an offset as POSIX does, where GMT-02:00 is east of Greenwich.
static hr_status assign_zone(char *out, const char *value, hr_memory *memory, hr_error *err) {
    char name[HR_PG_SETTING_BYTES];
    const bool is_posix =
        (strncasecmp(value, "GMT", 3) == 0 || strncasecmp(value, "UTC", 3) == 0) &&
        (value[3] == '+' || value[3] == '-');
    store(name, is_posix ? value + 3 : value);
    if (is_posix) {
        name[0] = name[0] == '+' ? '-' : '+';
    }
    hr_arena arena = hr_arena_make(memory);
    hr_zone unused;
    const hr_status status =
        hr_zone_load(HR_ZONEINFO_FOLDER, hr_bytes_of(name), &arena, &unused, err);
    hr_arena_release(&arena);
    if (status == HR_OK) {
        store(out, name);
    }
    return status;
}

// The value as it is stored, or NULL if the setting does not take it.
static const char *spelling_of(const setting *each, const char *value) {
    const hr_bytes bytes = hr_bytes_of(value);
    bool is_on;
    uint64_t unused;
    switch (each->kind) {
    case CHOICE:
        return hr_text_is_word(bytes, each->initial) ? each->initial
               : each->other_choice != NULL && hr_text_is_word(bytes, each->other_choice)
                   ? each->other_choice
                   : NULL;
    case SWITCH:
        is_on = hr_text_is_word(bytes, "on");
        return !is_on && !hr_text_is_word(bytes, "off") && !hr_text_to_bool(bytes, &is_on) ? NULL
               : is_on                                                                     ? "on"
                                                                                           : "off";
    case TIME_SPAN:
        return read_time_span(value, &unused) ? value : NULL;
    case DATE_STYLE:
        return is_iso_style(value) ? each->initial : NULL;
    case ENCODING: // SQL_ASCII asks for the server's bytes as they are.
        return hr_text_is_word(bytes, "sql_ascii") ? "SQL_ASCII"
               : hr_text_is_word(bytes, "utf8") || hr_text_is_word(bytes, "utf-8") ||
                       hr_text_is_word(bytes, "'utf-8'") || hr_text_is_word(bytes, "unicode")
                   ? each->initial
                   : NULL;
    default:
        return value;
    }
}

static hr_status refuse_value(const setting *each, const char *value, hr_pg_failure *failure) {
    if (each->kind == SWITCH || each->kind == TIME_SPAN) {
        return hr_pg_fail(failure, "22023", "%s takes %s, not \"%.100s\"", each->name,
                          each->kind == SWITCH ? "on or off" : "a time such as '30s'", value);
    }
    return hr_pg_fail(failure, "0A000", "%s is always \"%s\" here: \"%.100s\" is not supported",
                      each->name, each->initial, value);
}

hr_status hr_pg_settings_assign(hr_pg_settings *settings, const hr_pg_settings *defaults,
                                const char *name, const char *value, hr_memory *memory,
                                hr_pg_failure *failure) {
    size_t index;
    if (!hr_pg_setting_find(name, &index)) {
        return hr_pg_fail(failure, "42704", "unknown setting \"%.100s\"; SHOW ALL lists them",
                          name);
    }
    const setting *each = &known[index];
    char *out = settings->values[index];
    if (each->kind == FIXED) {
        return hr_pg_fail(failure, "55P02", "the setting %s cannot be changed", each->name);
    }
    if (value == NULL) {
        store(out, defaults->values[index]);
        return HR_OK;
    }
    size_t size = strlen(value);
    if (!hr_utf8_is_valid(value, size) || (size >= HR_PG_SETTING_BYTES && each->kind != NAME)) {
        return hr_pg_fail(failure, "22023", "%s takes fewer than %d bytes of UTF-8", each->name,
                          HR_PG_SETTING_BYTES);
    }
    if (each->kind == ZONE) {
        return assign_zone(out, value, memory, &failure->error);
    }
    if (each->kind == NAME) { // Drivers choose it, and PostgreSQL too cuts it.
        while (size > NAME_BYTES_MAX || hr_utf8_is_continuation(value[size])) {
            size--;
        }
        snprintf(out, HR_PG_SETTING_BYTES, "%.*s", (int)size, value);
        return HR_OK;
    }
    const char *spelling = spelling_of(each, value);
    if (spelling == NULL) {
        return refuse_value(each, value, failure);
    }
    store(out, spelling);
    return HR_OK;
}

uint64_t hr_pg_settings_timeout_ns(const hr_pg_settings *settings) {
    uint64_t ns = 0;
    read_time_span(settings->values[HR_PG_STATEMENT_TIMEOUT], &ns);
    return ns;
}

bool hr_pg_settings_are_read_only(const hr_pg_settings *settings) {
    return strcmp(settings->values[HR_PG_READ_ONLY], "on") == 0 ||
           strcmp(settings->values[HR_PG_DEFAULT_READ_ONLY], "on") == 0;
}

void hr_pg_settings_report(const hr_pg_settings *settings, const hr_pg_settings *reported,
                           hr_buffer *out) {
    for (size_t i = 0; i < HR_PG_SETTING_COUNT; i++) {
        if (known[i].is_reported &&
            (reported == NULL || strcmp(settings->values[i], reported->values[i]) != 0)) {
            const size_t place = hr_pg_begin_message(out, 'S');
            hr_pg_put_text(out, known[i].name);
            hr_pg_put_text(out, settings->values[i]);
            hr_pg_end_message(out, place);
        }
    }
}

static void append_quoted(hr_buffer *out, const char *text) {
    const size_t start = out->size;
    hr_buffer_append_text(out, text);
    hr_pg_escape_tail(out, start, "'", '\'', '\'');
}

void hr_pg_settings_write_query(const hr_pg_settings *settings, const char *name, hr_buffer *out) {
    size_t index;
    if (name != NULL && hr_pg_setting_find(name, &index)) {
        hr_buffer_append_text(out, "SELECT ");
        append_quoted(out, settings->values[index]);
        hr_buffer_printf(out, " AS \"%s\"", known[index].name);
        return;
    }
    hr_buffer_append_text(out, "SELECT *, '' AS description FROM (VALUES ");
    for (size_t i = 0; i < HR_PG_SETTING_COUNT; i++) {
        hr_buffer_printf(out, "%s('%s', ", i > 0 ? ", " : "", known[i].name);
        append_quoted(out, settings->values[i]);
        hr_buffer_append_byte(out, ')');
    }
    hr_buffer_append_text(out, ") AS settings(name, setting) ORDER BY lower(name)");
}
