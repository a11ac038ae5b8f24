// The functions that make JSON, or take whole values of it.
#include "expr/json.h"

#include "expr/node.h"
#include "json/combine.h"
#include "json/escape.h"
#include "json/write.h"

static hr_status is_valid(hr_call *call, uint32_t row) {
    hr_json_reader *reader = hr_call_json_readers(call);
    hr_bytes value;
    const hr_status status =
        reader != NULL ? hr_json_check(reader, HR_ARGUMENT(call, hr_bytes, 0, row), &value)
                       : HR_NO_MEMORY;
    HR_RESULT(call, uint8_t, row) = status == HR_OK;
    return status == HR_INVALID_VALUE ? HR_OK : status;
}

static hr_status contains(hr_call *call, uint32_t row) {
    hr_json_reader *reader;
    hr_bytes whole;
    hr_bytes part;
    HR_TRY(hr_call_read_json(call, 0, row, &reader, &whole));
    HR_TRY(hr_call_read_json(call, 1, row, &reader, &part));
    HR_RESULT(call, uint8_t, row) = hr_json_contains(reader, whole.data, part.data);
    return reader->status;
}

static hr_status return_written(hr_call *call, uint32_t row, const hr_json_reader *reader) {
    HR_TRY(hr_call_json_status(call, row, reader));
    return hr_call_return_text(call, row);
}

// The detail of a function that writes one value anew.
typedef struct {
    void (*write)(hr_json_reader *reader, const char *at, hr_buffer *out);
} rewriting;

static hr_status rewrite(hr_call *call, uint32_t row) {
    hr_json_reader *reader;
    hr_bytes value;
    HR_TRY(hr_call_read_json(call, 0, row, &reader, &value));
    ((const rewriting *)call->expr->function->detail)->write(reader, value.data, call->text);
    return return_written(call, row, reader);
}

// As in DuckDB, a patch of anything but an object is taken whole, with its nulls.
static hr_status merge_patch(hr_call *call, uint32_t row) {
    hr_json_reader *reader;
    hr_bytes target = {"null", 4};
    hr_bytes patch;
    if (hr_vector_is_valid(&call->arguments[0], row)) {
        HR_TRY(hr_call_read_json(call, 0, row, &reader, &target));
    }
    if (!hr_vector_is_valid(&call->arguments[1], row)) {
        return hr_call_return_null(call, row);
    }
    HR_TRY(hr_call_read_json(call, 1, row, &reader, &patch));
    if (target.data[0] == '{') {
        hr_json_merge_patch(reader, target.data, patch.data, call->text);
    } else {
        hr_json_write(reader, patch.data, call->text);
    }
    return return_written(call, row, reader);
}

// The variant says whether keys stand before the values.
static hr_status assemble(hr_call *call, uint32_t row) {
    const bool has_keys = call->expr->function->variant;
    hr_json_reader *reader = hr_call_json_readers(call);
    if (reader == NULL) {
        return HR_NO_MEMORY;
    }
    reader->status = HR_OK;
    hr_buffer_append_byte(call->text, has_keys ? '{' : '[');
    for (uint32_t i = 0; i < call->argument_count; i++) {
        hr_json_write_comma(call->text);
        if (has_keys && !hr_vector_is_valid(&call->arguments[i], row)) {
            return hr_call_fail(call, row, "fails: a key cannot be NULL");
        }
        if (has_keys) {
            hr_json_append_value_string(call->text, HR_ARGUMENT(call, hr_bytes, i, row));
            hr_buffer_append_byte(call->text, ':');
            i++;
        }
        hr_json_write_row(reader, call->expr->arguments[i]->type, &call->arguments[i], row,
                          call->text);
    }
    hr_buffer_append_byte(call->text, has_keys ? '}' : ']');
    return return_written(call, row, reader);
}

