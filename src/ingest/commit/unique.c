#include "ingest/commit/unique.h"

#include <string.h>
#include <xxhash.h>

#include "ingest/commit/repeats.h"

typedef struct {
    hr_intake *intake;
    const hr_staged *held;
    const char *name;
    hr_table_settings joint; // With the columns of both the table and the new rows.
    uint64_t *digest;
    hr_staged *out;
    hr_schema stored; // Joins those of the staged files.
} sifter;

// Leaves *out NULL if the folder has no rows that count.
static hr_status find_known(sifter *self, const char *folder, hr_arena *arena, hr_provider **out,
                            hr_error *err) {
    hr_file_set files;
    *out = NULL;
    HR_TRY(hr_file_set_list(self->intake, NULL, folder, &self->joint, arena, &files, err));
    bool *excluded = HR_NEW(arena, bool, files.listing.count, err);
    if (excluded == NULL) {
        return HR_NO_MEMORY;
    }
    bool has_any = false;
    for (uint32_t i = 0; i < files.listing.count; i++) {
        hr_run run;
        excluded[i] = hr_run_of_file(files.listing.paths[i], &run) &&
                      hr_run_equal(&run, &self->intake->destination->replaced);
        has_any |= !excluded[i];
    }
    return has_any ? hr_file_set_choose(&files, excluded, arena, out, err) : HR_OK;
}

static hr_status provide(sifter *self, const hr_buffer *paths, const hr_table_settings *settings,
                         hr_arena *arena, hr_provider **out, hr_error *err) {
    hr_file_set files;
    HR_TRY(hr_file_set_make(self->intake, (const char *const *)paths->data,
                            (uint32_t)(paths->size / sizeof(const char *)), settings, arena, &files,
                            err));
    return hr_file_set_choose(&files, NULL, arena, out, err);
}

static hr_status sift_folder(sifter *self, const char *folder, const hr_buffer *paths,
                             uint64_t row_count, hr_arena *arena, hr_error *err) {
    hr_intake *intake = self->intake;
    hr_provider *fresh;
    hr_provider *known;
    hr_repeats repeats;
    HR_TRY(provide(self, paths, &self->joint, arena, &fresh, err));
    HR_TRY(find_known(self, folder, arena, &known, err));
    HR_TRY(hr_repeats_find(intake, &self->joint, fresh, row_count, known, arena, &repeats, err));
    *self->digest = XXH3_64bits_withSeed(repeats.bits, hr_bits_size(row_count), *self->digest);
    if (self->out == NULL || repeats.count == row_count) {
        return HR_OK;
    }
    hr_feed *feed;
    HR_TRY(provide(self, paths, NULL, arena, &fresh, err));
    HR_TRY(hr_scan_feed_open(intake, fresh, arena, &feed, err));
    HR_TRY(hr_repeats_leave_out(&repeats, arena, &feed, err));
    hr_table_settings rules = intake->rules;
    rules.schema = self->joint.schema;
    const hr_staging how = {.name = self->name, .rules = &rules, .folder = folder};
    const hr_status status = hr_stage_feed(intake, feed, &how, self->out, err);
    feed->close(feed);
    HR_TRY(status);
    return hr_schema_widen(&self->stored, &self->out->stored, self->out->arena, &self->stored, err);
}

// Each folder is taken up at its first file.
static hr_status sift_from(sifter *self, size_t first, hr_buffer *paths, hr_arena *arena,
                           hr_error *err) {
    const hr_held_file *files = (const hr_held_file *)self->held->files.data;
    uint64_t row_count = 0;
    paths->size = 0;
    for (size_t i = 0; i < self->held->file_count; i++) {
        if (strcmp(files[i].folder, files[first].folder) != 0) {
            continue;
        }
        if (i < first) {
            return HR_OK;
        }
        hr_buffer_append(paths, &files[i].path, sizeof files[i].path);
        row_count += files[i].row_count;
    }
    HR_TRY(hr_buffer_check(paths, err));
    return sift_folder(self, files[first].folder, paths, row_count, arena, err);
}

hr_status hr_stage_unique(hr_intake *intake, const hr_staged *held, const char *name,
                          uint64_t *digest, hr_staged *out, hr_error *err) {
    sifter self = {intake, held, name, intake->rules, digest, out, {0}};
    *digest = 0;
    HR_TRY(hr_schema_widen(&intake->shape.schema, &held->stored, held->arena, &self.joint.schema,
                           err));
    if (hr_repeats_check_widening(&self.joint, &intake->shape.schema, held->arena, err) != HR_OK ||
        hr_repeats_check_widening(&self.joint, &held->stored, held->arena, err) != HR_OK) {
        hr_error_prefix(err, "%s", name);
        return err->status;
    }
    hr_buffer paths = hr_buffer_make(intake->memory);
    hr_arena arena = hr_arena_make(intake->memory);
    hr_status status = HR_OK;
    for (size_t i = 0; i < held->file_count && status == HR_OK; i++) {
        status = sift_from(&self, i, &paths, &arena, err);
        hr_arena_release(&arena);
    }
    hr_buffer_release(&paths);
    if (out != NULL) {
        out->stored = self.stored;
    }
    return status;
}
