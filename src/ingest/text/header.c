// Each column votes, by how its first field compares with those below.
#include "ingest/text/header.h"

#define COLUMNS_MAX 256 // That vote.
#define DIGEST_BYTES_MIN 8

typedef enum { NOTHING, WORD, TRUTH, NUMBER, YEAR, TIME, KIND_COUNT } kind;

typedef struct {
    hr_bytes top;
    kind top_kind;
    uint32_t below[KIND_COUNT];
    uint32_t alike; // Words below that are built as the top one is.
    bool recurs;    // The top one is among them.
} column;

typedef struct {
    uint32_t names;
    uint32_t values;       // Fields that are like those below them.
    uint32_t other_values; // Numbers and times that are not.
    uint32_t years;        // Above other numbers.
    bool recurs;
} votes;

static bool stands_for_nothing(hr_bytes text, const hr_raw_options *options) {
    static const char *const words[] = {"-", "?", "n/a", "#n/a", "none", "nil", "unknown"};
    bool found = false;
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        found |= hr_text_is_word(text, words[i]);
    }
    for (uint32_t i = 0; i < options->null_count; i++) {
        for (const char *word = options->nulls[i]; *word != '\0'; word += *word == ',') {
            const size_t size = strcspn(word, ",");
            found |= size == text.size && memcmp(word, text.data, size) == 0;
            word += size;
        }
    }
    return found;
}

static kind kind_of(hr_bytes text, const hr_raw_options *options) {
    hr_raw_value value;
    hr_raw_read_value(text, &(hr_raw_spelling){.options = options}, (hr_raw_reading){0}, &value);
    if (stands_for_nothing(text, options)) {
        return NOTHING;
    }
    if (!hr_raw_is_typed(text, value.traits)) {
        return value.traits == HR_RAW_TEXT ? WORD : value.traits == HR_RAW_BOOL ? TRUTH : NOTHING;
    }
    return hr_raw_is_year(text, value.traits)    ? YEAR
           : (value.traits & HR_RAW_NUMBER) != 0 ? NUMBER
                                                 : TIME;
}

size_t hr_raw_find_log_stamp(hr_bytes text) {
    static const char shape[] = "0:00:00";
    bool is_first_word = true;
    for (size_t at = 0; at < text.size; at++) {
        size_t fit = 0;
        while (
            shape[fit] != '\0' && at + fit < text.size &&
            (shape[fit] == '0' ? hr_is_digit(text.data[at + fit]) : text.data[at + fit] == ':')) {
            fit++;
        }
        if (shape[fit] == '\0' || (is_first_word && at > 0 && text.data[at] == '=')) {
            return at + fit;
        }
        is_first_word &= text.data[at] != ' ';
    }
    return 0;
}

// Such as a URL, a path, an address, a UUID, a digest or a line of a log.
static bool is_no_name(hr_bytes word) {
    size_t digits = 0;
    size_t others = 0;
    for (size_t i = 0; i < word.size; i++) {
        const char byte = word.data[i];
        digits += hr_is_digit(byte);
        others += hr_hex_digit(byte) < 0 && byte != '-' && byte != '.' && byte != ':';
    }
    return word.data[0] == '/' || hr_raw_find_log_stamp(word) > 0 ||
           memmem(word.data, word.size, "://", 3) != NULL ||
           (memchr(word.data + 1, '@', word.size - 1) != NULL &&
            memchr(word.data, '.', word.size) != NULL) ||
           (digits > 0 && others == 0 &&
            (word.size >= DIGEST_BYTES_MIN || hr_is_digit(word.data[0])));
}

// Whether both have numbers, and differ only in those, as u17 and u204 do.
static bool differ_in_numbers(hr_bytes a, hr_bytes b) {
    size_t i = 0;
    size_t k = 0;
    bool has_number = false;
    while (i < a.size && k < b.size) {
        if (hr_is_digit(a.data[i]) && hr_is_digit(b.data[k])) {
            has_number = true;
            while (i < a.size && hr_is_digit(a.data[i])) {
                i++;
            }
            while (k < b.size && hr_is_digit(b.data[k])) {
                k++;
            }
        } else if (a.data[i++] != b.data[k++]) {
            return false;
        }
    }
    return has_number && i == a.size && k == b.size;
}

static void compare_field(column *self, hr_bytes text, kind found) {
    self->below[found]++;
    if (found == WORD && self->top_kind == WORD) {
        self->recurs |= hr_bytes_equal(text, self->top);
        self->alike +=
            differ_in_numbers(text, self->top) || (is_no_name(text) && is_no_name(self->top));
    }
}

static void vote(const column *self, bool has_rows_below, votes *out) {
    const uint32_t *below = self->below;
    const uint32_t numbers = below[NUMBER] + below[YEAR];
    switch (self->top_kind) {
    case WORD:
        out->names += numbers + below[TIME] + below[TRUTH] > below[WORD];
        out->values += has_rows_below ? self->alike > below[WORD] / 2 : is_no_name(self->top);
        out->recurs |= self->recurs;
        break;
    case TRUTH:
        out->values += below[TRUTH] > 0;
        break;
    case NUMBER:
        *(numbers > 0 ? &out->values : &out->other_values) += 1;
        break;
    case YEAR:
        *(below[YEAR] > numbers / 2 ? &out->values : &out->years) += 1;
        break;
    case TIME:
        *(below[TIME] > 0 ? &out->values : numbers > 0 ? &out->names : &out->other_values) += 1;
        break;
    default:
        break;
    }
}

