#include "tools/prompt.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "aggregate/aggregate.h"
#include "api/query.h"
#include "expr/expr.h"
#include "memory/buffer.h"
#include "sql/parse/token.h"
#include "text/format.h"

// The words that are worth offering. The parser knows more, each only in its own place.
static const char keywords[] =
    "ALL ANALYZE AND ANTI AS ASC ASOF BETWEEN BIGINT BOOLEAN BY CASE CAST CREATE CROSS CUBE "
    "CURRENT DATE DECIMAL DEFINE DELETE DESC DESCRIBE DISTINCT DOUBLE DROP ELSE END EXCEPT EXCLUDE "
    "EXISTS EXPLAIN FALSE FILTER FIRST FOLLOWING FROM FULL GROUP GROUPING HAVING ILIKE IN INNER "
    "INTEGER INTERSECT INTERVAL IS JOIN LAST LATERAL LEFT LIKE LIMIT MACRO MATCH_RECOGNIZE "
    "MEASURES NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PATTERN PIVOT PRECEDING "
    "QUALIFY RANGE RECURSIVE REPLACE RIGHT ROLLUP ROW ROWS SAMPLE SELECT SEMI SET SHOW SUMMARIZE "
    "TABLES THEN TIMESTAMP TRUE UNBOUNDED UNION UNPIVOT USING VALUES VARCHAR VIEW WHEN WHERE "
    "WINDOW WITH";

#define BEFORE_TABLE "FROM JOIN DESCRIBE SUMMARIZE"

// False at the end of the text, and at a fault in it.
static bool scan_next(const char *text, hr_token *token, hr_error *err) {
    hr_token next;
    err->status = hr_token_scan(text, (size_t)token->position + token->size, &next, err);
    if (err->status != HR_OK || next.kind == HR_TOKEN_END) {
        return false;
    }
    *token = next;
    return true;
}

hr_typed hr_prompt_classify(const char *text) {
    hr_token last = {.kind = HR_TOKEN_END};
    hr_error err;
    while (scan_next(text, &last, &err)) {
    }
    if (err.status != HR_OK) { // More text can close a quote, but cannot mend a number.
        return strchr("0123456789.", text[err.position]) != NULL ? HR_TYPED_FINISHED
                                                                 : HR_TYPED_PART;
    }
    return last.kind == HR_TOKEN_END ? HR_TYPED_NOTHING
           : hr_token_is(&last, ";") ? HR_TYPED_FINISHED
                                     : HR_TYPED_PART;
}

static char *quote_name(const char *name) {
    hr_buffer quoted = hr_buffer_make(NULL);
    hr_buffer_append_quoted(&quoted, hr_bytes_of(name), '"');
    return hr_buffer_take_text(&quoted);
}

char *hr_prompt_spell_name(const char *name) {
    hr_token token;
    hr_error err;
    const bool is_plain = hr_token_scan(name, 0, &token, &err) == HR_OK &&
                          token.kind == HR_TOKEN_WORD && token.size == strlen(name) &&
                          !hr_token_is_reserved(&token);
    return is_plain ? strdup(name) : quote_name(name);
}

typedef struct {
    hr_engine *engine;
    const char *text;
    const char *prefix; // Without an opening quote.
    bool is_quoted;
    bool has_source; // The text names a table or a path.
    hr_completion found;
} completer;

// Takes `choice`, which may be NULL.
static void add_choice(completer *self, char *choice) {
    hr_completion *found = &self->found;
    char **grown = choice == NULL ? NULL
                                  : (char **)reallocarray((void *)found->choices, found->count + 1,
                                                          sizeof *grown);
    if (grown == NULL) {
        free(choice);
        return;
    }
    found->choices = grown;
    grown[found->count++] = choice;
}

static bool fits(const completer *self, const char *word) {
    return strncasecmp(word, self->prefix, strlen(self->prefix)) == 0;
}

typedef void name_function(completer *self, const char *name);

