#include "ingest/commit/settle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "io/retired.h"
#include "ledger/settings.h"

// A reader whose listing outlasts more commits than this must list again.
#define VERDICTS_KEPT 64
#define PRUNE_EVERY 32
#define SETTINGS_KEPT 3 // Readers of earlier commits may be about to read those that are replaced.

// ---- Staged files ----

typedef struct {
    const hr_run *runs;
    size_t count;
} run_list;

// An object store lists in order, so the file that says that a run is open goes first.
static hr_status unstage_names(hr_destination *to, const hr_buffer *names, void *context,
                               hr_error *err) {
    const run_list *list = context;
    HR_FOR_EACH_NAME(name, names) {
        hr_run run;
        if (hr_run_parse(name, &run) && hr_has_run(list->runs, list->count, &run)) {
            HR_TRY(to->methods->unstage(to, name, err));
        }
    }
    return HR_OK;
}

hr_status hr_clear_runs(hr_destination *to, const hr_run *runs, size_t count, hr_error *err) {
    return count == 0
               ? HR_OK
               : hr_with_names(to, HR_LEDGER_STAGED, unstage_names, &(run_list){runs, count}, err);
}

// ---- Retired files ----

// Each gets a note first, NUMBER.SECONDS/PATH.retired, by which it is found again.
static hr_status retire_files(hr_destination *to, uint64_t number, const hr_record *record,
                              hr_arena *arena, hr_error *err) {
    const char **notes = HR_NEW(arena, const char *, record->retired_count, err);
    if (notes == NULL) {
        return HR_NO_MEMORY;
    }
    const int64_t now_s = time(NULL);
    for (size_t i = 0; i < record->retired_count; i++) {
        notes[i] = hr_arena_printf(arena, err, "%s.%" PRId64 "/%s" HR_RETIRED_ENDING,
                                   hr_commit_name(number).text, now_s, record->retired[i]);
        if (notes[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    HR_TRY(to->methods->mark(to, HR_LEDGER_RETIRED, notes, record->retired_count, err));
    return to->methods->retire(to, record->retired, record->retired_count, err);
}

// ---- Deciding ----

// What is staged goes first, so that nobody brings a file into view after it has been removed.
static hr_status take_back(hr_destination *to, const hr_record *record, hr_error *err) {
    HR_TRY(hr_clear_runs(to, &record->run, 1, err));
    for (size_t i = 0; i < record->file_count; i++) {
        HR_TRY(hr_destination_remove(to, record->files[i].path, err));
    }
    return HR_OK;
}

// A file is missing for good, unless another run has decided the commit, and a later one has
// retired that file. So the log is read again before the commit is given up.
static hr_status judge_loss(hr_known *known, const hr_record *record, hr_verdict *verdict,
                            hr_arena *arena, hr_error *err) {
    const hr_location place = hr_destination_place(known->destination);
    hr_commit_log log;
    HR_TRY(hr_commit_log_read(&place, arena, &log, err));
    const hr_verdict *given = hr_commit_log_find(&log, verdict->number);
    if (given != NULL) {
        *verdict = *given;
        return HR_OK;
    }
    // Its verdict may be long gone; and version 1 gave none, but entered the inputs last.
    bool is_entered;
    HR_TRY(hr_known_reset(known, verdict->number, err));
    HR_TRY(hr_known_has_commit(known, record, &is_entered, err));
    verdict->kind = is_entered ? verdict->kind : HR_VERDICT_VOID;
    if (log.last >= verdict->number && record->entry_count == 0) {
        return hr_fail(err, HR_BUSY,
                       "%s: others have gone on so far that the fate of commit %" PRIu64
                       " cannot be told",
                       place.name, verdict->number);
    }
    return is_entered ? HR_OK : take_back(known->destination, record, err);
}

static hr_status decide(hr_known *known, const hr_record *record, hr_verdict *verdict,
                        hr_arena *arena, hr_error *err) {
    hr_destination *to = known->destination;
    bool is_lost = false;
    HR_TRY(to->methods->publish(to, record->files, record->file_count, &is_lost, err));
    HR_TRY(is_lost ? judge_loss(known, record, verdict, arena, err) : HR_OK);
    return hr_mark_one(to, HR_LEDGER_VERDICTS, hr_verdict_encode(verdict), err);
}

// ---- Tidying ----

static hr_status prune_verdicts(hr_destination *to, const hr_buffer *names, void *last,
                                hr_error *err) {
    HR_FOR_EACH_NAME(name, names) {
        hr_verdict old;
        if (hr_verdict_decode(name, &old) && old.number + VERDICTS_KEPT < *(uint64_t *)last) {
            const hr_ledger_path path =
                hr_ledger_path_of(HR_LEDGER_VERDICTS, hr_verdict_encode(&old));
            HR_TRY(hr_destination_remove(to, path.text, err));
        }
    }
    return HR_OK;
}

static hr_status prune_settings(hr_destination *to, const hr_buffer *names, void *last,
                                hr_error *err) {
    uint64_t oldest = *(uint64_t *)last;
    for (int kept = 1; kept < SETTINGS_KEPT; kept++) {
        oldest = oldest > 0 ? hr_commit_highest(names, oldest - 1) : 0;
    }
    HR_FOR_EACH_NAME(name, names) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, HR_LEDGER_SETTINGS "/%s", name);
        HR_TRY(hr_commit_number(name) < oldest ? hr_destination_remove(to, path, err) : HR_OK);
    }
    return HR_OK;
}

static hr_status take_effect(hr_known *known, uint64_t number, const hr_record *record,
                             hr_arena *arena, hr_error *err) {
    hr_destination *to = known->destination;
    HR_TRY(record->retired_count > 0 ? retire_files(to, number, record, arena, err) : HR_OK);
    HR_TRY(record->entry_count > 0 ? hr_known_add(known, record->entries, record->entry_count, err)
                                   : HR_OK);
    if (record->mark_count == 0) {
        return HR_OK;
    }
    HR_TRY(to->methods->mark(to, HR_LEDGER_FOLDER, record->marks, record->mark_count, err));
    return hr_with_names(to, HR_LEDGER_SETTINGS, prune_settings, &number, err);
}

static hr_status tidy(hr_known *known, const hr_record *record, const hr_verdict *verdict,
                      hr_arena *arena, hr_error *err) {
    hr_destination *to = known->destination;
    uint64_t number = verdict->number;
    if (verdict->kind != HR_VERDICT_VOID) {
        HR_TRY(take_effect(known, number, record, arena, err));
    }
    HR_TRY(hr_clear_runs(to, record->fenced, record->fenced_count, err));
    HR_TRY(hr_clear_runs(to, &record->run, 1, err));
    if (number % PRUNE_EVERY == 0) {
        HR_TRY(hr_with_names(to, HR_LEDGER_VERDICTS, prune_verdicts, &number, err));
    }
    return hr_mark_one(to, HR_LEDGER_COMMITS, hr_commit_name(number), err);
}

// Whoever else is settling the commit may go on to change what it names. So a failure counts only
// if the record is still there afterwards.
static bool was_settled(hr_destination *to, hr_verdict *verdict, hr_arena *arena) {
    const hr_location place = hr_destination_place(to);
    const hr_record *record;
    hr_commit_log log;
    hr_error ignored;
    if (hr_commit_log_read_record(&place, verdict->number, arena, &record, &ignored) != HR_OK ||
        record != NULL || hr_commit_log_read(&place, arena, &log, &ignored) != HR_OK) {
        return false;
    }
    const hr_verdict *given = hr_commit_log_find(&log, verdict->number);
    *verdict = given != NULL ? *given : *verdict;
    return given != NULL;
}

hr_status hr_settle(hr_known *known, uint64_t number, const hr_record *record,
                    const hr_verdict *verdict, bool *is_void, hr_error *err) {
    hr_arena arena = hr_arena_make(known->destination->memory);
    const hr_verdict hoped = {number, record->run,
                              record->retired_count > 0 ? HR_VERDICT_REPLACED : HR_VERDICT_ADDED};
    hr_verdict given = verdict != NULL ? *verdict : hoped;
    hr_status status = verdict != NULL ? HR_OK : decide(known, record, &given, &arena, err);
    if (status == HR_OK) {
        status = tidy(known, record, &given, &arena, err);
    }
    if (status == HR_IO && was_settled(known->destination, &given, &arena)) {
        status = hr_known_reset(known, number, err);
    }
    *is_void = given.kind == HR_VERDICT_VOID;
    hr_arena_release(&arena);
    return status;
}
