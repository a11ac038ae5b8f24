// Options from names and values as text, and the rules that they make.
#include <strings.h>

#include "expr/key.h"
#include "ingest/text/decode.h"
#include "ingest/text/rules.h"
#include "text/cursor.h"

#define TYPE_NAMES                                                                                 \
    "bool, int8 to int64, uint8 to uint64, float32, float64, decimal(P,S), date, time, "           \
    "timestamp, timestamp_s, timestamp_ms, timestamp_ns, timestamptz, string or json"

typedef struct {
    const char *names; // Each is followed by a space.
    hr_type type;
} named_type;

static const named_type named_types[] = {
    {"bool boolean ", {.kind = HR_TYPE_BOOL}},
    {"int8 tinyint ", {.kind = HR_TYPE_INT8}},
    {"int16 smallint ", {.kind = HR_TYPE_INT16}},
    {"int32 int integer ", {.kind = HR_TYPE_INT32}},
    {"int64 bigint ", {.kind = HR_TYPE_INT64}},
    {"uint8 utinyint ", {.kind = HR_TYPE_UINT8}},
    {"uint16 usmallint ", {.kind = HR_TYPE_UINT16}},
    {"uint32 uinteger ", {.kind = HR_TYPE_UINT32}},
    {"uint64 ubigint ", {.kind = HR_TYPE_UINT64}},
    {"float32 real ", {.kind = HR_TYPE_FLOAT32}},
    {"float64 double float ", {.kind = HR_TYPE_FLOAT64}},
    {"date date32 ", {.kind = HR_TYPE_DATE32}},
    {"time ", {.kind = HR_TYPE_TIME, .unit = HR_UNIT_MICRO}},
    {"timestamp timestamp_us ", {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO}},
    {"timestamp_s ", {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_SECOND}},
    {"timestamp_ms ", {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MILLI}},
    {"timestamp_ns ", {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_NANO}},
    {"timestamptz ", {.kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO, .timezone = "UTC"}},
    {"string text varchar utf8 json ", {.kind = HR_TYPE_STRING}},
};

// The place of `word`, in any letter case, among `words`; or -1.
static int find_word(const char *words, hr_bytes word) {
    for (int place = 0; *words != '\0'; place++) {
        const size_t size = strcspn(words, " ");
        if (size == word.size && strncasecmp(words, word.data, size) == 0) {
            return place;
        }
        words += size + 1;
    }
    return -1;
}

static bool take_decimal(hr_text_cursor *in, hr_type *out) {
    int64_t precision;
    int64_t scale = 0;
    if (!hr_take_number(in, 2, &precision)) {
        return false;
    }
    if (hr_take(in, ',')) {
        hr_skip_space(in);
        if (!hr_take_number(in, 2, &scale)) {
            return false;
        }
    }
    *out = (hr_type){.kind = HR_TYPE_DECIMAL,
                     .precision = (int32_t)precision,
                     .scale = (int32_t)scale,
                     .bit_width = 128};
    return hr_take(in, ')') && precision >= HR_MAX(scale, 1) && precision <= HR_DECIMAL_DIGITS_MAX;
}

static bool take_type(hr_text_cursor *in, hr_type *out) {
    hr_skip_space(in);
    if (hr_take_word(in, "decimal(")) {
        return take_decimal(in, out);
    }
    const hr_bytes name = {in->at, strcspn(in->at, ", ")};
    in->at += name.size;
    for (size_t i = 0; i < HR_COUNT_OF(named_types); i++) {
        if (find_word(named_types[i].names, name) >= 0) {
            *out = named_types[i].type;
            return true;
        }
    }
    return false;
}

// Adds to *count, and fills `out` from there unless it is NULL.
static hr_status read_overrides(const char *text, hr_raw_override *out, size_t *count,
                                hr_error *err) {
    hr_text_cursor in = {text, text + strlen(text)};
    do {
        hr_raw_override found = {.path =
                                     hr_text_trim_space((hr_bytes){in.at, strcspn(in.at, "=")})};
        in.at += strcspn(in.at, "=");
        if (!hr_take(&in, '=') || !take_type(&in, &found.type) ||
            (in.at < in.end && hr_peek(&in) != ',')) {
            return hr_fail(err, HR_INVALID_ARGUMENT,
                           "--type takes COLUMN=TYPE, not '%s'; a type is " TYPE_NAMES, text);
        }
        if (out != NULL) {
            out[*count] = found;
        }
        ++*count;
    } while (hr_take(&in, ','));
    return HR_OK;
}