static void offer_name(completer *self, const char *name) {
    if (fits(self, name)) {
        add_choice(self, self->is_quoted ? quote_name(name) : hr_prompt_spell_name(name));
    }
}

// Gathers the first column of a query's result, each value with a terminator.
static hr_status read_names(hr_query *query, hr_buffer *names, hr_error *err) {
    const hr_schema *schema;
    HR_TRY(hr_query_start(query, &schema, err));
    for (;;) {
        const hr_chunk *chunk;
        HR_TRY(hr_query_next(query, &chunk, err));
        if (chunk == NULL) {
            return hr_buffer_check(names, err);
        }
        for (uint32_t row = 0; row < chunk->rows.count; row++) {
            hr_text_append_value(names, schema->fields[0].type, &chunk->columns[0], row);
            hr_buffer_append_byte(names, '\0');
        }
    }
}

static void visit_names(completer *self, const char *sql, name_function *visit) {
    hr_query *query;
    hr_error err;
    if (sql == NULL || hr_query_open(self->engine, sql, &query, &err) != HR_OK) {
        return;
    }
    hr_buffer names = hr_buffer_make(NULL);
    hr_query_enter(query);
    const hr_status status = read_names(query, &names, &err);
    hr_query_stop(query);
    hr_query_leave(query);
    hr_query_close(query);
    for (size_t at = 0; status == HR_OK && at < names.size; at += strlen(names.data + at) + 1) {
        visit(self, names.data + at);
    }
    hr_buffer_release(&names);
}

static void offer_columns_of(completer *self, hr_buffer *source) {
    hr_buffer sql = hr_buffer_make(NULL);
    hr_buffer_append_text(&sql, "DESCRIBE FROM ");
    hr_buffer_append(&sql, source->data, source->size);
    visit_names(self, hr_buffer_take_text(&sql), offer_name);
    hr_buffer_release(&sql);
    hr_buffer_release(source);
}

static void offer_table_columns(completer *self, const char *table) {
    hr_buffer source = hr_buffer_make(NULL);
    hr_buffer_append_quoted(&source, hr_bytes_of(table), '"');
    offer_columns_of(self, &source);
}

static void offer_columns_if_named(completer *self, const char *table) {
    hr_error err;
    for (hr_token token = {0}; scan_next(self->text, &token, &err);) {
        const uint32_t quotes = token.kind == HR_TOKEN_QUOTED;
        if (hr_token_is_label(&token) && token.size == strlen(table) + (size_t)2 * quotes &&
            strncasecmp(token.written + quotes, table, strlen(table)) == 0) {
            self->has_source = true;
            offer_table_columns(self, table);
            return;
        }
    }
}

// The columns of the tables and paths that the text names, or else of every table.
static void offer_columns(completer *self) {
    hr_error err;
    for (hr_token token = {0}, before = {0}; scan_next(self->text, &token, &err); before = token) {
        if (token.kind == HR_TOKEN_STRING && hr_token_is_any(&before, BEFORE_TABLE)) {
            hr_buffer source = hr_buffer_make(NULL);
            hr_buffer_append(&source, token.written, token.size);
            self->has_source = true;
            offer_columns_of(self, &source);
        }
    }
    visit_names(self, "SHOW TABLES", offer_columns_if_named);
    if (!self->has_source) {
        visit_names(self, "SHOW TABLES", offer_table_columns);
    }
}

// In lower case, if that is how the word was begun.
static void offer_keywords(completer *self) {
    const bool is_lower = self->prefix[0] >= 'a';
    for (const char *at = keywords; *at != '\0';) {
        const size_t size = strcspn(at, " ");
        char *word = fits(self, at) ? strndup(at, size) : NULL;
        for (size_t i = 0; word != NULL && is_lower && i < size; i++) {
            word[i] = (char)(word[i] == '_' ? '_' : word[i] - 'A' + 'a');
        }
        add_choice(self, word);
        at += size + (at[size] == ' ');
    }
}

