#include "ingest/commit/run.h"

#include <string.h>

#include "ingest/commit/folder_columns.h"
#include "ingest/commit/joinable.h"
#include "ingest/commit/recognise.h"
#include "ingest/commit/run_reader.h"
#include "ingest/commit/unique.h"
#include "io/posix.h"
#include "io/walk.h"

typedef struct {
    hr_intake *intake;
    hr_input *const *inputs;
    uint32_t count;
    const char *name; // For messages.
    bool shares_memory;
    hr_arena arena;
    hr_run_reader reader;
    hr_table_settings rules; // By which the rows were written.
    hr_staged held;          // All the rows, if there is a unique key.
    uint64_t repeats_digest;
    hr_staged staged;
    hr_entry *entries;
    size_t entry_count;
    hr_buffer retired; // Of pointers to paths.
} run;

// ---- Staging ----

// A body's fate must not depend on its company. But others would make up for a time column that it
// lacks, and would bring into the table the columns of a header that has no rows.
static hr_status check_company(const run *r, const hr_staged *written, hr_error *err) {
    bool is_in_doubt = written->has_null_day;
    for (uint32_t i = 0; i < r->count; i++) {
        is_in_doubt |= r->inputs[i]->tally.rows == 0;
    }
    return is_in_doubt && r->inputs[0]->is_body && r->count > 1
               ? hr_fail(err, HR_INVALID_VALUE, "these bodies must be taken one by one")
               : HR_OK;
}

static hr_status stage(run *r, hr_error *err) {
    hr_input *first = r->inputs[0];
    const hr_staging how = {.name = r->name,
                            .rules = &r->rules,
                            .skipped_rows = first->earlier.rows,
                            .holds = r->rules.unique != NULL};
    hr_staged *written = how.holds ? &r->held : &r->staged;
    hr_feed *feed;
    hr_status status = hr_run_reader_open(&r->reader, &feed, err);
    if (status == HR_OK) {
        status = hr_folder_columns_add(r->intake, r->inputs, r->count, &r->arena, &feed, err);
    }
    if (status == HR_OK) {
        status = hr_joinable_open(r->intake, r->name, feed, &feed, err);
    }
    if (status == HR_OK) {
        status = hr_stage_feed(r->intake, feed, &how, written, err);
        feed->close(feed);
    }
    if (status != HR_OK) {
        hr_run_reader_restore_name(&r->reader, r->name, err);
    }
    HR_TRY(status);
    HR_TRY(check_company(r, written, err));
    if (written->file_count == 0) {
        HR_TRY(hr_intake_check_rules(r->intake, written->schema, &r->arena, err));
    }
    if (!first->is_text && !first->is_body) {
        first->tally.rows = written->feed_rows;
    }
    return how.holds
               ? hr_stage_unique(r->intake, &r->held, r->name, &r->repeats_digest, &r->staged, err)
               : HR_OK;
}

// ---- Committing ----

static hr_status describe_inputs(run *r, hr_error *err) {
    r->entries = HR_NEW(&r->arena, hr_entry, (size_t)r->count * (1 + HR_LIKENESS_ENTRIES_MAX), err);
    if (r->entries == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < r->count; i++) {
        hr_entry *entry = &r->entries[r->entry_count];
        const bool is_unnamed = !r->inputs[i]->is_file && !r->inputs[i]->has_run_id;
        if (is_unnamed && i > 0) {
            continue; // The first entry is enough to show that the commit was made.
        }
        HR_TRY(hr_input_describe(r->intake, r->inputs[i], entry, err));
        entry->run = r->intake->ledger.run;
        entry->index = i;
        if (is_unnamed) { // Or they would all crowd into one shard.
            entry->head = XXH3_64bits(entry->run.text, HR_RUN_CHARS);
        }
        entry->file_count = r->count == 1 ? (uint32_t)r->staged.file_count : HR_SHARED_FILES;
        r->entry_count += 1 + hr_likeness_describe(&r->inputs[i]->likeness, entry, entry + 1);
        HR_TRY(hr_input_spend(r->intake, entry, err));
    }
    return HR_OK;
}

