// events_support.h: a file of sample events, for the tests that need some table to read.
#pragma once

#include "engine_support.h"

#include <stdio.h>

#include "tools/generate.h"

static inline hr_status write_to_file(void *file, const void *data, size_t size, hr_error *err) {
    return fwrite(data, 1, size, file) == size ? HR_OK : hr_fail(err, HR_IO, "cannot write");
}

// Closes `file`.
static inline void write_events(FILE *file, uint64_t rows, int32_t day, uint32_t part) {
    hr_error err;
    assert_non_null(file);
    assert_ok(hr_generate_events(rows, day, part, write_to_file, file, &err));
    assert_int_equal(fclose(file), 0);
}
