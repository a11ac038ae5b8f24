#include "ingest/commit/run_reader.h"

#include "ingest/commit/reading.h"
#include "io/posix.h"

static void pass_note(void *intake, const char *message) {
    hr_intake_note(intake, "%s", message);
}

static hr_status open_text(hr_run_reader *r, hr_feed **out, hr_error *err) {
    hr_intake *intake = r->intake;
    hr_raw_input *raw = HR_NEW(r->arena, hr_raw_input, r->count, err);
    hr_raw_options *options = HR_NEW(r->arena, hr_raw_options, 1, err);
    if (raw == NULL || options == NULL) {
        return HR_NO_MEMORY;
    }
    *options = intake->options->text;
    if (r->inputs[0]->is_body && r->inputs[0]->format != HR_RAW_ANY_FORMAT) {
        options->format = r->inputs[0]->format;
    }
    for (uint32_t i = 0; i < r->count; i++) {
        hr_input *input = r->inputs[i];
        raw[i] =
            (hr_raw_input){.name = input->name,
                           .descriptor = input->descriptor,
                           .head = {input->head, input->taken_size},
                           .size_bytes = input->print.size_bytes,
                           .tap = input->is_file || input->has_run_id ? hr_fingerprint_tap : NULL,
                           .tap_context = &input->print,
                           .tally = &input->tally};
    }
    if (intake->rejects.descriptor >= 0) {
        HR_TRY(hr_open_scratch(intake->store.temp_dir, &r->rejects_descriptor, err));
    }
    const hr_raw_request request = {
        .inputs = raw,
        .input_count = r->count,
        .options = options,
        .time_column = intake->rules.time,
        .table = intake->shape.has_files ? &intake->shape.schema : NULL,
        // Not for a body by itself, which must show whether it has the time column.
        .may_start_from_table = r->inputs[0]->is_body && r->count > 1,
        .rejects_descriptor = r->rejects_descriptor,
        .cannot_reject = r->inputs[0]->is_body,
        .has_shared_options = r->inputs[0]->is_body,
        .memory = intake->memory,
        .share_bytes = hr_memory_limit(intake->memory) / 4,
        .workers = intake->store.workers,
        .temporary = {intake->store.temp_dir, intake->store.temp_limit_bytes,
                      intake->store.temp_used_bytes},
        .counts = &intake->counts.text,
        .check = hr_intake_check,
        .note = pass_note,
        .context = intake,
    };
    return hr_raw_open(&request, out, err);
}

// A query reads out of order, so a pipe is copied first.
static hr_status find_arrow_path(hr_run_reader *r, const char **out, hr_error *err) {
    hr_input *input = r->inputs[0];
    HR_TRY(hr_input_spool(r->intake, input, err));
    *out = input->is_file ? input->name : hr_descriptor_path(input->descriptor, r->arena, err);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// They are read as the files of one table.
static hr_status open_arrow_bodies(hr_run_reader *r, hr_feed **out, hr_error *err) {
    static const hr_table_settings no_columns = {0};
    const char **paths = HR_NEW(r->arena, const char *, r->count, err);
    for (uint32_t i = 0; i < r->count && paths != NULL; i++) {
        const hr_input *input = r->inputs[i];
        r->arrow_path = paths[i] = hr_descriptor_path(
            input->has_copy ? input->copy.descriptor : input->descriptor, r->arena, err);
        paths = paths[i] != NULL ? paths : NULL;
    }
    hr_file_set files;
    hr_provider *rows;
    HR_TRY(paths != NULL
               ? hr_file_set_make(r->intake, paths, r->count, &no_columns, r->arena, &files, err)
               : HR_NO_MEMORY);
    HR_TRY(hr_file_set_open(&files, NULL, err));
    for (uint32_t i = 0; i < r->count; i++) {
        r->inputs[i]->tally.rows = hr_file_set_rows(&files, i);
    }
    HR_TRY(hr_file_set_choose(&files, NULL, r->arena, &rows, err));
    return hr_scan_feed_open(r->intake, rows, r->arena, out, err);
}

hr_status hr_run_reader_open(hr_run_reader *r, hr_feed **out, hr_error *err) {
    const hr_intake_options *options = r->intake->options;
    const hr_input *first = r->inputs[0];
    if (first->is_text) {
        return open_text(r, out, err);
    }
    if (first->is_body) {
        return open_arrow_bodies(r, out, err);
    }
    if (options->text_settings != 0) {
        hr_intake_note(r->intake, "%s is not text, so the options for text do not apply to it",
                       first->name);
    }
    if (first->descriptor >= 0) {
        HR_TRY(find_arrow_path(r, &r->arrow_path, err));
    }
    return options->open_feed(options->context, r->arrow_path, r->intake->memory, out, err);
}

void hr_run_reader_restore_name(const hr_run_reader *r, const char *name, hr_error *err) {
    const size_t size = r->arrow_path != NULL ? strlen(r->arrow_path) : 0;
    if (size > 0 && strncmp(err->message, r->arrow_path, size) == 0 && err->message[size] == ':') {
        const char *rest = err->message + size + strspn(err->message + size, ": ");
        memmove(err->message, rest, strlen(rest) + 1);
        hr_error_prefix(err, "%s", name);
    }
}
