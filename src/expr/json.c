#include "expr/json.h"

#include <stdio.h>

#include "expr/typing.h"
#include "json/write.h"

#define READER_COUNT 2
// Any integer of 64 bits fits before the point.
#define COMPARED_SCALE 18

bool hr_site_accept_json(hr_site *site, uint32_t argument) {
    const hr_type *type = hr_site_type(site, argument);
    return hr_type_is_nested(type) ? hr_site_cast(site, argument, hr_type_json())
                                   : hr_site_accept(site, argument, 's');
}

// A cast to the other's own type would round, and make 1.4 equal to 1.
const hr_type *hr_json_compared_as(hr_expr_builder *builder, const hr_type *other) {
    if (hr_type_is_float(other)) {
        return hr_type_of(HR_TYPE_FLOAT64);
    }
    if (hr_type_is_exact(other) &&
        hr_type_whole_digits(other) <= HR_DECIMAL_DIGITS_MAX - COMPARED_SCALE) {
        return hr_type_decimal(builder->arena, HR_DECIMAL_DIGITS_MAX, COMPARED_SCALE, builder->err);
    }
    return hr_type_nearest_in_sql(other);
}

static void release_readers(void *readers) {
    for (size_t i = 0; i < READER_COUNT; i++) {
        hr_json_reader_release((hr_json_reader *)readers + i);
    }
}

hr_json_reader *hr_call_json_readers(hr_call *call) {
    if (call->scratch == NULL) {
        hr_json_reader *readers = HR_NEW(call->arena, hr_json_reader, READER_COUNT, call->err);
        if (readers == NULL) {
            return NULL;
        }
        for (size_t i = 0; i < READER_COUNT; i++) {
            readers[i] = hr_json_reader_make(call->arena->memory, call->err);
        }
        if (hr_arena_defer(call->arena, release_readers, readers, call->err) == HR_OK) {
            call->scratch = readers;
        }
    }
    return call->scratch;
}

hr_status hr_call_json_status(const hr_call *call, uint32_t row, const hr_json_reader *reader) {
    if (HR_LIKELY(reader->status != HR_INVALID_VALUE)) {
        return reader->status;
    }
    const size_t offset = (size_t)(reader->fault.at - reader->copy.data);
    char problem[128];
    snprintf(problem, sizeof problem, "fails: bad JSON at byte %zu: %s", offset + 1,
             offset < reader->source.size ? reader->fault.problem : "the text ends too soon");
    return hr_call_fail(call, row, problem);
}

hr_status hr_call_read_json(hr_call *call, uint32_t argument, uint32_t row, hr_json_reader **reader,
                            hr_bytes *value) {
    hr_json_reader *readers = hr_call_json_readers(call);
    if (readers == NULL) {
        return HR_NO_MEMORY;
    }
    *reader = &readers[argument];
    return hr_json_check(*reader, HR_ARGUMENT(call, hr_bytes, argument, row), value) == HR_OK
               ? HR_OK
               : hr_call_json_status(call, row, *reader);
}

static hr_status keep(const hr_call *call, const hr_json_reader *reader, hr_bytes text,
                      hr_bytes *out) {
    HR_TRY(reader->status);
    *out = (hr_bytes){hr_arena_copy_text(call->arena, text.data, text.size, call->err), text.size};
    return out->data != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_call_keep_json_string(const hr_call *call, hr_json_reader *reader,
                                   hr_json_string string, hr_bytes *out) {
    *out = hr_json_in_source(reader, string.inside);
    return string.has_escapes ? keep(call, reader, hr_json_string_text(reader, string), out)
                              : HR_OK;
}

hr_status hr_call_keep_json(const hr_call *call, hr_json_reader *reader, hr_bytes value,
                            bool unquotes, hr_bytes *out) {
    HR_TRY(reader->status);
    if (unquotes && value.data[0] == '"') {
        return hr_call_keep_json_string(call, reader, hr_json_string_of(value), out);
    }
    hr_json_write(reader, value.data, call->text);
    HR_TRY(hr_buffer_check(call->text, call->err));
    const hr_bytes text = {call->text->data, call->text->size};
    call->text->size = 0;
    *out = hr_json_in_source(reader, value);
    const bool is_as_written = hr_bytes_equal(text, value);
    return is_as_written ? HR_OK : keep(call, reader, text, out);
}
