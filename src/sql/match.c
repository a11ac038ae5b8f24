#include "sql/match.h"

#include <string.h>
#include <utf8proc.h>

// Returns the next character in lower case, and steps over it.
static int32_t next_folded(const char **text) {
    const uint8_t byte = (uint8_t) * *text;
    if (byte < 0x80) {
        ++*text;
        return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
    }
    utf8proc_int32_t code;
    const utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)*text, (utf8proc_ssize_t)strnlen(*text, 4), &code);
    *text += size > 0 ? size : 1;
    return size > 0 ? utf8proc_tolower(code) : -byte;
}

bool hr_names_match(const char *a, const char *b) {
    while (*a != '\0' && *b != '\0') {
        if (next_folded(&a) != next_folded(&b)) {
            return false;
        }
    }
    return *a == *b;
}

bool hr_name_is_any(const char *name, const char *const *names) {
    while (*names != NULL && !hr_names_match(*names, name)) {
        names++;
    }
    return *names != NULL;
}

void hr_match_offer(hr_match *match, const char *candidate, uint32_t value) {
    if (!hr_names_match(match->wanted, candidate)) {
        return;
    }
    const bool exact = strcmp(match->wanted, candidate) == 0;
    if (match->found == NULL || (exact && !match->exact)) {
        *match =
            (hr_match){.wanted = match->wanted, .found = candidate, .value = value, .exact = exact};
    } else if (exact == match->exact && value != match->value) {
        match->ambiguous = true;
    }
}
