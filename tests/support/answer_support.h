// answer_support.h: runs SQL on an engine, and compares the rows of its result as CSV.
#pragma once

#include "engine_support.h"

#include "api/engine.h"
#include "api/front_end.h"
#include "memory/buffer.h"

static inline hr_status append(void *text, const void *data, size_t size, hr_error *err) {
    hr_buffer_append(text, data, size);
    return hr_buffer_check(text, err);
}

static inline void assert_answer(hr_engine *engine, const char *sql, const char *expected) {
    hr_error err;
    hr_query *query = NULL;
    hr_buffer text = hr_buffer_make(engine->store.memory);
    assert_ok(hr_query_open(engine, sql, &query, &err));
    assert_ok(hr_query_write(query, HR_FORMAT_CSV, append, &text, &err));
    hr_query_close(query);
    hr_buffer_append_byte(&text, '\0');
    assert_string_equal(strchr(text.data, '\n') + 1, expected);
    hr_buffer_release(&text);
}
