#include "ingest/commit/staging.h"

#include <string.h>

#include "ingest/write/days.h"

typedef struct draft {
    hr_draft file;
    hr_destination *destination;
    const char *folder;
    struct draft *next;
} draft;

// Stands between the feed and the writer, and between the writer and the destination.
typedef struct {
    hr_feed feed;
    hr_feed *source;
    const hr_staging *how;
    uint64_t seen_rows;
    hr_chunk rest; // Of the chunk in which skipping ends.

    hr_intake *intake;
    hr_arena *arena;
    draft *drafts;
    hr_staged *out;
} stager;

// ---- The feed ----

static hr_status keep_end(stager *s, const hr_chunk *chunk, uint32_t length, hr_error *err) {
    hr_vector *columns = HR_NEW(s->arena, hr_vector, chunk->column_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        HR_TRY(hr_vector_slice(&chunk->columns[i], chunk->rows.count - length, length, s->arena,
                               &columns[i], err));
    }
    s->rest = (hr_chunk){columns, chunk->column_count, length, hr_rows_all(length)};
    return HR_OK;
}

static hr_status next(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    stager *s = HR_CONTAINER_OF(feed, stager, feed);
    do {
        HR_TRY(hr_activity_check(s->intake->activity, err));
        HR_TRY(s->source->next(s->source, chunk, err));
        if (*chunk == NULL) {
            return HR_OK;
        }
        s->seen_rows += (*chunk)->rows.count;
    } while (s->seen_rows <= s->how->skipped_rows);
    const uint64_t new_rows = s->seen_rows - s->how->skipped_rows;
    s->intake->counts.uncommitted_rows = new_rows;
    if (new_rows < (*chunk)->rows.count) {
        HR_TRY(keep_end(s, *chunk, (uint32_t)new_rows, err));
        *chunk = &s->rest;
    }
    return HR_OK;
}

// ---- The writer's target ----

static hr_status create(void *context, const char *folder, hr_write_file *out, hr_error *err) {
    stager *s = context;
    hr_destination *to = s->intake->destination;
    draft *made = HR_NEW(s->arena, draft, 1, err);
    folder = s->how->folder != NULL ? s->how->folder : folder;
    const char *copy = hr_arena_copy_text(s->arena, folder, strlen(folder), err);
    if (made == NULL || copy == NULL) {
        return HR_NO_MEMORY;
    }
    *made = (draft){.file = {.run = &s->intake->ledger.run,
                             .number = s->intake->ledger.draft_count++,
                             .descriptor = -1},
                    .destination = to,
                    .folder = copy,
                    .next = s->drafts};
    s->drafts = made;
    HR_TRY(to->methods->create(to, &made->file, s->arena, err));
    *out = (hr_write_file){.descriptor = made->file.descriptor,
                           .path = made->file.local_path,
                           .name = made->file.name,
                           .handle = made};
    return HR_OK;
}

static hr_status finish(void *context, const hr_write_file *file, hr_error *err) {
    hr_destination *to = ((stager *)context)->intake->destination;
    return to->methods->finish(to, &((draft *)file->handle)->file, err);
}

static void discard(void *context, const hr_write_file *file) {
    hr_destination *to = ((stager *)context)->intake->destination;
    to->methods->drop(to, &((draft *)file->handle)->file);
}

static hr_status describe(void *context, const hr_schema *schema, hr_error *err) {
    stager *s = context;
    return hr_schema_as_stored(schema, s->arena, &s->out->stored, err);
}

static void drop_held(void *context) {
    draft *held = context;
    held->destination->methods->drop(held->destination, &held->file);
}

// The arena takes the draft over.
static hr_status hold(stager *s, draft *kept, uint64_t row_count, hr_error *err) {
    draft *held = HR_NEW(s->arena, draft, 1, err);
    if (held == NULL) {
        return HR_NO_MEMORY;
    }
    *held = *kept;
    kept->file = (hr_draft){.descriptor = -1};
    const hr_held_file file = {held->folder, held->file.local_path, row_count};
    hr_buffer_append(&s->out->files, &file, sizeof file);
    return hr_arena_defer(s->arena, drop_held, held, err);
}

