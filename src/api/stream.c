// A query's result as an ArrowArrayStream.
#include "api/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "api/query.h"
#include "arrow/export.h"
#include "base/clock.h"

// Rows wait no longer than this for others to join them in a batch.
#define PATIENCE_NS (10 * HR_NS_PER_MS)

typedef struct {
    hr_query *query;
    const hr_schema *schema;
    const hr_chunk *chunk; // Being exported, from `position` on; or NULL.
    uint32_t position;
    hr_exporter *exporter; // From the first chunk to the end.
    uint64_t given_rows;
    bool is_behind; // The query was rewound, and has yet to catch up.
    bool ended;
    hr_error error; // A failure is final.
} result_stream;

static int to_errno(hr_status status) {
    switch (status) {
    case HR_OK:
        return 0;
    case HR_NO_MEMORY:
        return ENOMEM;
    case HR_CANCELLED:
        return ECANCELED;
    case HR_TIMED_OUT:
        return ETIMEDOUT;
    case HR_FORBIDDEN:
        return EACCES;
    case HR_BUSY:
        return EBUSY;
    case HR_IO:
        return EIO;
    default:
        return EINVAL;
    }
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    result_stream *self = stream->private_data;
    return to_errno(hr_export_schema(self->schema, out, &self->error));
}

static hr_status gather_rows(result_stream *self, hr_error *err) {
    const uint64_t deadline_ns = hr_clock_ns() + PATIENCE_NS;
    while (self->chunk != NULL) {
        HR_TRY(hr_exporter_append(self->exporter, self->chunk, &self->position, err));
        if (self->position < self->chunk->length || hr_exporter_is_full(self->exporter)) {
            break;
        }
        self->position = 0;
        HR_TRY(hr_query_next_by(self->query, deadline_ns, &self->chunk, err));
    }
    self->given_rows += hr_exporter_length(self->exporter);
    return HR_OK;
}

// Passes over the rows that were given before the query was rewound.
static hr_status catch_up(result_stream *self, hr_error *err) {
    hr_exporter_close(self->exporter);
    self->exporter = NULL;
    for (uint64_t left = self->given_rows; left > 0; left -= self->position) {
        HR_TRY(hr_query_next(self->query, &self->chunk, err));
        if (self->chunk == NULL) {
            return hr_fail(err, HR_IO, "a file changed during the query");
        }
        self->position = (uint32_t)HR_MIN(left, self->chunk->length);
    }
    return HR_OK;
}

// After entering the query: forgets the chunk if that is gone.
static hr_status resume(result_stream *self, hr_error *err) {
    HR_TRY(hr_query_check(self->query, err));
    if (hr_query_take_rewind(self->query)) {
        self->chunk = NULL;
        self->is_behind = true;
    }
    return HR_OK;
}

// Waits for rows, and exports them unless `out` is NULL.
static hr_status advance(result_stream *self, struct ArrowArray *out, bool *has_rows,
                         hr_error *err) {
    HR_TRY(resume(self, err));
    if (self->is_behind) {
        self->is_behind = false;
        HR_TRY(catch_up(self, err));
    }
    if (self->chunk == NULL || self->position == self->chunk->length) {
        self->position = 0;
        HR_TRY(hr_query_next(self->query, &self->chunk, err));
    }
    *has_rows = self->chunk != NULL;
    if (!*has_rows || out == NULL) {
        return HR_OK;
    }
    if (self->exporter == NULL) { // Only now is the query's share of memory settled.
        HR_TRY(hr_exporter_open(hr_query_memory(self->query), self->schema, &self->exporter, err));
    }
    HR_TRY(gather_rows(self, err));
    return hr_exporter_take(self->exporter, out, err);
}

static void stop(result_stream *self) {
    self->ended = true;
    hr_exporter_close(self->exporter);
    self->exporter = NULL;
    hr_query_stop(self->query);
}

static int read_next(result_stream *self, struct ArrowArray *out) {
    if (!self->ended) {
        bool has_rows = false;
        hr_error error;
        hr_query_enter(self->query);
        if (self->error.status == HR_OK && advance(self, out, &has_rows, &error) != HR_OK) {
            self->error = error;
        }
        if (!has_rows || self->error.status != HR_OK) {
            hr_query_keep_outcome(self->query, &self->error);
            stop(self);
        }
        hr_query_leave(self->query);
    }
    return to_errno(self->error.status);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    out->release = NULL;
    return read_next(stream->private_data, out);
}

int hr_stream_wait(struct ArrowArrayStream *stream, bool *has_ended) {
    result_stream *self = stream->private_data;
    const int code = read_next(self, NULL);
    *has_ended = self->ended;
    return code;
}

void hr_stream_visit(struct ArrowArrayStream *stream, hr_stream_visitor *visit, void *context) {
    result_stream *self = stream->private_data;
    hr_error error;
    hr_query_enter(self->query);
    hr_status status = resume(self, &error);
    while (status == HR_OK && self->chunk != NULL) {
        const bool wants_more = visit(context, self->schema, self->chunk, self->position);
        self->given_rows += self->chunk->length - self->position;
        self->chunk = NULL;
        self->position = 0;
        status =
            wants_more ? hr_query_next_by(self->query, hr_clock_ns(), &self->chunk, &error) : HR_OK;
    }
    if (status != HR_OK) {
        self->error = error;
    }
    hr_query_leave(self->query);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const result_stream *self = stream->private_data;
    return self->error.status != HR_OK ? self->error.message : NULL;
}

static void release(struct ArrowArrayStream *stream) {
    result_stream *self = stream->private_data;
    hr_query_enter(self->query);
    stop(self);
    hr_query_leave(self->query);
    hr_query_close(self->query);
    free(self);
    stream->release = NULL;
}

hr_status hr_query_stream(hr_query *query, struct ArrowArrayStream *out, hr_error *err) {
    out->release = NULL;
    result_stream *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    hr_query_enter(query);
    hr_status status = hr_query_start(query, &self->schema, err);
    if (status == HR_OK) {
        status = hr_query_set_aside(query, err);
    }
    hr_query_leave(query);
    if (status != HR_OK) {
        free(self);
        return status;
    }
    self->query = hr_query_retain(query);
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return HR_OK;
}
