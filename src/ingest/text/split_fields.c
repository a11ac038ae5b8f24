// One row of delimited text into cells.
#include <inttypes.h>

#include "ingest/text/blocks.h"
#include "ingest/text/header.h"
#include "ingest/text/layout.h"
#include "ingest/text/parser.h"
#include "text/cursor.h"

#define IF_DATA "; if it is data, give the first column a type with --type"

typedef struct {
    uint32_t count;
    bool has_value;
    bool is_broken;
    bool has_quoted_mark;
} split;

// Counts the fields of a line as if no quote meant anything. *numeric gets a bit, modulo 64, for
// each that starts with a digit.
static uint32_t count_bare_fields(hr_bytes line, char delimiter, uint64_t *numeric) {
    uint32_t count = 0;
    *numeric = 0;
    for (size_t at = 0; at <= line.size; at++) {
        if (at == 0 || line.data[at - 1] == delimiter) {
            *numeric |= (uint64_t)hr_is_digit(line.data[at]) << (count++ % 64);
        }
    }
    return count;
}

// Whether a row of several lines is as likely to be several rows, of which one opens a quote by
// chance and a later one closes it. Much text with tabs never quotes. Other text mostly does, so
// there the lines must also look alike.
static bool may_be_several_rows(const hr_raw_dialect *dialect, hr_bytes text) {
    const char delimiter = dialect->syntax.delimiter;
    if (dialect->spelling.options->quote != 0 || dialect->width == 1 ||
        (memchr(text.data, '\n', text.size) == NULL &&
         memchr(text.data, '\r', text.size) == NULL)) {
        return false;
    }
    uint64_t always_numeric = UINT64_MAX;
    for (size_t at = 0, end; at < text.size; at = end + 1) {
        end = hr_raw_find_line_end(text, at);
        uint64_t numeric = UINT64_MAX;
        if (end > at && count_bare_fields((hr_bytes){text.data + at, end - at}, delimiter,
                                          &numeric) != dialect->width) {
            return false;
        }
        always_numeric &= numeric;
    }
    return delimiter == '\t' || always_numeric != 0;
}

// A log may name its fields again, as one does after each restart of the server.
static void judge_directive(hr_raw_parser *parser, hr_bytes text) {
    if (hr_raw_field_list(text).data != NULL && !hr_bytes_equal(text, parser->dialect->header)) {
        hr_raw_stop_at_row(parser, parser->row_count,
                           "the log goes on with other fields; split the file at this line");
    }
}

// Whether the row that was just split is a total, with nothing but blank rows after it.
static bool is_footer(const hr_raw_parser *parser, hr_bytes text) {
    const hr_raw_syntax syntax = parser->dialect->syntax;
    const hr_bytes rest = {parser->text.data + parser->at, parser->text.size - parser->at};
    return parser->ends_input && parser->dialect->may_have_footer &&
           rest.size <= HR_RAW_BLANK_END_BYTES_MAX &&
           hr_raw_trim_blank_end(rest, syntax).size == 0 && hr_raw_may_be_footer(text, syntax);
}

static void judge_row(hr_raw_parser *parser, split found, hr_bytes text) {
    const hr_raw_dialect *dialect = parser->dialect;
    const uint32_t row = parser->row_count;
    if (found.is_broken) {
        hr_raw_reject_row(parser, row,
                          "the quote that opens field %" PRIu32
                          " is not closed at the field's end; "
                          "if quotes are ordinary text, give --quote none; if backslashes escape "
                          "them, --escape quoted",
                          found.count);
    } else if (HR_UNLIKELY(found.has_quoted_mark) && may_be_several_rows(dialect, text)) {
        hr_raw_stop_at_row(parser, row,
                           "a quote that opens here closes on a later line, yet each of the lines "
                           "is also a whole row; give --quote none if they are rows, or --quote "
                           "'\"' if they are one");
    } else if (found.count != dialect->width) {
        hr_raw_reject_row(parser, row,
                          "the row has %" PRIu32 " field%s, not %" PRIu32 " as the %s has%s",
                          found.count, found.count == 1 ? "" : "s", dialect->width,
                          dialect->header.size > 0 ? "header" : "first",
                          row == 0 ? "; see --delimiter, or --skip-rows if there is a title" : "");
    } else if (dialect->width > 1 && hr_bytes_equal(text, dialect->header)) {
        hr_raw_reject_row(parser, row, "the row repeats the header");
    } else if (hr_bytes_equal(text, dialect->subheader)) {
        hr_raw_reject_row(parser, row, "the row seems to give units or draw a line" IF_DATA);
    } else if (is_footer(parser, text)) {
        hr_raw_reject_row(parser, row, "the last row seems to be a total or a remark" IF_DATA);
    }
}

static HR_ALWAYS_INLINE hr_raw_form form_of(hr_raw_field field, const hr_raw_dialect *dialect) {
    if (HR_LIKELY(!field.is_quoted)) {
        return field.has_escape          ? HR_RAW_CELL_DOUBLED
               : field.end > field.start ? HR_RAW_CELL_FIELD
                                         : HR_RAW_CELL_NULL;
    }
    if (field.end == field.start && dialect->quotes_everything) {
        return HR_RAW_CELL_NULL;
    }
    return field.has_escape ? HR_RAW_CELL_DOUBLED : HR_RAW_CELL_FIELD;
}

static HR_ALWAYS_INLINE bool split_fields(hr_raw_parser *parser, bool is_usual) {
    const hr_raw_dialect *dialect = parser->dialect;
    const hr_raw_syntax syntax = dialect->syntax;
    hr_raw_cell *const *targets = (hr_raw_cell *const *)parser->targets.data;
    const uint32_t width = dialect->width;
    const uint32_t row = parser->row_count;
    hr_raw_marks marks = parser->marks;
    hr_raw_field field = {.stop = parser->at - 1};
    split found = {0};
    do {
        field = is_usual ? hr_raw_take_usual_field(syntax, &marks, field.stop + 1, true)
                         : hr_raw_take_field(syntax, &marks, field.stop + 1, true);
        found.has_quoted_mark |= field.has_mark;
        const hr_raw_form form = form_of(field, dialect);
        if (HR_LIKELY(found.count < width)) {
            targets[found.count][row] = hr_raw_cell_make(field.start, field.end, form);
        }
        found.has_value |= form != HR_RAW_CELL_NULL;
        found.count++;
    } while (marks.text[field.stop] == syntax.delimiter);
    found.is_broken = field.is_broken;

    const hr_bytes text = {marks.text + parser->at, field.stop - parser->at};
    parser->at = hr_raw_take_line_end(&marks, field.stop);
    parser->marks.base = marks.base;
    parser->marks.mask = marks.mask;
    parser->rows[row].end = (uint32_t)field.stop;
    if ((!found.has_value && !found.is_broken) ||
        (found.count == 1 && hr_text_trim_space(text).size == 0)) {
        parser->yield.remarks.empty_rows += found.count == width;
        return false;
    }
    if (HR_UNLIKELY(dialect->has_directives) && text.data[0] == '#') {
        judge_directive(parser, text);
        return parser->is_rejected[row];
    }
    judge_row(parser, found, text);
    return true;
}

bool hr_raw_split_fields(hr_raw_parser *parser) {
    return hr_raw_is_usual(parser->dialect->syntax) ? split_fields(parser, true)
                                                    : split_fields(parser, false);
}
