// Regular expressions, by PCRE2. It backtracks, so every match runs under limits, and one that
// reaches them fails the query rather than give a guess. Its memory comes from the budget.
//
// PCRE2 can be interrupted only from a callout, and callouts slow it. So each pattern is compiled
// with and without them, and the plain form gets only as many steps as are sure to end soon.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/list.h"
#include "expr/nested.h"
#include "expr/node.h"
#include "text/parse.h"

#define MATCH_STEPS_MAX 10000000
#define MATCH_HEAP_KIB_MAX 16384
// The plain form's share of steps, times the most that each can cost, stays below the second.
#define PLAIN_STEPS_MAX 2000
#define PLAIN_WORK_MAX ((uint64_t)1 << 28)
#define PLAIN_TEXT_BYTES_MAX ((size_t)1 << 14)
// What checkpoints are told that a match, a callout and compiling cost, at least.
#define MATCH_WORK 1024
#define CALLOUT_WORK 256
#define COMPILE_WORK 16384
#define GROUP_MAX 9
// PCRE2 does not say how large a block is when it frees one, so each starts with its size.
#define BLOCK_HEADER_BYTES 16

typedef enum {
    REGEXP_SEARCH,
    REGEXP_FULL,
    REGEXP_SPLIT,
    REGEXP_EXTRACT,
    REGEXP_EXTRACT_ALL,
    REGEXP_REPLACE
} regexp_use;

typedef struct {
    pcre2_code *code;
    pcre2_code *interruptible; // The same, with callouts.
    pcre2_code *for_one_line;  // Or NULL. It is quicker, but only for a text without a newline.
    uint32_t group_count;
    size_t pattern_bytes;
    uint32_t flags;
    bool global;
} regexp;

// What one thread needs to match.
typedef struct {
    pcre2_match_context *limits;
    pcre2_match_data *groups;
    size_t position; // In the text, at the last callout.
    hr_error *err;
    // For a pattern that is not a constant: the latest, and the arena that holds its code.
    regexp latest;
    hr_bytes latest_text;
    hr_arena code_arena;
} matcher;

static void *allocate(size_t size, void *memory) {
    hr_error ignored;
    size += BLOCK_HEADER_BYTES;
    char *block = hr_alloc(memory, size, &ignored);
    return block != NULL ? (char *)memcpy(block, &size, sizeof size) + BLOCK_HEADER_BYTES : NULL;
}

static void release(void *data, void *memory) {
    if (data != NULL) {
        size_t *block = (size_t *)((char *)data - BLOCK_HEADER_BYTES);
        hr_free(memory, block, *block);
    }
}

static hr_status fail_memory(hr_error *err) {
    return hr_fail(err, HR_NO_MEMORY, "out of memory for a regular expression; raise --memory");
}

static void close_matcher(void *context) {
    matcher *closed = context;
    hr_arena_release(&closed->code_arena);
    pcre2_match_data_free(closed->groups);
    pcre2_match_context_free(closed->limits);
}

// One item of a pattern can pass over any amount of text, so the distance counts as work. So does a
// share of the whole, for a back reference that compares much and then fails.
static int on_callout(pcre2_callout_block *block, void *context) {
    matcher *self = context;
    const size_t at = block->current_position;
    const size_t distance = HR_MAX(at, self->position) - HR_MIN(at, self->position);
    self->position = at;
    return hr_checkpoint(CALLOUT_WORK + distance + block->subject_length / CALLOUT_WORK,
                         self->err) == HR_OK
               ? 0
               : PCRE2_ERROR_CALLOUT;
}

static hr_status open_matcher(hr_call *call) {
    matcher *opened = HR_NEW(call->arena, matcher, 1, call->err);
    if (opened == NULL) {
        return HR_NO_MEMORY;
    }
    opened->code_arena = hr_arena_make(call->arena->memory);
    HR_TRY(hr_arena_defer(call->arena, close_matcher, opened, call->err));
    pcre2_general_context *heap =
        pcre2_general_context_create(allocate, release, call->arena->memory);
    if (heap != NULL) {
        opened->limits = pcre2_match_context_create(heap);
        opened->groups = pcre2_match_data_create(GROUP_MAX + 1, heap);
        pcre2_general_context_free(heap);
    }
    if (opened->limits == NULL || opened->groups == NULL) {
        return fail_memory(call->err);
    }
    opened->err = call->err;
    pcre2_set_callout(opened->limits, on_callout, opened);
    pcre2_set_heap_limit(opened->limits, MATCH_HEAP_KIB_MAX);
    call->scratch = opened;
    return HR_OK;
}