static void read_null_words(const char *text, hr_bytes *out, size_t *count) {
    do {
        const hr_bytes word = {text, strcspn(text, ",")};
        if (out != NULL) {
            out[*count] = word;
        }
        ++*count;
        text += word.size;
    } while (*text++ == ',');
}

// Counts the entries of the lists, and fills those that have room.
static hr_status read_lists(const hr_raw_options *options, hr_raw_override *overrides,
                            hr_bytes *null_words, hr_raw_rules *out, hr_error *err) {
    out->overrides = overrides;
    out->null_words = null_words;
    out->override_count = out->null_word_count = 0;
    for (uint32_t i = 0; i < options->null_count; i++) {
        read_null_words(options->nulls[i], null_words, &out->null_word_count);
    }
    for (uint32_t i = 0; i < options->type_count; i++) {
        HR_TRY(read_overrides(options->types[i], overrides, &out->override_count, err));
    }
    return HR_OK;
}

hr_status hr_raw_rules_make(const hr_raw_request *request, hr_arena *arena, hr_raw_rules *out,
                            hr_error *err) {
    out->request = request;
    HR_TRY(read_lists(request->options, NULL, NULL, out, err));
    hr_raw_override *overrides = HR_NEW(arena, hr_raw_override, out->override_count, err);
    hr_bytes *null_words = HR_NEW(arena, hr_bytes, out->null_word_count, err);
    if (overrides == NULL || null_words == NULL) {
        return HR_NO_MEMORY;
    }
    return read_lists(request->options, overrides, null_words, out, err);
}

// ---- One function for each option. Each returns false for a wrong value. ----

static int choose(const char *words, const char *value) {
    return find_word(words, hr_bytes_of(value));
}

static bool set_format(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const int place = choose("auto csv tsv jsonl ndjson json ", value);
    options->format = (hr_raw_format)HR_MIN(HR_MAX(place, 0), HR_RAW_JSONL);
    return place >= 0;
}

static bool is_punctuation(const char *value) {
    return (int8_t)value[0] > 0 && value[1] == '\0' && !hr_is_letter(value[0]) &&
           !hr_is_digit(value[0]) && value[0] != '\n' && value[0] != '\r';
}

static bool set_delimiter(void *settings, const char *value) {
    hr_raw_options *options = settings;
    value = choose("tab \\t ", value) >= 0 ? "\t" : value;
    options->delimiter = value[0];
    return is_punctuation(value) && value[0] != '"' && value[0] != options->quote;
}

static bool set_quote(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const bool is_none = value[0] == '\0' || choose("none ", value) >= 0;
    options->quote = (char)(is_none ? HR_RAW_NO_QUOTE : value[0]);
    return is_none || (is_punctuation(value) && strchr(",;|\t ", value[0]) == NULL &&
                       value[0] != options->delimiter);
}

static bool set_escape(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const int place = choose("none quoted all ", value);
    options->has_escapes = place >= 0;
    options->escapes = (hr_raw_escapes)HR_MAX(place, 0);
    return place >= 0;
}

static bool set_decimal(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const int place = choose(". , point comma ", value);
    options->decimal_mark = place % 2 == 0 ? '.' : ',';
    return place >= 0;
}

static bool set_encoding(void *settings, const char *value) {
    hr_raw_options *options = settings;
    options->encoding = choose("latin-1 ", value) >= 0 ? "latin1" : value;
    return hr_raw_encoding_exists(options->encoding);
}

static bool set_skip_rows(void *settings, const char *value) {
    hr_raw_options *options = settings;
    hr_text_cursor in = {value, value + strlen(value)};
    int64_t count;
    options->has_skip_rows = hr_take_number(&in, 18, &count) && in.at == in.end;
    options->skip_rows = (uint64_t)count;
    return options->has_skip_rows;
}

static bool set_header(void *settings, const char *value) {
    hr_raw_options *options = settings;
    options->has_header = hr_text_to_bool(hr_bytes_of(value), &options->header);
    return options->has_header;
}