// For json_group_object. A list of pairs is stored as a map is, but its keys may repeat.
static hr_status write_pairs(hr_call *call, uint32_t row) {
    const hr_list_entry list = HR_ARGUMENT(call, hr_list_entry, 0, row);
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t item = list.offset + i;
        const hr_vector *keys = hr_vector_resolve(call->arguments[0].children, &item)->children;
        if (!hr_vector_is_valid(keys, item)) {
            return hr_fail_at(call->err, HR_INVALID_VALUE, call->expr->position,
                              "a key of json_group_object cannot be NULL");
        }
    }
    hr_json_reader *reader = hr_call_json_readers(call);
    if (reader == NULL) {
        return HR_NO_MEMORY;
    }
    hr_type map = *hr_type_value(call->expr->arguments[0]->type);
    map.kind = HR_TYPE_MAP;
    reader->status = HR_OK;
    hr_json_write_row(reader, &map, &call->arguments[0], row, call->text);
    return return_written(call, row, reader);
}

static const hr_expr *bind_assemble(hr_site *site) {
    const bool has_keys = site->function->variant;
    if (has_keys && site->count % 2 != 0) {
        return hr_site_fail(site, HR_INVALID_SQL, "json_object takes keys and values in turn");
    }
    for (uint32_t i = 0; has_keys && i < site->count; i += 2) {
        if (!hr_site_accept(site, i, 's')) {
            return NULL;
        }
    }
    if (site->count == 0) {
        return hr_node_constant(site->builder, hr_type_json(),
                                &(hr_bytes){has_keys ? "{}" : "[]", 2}, site->position);
    }
    return hr_site_finish(site, hr_type_json(), (hr_routine){.row = assemble, .sees_nulls = true});
}

static const hr_expr *bind_writing(hr_site *site) {
    return hr_site_finish(site, hr_type_json(), (hr_routine){.row = site->function->row});
}

// For a function whose arguments are all JSON. The variant is the kind of its result, or 0 for
// JSON.
static const hr_expr *bind_reading(hr_site *site) {
    const hr_function *function = site->function;
    for (uint32_t i = 0; i < site->count; i++) {
        if (!hr_site_accept_json(site, i)) {
            return NULL;
        }
    }
    return hr_site_finish(
        site, function->variant != 0 ? hr_type_of((hr_type_kind)function->variant) : hr_type_json(),
        (hr_routine){.row = function->row, .sees_nulls = function->row == merge_patch});
}

static const hr_expr *bind_merge_patch(hr_site *site) {
    if (site->count == 2) {
        return bind_reading(site);
    }
    const hr_expr *merged = site->arguments[0];
    for (uint32_t i = 1; i < site->count; i++) {
        merged = hr_site_call2(site, site->function->name, merged, site->arguments[i]);
    }
    return merged;
}

const hr_function hr_json_functions[] = {
    /// # json
    /// `json_valid(text)`: Whether the text is JSON that these functions accept.
    {"json_valid", ".", is_valid, .bind = bind_reading, .variant = HR_TYPE_BOOL},
    /// `json_contains(j, part)`: Whether any value in `j` has all that `part` has.
    {"json_contains", "..", contains, .bind = bind_reading, .variant = HR_TYPE_BOOL},
    /// `json_pretty(j)`: The value with a line for each member.
    {"json_pretty", ".", rewrite, .bind = bind_reading,
     .detail = &(const rewriting){hr_json_write_pretty}, .variant = HR_TYPE_STRING},
    /// `json_structure(j)`: The value's shape, such as `{"id":"UBIGINT","tags":["VARCHAR"]}`.
    {"json_structure", ".", rewrite, .bind = bind_reading,
     .detail = &(const rewriting){hr_json_structure}},
    /// `json_merge_patch(j, patch, ...)`: The value with the members of each patch. A `null` in a
    ///   patch removes that member.
    {"json_merge_patch", "..*", merge_patch, .bind = bind_merge_patch},
    /// `to_json(x)`, `json_quote`, `array_to_json`, `row_to_json`: Any value as JSON. A string gets
    ///   quotes.
    {"to_json", ".", hr_call_to_json, .bind = bind_writing},
    {"json_quote", ".", hr_call_to_json, .bind = bind_writing},
    {"array_to_json", ".", hr_call_to_json, .bind = bind_writing},
    {"row_to_json", ".", hr_call_to_json, .bind = bind_writing},
    {"json_object of pairs", ".", write_pairs, .bind = bind_writing, .spelling = "json_object($)"},
    /// `json_array(x, ...)`, `json_object(key, x, ...)`: An array or an object of those values.
    {"json_array", "?.*", .bind = bind_assemble},
    {"json_object", "?.*", .bind = bind_assemble, .variant = true},
    {0},
};
