#include "postgres/failure.h"

#include <utf8proc.h>

#include "postgres/wire.h"
#include "text/utf8.h"

// The engine's statuses are coarser than SQLSTATE, so the few cases that programs catch by their
// code are told by the words of the message. The first row that fits is taken.
static const struct {
    hr_status status;
    const char *words;
    const char *sqlstate;
} states[] = {
    {HR_INVALID_SQL, "syntax error", "42601"},
    {HR_INVALID_SQL, "unknown table", "42P01"},
    {HR_INVALID_SQL, "unknown column", "42703"},
    {HR_INVALID_SQL, "unknown function", "42883"},
    {HR_INVALID_SQL, "unknown type", "42704"},
    {HR_INVALID_SQL, "this parameter has no value", "42P02"},
    {HR_INVALID_SQL, "", "42000"},
    {HR_INVALID_VALUE, "division by zero", "22012"},
    {HR_INVALID_VALUE, "out of range", "22003"},
    {HR_INVALID_VALUE, "cannot read", "22P02"},
    {HR_INVALID_VALUE, "CAST(", "22P02"},
    {HR_INVALID_VALUE, "", "22000"},
    {HR_INVALID_ARGUMENT, "", "22023"},
    {HR_UNSUPPORTED, "", "0A000"},
    {HR_CORRUPT, "", "XX001"},
    {HR_IO, "", "58030"},
    {HR_NO_MEMORY, "", "53200"},
    {HR_CANCELLED, "", "57014"},
    {HR_TIMED_OUT, "", "57014"},
    {HR_BUSY, "", "53000"},
    {HR_FORBIDDEN, "", "42501"},
};

static const char *sqlstate_of(const hr_pg_failure *failure) {
    for (size_t i = 0; failure->sqlstate == NULL && i < HR_COUNT_OF(states); i++) {
        if (states[i].status == failure->error.status &&
            strstr(failure->error.message, states[i].words) != NULL) {
            return states[i].sqlstate;
        }
    }
    return failure->sqlstate != NULL ? failure->sqlstate : "XX000";
}

int32_t hr_pg_count_characters(const char *text, size_t size) {
    int32_t count = 0;
    for (size_t i = 0; i < size && text[i] != '\0'; i++) {
        count += !hr_utf8_is_continuation(text[i]);
    }
    return count;
}

static void put_field(hr_buffer *out, char code, const char *text) {
    hr_buffer_append_byte(out, code);
    hr_pg_put_text(out, text);
}

// A message may quote any bytes, or be cut inside a character, and drivers decode it strictly.
static void put_message(hr_buffer *out, const char *text) {
    hr_buffer_append_byte(out, 'M');
    for (const char *end = text + strlen(text); text < end;) {
        int32_t unused;
        const ssize_t size = utf8proc_iterate((const uint8_t *)text, end - text, &unused);
        hr_buffer_append(out, size > 0 ? text : "?", size > 0 ? (size_t)size : 1);
        text += HR_MAX(size, 1);
    }
    hr_buffer_append_byte(out, '\0');
}

void hr_pg_put_failure(hr_buffer *out, const char *severity, const hr_pg_failure *failure) {
    const size_t place = hr_pg_begin_message(out, strcmp(severity, "WARNING") == 0 ? 'N' : 'E');
    put_field(out, 'S', severity);
    put_field(out, 'V', severity);
    put_field(out, 'C', sqlstate_of(failure));
    put_message(out, failure->error.message);
    if (failure->error.position >= 0) {
        hr_buffer_printf(out, "P%d", failure->error.position + 1);
        hr_buffer_append_byte(out, '\0');
    }
    hr_buffer_append_byte(out, '\0');
    hr_pg_end_message(out, place);
}
