#include "server/formats.h"

#include <stdlib.h>
#include <string.h>

// The default comes first, and so does the usual media type of each name.
static const server_format formats[] = {
    {"json", "application/json", HR_FORMAT_JSON},
    {"jsonl", "application/x-ndjson", HR_FORMAT_JSONL},
    {"jsonl", "application/jsonl", HR_FORMAT_JSONL},
    {"csv", "text/csv; charset=utf-8", HR_FORMAT_CSV},
    {"table", "text/plain; charset=utf-8", HR_FORMAT_TABLE},
    {"arrow", "application/vnd.apache.arrow.stream", HR_FORMAT_ARROW_STREAM},
};

#define FORMAT_COUNT (sizeof formats / sizeof *formats)

const server_format *server_format_named(const char *name) {
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (strcasecmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

// `range` starts with a media type.
static const server_format *format_of(const char *range) {
    const size_t size = strcspn(range, ",; \t");
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        const char *type = formats[i].content_type;
        if (strcspn(type, ";") == size && strncasecmp(type, range, size) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

static double weight_of(const char *range) {
    for (range += strcspn(range, ",;"); *range == ';'; range += strcspn(range, ",;")) {
        range += 1 + strspn(range + 1, " \t");
        if (strncasecmp(range, "q=", 2) == 0) {
            return strtod(range + 2, NULL);
        }
    }
    return 1;
}

const server_format *server_format_accepted(const char *accept) {
    const server_format *best = &formats[0];
    double best_weight = 0;
    for (const char *range = accept; range != NULL; range = strchr(range, ',')) {
        range += strspn(range, ", \t");
        const server_format *format = format_of(range);
        if (format != NULL && weight_of(range) > best_weight) {
            best = format;
            best_weight = weight_of(range);
        }
    }
    return best;
}