static bool set_date_order(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const int place = choose("dmy mdy ", value);
    options->date_order = place == 0 ? HR_RAW_DAY_FIRST : HR_RAW_MONTH_FIRST;
    return place >= 0;
}

static bool set_time_format(void *settings, const char *value) {
    hr_raw_options *options = settings;
    for (const char *at = strchr(value, '%'); at != NULL; at = strchr(at + 1, '%')) {
        at += 1 + (at[1] == '-');
        if (*at == '\0' || strchr(HR_MOMENT_SPECIFIERS, *at) == NULL) {
            return false;
        }
    }
    options->time_format = value;
    return strchr(value, '%') != NULL;
}

static bool set_epoch_unit(void *settings, const char *value) {
    hr_raw_options *options = settings;
    const int place = choose("s ms us ns excel ", value);
    options->counts_serials = place > HR_UNIT_NANO;
    options->has_epoch_unit = place >= 0;
    options->epoch_unit = options->counts_serials ? HR_UNIT_SECOND : (hr_time_unit)HR_MAX(place, 0);
    return place >= 0;
}

static bool add_to_list(const char **list, uint32_t *count, const char *value) {
    if (*count == HR_RAW_LISTS_MAX) {
        return false;
    }
    list[(*count)++] = value;
    return true;
}

static bool add_null(void *settings, const char *value) {
    hr_raw_options *options = settings;
    return add_to_list(options->nulls, &options->null_count, value);
}

static bool add_type(void *settings, const char *value) {
    hr_raw_options *options = settings;
    size_t count = 0;
    hr_error ignored;
    return read_overrides(value, NULL, &count, &ignored) == HR_OK &&
           add_to_list(options->types, &options->type_count, value);
}

#define READ_BY(its_kind, function, what)                                                          \
    .kind = HR_OPTION_##its_kind, .set = (function), .expected = (what)

static const hr_option rows[] = {
    {"format", "FORMAT", "one of csv, tsv and jsonl",
     READ_BY(TEXT, set_format, "auto, csv, tsv or jsonl")},
    {"type", "COLUMN=TYPE", "such as id=string or price=float64; repeatable",
     READ_BY(LIST, add_type, "COLUMN=TYPE, at most 256 times, where a type is " TYPE_NAMES)},
    {"skip-rows", "N", "lines above the header",
     READ_BY(COUNT, set_skip_rows, "a number of lines")},
    {"header", NULL, "whether the first row names the columns", .has_negation = true,
     READ_BY(SWITCH, set_header, "true or false")},
    {"delimiter", "CHAR", "between fields",
     READ_BY(TEXT, set_delimiter, "one mark of punctuation other than the quote, or tab")},
    {"quote", "CHAR|none", "around fields",
     READ_BY(TEXT, set_quote, "one mark of punctuation that is no delimiter, or none")},
    {"escape", "WHERE", "where a backslash escapes: none, quoted or all",
     READ_BY(TEXT, set_escape, "none, quoted or all")},
    {"decimal", "CHAR", "a point or a comma", READ_BY(TEXT, set_decimal, ". or ,")},
    {"encoding", "NAME", "such as utf-16 or windows-1252",
     READ_BY(TEXT, set_encoding, "a name that iconv -l lists, such as utf-8 or windows-1252")},
    {"null", "WORD,...", "what stands for null; repeatable",
     READ_BY(LIST, add_null, "at most 256 lists, so join the words with commas")},
    {"date-order", "dmy|mdy", "how to read 03/04/2026",
     READ_BY(TEXT, set_date_order, "dmy or mdy")},
    {"time-format", "FORMAT", "as strptime takes it",
     READ_BY(TEXT, set_time_format,
             "a format such as '%d/%m/%Y %H:%M', with one of " HR_MOMENT_SPECIFIERS
             " after each %")},
    {"epoch-unit", "UNIT", "one of s, ms, us and ns, or excel for day serials",
     READ_BY(TEXT, set_epoch_unit, "s, ms, us, ns or excel")},
};

const hr_option_table hr_ingest_text_options = {
    "For text, where what is detected is wrong or the file is ambiguous", rows, HR_COUNT_OF(rows)};