static void free_code(void *code) {
    pcre2_code_free(code);
}

static hr_status compile(hr_arena *arena, hr_bytes pattern, uint32_t flags, pcre2_code **out,
                         hr_error *err) {
    pcre2_general_context *heap = pcre2_general_context_create(allocate, release, arena->memory);
    pcre2_compile_context *context = heap != NULL ? pcre2_compile_context_create(heap) : NULL;
    int problem = PCRE2_ERROR_HEAP_FAILED;
    PCRE2_SIZE offset = 0;
    *out = context == NULL ? NULL
                           : pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, flags, &problem,
                                           &offset, context);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(heap);
    if (*out == NULL && problem == PCRE2_ERROR_HEAP_FAILED) {
        return fail_memory(err);
    }
    if (*out == NULL) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(problem, message, sizeof message);
        return hr_fail(err, HR_INVALID_SQL, "invalid regular expression: %s, at byte %zu",
                       (char *)message, offset);
    }
    // Where machine code cannot be made, matching falls back to the interpreter.
    pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE);
    return hr_arena_defer(arena, free_code, *out, err);
}

// A callout before every item makes the code several times larger. A pattern too large for that
// gets one callout, at each place where a match is tried; failing that, it has only its limits.
static hr_status compile_interruptible(hr_arena *arena, hr_bytes pattern, uint32_t flags,
                                       regexp *compiled, hr_error *err) {
    hr_status status =
        compile(arena, pattern, flags | PCRE2_AUTO_CALLOUT, &compiled->interruptible, err);
    if (status == HR_INVALID_SQL && !(flags & PCRE2_LITERAL)) {
        hr_buffer marked = hr_buffer_make(arena->memory);
        hr_buffer_append_text(&marked, "(?C)");
        hr_buffer_append(&marked, pattern.data, pattern.size);
        status = hr_buffer_check(&marked, err);
        if (status == HR_OK) {
            status = compile(arena, (hr_bytes){marked.data, marked.size}, flags,
                             &compiled->interruptible, err);
        }
        hr_buffer_release(&marked);
    }
    if (status == HR_INVALID_SQL) {
        compiled->interruptible = compiled->code;
        return HR_OK;
    }
    return status;
}

// Fills in `compiled`, which has its flags.
static hr_status compile_both(hr_arena *arena, hr_bytes pattern, regexp *compiled, hr_error *err) {
    compiled->pattern_bytes = pattern.size;
    HR_TRY(compile(arena, pattern, compiled->flags, &compiled->code, err));
    pcre2_pattern_info(compiled->code, PCRE2_INFO_CAPTURECOUNT, &compiled->group_count);
    return compile_interruptible(arena, pattern, compiled->flags, compiled, err);
}

// `.*` tests every character for a newline, unless a dot matches those too: then it jumps to the
// end.
static hr_status compile_for_one_line(hr_arena *arena, hr_bytes pattern, regexp *compiled,
                                      hr_error *err) {
    uint32_t newline = 0;
    pcre2_pattern_info(compiled->code, PCRE2_INFO_NEWLINE, &newline);
    const bool repeats_dot = hr_bytes_find(pattern, (hr_bytes){".*", 2}) != HR_NOT_FOUND ||
                             hr_bytes_find(pattern, (hr_bytes){".+", 2}) != HR_NOT_FOUND;
    if (!repeats_dot || newline != PCRE2_NEWLINE_LF ||
        (compiled->flags & (PCRE2_DOTALL | PCRE2_LITERAL))) {
        return HR_OK;
    }
    return compile(arena, pattern, compiled->flags | PCRE2_DOTALL, &compiled->for_one_line, err);
}