static hr_status stage(stager *s, draft *kept, uint64_t size_bytes, hr_error *err) {
    hr_destination *to = kept->destination;
    hr_pending_file pending = {
        .path = hr_shape_file_path(kept->folder, kept->file.run, s->out->file_count,
                                   hr_shape_tag(&s->out->stored), s->arena, err)};
    if (pending.path == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(to->methods->stage(to, &kept->file, size_bytes, s->arena, &pending, err));
    hr_buffer_append(&s->out->files, &pending, sizeof pending);
    return HR_OK;
}

static hr_status keep(void *context, const hr_write_file *file, uint64_t row_count,
                      uint64_t size_bytes, hr_error *err) {
    stager *s = context;
    HR_TRY(hr_activity_check(s->intake->activity, err));
    HR_TRY(s->how->holds ? hold(s, file->handle, row_count, err)
                         : stage(s, file->handle, size_bytes, err));
    s->out->has_null_day |=
        strcmp(((draft *)file->handle)->folder, hr_day_folder(HR_NULL_DAY).text) == 0;
    s->out->file_count++;
    s->out->size_bytes += size_bytes;
    s->out->rows += row_count;
    return hr_buffer_check(&s->out->files, err);
}

// ---- Writing ----

static hr_status write_once(stager *s, hr_error *err) {
    hr_intake *intake = s->intake;
    const hr_staging *how = s->how;
    const hr_schema *schema = s->source->schema;
    s->feed = (hr_feed){.schema = schema, .next = next};
    s->seen_rows = 0;
    if (schema->field_count == 0) { // Text without a good row, which may yet have bad ones.
        const hr_chunk *chunk;
        HR_TRY(next(&s->feed, &chunk, err));
        return chunk == NULL ? HR_OK : hr_fail(err, HR_UNSUPPORTED, "%s has no columns", how->name);
    }
    const bool is_new = how->folder == NULL;
    if (is_new && hr_shape_check(&intake->shape, schema, how->rules->time != NULL, err) != HR_OK) {
        hr_error_prefix(err, "%s", how->name);
        return err->status;
    }
    hr_write_sort_key *keys;
    uint32_t key_count;
    HR_TRY(hr_rules_find_order(how->rules, is_new && intake->options->rules.sort != NULL, schema,
                               s->arena, &keys, &key_count, err));
    const hr_write_options writing = {
        .store = &intake->store,
        .memory = intake->memory,
        .activity = intake->activity,
        .target = {create, finish, discard, keep, s, describe},
        .time_column = is_new ? how->rules->time : NULL,
        .sort_keys = keys,
        .sort_key_count = how->holds ? 0 : key_count,
        .file_bytes_max = how->holds ? 0 : intake->options->file_bytes_max,
        .table = &how->rules->schema,
        .drops_unused = !is_new, // Or the values of deleted rows would stay.
    };
    const hr_status status = hr_write_feed(&writing, &s->feed, err);
    hr_destination *to = intake->destination;
    for (; s->drafts != NULL; s->drafts = s->drafts->next) {
        to->methods->drop(to, &s->drafts->file);
    }
    return status;
}

hr_status hr_stage_feed(hr_intake *intake, hr_feed *feed, const hr_staging *how, hr_staged *out,
                        hr_error *err) {
    stager s = {.source = feed, .how = how, .intake = intake, .arena = out->arena, .out = out};
    out->stored = (hr_schema){0};
    hr_status status;
    while ((status = write_once(&s, err)) != HR_OK && feed->outgrew_schema) {
        HR_TRY(feed->rewind(feed, err));
    }
    HR_TRY(status);
    out->feed_rows = s.seen_rows;
    out->schema = hr_schema_copy(out->arena, feed->schema, err);
    return out->schema != NULL ? HR_OK : HR_NO_MEMORY;
}
