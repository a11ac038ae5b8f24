#include "ingest/text/dialect.h"

#include <inttypes.h>
#include <stdio.h>

#include "ingest/text/blocks.h"
#include "ingest/text/header.h"
#include "ingest/text/layout.h"
#include "ingest/text/typing.h"
#include "text/cursor.h"
#include "text/utf8.h"

#define JSON_LINES_MAX 20
#define BINARY_SIGN_BYTES 1024

// ---- Quotes ----

static bool quotes_everything(const hr_raw_rows *rows) {
    bool has_number = false;
    for (uint32_t i = rows->first; i < rows->count; i++) {
        if (rows->rows[i].has_bare) {
            return false;
        }
        has_number |= rows->rows[i].quoted_numbers != 0;
    }
    return has_number;
}

// A writer that quotes some numbers and not others does so to say that they are strings; unless
// they hold a comma, which may have forced it to. Returns a bit for each such column.
static uint64_t find_quoted_numbers(const hr_raw_rows *rows, uint32_t first) {
    uint64_t quoted = 0;
    uint64_t bare = 0;
    uint64_t forced = 0;
    for (const hr_raw_row *row = rows->rows + first; row < rows->rows + rows->count; row++) {
        quoted |= row->quoted_numbers;
        bare |= row->bare_numbers;
        forced |= row->comma_fields;
    }
    return bare != 0 && rows->width <= 64 ? quoted & ~bare & ~forced : 0;
}

// ---- Columns ----

// Finds or adds the column, with a number after its name if this header has had that name already.
static hr_status claim_column(hr_raw_tree *tree, hr_buffer *name, const hr_raw_dialect *claimant,
                              hr_raw_column **out, hr_error *err) {
    hr_raw_column *root = tree->list[0];
    const size_t size = name->size;
    for (uint32_t repeat = 1;; repeat++) {
        HR_TRY(hr_buffer_check(name, err));
        const hr_bytes text = {name->data, name->size};
        *out = hr_raw_tree_find(tree, root, text, false);
        if (*out == NULL) {
            HR_TRY(hr_raw_tree_add(tree, root, &text, out, err));
            (*out)->is_unnamed = true; // Until a header gives it this name.
        }
        if ((*out)->claimant != claimant) {
            (*out)->claimant = claimant;
            (*out)->evidence.traits |= HR_RAW_PRESENT;
            return HR_OK;
        }
        name->size = size;
        hr_buffer_printf(name, "_%" PRIu32, repeat);
    }
}

