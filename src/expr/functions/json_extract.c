// The functions that look at the value which a path picks out of JSON.
#include "expr/functions/list.h"
#include "expr/json.h"
#include "expr/node.h"
#include "json/path.h"

// What a function tells of the value.
typedef enum { AS_JSON, AS_STRING, AS_SCALAR, TYPE, EXISTS, ARRAY_LENGTH, KEYS } aspect;

typedef struct {
    aspect aspect;
    const hr_json_path *paths; // NULL if each row has its own.
    uint32_t path_count;
    bool is_member;         // A string is a key, whatever it starts with.
    const hr_expr *of_each; // For many values: the same function of a column of them.
} extraction;

static hr_status path_of(const extraction *how, const hr_vector *argument, uint32_t place,
                         hr_arena *arena, hr_json_step *room, hr_json_path *out, hr_error *err) {
    if (argument->storage == HR_STORAGE_BYTES && !how->is_member) {
        return hr_json_path_parse(((const hr_bytes *)argument->data)[place], arena, out, err);
    }
    *room = argument->storage == HR_STORAGE_BYTES
                ? hr_json_key_step(((const hr_bytes *)argument->data)[place])
                : hr_json_index_step(((const int64_t *)argument->data)[place]);
    *out = (hr_json_path){.steps = room, .count = 1};
    return HR_OK;
}

// value->data is NULL if there is none.
static hr_status find_value(hr_call *call, uint32_t row, hr_json_reader **reader, hr_bytes *value) {
    const extraction *how = call->state;
    const hr_json_path *path = how->paths;
    hr_json_step step;
    hr_json_path own;
    if (path == NULL) {
        path = &own;
        HR_TRY(path_of(how, &call->arguments[1], hr_call_place(call, 1, row), call->arena, &step,
                       &own, call->err));
        if (own.has_wildcard) {
            return hr_call_fail(call, row, "fails: only a constant path may have a wildcard");
        }
    }
    *reader = hr_call_json_readers(call);
    if (*reader == NULL) {
        return HR_NO_MEMORY;
    }
    return hr_json_find(*reader, HR_ARGUMENT(call, hr_bytes, 0, row), path, value) == HR_OK
               ? HR_OK
               : hr_call_json_status(call, row, *reader);
}

static hr_status extract(hr_call *call, uint32_t row) {
    const aspect wanted = ((const extraction *)call->state)->aspect;
    hr_json_reader *reader = NULL;
    hr_bytes value = {0};
    HR_TRY(find_value(call, row, &reader, &value));
    if (wanted == EXISTS) {
        HR_RESULT(call, uint8_t, row) = value.data != NULL;
        return HR_OK;
    }
    if (value.data == NULL ||
        ((wanted == AS_STRING || wanted == AS_SCALAR) && hr_json_is_null(value.data)) ||
        (wanted == AS_SCALAR && hr_json_is_nested(value.data))) {
        return hr_call_return_null(call, row);
    }
    if (wanted == TYPE) {
        const char *name = hr_json_kind_name(hr_json_kind_at(reader, value.data));
        HR_RESULT(call, hr_bytes, row) = hr_bytes_of(name);
        return HR_OK;
    }
    if (wanted == ARRAY_LENGTH) {
        HR_RESULT(call, int64_t, row) =
            value.data[0] == '[' ? hr_json_count_members(reader, value.data, 0) : 0;
        return reader->status;
    }
    return hr_call_keep_json(call, reader, value, wanted == AS_STRING,
                             &HR_RESULT(call, hr_bytes, row));
}

static hr_status cut_keys(hr_call *call, uint32_t row) {
    hr_json_reader *reader = NULL;
    hr_bytes value = {0};
    if (hr_vector_is_valid(&call->arguments[call->argument_count - 1], row)) {
        HR_TRY(find_value(call, row, &reader, &value));
    }
    if (value.data == NULL || value.data[0] != '{') {
        return value.data == NULL ? hr_call_return_null(call, row) : HR_OK;
    }
    hr_json_member each;
    for (hr_json_enter(reader, value.data, &each); each.value != NULL;
         hr_json_pass(reader, &each)) {
        hr_bytes key;
        HR_TRY(hr_call_keep_json_string(call, reader, each.key, &key));
        hr_list_add_piece(call, key);
    }
    return reader->status;
}