static hr_status pattern_at(hr_call *call, uint32_t row, const regexp **out) {
    HR_TRY(call->scratch == NULL ? open_matcher(call) : HR_OK);
    *out = call->state;
    if ((*out)->code != NULL) {
        return HR_OK;
    }
    matcher *with = call->scratch;
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 1, row);
    if (with->latest.code == NULL || hr_bytes_compare(text, with->latest_text) != 0) {
        hr_arena_reset(&with->code_arena);
        with->latest = **out;
        with->latest_text = text;
        HR_TRY(hr_checkpoint(COMPILE_WORK, call->err));
        const hr_status status = compile_both(&with->code_arena, text, &with->latest, call->err);
        if (status == HR_INVALID_SQL) {
            return hr_call_fail(call, row, "fails: that is an invalid regular expression");
        }
        HR_TRY(status);
    }
    *out = &with->latest;
    return HR_OK;
}

static int match(const matcher *with, const pcre2_code *code, hr_bytes text, size_t from,
                 uint32_t steps_max) {
    const PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
    pcre2_set_match_limit(with->limits, steps_max);
    const int result =
        pcre2_jit_match(code, subject, text.size, from, 0, with->groups, with->limits);
    return result != PCRE2_ERROR_JIT_STACKLIMIT && result != PCRE2_ERROR_JIT_BADOPTION
               ? result
               : pcre2_match(code, subject, text.size, from, PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT,
                             with->groups, with->limits);
}

// *groups is the start and end of the match and of each group, or NULL if there is no match.
static hr_status search(hr_call *call, uint32_t row, size_t from, const PCRE2_SIZE **groups) {
    const regexp *pattern;
    HR_TRY(pattern_at(call, row, &pattern));
    const matcher *with = call->scratch;
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    // Steps are counted afresh from each starting place, and in one step each item of the pattern
    // may read all of the text.
    const uint64_t places = HR_MIN(text.size, PLAIN_TEXT_BYTES_MAX) + 1;
    const uint64_t step_work = places * places * (pattern->pattern_bytes + 1);
    HR_TRY(hr_checkpoint(MATCH_WORK + step_work / 16, call->err));
    int result = PCRE2_ERROR_MATCHLIMIT;
    if (step_work <= PLAIN_WORK_MAX) {
        const uint32_t steps = (uint32_t)PLAIN_WORK_MAX / (uint32_t)step_work;
        const bool is_one_line =
            pattern->for_one_line != NULL && memchr(text.data, '\n', text.size) == NULL;
        result = match(with, is_one_line ? pattern->for_one_line : pattern->code, text, from,
                       HR_MIN(steps, PLAIN_STEPS_MAX));
    }
    if (result == PCRE2_ERROR_MATCHLIMIT) {
        result = match(with, pattern->interruptible, text, from, MATCH_STEPS_MAX);
    }
    *groups = result >= 0 ? pcre2_get_ovector_pointer(with->groups) : NULL;
    if (result == PCRE2_ERROR_CALLOUT) {
        return call->err->status;
    }
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH) {
        return HR_OK;
    }
    return result == PCRE2_ERROR_NOMEMORY
               ? fail_memory(call->err)
               : hr_call_fail(call, row, "fails: the pattern backtracks too much; simplify it");
}

// Empty if the group took no part in the match.
static hr_bytes group_of(hr_bytes text, const PCRE2_SIZE *groups, size_t number) {
    return groups == NULL || groups[2 * number] >= groups[2 * number + 1]
               ? (hr_bytes){"", 0}
               : hr_bytes_between(text, groups[2 * number], groups[2 * number + 1]);
}

static hr_status check_group(hr_call *call, uint32_t row, int64_t number) {
    const regexp *pattern;
    HR_TRY(pattern_at(call, row, &pattern));
    return number >= 0 && number <= HR_MIN(pattern->group_count, GROUP_MAX)
               ? HR_OK
               : hr_call_fail(call, row, "fails: the pattern has no such group from 0 to 9");
}

static hr_status test_row(hr_call *call, uint32_t row) {
    const PCRE2_SIZE *groups;
    HR_TRY(search(call, row, 0, &groups));
    HR_RESULT(call, uint8_t, row) = groups != NULL;
    return HR_OK;
}