static hr_status name_columns(hr_raw_tree *tree, hr_bytes text, const hr_raw_row *header,
                              hr_raw_syntax syntax, hr_buffer *name, hr_raw_dialect *dialect,
                              hr_error *err) {
    uint32_t *columns = HR_NEW(&tree->arena, uint32_t, dialect->width, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    dialect->columns = columns;
    size_t at = header != NULL ? header->start : 0;
    hr_raw_marks marks = hr_raw_field_marks(syntax, text, at);
    for (uint32_t i = 0; i < dialect->width; i++) {
        name->size = 0;
        if (header != NULL && i < header->count) {
            const hr_raw_field field = hr_raw_take_field(syntax, &marks, at, true);
            const hr_bytes written = {text.data + field.start, field.end - field.start};
            at = field.stop + 1;
            hr_buffer_append(name, written.data, written.size);
            HR_TRY(hr_buffer_check(name, err));
            if (field.has_escape) {
                name->size = hr_raw_unquote(written, &syntax, name->data);
            }
            if (name->size > 0) {
                const hr_bytes trimmed = hr_text_trim_space((hr_bytes){name->data, name->size});
                memmove(name->data, trimmed.data, trimmed.size);
                name->size = trimmed.size;
            }
        }
        const bool is_blank = name->size == 0;
        if (is_blank) {
            hr_buffer_printf(name, "column%" PRIu32, i);
        }
        hr_raw_column *column;
        HR_TRY(claim_column(tree, name, dialect, &column, err));
        column->is_unnamed &= is_blank && header != NULL;
        columns[i] = column->number;
    }
    return HR_OK;
}

// Excel's way to name the delimiter. Returns where the next line starts, or 0.
static size_t read_hint(hr_bytes text, char *delimiter) {
    if (hr_raw_find_line_end(text, 0) != 5 || !hr_text_is_word((hr_bytes){text.data, 4}, "sep=") ||
        strchr(HR_RAW_DELIMITERS, text.data[4]) == NULL || text.data[4] == '\0') {
        return 0;
    }
    *delimiter = (char)(*delimiter != 0 ? *delimiter : text.data[4]);
    return hr_raw_pass_line_end(text, 5);
}

static uint64_t lines_before(const hr_raw_options *options, hr_bytes text, size_t at) {
    return options->skip_rows + hr_raw_count_lines((hr_bytes){text.data, at});
}

static hr_status check_first_row(const char *name, hr_bytes text, const hr_raw_row *top,
                                 const hr_raw_options *options, hr_error *err) {
    const hr_bytes written = {text.data + top->start, top->end - top->start};
    const uint64_t line = lines_before(options, text, top->start) + 1;
    if (top->count == 0) {
        return hr_fail(err, HR_INVALID_VALUE,
                       "%s, line %" PRIu64 ": a quote in the first row is not closed at the end of "
                       "its field; if quotes are ordinary text, give --quote none",
                       name, line);
    }
    if (memchr(written.data, '\0', written.size) != NULL ||
        !hr_utf8_is_valid(written.data, written.size)) {
        return hr_fail(err, HR_INVALID_VALUE,
                       "%s, line %" PRIu64 ": the first row is not text in this encoding; give "
                       "--encoding",
                       name, line);
    }
    return HR_OK;
}

static hr_status keep_line(hr_raw_tree *tree, hr_bytes line, hr_bytes *out, hr_error *err) {
    *out = (hr_bytes){hr_arena_copy_text(&tree->arena, line.data, line.size, err), line.size};
    return out->data != NULL ? HR_OK : HR_NO_MEMORY;
}

// A report has rows that are no data, which would turn its numbers into text or double its sums.
// A type for the first column says that the user knows the rows.
static hr_status find_report_rows(hr_bytes text, const hr_raw_rows *rows, hr_raw_tree *tree,
                                  hr_raw_dialect *out, hr_error *err) {
    if (out->width < 2 || tree->list[out->columns[0]]->forced != NULL) {
        return HR_OK;
    }
    out->may_have_footer = rows->count > rows->first + 2;
    for (uint32_t i = rows->first + 1; i + 1 < rows->count; i++) {
        out->may_have_footer &=
            !hr_raw_may_be_footer(hr_raw_row_text(text, &rows->rows[i]), rows->syntax);
    }
    const hr_raw_row *second = hr_raw_find_subheader(text, rows, tree->rules->request->options);
    return second != NULL ? keep_line(tree, hr_raw_row_text(text, second), &out->subheader, err)
                          : HR_OK;
}

static hr_status add_columns(const char *name, hr_bytes text, const hr_raw_row *header,
                             hr_raw_syntax syntax, hr_raw_tree *tree, hr_raw_dialect *out,
                             hr_error *err) {
    hr_buffer column_name = hr_buffer_make(tree->arena.memory);
    const hr_status status = name_columns(tree, text, header, syntax, &column_name, out, err);
    hr_buffer_release(&column_name);
    if (status == HR_UNSUPPORTED) {
        hr_error_prefix(err, "%s", name);
    }
    return status;
}

static void mark_columns(hr_raw_tree *tree, const hr_raw_dialect *dialect, uint64_t quoted) {
    for (uint32_t i = 0; i < dialect->width; i++) {
        tree->list[dialect->columns[i]]->evidence.traits |=
            HR_RAW_DELIMITED | (i < 64 && (quoted >> i & 1) != 0 ? HR_RAW_QUOTED : 0) |
            (dialect->syntax.delimiter == ';' ? HR_RAW_SEMICOLONS : 0);
    }
}

static hr_status take_log(const char *name, hr_bytes text, hr_raw_tree *tree,
                          const hr_raw_layout *found, hr_raw_dialect *out, hr_error *err) {
    const hr_raw_options *options = tree->rules->request->options;
    HR_TRY(check_first_row(name, text, &found->names, options, err));
    out->skipped_lines = lines_before(options, text, found->names.next);
    out->has_directives = true;
    out->width = found->names.count;
    HR_TRY(keep_line(tree, found->directive, &out->header, err));
    HR_TRY(add_columns(name, text, &found->names, found->names_syntax, tree, out, err));
    mark_columns(tree, out, 0);
    return HR_OK;
}

static hr_status take_table(const char *name, hr_bytes text, hr_raw_tree *tree,
                            const hr_raw_layout *found, hr_raw_dialect *out, hr_error *err) {
    const hr_raw_request *request = tree->rules->request;
    const hr_raw_options *options = request->options;
    const hr_raw_rows *rows = &found->rows;
    hr_raw_row top = rows->rows[rows->first];
    top.count = rows->count > 0 ? top.count : 0;
    HR_TRY(check_first_row(name, text, &top, options, err));
    const uint64_t line = lines_before(options, text, top.start) + 1;
    const hr_raw_header header = !options->has_header ? hr_raw_judge_header(text, rows, options)
                                 : options->header    ? HR_RAW_HEADER
                                                      : HR_RAW_NO_HEADER;
    if (found->doubt != NULL || header == HR_RAW_HEADER_IN_DOUBT) {
        return hr_fail(err, HR_INVALID_VALUE, "%s, line %" PRIu64 ": %s", name, line,
                       found->doubt != NULL
                           ? found->doubt
                           : "this row may be the header or data; give --header or --no-header");
    }
    const bool has_header = header != HR_RAW_NO_HEADER;
    out->skipped_lines = lines_before(options, text, has_header ? top.next : top.start);
    out->width = rows->width;
    out->quotes_everything = quotes_everything(rows);
    if (rows->first > 0 || found->has_comments) {
        hr_raw_note(request,
                    "%s: the %s is on line %" PRIu64 ", and what is above it is passed over as "
                    "a title; --skip-rows would say otherwise",
                    name, has_header ? "header" : "first row", line);
    }
    if (has_header) {
        HR_TRY(keep_line(tree, hr_raw_row_text(text, &top), &out->header, err));
    } else if (!options->has_header) {
        hr_raw_note(request,
                    "%s: the first row looks like data, so the columns are named column0 and on; "
                    "--header would say otherwise",
                    name);
    }
    HR_TRY(add_columns(name, text, has_header ? &top : NULL, out->syntax, tree, out, err));
    mark_columns(tree, out, find_quoted_numbers(rows, rows->first + has_header));
    return has_header ? find_report_rows(text, rows, tree, out, err) : HR_OK;
}

static hr_status find_delimited(const char *name, hr_bytes text, hr_raw_tree *tree,
                                hr_raw_layout *found, hr_raw_dialect *out, hr_error *err) {
    const hr_raw_options *options = tree->rules->request->options;
    char delimiter =
        (char)(options->delimiter == 0 && options->format == HR_RAW_TSV ? '\t'
                                                                        : options->delimiter);
    const size_t start = read_hint(text, &delimiter);
    hr_raw_find_layout(text, start, delimiter, options, found);
    const hr_raw_rows *rows = &found->rows;
    out->syntax = rows->syntax;
    out->spelling.decimal_mark = options->decimal_mark;
    out->spelling.commas_delimit = rows->syntax.delimiter == ',';
    out->spelling.dash_is_blank = rows->syntax.delimiter == ' ' || found->directive.data != NULL;
    if (found->directive.data != NULL) {
        return take_log(name, text, tree, found, out, err);
    }
    if (rows->count == 0 && (start == text.size || rows->rows[0].next == text.size)) {
        out->skipped_lines = lines_before(options, text, start);
        return HR_OK;
    }
    return take_table(name, text, tree, found, out, err);
}

// ---- The format ----

static bool take_object_start(hr_text_cursor *in) {
    if (!hr_take(in, '{')) {
        return false;
    }
    hr_skip_space(in);
    return hr_peek(in) == '"' || hr_peek(in) == '}';
}

// Whether the first line starts an object, or over a third of the first lines are objects.
static bool looks_like_json(hr_bytes text) {
    hr_text_cursor in = hr_text_cursor_over(text);
    if (take_object_start(&in)) {
        return true;
    }
    int lead = 0;
    for (size_t at = 0, lines = 0; at < text.size && lines < JSON_LINES_MAX; lines++) {
        const size_t end = hr_raw_find_line_end(text, at);
        in = hr_text_cursor_over((hr_bytes){text.data + at, end - at});
        lead += in.at == in.end ? 0 : take_object_start(&in) && in.end[-1] == '}' ? 2 : -1;
        at = hr_raw_pass_line_end(text, end);
    }
    return lead > 0;
}

static bool is_json_array(hr_bytes text) {
    hr_text_cursor in = hr_text_cursor_over(text);
    if (!hr_take(&in, '[')) {
        return false;
    }
    hr_skip_space(&in);
    return take_object_start(&in) || (hr_take(&in, ']') && in.at == in.end);
}

static bool looks_binary(hr_bytes text) {
    size_t controls = 0;
    text.size = HR_MIN(text.size, BINARY_SIGN_BYTES);
    for (size_t i = 0; i < text.size; i++) {
        const char byte = text.data[i]; // Hive delimits with 1, and colours start with escape.
        controls += (uint8_t)byte < ' ' && !hr_is_space(byte) && byte != '\x01' && byte != '\x1b';
    }
    return controls > 2 + text.size / 32;
}

hr_status hr_raw_find_dialect(const char *name, hr_bytes text, hr_raw_tree *tree,
                              hr_raw_dialect *out, hr_error *err) {
    const hr_raw_request *request = tree->rules->request;
    const hr_raw_options *options = request->options;
    const bool is_open = options->format == HR_RAW_ANY_FORMAT && options->delimiter == 0;
    *out = (hr_raw_dialect){.skipped_lines = options->skip_rows,
                            .spelling = {.options = options, .decimal_mark = '.'},
                            .header = {"", 0}};
    if (is_open && looks_binary(text)) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s is not CSV, TSV, JSON Lines or Arrow; if it is text, give --encoding or "
                       "--format",
                       name);
    }
    if (is_open && is_json_array(text)) {
        return hr_fail(
            err, HR_UNSUPPORTED,
            "%s is one JSON array, not an object on each line; pipe it through jq -c '.[]'", name);
    }
    const size_t start = options->has_skip_rows ? 0 : hr_raw_pass_comments(text, 0);
    out->is_json = options->format == HR_RAW_JSONL ||
                   (is_open && looks_like_json((hr_bytes){text.data + start, text.size - start}));
    if (out->is_json) {
        out->spelling.is_json = true;
        out->skipped_lines = lines_before(options, text, start);
        return HR_OK;
    }
    hr_raw_layout *found = hr_alloc_zeroed(request->memory, sizeof *found, err);
    if (found == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = find_delimited(name, text, tree, found, out, err);
    hr_free(request->memory, found, sizeof *found);
    return status;
}