static hr_status list_keys(hr_call *call, hr_vector *out) {
    return hr_list_cut_rows(call, cut_keys, out);
}

// A path without a wildcard that finds nothing adds a null.
static hr_status cut_values(hr_call *call, uint32_t row) {
    const extraction *how = call->state;
    hr_buffer *pieces = call->out;
    hr_json_reader *reader;
    hr_bytes whole;
    HR_TRY(hr_call_read_json(call, 0, row, &reader, &whole));
    for (uint32_t i = 0; i < how->path_count && reader->status == HR_OK; i++) {
        const size_t start = pieces->size;
        hr_json_find_all(reader, whole.data, &how->paths[i], pieces);
        for (size_t at = start; at < pieces->size; at += sizeof(hr_bytes)) {
            hr_bytes *piece = (hr_bytes *)(pieces->data + at);
            *piece = hr_json_in_source(reader, *piece);
        }
        if (pieces->size == start && !how->paths[i].has_wildcard) {
            hr_list_add_piece(call, (hr_bytes){0});
        }
    }
    return reader->status;
}

static hr_status extract_many(hr_call *call, hr_vector *out) {
    const extraction *how = call->state;
    hr_vector lists;
    HR_TRY(hr_list_cut_rows(call, cut_values, &lists));
    hr_vector values = lists.children[0];
    hr_vector items;
    if (values.length == 0) {
        HR_TRY(hr_vector_null(how->of_each->type, 0, call->arena, &items, call->err));
    } else if (how->aspect == EXISTS) {
        uint8_t *found = hr_arena_alloc(call->arena, values.length, call->err);
        if (found == NULL) {
            return HR_NO_MEMORY;
        }
        for (uint32_t i = 0; i < values.length; i++) {
            found[i] = hr_vector_is_valid(&values, i);
        }
        items = (hr_vector){.storage = HR_STORAGE_BOOL, .length = values.length, .data = found};
    } else {
        HR_TRY(hr_call_run(how->of_each, &values, values.length, call->arena, call->text, &items,
                           call->err));
    }
    return hr_list_vector(call, lists.data, lists.validity, &items, out);
}

static const hr_type *type_of_aspect(hr_site *site, aspect wanted) {
    static const hr_type_kind kinds[] = {[AS_STRING] = HR_TYPE_STRING,
                                         [AS_SCALAR] = HR_TYPE_STRING,
                                         [TYPE] = HR_TYPE_STRING,
                                         [EXISTS] = HR_TYPE_BOOL,
                                         [ARRAY_LENGTH] = HR_TYPE_INT64};
    return wanted == AS_JSON ? hr_type_json()
           : wanted == KEYS  ? hr_list_of_strings(site)
                             : hr_type_of(kinds[wanted]);
}

// Compiles a constant path, or each of a constant list.
static hr_status compile_paths(hr_site *site, extraction *how) {
    hr_arena *arena = site->builder->arena;
    hr_error *err = site->builder->err;
    const hr_vector *given = &site->arguments[1]->value;
    const bool is_list = given->storage == HR_STORAGE_LIST;
    const hr_list_entry list =
        is_list ? *(const hr_list_entry *)given->data : (hr_list_entry){0, 1};
    hr_json_path *paths = HR_NEW(arena, hr_json_path, list.size, err);
    hr_json_step *steps = HR_NEW(arena, hr_json_step, list.size, err);
    if (paths == NULL || steps == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_vector *all = is_list ? given->children : given;
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t place = list.offset + i;
        if (!hr_vector_is_valid(all, place)) {
            return hr_fail_at(err, HR_INVALID_SQL, site->position,
                              "a list of JSON paths cannot hold NULL");
        }
        const hr_vector *flat = hr_vector_resolve(all, &place);
        HR_TRY(path_of(how, flat, place, arena, &steps[i], &paths[i], err));
        if (is_list && paths[i].has_wildcard) {
            return hr_fail_at(err, HR_INVALID_SQL, site->position,
                              "a list of JSON paths cannot hold a wildcard");
        }
    }
    how->paths = paths;
    how->path_count = list.size;
    return HR_OK;
}