static hr_status extract_row(hr_call *call, uint32_t row) {
    const int64_t number = call->argument_count > 2 ? HR_ARGUMENT(call, int64_t, 2, row) : 0;
    const PCRE2_SIZE *groups;
    HR_TRY(check_group(call, row, number));
    HR_TRY(search(call, row, 0, &groups));
    HR_RESULT(call, hr_bytes, row) =
        group_of(HR_ARGUMENT(call, hr_bytes, 0, row), groups, (size_t)number);
    return HR_OK;
}

static hr_status append_replacement(hr_call *call, uint32_t row, const PCRE2_SIZE *groups) {
    const hr_bytes replacement = HR_ARGUMENT(call, hr_bytes, 2, row);
    HR_TRY(hr_checkpoint(replacement.size, call->err));
    for (size_t i = 0; i < replacement.size; i++) {
        const char *at = &replacement.data[i];
        if (*at != '\\' || (++i < replacement.size && at[1] == '\\')) {
            hr_buffer_append_byte(call->text, *at);
            continue;
        }
        if (i == replacement.size || !hr_is_digit(at[1])) {
            return hr_call_fail(call, row, "fails: a backslash needs a digit or another after it");
        }
        HR_TRY(check_group(call, row, at[1] - '0'));
        const hr_bytes group =
            group_of(HR_ARGUMENT(call, hr_bytes, 0, row), groups, (size_t)(at[1] - '0'));
        HR_TRY(hr_checkpoint(group.size, call->err));
        hr_buffer_append(call->text, group.data, group.size);
    }
    return HR_OK;
}

// Where to look for the next match.
static size_t resume_at(hr_bytes text, const PCRE2_SIZE *groups) {
    return groups[1] > groups[0] ? groups[1] : hr_character_end(text, groups[1]);
}

static bool is_one_group(hr_bytes replacement) {
    return replacement.size == 2 && replacement.data[0] == '\\' && hr_is_digit(replacement.data[1]);
}

// An empty match right after another match does not count. A text that is wholly replaced by one
// of its groups needs no copy.
static hr_status replace_row(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const hr_bytes replacement = HR_ARGUMENT(call, hr_bytes, 2, row);
    size_t copied = 0;
    bool replaced = false;
    for (size_t from = 0; from <= text.size;) {
        const PCRE2_SIZE *groups;
        HR_TRY(search(call, row, from, &groups));
        if (groups == NULL) {
            break;
        }
        if (!replaced && groups[0] == 0 && groups[1] == text.size && is_one_group(replacement)) {
            HR_TRY(check_group(call, row, replacement.data[1] - '0'));
            HR_RESULT(call, hr_bytes, row) =
                group_of(text, groups, (size_t)(replacement.data[1] - '0'));
            return HR_OK;
        }
        if (!replaced || groups[1] > copied) {
            hr_buffer_append(call->text, text.data + copied, groups[0] - copied);
            HR_TRY(append_replacement(call, row, groups));
            copied = groups[1];
            replaced = true;
        }
        if (!((const regexp *)call->state)->global) {
            break;
        }
        from = resume_at(text, groups);
    }
    hr_buffer_append(call->text, text.data + copied, text.size - copied);
    return hr_call_return_text(call, row);
}

// A group that took no part in a match gives a null.
static hr_status cut_matches(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    if (!hr_vector_is_valid(&call->arguments[1], row) ||
        (call->argument_count > 2 && !hr_vector_is_valid(&call->arguments[2], row))) {
        return HR_OK;
    }
    const int64_t number = call->argument_count > 2 ? HR_ARGUMENT(call, int64_t, 2, row) : 0;
    HR_TRY(check_group(call, row, number));
    for (size_t from = 0; from <= text.size;) {
        const PCRE2_SIZE *groups;
        HR_TRY(search(call, row, from, &groups));
        if (groups == NULL) {
            break;
        }
        hr_list_add_piece(call, groups[2 * number] == PCRE2_UNSET
                                    ? (hr_bytes){0}
                                    : group_of(text, groups, (size_t)number));
        from = resume_at(text, groups);
    }
    return HR_OK;
}

