// to_char, to_date and to_timestamp, which take PostgreSQL's patterns. A pattern is a list of
// fields, most of which are those of strftime under another name.
#include <strings.h>

#include "expr/functions/date.h"
#include "expr/functions/spelling.h"
#include "expr/node.h"
#include "text/cursor.h"

#define NAME_WIDTH 9 // Of September and Wednesday.

typedef enum {
    NUMBER,
    FRACTION, // It keeps its zeros under FM.
    NAME,     // It takes the letter case of the pattern.
    PADDED_NAME
} field_kind;

typedef struct {
    const char *word;
    char letter; // Of hr_format_field. It can be read too if it is one of strptime's.
    field_kind kind;
    int digit_count; // If not 0, only so many: the first of a fraction, or else the last.
} field;

// A word comes before any other that it starts with.
static const field FIELDS[] = {
    {"HH24", 'H', NUMBER, 0},
    {"HH12", 'I', NUMBER, 0},
    {"HH", 'I', NUMBER, 0},
    {"MI", 'M', NUMBER, 0},
    {"SSSSS", HR_FIELD_SECOND_OF_DAY, NUMBER, 0},
    {"SSSS", HR_FIELD_SECOND_OF_DAY, NUMBER, 0},
    {"SS", 'S', NUMBER, 0},
    {"MS", 'g', FRACTION, 0},
    {"US", 'f', FRACTION, 0},
    {"FF1", 'f', FRACTION, 1},
    {"FF2", 'f', FRACTION, 2},
    {"FF3", 'f', FRACTION, 3},
    {"FF4", 'f', FRACTION, 4},
    {"FF5", 'f', FRACTION, 5},
    {"FF6", 'f', FRACTION, 6},
    {"AM", 'p', NAME, 0},
    {"PM", 'p', NAME, 0},
    {"YYYY", 'Y', NUMBER, 0},
    {"YYY", 'Y', NUMBER, 3},
    {"YY", 'y', NUMBER, 0},
    {"Y", 'Y', NUMBER, 1},
    {"IYYY", 'G', NUMBER, 0},
    {"IYY", 'G', NUMBER, 3},
    {"IY", 'G', NUMBER, 2},
    {"IW", 'V', NUMBER, 0},
    {"ID", 'u', NUMBER, 0},
    {"I", 'G', NUMBER, 1},
    {"MONTH", 'B', PADDED_NAME, 0},
    {"MON", 'b', NAME, 0},
    {"MM", 'm', NUMBER, 0},
    {"DAY", 'A', PADDED_NAME, 0},
    {"DY", 'a', NAME, 0},
    {"DDD", 'j', NUMBER, 0},
    {"DD", 'd', NUMBER, 0},
    {"D", HR_FIELD_DAY_FROM_SUNDAY, NUMBER, 0},
    {"WW", HR_FIELD_WEEK_OF_YEAR, NUMBER, 0},
    {"W", HR_FIELD_WEEK_OF_MONTH, NUMBER, 0},
    {"Q", HR_FIELD_QUARTER, NUMBER, 0},
    {"CC", HR_FIELD_CENTURY, NUMBER, 0},
    {"J", HR_FIELD_JULIAN_DAY, NUMBER, 0},
    {"TZH:TZM", HR_FIELD_FULL_OFFSET, FRACTION, 0},
    {"TZH", 'z', FRACTION, 3},
    {"TZ", 'Z', FRACTION, 0},
    {"OF", 'z', FRACTION, 0},
};

// A field, or else one byte to copy.
typedef struct {
    const field *field;
    const char *written;
    bool is_unpadded;   // FM came before it.
    const char *suffix; // Where TH or th follows it, or NULL.
} token;

typedef struct {
    hr_text_cursor in;
    bool is_quoted;
} scanner;

static const field *take_field(hr_text_cursor *in) {
    for (const field *at = FIELDS; at < FIELDS + HR_COUNT_OF(FIELDS); at++) {
        const size_t size = strlen(at->word);
        if ((size_t)(in->end - in->at) >= size && strncasecmp(in->at, at->word, size) == 0) {
            in->at += size;
            return at;
        }
    }
    return NULL;
}

// False at the end of the pattern.
static bool take_token(scanner *from, token *out) {
    hr_text_cursor *in = &from->in;
    *out = (token){0};
    while (hr_take(in, '"') || (!from->is_quoted && hr_take_word(in, "fm"))) {
        from->is_quoted ^= in->at[-1] == '"';
        out->is_unpadded = in->at[-1] != '"';
    }
    out->written = in->at;
    out->field = from->is_quoted ? NULL : take_field(in);
    if (out->field != NULL) {
        out->suffix = out->field->kind == NUMBER && hr_take_word(in, "th") ? in->at - 2 : NULL;
        return true;
    }
    if (in->end - in->at > 1 && *in->at == '\\' && (from->is_quoted || in->at[1] == '"')) {
        out->written = ++in->at;
    }
    in->at += in->at < in->end;
    return out->written < in->end;
}