static hr_raw_header count_votes(votes cast) {
    if (cast.names > 0) {
        return cast.names > cast.values ? HR_RAW_HEADER : HR_RAW_HEADER_IN_DOUBT;
    }
    if (cast.values + cast.other_values > 0) {
        return HR_RAW_NO_HEADER;
    }
    if (cast.years > 1) {
        return HR_RAW_HEADER;
    }
    return cast.years > 0 || cast.recurs ? HR_RAW_HEADER_IN_DOUBT : HR_RAW_ASSUMED_HEADER;
}

// Whether a line that is kept whole has too many words, with a number among them, to be a name.
static bool may_be_message(hr_bytes line) {
    size_t words = 1;
    bool has_digit = false;
    for (size_t at = 0; at < line.size; at++) {
        words += line.data[at] == ' ';
        has_digit |= hr_is_digit(line.data[at]);
    }
    return has_digit && words > HR_RAW_NAME_WORDS_MAX;
}

hr_raw_header hr_raw_judge_header(hr_bytes text, const hr_raw_rows *rows,
                                  const hr_raw_options *options) {
    column columns[COLUMNS_MAX] = {0};
    const hr_raw_row *top = &rows->rows[rows->first];
    const uint32_t width = HR_MIN(top->count, COLUMNS_MAX);
    for (const hr_raw_row *row = top; row < rows->rows + rows->count; row++) {
        // Files that were joined end to end repeat their header.
        if (row != top && width > 1 &&
            hr_bytes_equal(hr_raw_row_text(text, row), hr_raw_row_text(text, top))) {
            continue;
        }
        hr_raw_marks marks = hr_raw_field_marks(rows->syntax, text, row->start);
        size_t at = row->start;
        for (uint32_t i = 0; i < HR_MIN(row->count, width); i++) {
            const hr_raw_field field = hr_raw_take_field(rows->syntax, &marks, at, true);
            const hr_bytes value =
                hr_text_trim_space((hr_bytes){text.data + field.start, field.end - field.start});
            at = field.stop + 1;
            if (row == top) {
                columns[i] = (column){.top = value, .top_kind = kind_of(value, options)};
            } else {
                compare_field(&columns[i], value, kind_of(value, options));
            }
        }
    }
    votes cast = {0};
    for (uint32_t i = 0; i < width; i++) {
        vote(&columns[i], rows->first + 1 < rows->count, &cast);
    }
    const hr_raw_header verdict = count_votes(cast);
    return verdict == HR_RAW_ASSUMED_HEADER && width == 1 &&
                   may_be_message(hr_raw_row_text(text, top))
               ? HR_RAW_HEADER_IN_DOUBT
               : verdict;
}

static bool draws_line(hr_bytes line, char delimiter) {
    for (size_t at = 0; at < line.size; at++) {
        if (line.data[at] != delimiter && strchr("-=+: ", line.data[at]) == NULL) {
            return false;
        }
    }
    return memmem(line.data, line.size, "---", 3) != NULL ||
           memmem(line.data, line.size, "===", 3) != NULL;
}

const hr_raw_row *hr_raw_find_subheader(hr_bytes text, const hr_raw_rows *rows,
                                        const hr_raw_options *options) {
    if (rows->count < rows->first + 3) {
        return NULL;
    }
    const hr_raw_row *second = &rows->rows[rows->first + 1];
    if (draws_line(hr_raw_row_text(text, second), rows->syntax.delimiter)) {
        return second;
    }
    uint64_t typed = 0;
    uint64_t worded = 0;
    // The last row may be a total.
    const uint32_t end = rows->count - (rows->count > rows->first + 4);
    for (const hr_raw_row *row = second + 1; row < rows->rows + end; row++) {
        typed |= row->typed;
        worded |= row->worded;
    }
    // A row that says "absent" in each column of numbers is data, so the words must differ.
    hr_raw_marks marks = hr_raw_field_marks(rows->syntax, text, second->start);
    hr_bytes unit = {0};
    size_t at = second->start;
    for (uint32_t i = 0; second->typed == 0 && i < HR_MIN(second->count, 64); i++) {
        const hr_raw_field field = hr_raw_take_field(rows->syntax, &marks, at, true);
        const hr_bytes value =
            hr_text_trim_space((hr_bytes){text.data + field.start, field.end - field.start});
        at = field.stop + 1;
        if (((typed & ~worded) >> i & 1) != 0 && kind_of(value, options) == WORD) {
            if (unit.data != NULL && !hr_bytes_equal(unit, value)) {
                return second;
            }
            unit = value;
        }
    }
    return NULL;
}

bool hr_raw_may_be_footer(hr_bytes line, hr_raw_syntax syntax) {
    static const char *const words[] = {"total", "totals", "total:", "grand total"};
    if (line.size >= 2 && memcmp(line.data, "# ", 2) == 0) {
        return true;
    }
    const char *end = line.data + line.size;
    const char *start = line.data;
    while (start < end && (*start == syntax.delimiter || *start == syntax.quote)) {
        start++;
    }
    const char *stop = start;
    while (stop < end && *stop != syntax.delimiter && *stop != syntax.quote) {
        stop++;
    }
    const hr_bytes first = hr_text_trim_space((hr_bytes){start, (size_t)(stop - start)});
    bool found = false;
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        found |= hr_text_is_word(first, words[i]);
    }
    return found;
}