// An empty match where a piece starts makes a piece of one character.
static hr_status cut_between_matches(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    size_t start = 0;
    if (!hr_vector_is_valid(&call->arguments[1], row) ||
        (text.size == 0 && HR_ARGUMENT(call, hr_bytes, 1, row).size == 0)) {
        return HR_OK;
    }
    while (start < text.size) {
        const PCRE2_SIZE *groups;
        HR_TRY(search(call, row, start, &groups));
        if (groups == NULL) {
            break;
        }
        const bool empty = groups[1] == start;
        const size_t end = empty ? hr_character_end(text, start) : groups[0];
        if (empty && end == text.size) {
            break;
        }
        hr_list_add_piece(call, hr_bytes_between(text, start, end));
        start = empty ? end : groups[1];
    }
    hr_list_add_piece(call, hr_bytes_after(text, start));
    return HR_OK;
}

static hr_status make_lists(hr_call *call, hr_vector *out) {
    const bool splits = call->expr->function->variant == REGEXP_SPLIT;
    HR_TRY(hr_list_cut_rows(call, splits ? cut_between_matches : cut_matches, out));
    return hr_call_combine_validity(call, &out->validity);
}

static bool read_options(hr_site *site, uint32_t argument, uint32_t *flags, bool *global) {
    hr_bytes options = {"", 0};
    if (argument < site->count && !hr_site_constant_text(site, argument, "options", &options)) {
        return false;
    }
    for (size_t i = 0; i < options.size; i++) {
        const char option = options.data[i];
        if (option == 'i' || option == 's') {
            *flags |= option == 'i' ? PCRE2_CASELESS : PCRE2_DOTALL;
        } else if (option == 'l') {
            *flags |= PCRE2_LITERAL;
        } else if (option == 'c') {
            *flags &= ~PCRE2_CASELESS;
        } else if (option == 'm' || option == 'n' || option == 'p') {
            *flags &= ~PCRE2_DOTALL;
        } else if (option == 'g' && site->function->variant == REGEXP_REPLACE) {
            *global = true;
        } else {
            hr_error_set(site->builder->err, HR_INVALID_SQL, site->arguments[argument]->position,
                         "the options are i (any letter case), c (exact case), s (a dot matches a "
                         "newline), m, n or p (it does not), l (no special characters) and g "
                         "(replace every match)");
            return false;
        }
    }
    if (*flags & PCRE2_LITERAL) { // PCRE2 refuses options that then mean nothing.
        *flags &= ~(PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL);
    }
    return true;
}

// Options may take the place of the group, which is then 0.
static bool accept_group(hr_site *site) {
    if (site->count == 3 && hr_site_type(site, 2)->kind == HR_TYPE_STRING) {
        const hr_expr *arguments[] = {site->arguments[0], site->arguments[1],
                                      hr_expr_number(site->builder, "0", site->position),
                                      site->arguments[2]};
        site->count = HR_COUNT_OF(arguments);
        site->arguments = hr_node_arguments(site->builder, arguments, site->count);
    }
    return site->arguments != NULL && (site->count < 3 || hr_site_accept(site, 2, 'i'));
}

// A list in place of the group names the groups from 1 on, which become the fields of a struct.
static const hr_expr *bind_named_groups(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    hr_bytes *texts;
    uint32_t count;
    if (!hr_site_constant_texts(site, 2, "names", &texts, &count)) {
        return NULL;
    }
    if (count > GROUP_MAX) {
        return hr_site_fail(site, HR_UNSUPPORTED, "at most %d groups can be named", GROUP_MAX);
    }
    const char **names = HR_NEW(builder->arena, const char *, count, builder->err);
    const hr_expr *groups[GROUP_MAX];
    for (uint32_t i = 0; names != NULL && i < count; i++) {
        names[i] = hr_arena_copy_text(builder->arena, texts[i].data, texts[i].size, builder->err);
        site->arguments[2] =
            hr_expr_number(builder, (char[]){(char)('1' + i), '\0'}, site->position);
        groups[i] = hr_expr_call(builder, site->function->name, site->arguments, site->count,
                                 site->position);
        if (names[i] == NULL || groups[i] == NULL) {
            return NULL;
        }
    }
    if (names == NULL) {
        return NULL;
    }
    const hr_expr *result = hr_expr_struct(builder, names, groups, count, site->position);
    if (site->function->variant == REGEXP_EXTRACT_ALL) {
        const hr_type *types[GROUP_MAX];
        for (uint32_t i = 0; i < count; i++) {
            types[i] = hr_type_of(HR_TYPE_STRING);
        }
        const hr_type *type = hr_site_list_of(
            site, hr_nested_struct_type(builder, names, types, count, site->position));
        result =
            hr_expr_cast(builder, hr_expr_call(builder, "list_zip", groups, count, site->position),
                         type, false, site->position);
    }
    return hr_site_call3(site, "if", hr_site_call1(site, "is_null", site->arguments[0]),
                         hr_expr_null(builder, site->position), result);
}