static bool accept_path(hr_site *site) {
    const hr_type *type = hr_site_type(site, 1);
    if (type->kind != HR_TYPE_LIST) {
        return hr_site_accept(site, 1, hr_type_is_integer(type) ? 'i' : 's');
    }
    if (!hr_site_cast(site, 1, hr_list_of_strings(site))) {
        return false;
    }
    return site->arguments[1]->kind == HR_EXPR_CONSTANT ||
           hr_site_fail(site, HR_UNSUPPORTED, "a list of JSON paths must be a constant") != NULL;
}

static const hr_expr *bind_extraction(hr_site *site) {
    static const hr_json_step none;
    static const hr_json_path root = {.steps = &none};
    extraction how = {.aspect = (aspect)site->function->variant,
                      .paths = site->count == 1 ? &root : NULL,
                      .is_member = site->function->detail != NULL};
    const hr_type *type = type_of_aspect(site, how.aspect);
    if (type == NULL || !hr_site_accept_json(site, 0) || (site->count > 1 && !accept_path(site))) {
        return NULL;
    }
    if (site->count > 1 && hr_node_is_null(site->arguments[1])) {
        return hr_site_null(site, type);
    }
    const bool is_constant = site->count > 1 && hr_node_is_value(site->arguments[1]);
    if (is_constant && compile_paths(site, &how) != HR_OK) {
        return NULL;
    }
    hr_routine routine = {.row = how.aspect == KEYS ? NULL : extract,
                          .vector = how.aspect == KEYS ? list_keys : NULL,
                          .operand_count = is_constant};
    if (is_constant && (hr_site_type(site, 1)->kind == HR_TYPE_LIST || how.paths->has_wildcard)) {
        how.of_each =
            hr_site_call2(site, site->function->name,
                          hr_expr_column(site->builder, 0, "value", hr_type_json(), site->position),
                          hr_expr_string(site->builder, (hr_bytes){"", 0}, site->position));
        type = how.of_each != NULL ? hr_site_list_of(site, type) : NULL;
        routine = (hr_routine){.vector = extract_many, .operand_count = 1};
    }
    return hr_site_finish_with(site, type, routine, &how, sizeof how);
}

const hr_function hr_json_extract_functions[] = {
    /// # json
    /// `j -> path`, `json_extract(j, path)`, `json_extract_path`: The value at the path, as JSON.
    ///   If `j` has the type `JSON`, then `j.key`, `j['key']` and `j[0]` do the same.
    {"->", "..", .bind = bind_extraction, .variant = AS_JSON, .spelling = "$ -> $"},
    /// `j ->> path`, `json_extract_string(j, path)`, `json_extract_path_text`: The value at the
    ///   path, as a string without quotes. JSON's `null` gives NULL.
    {"->>", "..", .bind = bind_extraction, .variant = AS_STRING, .spelling = "$ ->> $"},
    {"[] of JSON", "..", .bind = bind_extraction, .variant = AS_JSON, .detail = "by key",
     .spelling = "$[$]"},
    /// `json(j)`: The value without any space between its parts.
    {"json", ".", .bind = bind_extraction, .variant = AS_JSON},
    {"json_extract", "..", .bind = bind_extraction, .variant = AS_JSON},
    {"json_extract_path", "..", .bind = bind_extraction, .variant = AS_JSON},
    {"json_extract_string", "..", .bind = bind_extraction, .variant = AS_STRING},
    {"json_extract_path_text", "..", .bind = bind_extraction, .variant = AS_STRING},
    /// `json_value(j, path)`: The text of a string, number or boolean, with any quotes. Other
    ///   values give NULL.
    {"json_value", "..", .bind = bind_extraction, .variant = AS_SCALAR},
    /// `json_type(j[, path])`: One of `NULL`, `BOOLEAN`, `UBIGINT`, `BIGINT`, `DOUBLE`, `VARCHAR`,
    ///   `ARRAY` and `OBJECT`.
    {"json_type", ".?.", .bind = bind_extraction, .variant = TYPE},
    /// `json_exists(j, path)`: Whether there is a value at the path.
    {"json_exists", "..", .bind = bind_extraction, .variant = EXISTS},
    /// `json_array_length(j[, path])`: The number of items in an array, or 0 for any other value.
    {"json_array_length", ".?.", .bind = bind_extraction, .variant = ARRAY_LENGTH},
    /// `json_keys(j[, path])`: A list of an object's keys.
    {"json_keys", ".?.", .bind = bind_extraction, .variant = KEYS},
    {0},
};
