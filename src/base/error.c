#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void hr_assert_failed(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "headrace: bug at %s:%d: %s\n", file, line, condition);
    abort();
}

// Writes "HEAD: TAIL". A head that is too long loses its end, since the tail holds the cause.
static void join_message(hr_error *err, const char *head, const char *tail) {
    const size_t tail_size = strnlen(tail, sizeof err->message - 3);
    const size_t head_size = strnlen(head, sizeof err->message - 3 - tail_size);
    memmove(err->message + head_size + 2, tail, tail_size);
    memcpy(err->message, head, head_size);
    err->message[head_size] = ':';
    err->message[head_size + 1] = ' ';
    err->message[head_size + 2 + tail_size] = '\0';
}

void hr_error_set(hr_error *err, hr_status status, int32_t position, const char *format, ...) {
    err->status = status;
    err->position = position;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
}

void hr_error_set_errno(hr_error *err, int code, const char *format, ...) {
    char head[sizeof err->message];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(head, sizeof head, format, values);
    va_end(values);
    char cause[128];
    err->status = HR_IO;
    err->position = -1;
    join_message(err, head, strerror_r(code, cause, sizeof cause));
}

void hr_error_prefix(hr_error *err, const char *format, ...) {
    char head[sizeof err->message];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(head, sizeof head, format, values);
    va_end(values);
    join_message(err, head, err->message);
}