static const hr_expr *bind_regexp(hr_site *site) {
    const regexp_use use = (regexp_use)site->function->variant;
    const bool extracts = use == REGEXP_EXTRACT || use == REGEXP_EXTRACT_ALL;
    if (extracts && site->count > 2 && hr_site_type(site, 2)->kind == HR_TYPE_LIST) {
        return bind_named_groups(site);
    }
    const bool lists = site->function->row == NULL;
    const hr_type *type = lists ? hr_list_of_strings(site)
                                : hr_type_of(use <= REGEXP_FULL ? HR_TYPE_BOOL : HR_TYPE_STRING);
    if (type == NULL || (extracts && !accept_group(site))) {
        return NULL;
    }
    if (hr_node_is_null(site->arguments[1])) {
        return hr_site_null(site, type);
    }
    regexp compiled = {.flags = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY |
                                (use == REGEXP_FULL ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0)};
    if (!read_options(site, use <= REGEXP_SPLIT ? 2 : 3, &compiled.flags, &compiled.global)) {
        return NULL;
    }
    const hr_expr *pattern = site->arguments[1];
    hr_expr_builder *builder = site->builder;
    if (hr_node_is_value(pattern) &&
        (compile_both(builder->arena, hr_node_bytes(pattern), &compiled, builder->err) != HR_OK ||
         compile_for_one_line(builder->arena, hr_node_bytes(pattern), &compiled, builder->err) !=
             HR_OK)) {
        builder->err->position = pattern->position;
        return NULL;
    }
    const hr_routine routine = {.row = site->function->row, .vector = lists ? make_lists : NULL};
    return hr_site_finish_with(site, type, routine, &compiled, sizeof compiled);
}

const hr_function hr_regexp_functions[] = {
    /// # regular expressions
    /// `regexp_matches(s, pattern[, options])`, `s ~ pattern`: Whether the pattern matches anywhere
    ///   in the string.
    {"regexp_matches", "ss?s", test_row, .bind = bind_regexp, .variant = REGEXP_SEARCH},
    /// `regexp_full_match(s, pattern[, options])`, `s SIMILAR TO pattern`: Whether the pattern
    ///   matches the whole string.
    {"regexp_full_match", "ss?s", test_row, .bind = bind_regexp, .variant = REGEXP_FULL},
    /// `regexp_extract(s, pattern[, group][, options])`: The first match, or its group 1 to 9, or
    ///   an empty string if there is none. A list of names in place of `group` gives the groups as
    ///   a struct.
    {"regexp_extract", "ss?.s", extract_row, .bind = bind_regexp, .variant = REGEXP_EXTRACT},
    /// `regexp_extract_all(s, pattern[, group[, options]])`: A list of what `regexp_extract` gives,
    ///   for every match.
    {"regexp_extract_all", "ss?.s", .bind = bind_regexp, .variant = REGEXP_EXTRACT_ALL},
    /// `string_split_regex(s, pattern[, options])`: A list of the text between the matches.
    {"string_split_regex", "ss?s", .bind = bind_regexp, .variant = REGEXP_SPLIT},
    /// `regexp_replace(s, pattern, replacement[, options])`: The string with the first match
    ///   replaced. In the replacement, `\0` to `\9` stand for groups.
    {"regexp_replace", "sss?s", replace_row, .bind = bind_regexp, .variant = REGEXP_REPLACE},
    {0},
};