static void offer_functions(completer *self, const char *(*name_at)(size_t)) {
    const char *name;
    for (size_t i = 0; (name = name_at(i)) != NULL; i++) {
        add_choice(self, fits(self, name) ? strdup(name) : NULL);
    }
}

// A folder's quote is left open, for a name within it.
static void offer_paths(completer *self) {
    hr_buffer pattern = hr_buffer_make(NULL);
    hr_buffer_printf(&pattern, "%s*", self->prefix);
    glob_t paths;
    if (hr_buffer_take_text(&pattern) != NULL && glob(pattern.data, GLOB_MARK, NULL, &paths) == 0) {
        for (size_t i = 0; i < paths.gl_pathc; i++) {
            const char *path = paths.gl_pathv[i];
            hr_buffer quoted = hr_buffer_make(NULL);
            hr_buffer_append_quoted(&quoted, hr_bytes_of(path), '\'');
            quoted.size -= !quoted.failed && path[strlen(path) - 1] == '/';
            add_choice(self, hr_buffer_take_text(&quoted));
        }
        globfree(&paths);
    }
    hr_buffer_release(&pattern);
}

static int compare_choices(const void *a, const void *b) {
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

static void keep_each_once(hr_completion *found) {
    if (found->count == 0) {
        return;
    }
    qsort((void *)found->choices, found->count, sizeof *found->choices, compare_choices);
    size_t kept = 1;
    for (size_t i = 1; i < found->count; i++) {
        if (strcasecmp(found->choices[i], found->choices[kept - 1]) == 0) {
            free(found->choices[i]);
        } else {
            found->choices[kept++] = found->choices[i];
        }
    }
    found->count = kept;
}

// `typed` is the text up to the cursor.
static void complete(completer *self, const char *typed) {
    const size_t size = strlen(typed);
    hr_token last = {0};
    hr_token before = {0};
    hr_error err;
    for (hr_token next = last; scan_next(typed, &next, &err); last = next) {
        before = last;
    }
    const bool is_open = err.status != HR_OK;
    const bool is_in_word =
        !is_open && last.kind == HR_TOKEN_WORD && (size_t)last.position + last.size == size;
    self->found.start = is_open ? (size_t)err.position : is_in_word ? (size_t)last.position : size;
    self->is_quoted = typed[self->found.start] == '"';
    self->prefix = typed + self->found.start + is_open;
    const hr_token *context = is_in_word ? &before : &last;
    const bool wants_table = hr_token_is_any(context, BEFORE_TABLE);
    if (is_open && !self->is_quoted) {
        if (wants_table && typed[self->found.start] == '\'') {
            offer_paths(self);
        }
        return;
    }
    if (wants_table) {
        visit_names(self, "SHOW TABLES", offer_name);
        return;
    }
    const bool starts_statement = context->kind == HR_TOKEN_END || hr_token_is(context, ";");
    if (!starts_statement) {
        offer_columns(self);
    }
    if (is_in_word && !hr_token_is(context, ".")) {
        offer_keywords(self);
    }
    if (is_in_word && !hr_token_is(context, ".") && !starts_statement) {
        visit_names(self, "SHOW TABLES", offer_name);
        offer_functions(self, hr_function_name_at);
        offer_functions(self, hr_aggregate_name_at);
    }
}

hr_completion hr_prompt_complete(hr_engine *engine, const char *text, size_t cursor) {
    completer self = {.engine = engine, .text = text, .found = {.start = cursor}};
    char *typed = strndup(text, cursor);
    if (typed != NULL) {
        complete(&self, typed);
    }
    free(typed);
    keep_each_once(&self.found);
    return self.found;
}

void hr_completion_release(hr_completion *completion) {
    for (size_t i = 0; i < completion->count; i++) {
        free(completion->choices[i]);
    }
    free((void *)completion->choices);
    *completion = (hr_completion){0};
}
