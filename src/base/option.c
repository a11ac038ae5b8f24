#include "base/option.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"

#define EXPECTED_BYTES 96

// Reads digits with an optional fraction, times `unit`, whatever the locale. Returns what follows,
// or NULL if there is no such number below 2^63.
static const char *read_decimal(const char *text, uint64_t unit, uint64_t *out) {
    hr_u128 digits = 0;
    uint64_t divisor = 1;
    bool after_point = false;
    int digit_count = 0;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        if (++digit_count > 19) {
            return NULL;
        }
        digits = digits * 10 + (unsigned)(*text - '0');
        divisor *= after_point ? 10 : 1;
    }
    const hr_u128 value = digits * unit / divisor;
    *out = (uint64_t)value;
    return digit_count > 0 && value <= INT64_MAX ? text : NULL;
}

// K, M, G and T are powers of 1024, with or without a B or iB after them.
static bool read_size(const char *text, uint64_t *out) {
    static const char prefixes[] = "KkMmGgTt";
    const char *suffix = text + strspn(text, "0123456789.");
    const char *prefix = *suffix != '\0' ? strchr(prefixes, *suffix) : NULL;
    const uint64_t unit = prefix != NULL ? (uint64_t)1 << (10 * (1 + (prefix - prefixes) / 2)) : 1;
    const char *rest = suffix + (prefix != NULL);
    const bool known_suffix = *rest == '\0' || strcasecmp(rest, "B") == 0 ||
                              (prefix != NULL && strcasecmp(rest, "iB") == 0);
    return known_suffix && read_decimal(text, unit, out) == suffix;
}

// The position of `word` among `words`, which have bars between them; or -1.
static int find_choice(const char *words, const char *word) {
    for (int position = 0; *words != '\0'; position++) {
        const size_t size = strcspn(words, "|");
        if (strlen(word) == size && memcmp(words, word, size) == 0) {
            return position;
        }
        words += size + (words[size] == '|');
    }
    return -1;
}

// Returns NULL, or what a wrong value should have been, which may be written in `text`.
static const char *store(const hr_option *option, const char *value, void *member,
                         char text[EXPECTED_BYTES]) {
    const char *end = value + strlen(value);
    uint64_t number = 0;
    switch (option->kind) {
    case HR_OPTION_SIZE:
        return read_size(value, member) && *(hr_option_SIZE *)member >= option->min
                   ? NULL
                   : "a size such as 256M or 4G";
    case HR_OPTION_COUNT: {
        const bool is_whole = read_decimal(value, 1, &number) == end && strchr(value, '.') == NULL;
        *(hr_option_COUNT *)member = (hr_option_COUNT)number;
        (void)snprintf(text, EXPECTED_BYTES, "a whole number from %" PRIu64 " to %" PRIu64,
                       option->min, option->max);
        return is_whole && number >= option->min && number <= option->max ? NULL : text;
    }
    case HR_OPTION_SECONDS:
        return read_decimal(value, HR_NS_PER_SECOND, member) == end &&
                       *(hr_option_SECONDS *)member > 0
                   ? NULL
                   : "a number of seconds above 0";
    case HR_OPTION_SWITCH:
        *(hr_option_SWITCH *)member = find_choice("true|on", value) >= 0;
        return find_choice("true|on|false|off", value) >= 0 ? NULL : "true or false";
    case HR_OPTION_CHOICE:
        *(hr_option_CHOICE *)member = (hr_option_CHOICE)find_choice(option->value_name, value);
        (void)snprintf(text, EXPECTED_BYTES, "one of %s", option->value_name);
        return find_choice(option->value_name, value) >= 0 ? NULL : text;
    case HR_OPTION_FOLDER:
        (void)snprintf(member, sizeof(hr_option_FOLDER), "%s", value);
        return end > value && end - value < PATH_MAX ? NULL : "the path of a folder";
    case HR_OPTION_TEXT:
    case HR_OPTION_FILE:
    case HR_OPTION_COLUMNS:
    case HR_OPTION_LIST:
        *(const char **)member = value;
        return end > value ? NULL : "a name";
    }
    HR_UNREACHABLE();
}

const hr_option *hr_option_find(const hr_option_table *table, hr_bytes name) {
    for (const hr_option *each = table->options; each < table->options + table->count; each++) {
        size_t at = 0;
        while (at < name.size && each->name[at] == (name.data[at] == '_' ? '-' : name.data[at])) {
            at++;
        }
        if (at == name.size && each->name[at] == '\0') {
            return each;
        }
    }
    return NULL;
}

hr_status hr_option_set(const hr_option_table *table, const char *name, const char *value,
                        void *settings, hr_error *err) {
    const hr_option *option = hr_option_find(table, hr_bytes_of(name));
    if (value == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "option \"%.100s\" has no value", name);
    }
    if (option == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "unknown option \"%.100s\"", name);
    }
    if (option->set != NULL) {
        return option->set(settings, value)
                   ? HR_OK
                   : hr_fail(err, HR_INVALID_ARGUMENT, "--%s takes %s, not '%.200s'", option->name,
                             option->expected, value);
    }
    char text[EXPECTED_BYTES];
    const char *expected = store(option, value, (char *)settings + option->offset, text);
    return expected == NULL ? HR_OK
                            : hr_fail(err, HR_INVALID_ARGUMENT, "--%s must be %s, not \"%.100s\"",
                                      option->name, expected, value);
}