static bool is_upper(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

static void append_ordinal_suffix(hr_buffer *out, hr_bytes digits, bool upper) {
    const char last = digits.data[digits.size - 1];
    const bool is_teen = digits.size > 1 && digits.data[digits.size - 2] == '1';
    const size_t choice = is_teen || last > '3' ? 0 : (size_t)(last - '0');
    hr_buffer_append(out, (upper ? "THSTNDRD" : "thstndrd") + 2 * choice, 2);
}

// `text` is the field as strftime writes it.
static void append_field(hr_buffer *out, const token *as, hr_bytes text) {
    const field *of = as->field;
    if (of->digit_count > 0 && text.size > (size_t)of->digit_count) {
        text.data += of->kind == NUMBER ? text.size - (size_t)of->digit_count : 0;
        text.size = (size_t)of->digit_count;
    }
    while (of->kind == NUMBER && as->is_unpadded && text.size > 1 && text.data[0] == '0') {
        text = (hr_bytes){text.data + 1, text.size - 1};
    }
    for (size_t i = 0; i < text.size; i++) {
        const char lower = hr_ascii_lower(text.data[i]);
        const char cased = (char)(is_upper(as->written[i > 0]) ? lower - 'a' + 'A' : lower);
        hr_buffer_append_byte(out, (char)(of->kind >= NAME ? cased : text.data[i]));
    }
    if (of->kind == PADDED_NAME && !as->is_unpadded) {
        hr_buffer_append_repeated(out, ' ', NAME_WIDTH - text.size);
    }
    if (as->suffix != NULL) {
        append_ordinal_suffix(out, text, is_upper(*as->suffix));
    }
}

static hr_status to_char(hr_call *call, uint32_t row) {
    const hr_bytes pattern = HR_ARGUMENT(call, hr_bytes, 1, row);
    const hr_moment_fields moment = hr_moment_fields_at(call, row);
    scanner from = {.in = {pattern.data, pattern.data + pattern.size}};
    for (token next; take_token(&from, &next);) {
        HR_TRY(hr_checkpoint(HR_COUNT_OF(FIELDS), call->err));
        if (next.field == NULL) {
            hr_buffer_append_byte(call->text, *next.written);
            continue;
        }
        hr_buffer *text = hr_call_spare_buffer(call);
        if (text == NULL) {
            return HR_NO_MEMORY;
        }
        hr_format_field(text, next.field->letter, &moment);
        HR_TRY(hr_buffer_check(text, call->err));
        append_field(call->text, &next, (hr_bytes){text->data, text->size});
    }
    return hr_call_return_text(call, row);
}

static const hr_expr *bind_to_char(hr_site *site) {
    return hr_site_finish_format(site, to_char);
}

static hr_status translate(hr_site *site, hr_bytes pattern, hr_buffer *format) {
    scanner from = {.in = {pattern.data, pattern.data + pattern.size}};
    hr_buffer_append_byte(format, ' '); // strptime ignores it, and the buffer is never empty.
    for (token next; take_token(&from, &next);) {
        if (next.field == NULL) {
            hr_buffer_append_repeated(format, *next.written, *next.written == '%' ? 2 : 1);
            continue;
        }
        const char letter =
            (char)(next.field->letter == HR_FIELD_FULL_OFFSET ? 'z' : next.field->letter);
        if (next.suffix != NULL || strchr(HR_MOMENT_SPECIFIERS, letter) == NULL ||
            (next.field->kind == NUMBER && next.field->digit_count > 0)) {
            return hr_fail_at(site->builder->err, HR_UNSUPPORTED, site->arguments[1]->position,
                              "%s cannot read the field %s%s", site->function->name,
                              next.field->word, next.suffix != NULL ? "TH" : "");
        }
        hr_buffer_printf(format, "%%%c", letter);
    }
    return hr_buffer_check(format, site->builder->err);
}

const hr_expr *hr_bind_text_in_pattern(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const hr_type *type = site->function->variant
                              ? hr_type_of(HR_TYPE_DATE32)
                              : hr_type_temporal(builder->arena, HR_TYPE_TIMESTAMP, HR_UNIT_MICRO,
                                                 "UTC", builder->err);
    hr_bytes pattern;
    if (hr_node_is_null(site->arguments[1])) {
        return hr_site_null(site, type);
    }
    if (!hr_site_accept(site, 0, 's') || !hr_site_constant_text(site, 1, "pattern", &pattern)) {
        return NULL;
    }
    hr_buffer buffer = hr_buffer_make(builder->arena->memory);
    const hr_expr *format =
        translate(site, pattern, &buffer) == HR_OK
            ? hr_expr_string(builder, hr_text_trim_space((hr_bytes){buffer.data, buffer.size}),
                             site->position)
            : NULL;
    hr_buffer_release(&buffer);
    return hr_expr_cast(builder, hr_site_call2(site, "strptime", site->arguments[0], format), type,
                        false, site->position);
}

const hr_function hr_to_char_functions[] = {
    /// # times as text
    /// `to_char(t, pattern)`, `to_date(s, pattern)`, `to_timestamp(s, pattern)`: A time as text,
    ///   and back, with PostgreSQL's patterns.
    {"to_char", "ts", .bind = bind_to_char},
    {"to_date", "ss", .bind = hr_bind_text_in_pattern, .variant = true},
    {0},
};
