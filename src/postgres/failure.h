// failure.h: an error with its SQLSTATE.
#pragma once

#include "memory/buffer.h"

typedef struct {
    hr_error error;
    const char *sqlstate; // NULL for the one that fits the engine's error.
} hr_pg_failure;

#define HR_PG_PROTOCOL_VIOLATION "08P01"

// For a fault that the protocol finds, and not the engine. Yields a status that is not HR_OK.
#define hr_pg_fail(failure, state, ...)                                                            \
    ((failure)->sqlstate = (state), hr_fail(&(failure)->error, HR_INVALID_ARGUMENT, __VA_ARGS__))

// The characters in the first `size` bytes of `text`. Clients count positions in those.
int32_t hr_pg_count_characters(const char *text, size_t size);

// Appends an ErrorResponse, of the severity ERROR or FATAL; or a NoticeResponse, of WARNING. By now
// the error's position must count characters, from 0.
void hr_pg_put_failure(hr_buffer *out, const char *severity, const hr_pg_failure *failure);
