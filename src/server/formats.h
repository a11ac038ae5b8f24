// formats.h: the format in which a request wants its result.
#pragma once

#include "api/front_end.h"

typedef struct {
    const char *name;
    const char *content_type;
    hr_format format;
} server_format;

// NULL if there is none of that name.
const server_format *server_format_named(const char *name);

// The best for an Accept header, which may be NULL. JSON if the header names no other.
const server_format *server_format_accepted(const char *accept);