static hr_status note_replaced(void *context, const hr_listed_file *file, hr_error *err) {
    run *r = context;
    hr_run maker;
    if (!hr_run_of_file(file->name, &maker) || !hr_run_equal(&maker, &r->inputs[0]->earlier.run) ||
        hr_is_hidden_name(file->name)) {
        return HR_OK;
    }
    const char *path = hr_arena_copy_text(&r->arena, file->name, strlen(file->name), err);
    if (path == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer_append(&r->retired, &path, sizeof path);
    return hr_buffer_check(&r->retired, err);
}

static hr_status find_replaced(run *r, hr_error *err) {
    const hr_entry *earlier = &r->inputs[0]->earlier;
    const hr_location place = hr_destination_place(r->intake->destination);
    HR_TRY(hr_location_list(&place, "", note_replaced, r, err));
    return r->retired.size / sizeof(const char *) == earlier->file_count
               ? HR_OK
               : hr_fail(err, HR_BUSY,
                         "%s was cut short when it was taken in at %s, but the files of that "
                         "commit have since been compacted or deleted from %s, so they cannot be "
                         "replaced; put its new rows in a file of their own",
                         r->name, hr_run_time(&earlier->run).text, place.name);
}

static hr_status keep_rejects(run *r, hr_error *err) {
    uint64_t offset = 0;
    for (uint32_t i = 0; i < r->count && r->reader.rejects_descriptor >= 0; i++) {
        const uint64_t old_count = r->inputs[i]->earlier.rejected_rows;
        HR_TRY(hr_rejects_add(&r->intake->rejects, r->reader.rejects_descriptor, &offset, old_count,
                              r->inputs[i]->tally.rejected_rows - old_count, err));
    }
    return HR_OK;
}

// Whether the rows were written by the rules that the table has now, as far as that matters.
static hr_status check_rules(const run *r, hr_error *err) {
    const hr_intake *intake = r->intake;
    if (!hr_setting_equal(r->rules.unique, intake->rules.unique)) {
        return hr_fail(
            err, HR_BUSY,
            "the unique key of %s has just changed; nothing was added, so run this again",
            intake->destination->name);
    }
    const hr_schema *schema = r->rules.unique != NULL ? r->held.schema : r->staged.schema;
    if (hr_shape_check(&intake->shape, schema, r->rules.time != NULL, err) != HR_OK) {
        hr_error_prefix(err, "%s", r->name);
        return err->status;
    }
    return hr_joinable_recheck(intake, schema, hr_shape_tag(&r->rules.schema), err);
}

// The other commit may have brought some of the keys, or deleted rows that had them.
static hr_status sift_again(run *r, hr_error *err) {
    uint64_t digest;
    HR_TRY(hr_stage_unique(r->intake, &r->held, r->name, &digest, NULL, err));
    if (digest == r->repeats_digest) {
        return HR_OK;
    }
    // The files that are given up stay staged until the run is cleared.
    r->staged.files.size = r->staged.file_count = 0;
    r->staged.size_bytes = r->staged.rows = 0;
    HR_TRY(hr_stage_unique(r->intake, &r->held, r->name, &r->repeats_digest, &r->staged, err));
    for (size_t i = 0; i < r->entry_count && r->count == 1; i++) {
        r->entries[i].file_count = (uint32_t)r->staged.file_count;
    }
    return HR_OK;
}

// After another run's commit: whether what was staged must be given up.
static hr_status is_outdated(run *r, bool *out, hr_error *err) {
    hr_intake *intake = r->intake;
    HR_TRY(hr_ledger_is_fenced(&intake->ledger, out, err));
    for (uint32_t i = 0; i < r->count && !*out; i++) {
        HR_TRY(hr_input_is_overtaken(intake, r->inputs[i], out, err));
    }
    HR_TRY(*out ? HR_OK : hr_intake_refresh_rules(intake, err));
    if (*out || r->staged.file_count + r->held.file_count == 0) {
        return HR_OK;
    }
    HR_TRY(check_rules(r, err));
    return r->held.file_count > 0 ? sift_again(r, err) : HR_OK;
}

static hr_status try_to_commit(run *r, bool *is_committed, hr_error *err) {
    hr_intake *intake = r->intake;
    hr_record record = {.entries = r->entries,
                        .entry_count = r->entry_count,
                        .retired = (const char *const *)r->retired.data,
                        .retired_count = r->retired.size / sizeof(const char *),
                        .files = (const hr_pending_file *)r->staged.files.data,
                        .file_count = r->staged.file_count};
    hr_table_settings settings = intake->rules;
    if (record.file_count > 0) {
        settings.is_untidy |= !hr_setting_equal(settings.sort, r->rules.sort);
        settings.days_follow_time &= hr_setting_equal(settings.time, r->rules.time);
        HR_TRY(
            hr_schema_widen(&settings.schema, &r->staged.stored, &r->arena, &settings.schema, err));
    }
    HR_TRY(hr_intake_remember(intake, &settings, &r->arena, &record, err));
    return hr_ledger_commit(&intake->ledger, record, is_committed, err);
}

static hr_status commit(run *r, bool *is_committed, hr_error *err) {
    bool gives_up = false;
    while (!*is_committed && !gives_up) {
        HR_TRY(try_to_commit(r, is_committed, err));
        if (!*is_committed) {
            HR_TRY(is_outdated(r, &gives_up, err));
        }
    }
    return HR_OK;
}

// Runs with one subject are nearly sure to bring the same rows. 0 is for none.
static uint64_t subject_of(const hr_input *first) {
    const hr_fingerprint *print = &first->print;
    return first->is_file ? print->heads[print->head_count - 1] ^ print->size_bytes
                          : first->run_id.low;
}

static hr_status carry_out(run *r, bool *is_committed, hr_error *err) {
    hr_ledger *ledger = &r->intake->ledger;
    r->name = r->count == 1 ? r->inputs[0]->name
                            : hr_arena_printf(&r->arena, err, "%s to %s", r->inputs[0]->name,
                                              r->inputs[r->count - 1]->name);
    if (r->name == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(r->inputs[0]->replaces ? find_replaced(r, err) : HR_OK);
    HR_TRY(hr_intake_refresh_rules(r->intake, err));
    HR_TRY(hr_table_settings_copy(&r->intake->rules, &r->arena, &r->rules, err));
    hr_intake_share_memory(r->intake, r->shares_memory || r->rules.unique != NULL);
    HR_TRY(hr_ledger_begin(ledger, subject_of(r->inputs[0]), err));
    const hr_status status = stage(r, err);
    if (status != HR_OK) {
        bool is_fenced = false; // Its uploads were then aborted under it.
        hr_error ignored;
        return status == HR_IO && hr_ledger_is_fenced(ledger, &is_fenced, &ignored) == HR_OK &&
                       is_fenced
                   ? hr_ledger_refresh(ledger, err)
                   : status;
    }
    HR_TRY(describe_inputs(r, err));
    HR_TRY(keep_rejects(r, err));
    return commit(r, is_committed, err);
}

// That is why the files to retire were gone, and the input is then to be recognised anew.
static bool was_replaced_by_another(run *r) {
    bool is_overtaken = false;
    hr_error ignored;
    return !r->intake->ledger.may_have_committed &&
           hr_ledger_refresh(&r->intake->ledger, &ignored) == HR_OK &&
           hr_input_is_overtaken(r->intake, r->inputs[0], &is_overtaken, &ignored) == HR_OK &&
           is_overtaken;
}

// The user must know whether it is safe to bring the rows again.
static void explain_late_failure(const run *r, bool is_committed, hr_error *err) {
    hr_error_prefix(err,
                    r->inputs[0]->is_file || r->inputs[0]->has_run_id
                        ? "the rows %s committed, but not all are in place; run the same command "
                          "again to finish"
                        : "the rows %s committed, but not all are in place; any further ingest "
                          "finishes that, and with no --run-id would not recognise them",
                    is_committed ? "are" : "may be");
}

hr_status hr_run_inputs(hr_intake *intake, hr_input *const *inputs, uint32_t count,
                        bool shares_memory, bool *is_committed, hr_error *err) {
    run r = {.intake = intake,
             .inputs = inputs,
             .count = count,
             .arena = hr_arena_make(intake->memory),
             .retired = hr_buffer_make(intake->memory)};
    r.reader = (hr_run_reader){intake, inputs, count, &r.arena, .rejects_descriptor = -1};
    r.held = hr_staged_make(&r.arena);
    r.staged = hr_staged_make(&r.arena);
    r.shares_memory = shares_memory;
    *is_committed = false;
    if (inputs[0]->replaces) {
        // Those rows have no say in the table's types, since a torn row may have set them.
        intake->destination->replaced = inputs[0]->earlier.run;
    }
    hr_status status = carry_out(&r, is_committed, err);
    if (inputs[0]->replaces) {
        intake->destination->replaced = (hr_run){0};
        status = status == HR_BUSY && was_replaced_by_another(&r) ? HR_OK : status;
    }
    intake->has_failed_late = status != HR_OK && intake->ledger.may_have_committed;
    if (intake->has_failed_late) {
        explain_late_failure(&r, *is_committed, err);
    }
    hr_ledger_end(&intake->ledger);
    if (status == HR_OK && *is_committed) {
        hr_count(&intake->counts.repeated_rows,
                 r.held.file_count > 0 ? r.held.rows - r.staged.rows : 0);
        hr_count(&intake->counts.files, r.staged.file_count);
        hr_count(&intake->counts.written_bytes, r.staged.size_bytes);
    }
    intake->counts.uncommitted_rows = 0;
    intake->counts.text.read_bytes = 0;
    hr_close(&r.reader.rejects_descriptor);
    hr_buffer_release(&r.retired);
    hr_buffer_release(&r.held.files);
    hr_buffer_release(&r.staged.files);
    hr_arena_release(&r.arena);
    return status;
}
