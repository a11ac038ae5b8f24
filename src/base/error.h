// error.h: the code that finds a fault words it; callers pass it up.
#pragma once

#include "base/base.h"

#define HR_TRY(call)                                                                               \
    do {                                                                                           \
        const hr_status tried_status = (call);                                                     \
        if (HR_UNLIKELY(tried_status != HR_OK)) {                                                  \
            return tried_status;                                                                   \
        }                                                                                          \
    } while (0)

// These fill `err` without allocating, and yield `status`. They are macros so that the compiler
// and the static analyser see that a failure is never HR_OK.
#define hr_fail(err, status, ...) (hr_error_set(err, status, -1, __VA_ARGS__), (status))
#define hr_fail_at(err, status, position, ...)                                                     \
    (hr_error_set(err, status, position, __VA_ARGS__), (status))
// Appends ": " and the text of the errno value `code`.
#define hr_fail_errno(err, code, ...) (hr_error_set_errno(err, code, __VA_ARGS__), HR_IO)

HR_PRINTF(4, 5)
void hr_error_set(hr_error *err, hr_status status, int32_t position, const char *format, ...);
HR_PRINTF(3, 4) void hr_error_set_errno(hr_error *err, int code, const char *format, ...);

// Puts context, such as a file's name, and ": " before the message.
HR_PRINTF(2, 3) void hr_error_prefix(hr_error *err, const char *format, ...);
