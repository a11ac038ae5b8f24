// The parts of a file's path, and GLOB. These are functions of text, and never look at a disk.
#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/list.h"
#include "text/parse.h"

typedef struct {
    hr_bytes text;
    bool splits_at_slash;
    bool splits_at_backslash;
} path;

// The last argument may name the separator. Anything else there means both.
static path path_at(const hr_call *call, uint32_t row) {
    const uint32_t last = call->argument_count - 1;
    const hr_bytes name = last > 0 && call->arguments[last].storage == HR_STORAGE_BYTES &&
                                  hr_vector_is_valid(&call->arguments[last], row)
                              ? HR_ARGUMENT(call, hr_bytes, last, row)
                              : (hr_bytes){"", 0};
    return (path){HR_ARGUMENT(call, hr_bytes, 0, row), !hr_text_is_word(name, "backslash"),
                  !hr_text_is_word(name, "forward_slash") && !hr_text_is_word(name, "system")};
}

static bool splits_at(const path *of, size_t at) {
    const char byte = of->text.data[at];
    return (byte == '/' && of->splits_at_slash) || (byte == '\\' && of->splits_at_backslash);
}

static size_t part_end(const path *of, size_t at) {
    while (at < of->text.size && !splits_at(of, at)) {
        at++;
    }
    return at;
}

static size_t name_start(const path *of) {
    size_t at = of->text.size;
    while (at > 0 && !splits_at(of, at - 1)) {
        at--;
    }
    return at;
}

// A separator at the very start is a part: the root.
static hr_status cut_parts(hr_call *call, uint32_t row) {
    const path of = path_at(call, row);
    for (size_t at = 0, end; at < of.text.size; at = end + 1) {
        end = part_end(&of, at);
        if (end > at || at == 0) {
            hr_list_add_piece(call, hr_bytes_between(of.text, at, HR_MAX(end, 1)));
        }
        HR_TRY(hr_checkpoint(end - at + 1, call->err));
    }
    return HR_OK;
}

static hr_status split_paths(hr_call *call, hr_vector *out) {
    return hr_list_cut_rows(call, cut_parts, out);
}

static const hr_expr *bind_parse_path(hr_site *site) {
    return hr_site_finish(site, hr_list_of_strings(site),
                          (hr_routine){.vector = split_paths, .sees_nulls = true});
}

static hr_status top_folder(hr_call *call, uint32_t row) {
    const path of = path_at(call, row);
    const size_t end = part_end(&of, 0);
    HR_RESULT(call, hr_bytes, row) =
        hr_bytes_between(of.text, 0, end < of.text.size ? HR_MAX(end, 1) : 0);
    return HR_OK;
}

static hr_status folder(hr_call *call, uint32_t row) {
    const path of = path_at(call, row);
    const size_t start = name_start(&of);
    HR_RESULT(call, hr_bytes, row) =
        hr_bytes_between(of.text, 0, start - (start > 0 && of.text.size > 1));
    return HR_OK;
}

static hr_status file_name(hr_call *call, uint32_t row) {
    const path of = path_at(call, row);
    hr_bytes name = hr_bytes_after(of.text, name_start(&of));
    const bool trims = call->argument_count > 1 && call->arguments[1].storage == HR_STORAGE_BOOL &&
                       HR_ARGUMENT(call, uint8_t, 1, row);
    const char *dot = trims ? memrchr(name.data, '.', name.size) : NULL;
    name.size = dot != NULL ? (size_t)(dot - name.data) : name.size;
    HR_RESULT(call, hr_bytes, row) = name;
    return HR_OK;
}

static const hr_expr *bind_file_name(hr_site *site) {
    const bool has_flag =
        site->count == 3 || (site->count == 2 && hr_site_type(site, 1)->kind != HR_TYPE_STRING);
    return !has_flag || hr_site_accept(site, 1, 'b')
               ? hr_site_finish(site, hr_type_of(HR_TYPE_STRING), (hr_routine){.row = file_name})
               : NULL;
}

static int32_t take_character(hr_bytes text, size_t *at) {
    const int32_t character = hr_first_code_point(hr_bytes_after(text, *at));
    *at = hr_character_end(text, *at);
    return character;
}

// *at is after the opening bracket. A set that never closes matches nothing.
static bool take_set(hr_bytes pattern, size_t *at, int32_t character) {
    const bool is_negated = *at < pattern.size && pattern.data[*at] == '!';
    *at += is_negated;
    bool found = false;
    for (const size_t first = *at; *at < pattern.size;) {
        if (pattern.data[*at] == ']' && *at > first) {
            ++*at;
            return found != is_negated;
        }
        const int32_t low = take_character(pattern, at);
        const bool is_range =
            *at + 1 < pattern.size && pattern.data[*at] == '-' && pattern.data[*at + 1] != ']';
        *at += is_range;
        const int32_t high = is_range ? take_character(pattern, at) : low;
        found = found || (character >= low && character <= high);
    }
    return false;
}

// Whether the item of the pattern at *at, which is not a star, matches the character.
static bool take_item(hr_bytes pattern, size_t *at, int32_t character) {
    const int32_t item = take_character(pattern, at);
    if (item == '[') {
        return take_set(pattern, at, character);
    }
    if (item == '\\') {
        return *at < pattern.size && take_character(pattern, at) == character;
    }
    return item == '?' || item == character;
}

// After a mismatch, only the latest star need take one more character.
static hr_status glob(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const hr_bytes pattern = HR_ARGUMENT(call, hr_bytes, 1, row);
    size_t after_star = 0;
    size_t star_end = 0; // In the text.
    for (size_t in_text = 0, in_pattern = 0;;) {
        const size_t before = in_pattern;
        if (in_pattern < pattern.size && pattern.data[in_pattern] == '*') {
            after_star = ++in_pattern;
            star_end = in_text;
            continue;
        }
        if (in_text == text.size) {
            HR_RESULT(call, uint8_t, row) = in_pattern == pattern.size;
            return HR_OK;
        }
        const bool matches = in_pattern < pattern.size &&
                             take_item(pattern, &in_pattern, take_character(text, &in_text));
        HR_TRY(hr_checkpoint(in_pattern - before + 1, call->err));
        if (!matches && after_star == 0) {
            HR_RESULT(call, uint8_t, row) = false;
            return HR_OK;
        }
        if (!matches) {
            in_text = star_end = hr_character_end(text, star_end);
            in_pattern = after_star;
        }
    }
}

const hr_function hr_path_functions[] = {
    /// # strings
    /// `parse_path(s)`, `parse_dirname(s)`, `parse_dirpath(s)`, `parse_filename(s[,
    ///   trim_extension])`: A path's parts, its first folder, its whole folder, and its file's
    ///   name. A last argument of `'forward_slash'` or `'backslash'` picks one separator.
    {"parse_path", "s?s", .bind = bind_parse_path},
    {"parse_dirname", "s?s:s", .row = top_folder},
    {"parse_dirpath", "s?s:s", .row = folder},
    {"parse_filename", "s?.s", .bind = bind_file_name},
    /// # matching
    /// `s GLOB pattern`: Whether the whole string matches, where `*` is any run of characters, `?`
    ///   is any one, and `[a-c]` or `[!a-c]` is one of a set.
    {"glob", "ss:b", .row = glob, .spelling = "$ GLOB $", .is_strict = true},
    {0},
};
