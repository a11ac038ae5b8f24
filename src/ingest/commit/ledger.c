#include "ingest/commit/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <xxhash.h>

#include "ingest/commit/settle.h"

#define RUN_LIFE_S (7 * 24 * 3600)
#define HEX_CHARS 16

static hr_status make_noise(uint64_t *out, hr_error *err) {
    return getrandom(out, sizeof *out, 0) == (ssize_t)sizeof *out
               ? HR_OK
               : hr_fail_errno(err, errno, "cannot get a random number");
}

// In a folder, a run that is alive holds a key. In an object store, nothing tells.
static bool can_see_life(const hr_ledger *ledger) {
    return ledger->destination->methods->hold != NULL;
}

static uint64_t key_of(const hr_run *run) {
    return XXH3_64bits(run->text, HR_RUN_CHARS);
}

hr_ledger hr_ledger_make(hr_destination *destination) {
    return (hr_ledger){.destination = destination, .known = {.destination = destination}};
}

void hr_ledger_release(hr_ledger *ledger) {
    hr_known_release(&ledger->known);
}

// ---- The version ----

static hr_status check_version(hr_ledger *ledger, hr_error *err) {
    const hr_location place = hr_destination_place(ledger->destination);
    hr_ledger_version version;
    HR_TRY(hr_ledger_read_version(&place, true, &version, err));
    ledger->has_version = version.has_ledger;
    ledger->is_current = version.is_current;
    return HR_OK;
}

// A store that ignores If-None-Match would let two runs claim one number. It shows itself by
// letting an empty file be claimed again.
static hr_status probe_store(hr_ledger *ledger, hr_error *err) {
    hr_destination *to = ledger->destination;
    bool is_ours;
    HR_TRY(to->methods->claim(to, &ledger->run, HR_LEDGER_LOCKS, (hr_bytes){"", 0}, &is_ours, err));
    ledger->is_probed = !is_ours;
    return is_ours ? hr_fail(err, HR_UNSUPPORTED,
                             "%s: this store ignores If-None-Match on writes, so two ingests could "
                             "overwrite each other's commits; ingest into a local folder and copy "
                             "that, or use a store that honours it",
                             to->name)
                   : HR_OK;
}

// Comes before any change to the table. Version 1 is marked too, since its file bears the locks.
static hr_status prepare_to_write(hr_ledger *ledger, hr_error *err) {
    static const char *const versions[] = {"1", "2"};
    _Static_assert(HR_COUNT_OF(versions) == HR_LEDGER_VERSION, "each version is marked");
    hr_destination *to = ledger->destination;
    if (!ledger->is_current) {
        HR_TRY(to->methods->mark(to, HR_LEDGER_VERSIONS, versions, HR_COUNT_OF(versions), err));
        ledger->has_version = ledger->is_current = true;
    }
    return to->s3 != NULL && !ledger->is_probed ? probe_store(ledger, err) : HR_OK;
}

// ---- What runs have staged ----

typedef struct {
    const hr_ledger *ledger;
    bool is_open;     // Our own run is.
    hr_buffer others; // Of the runs that are dead, or are to be fenced off.
} survey;

static const hr_run *others_of(const survey *found) {
    return (const hr_run *)found->others.data;
}

static size_t count_others(const survey *found) {
    return found->others.size / sizeof(hr_run);
}

// Whether `name` is of a run that has not been found yet.
static bool is_new_run(const survey *found, const char *name, hr_run *out) {
    return hr_run_parse(name, out) && !hr_has_run(others_of(found), count_others(found), out);
}

static hr_status find_dead(hr_destination *to, const hr_buffer *names, void *context,
                           hr_error *err) {
    survey *out = context;
    HR_FOR_EACH_NAME(name, names) {
        hr_run run;
        bool is_alive = true;
        if (is_new_run(out, name, &run) && !hr_run_equal(&run, &out->ledger->run)) {
            HR_TRY(to->methods->is_held(to, key_of(&run), &is_alive, err));
        }
        if (!is_alive) {
            hr_buffer_append(&out->others, &run, sizeof run);
        }
    }
    return hr_buffer_check(&out->others, err);
}

static hr_file_name open_name(const hr_run *run, uint64_t subject) {
    hr_file_name name;
    snprintf(name.text, sizeof name.text, "%s.open.%016" PRIx64, run->text, subject);
    return name;
}

static hr_status find_rivals(hr_destination *to, const hr_buffer *names, void *context,
                             hr_error *err) {
    (void)to;
    survey *out = context;
    const hr_ledger *ledger = out->ledger;
    const hr_run oldest = hr_run_make((struct timespec){.tv_sec = time(NULL) - RUN_LIFE_S}, 0);
    HR_FOR_EACH_NAME(name, names) {
        hr_run run;
        if (!is_new_run(out, name, &run)) {
            continue;
        }
        const bool has_our_subject = strcmp(name, open_name(&run, ledger->subject).text) == 0;
        if (hr_run_equal(&run, &ledger->run)) {
            out->is_open |= has_our_subject;
        } else if (has_our_subject || strcmp(run.text, oldest.text) < 0) {
            hr_buffer_append(&out->others, &run, sizeof run);
        }
    }
    return hr_buffer_check(&out->others, err);
}

// The caller releases out->others, whatever the result.
static hr_status take_survey(hr_ledger *ledger, survey *out, hr_error *err) {
    hr_destination *to = ledger->destination;
    *out = (survey){ledger, can_see_life(ledger), hr_buffer_make(to->memory)};
    return out->is_open ? HR_OK : hr_with_names(to, HR_LEDGER_STAGED, find_rivals, out, err);
}

// ---- Refreshing ----

// The commit that is not settled is either pending, or the last one that is decided. Sets *ours to
// the verdict on our own run, if there is one.
static hr_status settle_log(hr_ledger *ledger, hr_verdict *ours, hr_arena *arena, hr_error *err) {
    const hr_location place = hr_destination_place(ledger->destination);
    hr_commit_log log;
    HR_TRY(hr_commit_log_read(&place, arena, &log, err));
    for (size_t i = 0; i < log.verdict_count; i++) {
        *ours = hr_run_equal(&log.verdicts[i].run, &ledger->run) ? log.verdicts[i] : *ours;
    }
    const hr_record *record = log.pending;
    const hr_verdict *verdict = record == NULL ? hr_commit_log_find(&log, log.last) : NULL;
    const uint64_t number = log.last + (record != NULL);
    HR_TRY(verdict != NULL ? hr_commit_log_read_record(&place, number, arena, &record, err)
                           : HR_OK);
    if (record != NULL) {
        bool is_void;
        HR_TRY(prepare_to_write(ledger, err));
        HR_TRY(hr_settle(&ledger->known, number, record, verdict, &is_void, err));
        ledger->voided = is_void ? record->run : ledger->voided;
        if (hr_run_equal(&record->run, &ledger->run)) {
            *ours = (hr_verdict){number, record->run, is_void ? HR_VERDICT_VOID : HR_VERDICT_ADDED};
        }
    }
    ledger->next_number = number + 1;
    return HR_OK;
}

hr_status hr_ledger_sweep(hr_ledger *ledger, int64_t grace_s, hr_error *err) {
    const hr_location place = hr_destination_place(ledger->destination);
    return hr_sweep_retired(&place, ledger->next_number - 1, grace_s, err);
}

// The order matters. A run that is dead has made all its claims, so none is missed that needs its
// files; and the commits up to the last one seen have all their entries in any later listing.
static hr_status catch_up(hr_ledger *ledger, survey *dead, hr_verdict *ours, hr_arena *arena,
                          hr_error *err) {
    hr_destination *to = ledger->destination;
    HR_TRY(check_version(ledger, err));
    if (can_see_life(ledger) && ledger->has_version) {
        HR_TRY(hr_with_names(to, HR_LEDGER_STAGED, find_dead, dead, err));
    }
    HR_TRY(settle_log(ledger, ours, arena, err));
    HR_TRY(hr_known_reset(&ledger->known, ledger->next_number - 1, err));
    HR_TRY(hr_clear_runs(to, others_of(dead), count_others(dead), err));
    return hr_ledger_sweep(ledger, HR_RETIRED_GRACE_S, err);
}

static hr_status refresh(hr_ledger *ledger, hr_verdict *ours, hr_error *err) {
    hr_arena arena = hr_arena_make(ledger->destination->memory);
    survey dead = {.ledger = ledger, .others = hr_buffer_make(arena.memory)};
    const hr_status status = catch_up(ledger, &dead, ours, &arena, err);
    hr_buffer_release(&dead.others);
    hr_arena_release(&arena);
    return status;
}

hr_status hr_ledger_refresh(hr_ledger *ledger, hr_error *err) {
    return refresh(ledger, &(hr_verdict){0}, err);
}

// ---- Batches ----

static hr_file_name batch_name(uint64_t subject, uint64_t batch) {
    hr_file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 ".%016" PRIx64, subject, batch);
    return name;
}

// Holds before it looks, so that two commands never both take one batch.
static hr_status try_to_hold(hr_ledger *ledger, uint64_t batch, hr_error *err) {
    hr_destination *to = ledger->destination;
    bool is_taken = false;
    hr_status status = HR_OK;
    if (can_see_life(ledger)) {
        HR_TRY(to->methods->hold(to, batch, err));
        status = to->methods->is_held(to, batch, &is_taken, err);
        if (status != HR_OK || is_taken) {
            to->methods->let_go(to, batch);
        }
    }
    ledger->batch = status == HR_OK && !is_taken ? batch : 0;
    return status;
}

static hr_status adopt_batch(hr_destination *to, const hr_buffer *names, void *context,
                             hr_error *err) {
    (void)to;
    hr_ledger *ledger = context;
    HR_FOR_EACH_NAME(name, names) {
        const uint64_t batch = strtoull(name + strnlen(name, HEX_CHARS + 1), NULL, 16);
        if (ledger->batch == 0 &&
            strcmp(name, batch_name(ledger->batch_subject, batch).text) == 0) {
            HR_TRY(try_to_hold(ledger, batch, err));
        }
    }
    return HR_OK;
}

static hr_status check_adopted(hr_destination *to, const hr_buffer *names, void *context,
                               hr_error *err) {
    (void)to;
    hr_ledger *ledger = context;
    HR_FOR_EACH_NAME(name, names) {
        if (strcmp(name, batch_name(ledger->batch_subject, ledger->batch).text) == 0) {
            return HR_OK;
        }
    }
    return hr_ledger_close_batch(ledger, false, err);
}

hr_status hr_ledger_open_batch(hr_ledger *ledger, uint64_t subject, hr_error *err) {
    hr_destination *to = ledger->destination;
    ledger->batch_subject = subject;
    HR_TRY(check_version(ledger, err));
    HR_TRY(prepare_to_write(ledger, err));
    HR_TRY(hr_with_names(to, HR_LEDGER_BATCHES, adopt_batch, ledger, err));
    if (ledger->batch != 0) { // Its command may have ended since the listing, rather than died.
        HR_TRY(hr_with_names(to, HR_LEDGER_BATCHES, check_adopted, ledger, err));
    }
    while (ledger->batch == 0) {
        uint64_t batch;
        HR_TRY(make_noise(&batch, err));
        HR_TRY(try_to_hold(ledger, batch, err));
    }
    return hr_mark_one(to, HR_LEDGER_BATCHES, batch_name(subject, ledger->batch), err);
}

hr_status hr_ledger_close_batch(hr_ledger *ledger, bool is_complete, hr_error *err) {
    hr_destination *to = ledger->destination;
    if (ledger->batch == 0) {
        return HR_OK;
    }
    const hr_ledger_path path =
        hr_ledger_path_of(HR_LEDGER_BATCHES, batch_name(ledger->batch_subject, ledger->batch));
    const hr_status status = is_complete ? hr_destination_remove(to, path.text, err) : HR_OK;
    if (can_see_life(ledger)) {
        to->methods->let_go(to, ledger->batch);
    }
    ledger->batch = 0;
    return status;
}

// ---- Runs ----

hr_status hr_ledger_begin(hr_ledger *ledger, uint64_t subject, hr_error *err) {
    hr_destination *to = ledger->destination;
    uint64_t noise;
    HR_TRY(make_noise(&noise, err));
    HR_TRY(prepare_to_write(ledger, err));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    ledger->run = hr_run_make(now, (uint32_t)noise);
    ledger->subject = subject != 0 ? subject : noise;
    const hr_file_name name = open_name(&ledger->run, ledger->subject);
    return can_see_life(ledger) ? to->methods->hold(to, key_of(&ledger->run), err)
                                : hr_mark_one(to, HR_LEDGER_STAGED, name, err);
}

hr_status hr_ledger_is_fenced(hr_ledger *ledger, bool *out, hr_error *err) {
    survey found;
    const hr_status status = take_survey(ledger, &found, err);
    *out = status == HR_OK && !found.is_open;
    hr_buffer_release(&found.others);
    return status;
}

static hr_status fail_void(hr_ledger *ledger, bool *is_committed, hr_error *err) {
    *is_committed = ledger->may_have_committed = false;
    return hr_fail(err, HR_IO,
                   "nothing was added to %s, since a file or an upload vanished before it was in "
                   "place; run the same command again",
                   ledger->destination->name);
}

// From the claim on, stopping would only leave the work to the next run.
static hr_status claim_and_settle(hr_ledger *ledger, const hr_record *record, hr_bytes text,
                                  bool *is_committed, hr_error *err) {
    hr_destination *to = ledger->destination;
    const uint64_t number = ledger->next_number;
    const hr_ledger_path path = hr_ledger_path_of(HR_LEDGER_COMMITS, hr_commit_name(number));
    hr_activity *activity = to->activity;
    HR_TRY(hr_activity_check(activity, err));
    hr_activity unstoppable = {0};
    to->activity = &unstoppable;
    hr_status status = to->methods->claim(to, &ledger->run, path.text, text, is_committed, err);
    // A store whose reply was lost may yet have made the file.
    ledger->may_have_committed = *is_committed || (status != HR_OK && !can_see_life(ledger));
    bool is_void = false;
    if (*is_committed) {
        status = hr_settle(&ledger->known, number, record, NULL, &is_void, err);
        ledger->next_number += status == HR_OK;
    }
    if (*is_committed && status == HR_OK && record->retired_count > 0) {
        hr_error ignored; // A later run deletes what stays.
        (void)hr_ledger_sweep(ledger, HR_RETIRED_GRACE_S, &ignored);
    }
    to->activity = activity;
    return is_void ? fail_void(ledger, is_committed, err) : status;
}

// All earlier commits are settled, so if the claim succeeds, the files are still there then.
static hr_status check_retired(hr_destination *to, const hr_record *record, hr_error *err) {
    for (size_t i = 0; i < record->retired_count; i++) {
        bool is_there;
        HR_TRY(to->methods->can_retire(to, record->retired[i], &is_there, err));
        if (!is_there) {
            return hr_fail(err, HR_BUSY, "%s/%s was replaced or deleted meanwhile; try again",
                           to->name, record->retired[i]);
        }
    }
    return HR_OK;
}

static hr_status try_commit(hr_ledger *ledger, const hr_record *record, bool *is_committed,
                            hr_error *err) {
    HR_TRY(check_retired(ledger->destination, record, err));
    hr_buffer text = hr_buffer_make(ledger->destination->memory);
    hr_record_encode(record, &text);
    hr_status status = hr_buffer_check(&text, err);
    if (status == HR_OK && text.size > HR_RECORD_BYTES_MAX) {
        status = hr_fail(err, HR_UNSUPPORTED, "one commit cannot name so many files");
    }
    if (status == HR_OK) {
        status =
            claim_and_settle(ledger, record, (hr_bytes){text.data, text.size}, is_committed, err);
    }
    hr_buffer_release(&text);
    return status;
}

hr_status hr_ledger_commit(hr_ledger *ledger, hr_record record, bool *is_committed, hr_error *err) {
    *is_committed = false;
    record.run = ledger->run;
    survey found;
    hr_status status = take_survey(ledger, &found, err);
    if (status == HR_OK && found.is_open) {
        record.fenced = others_of(&found);
        record.fenced_count = count_others(&found);
        status = try_commit(ledger, &record, is_committed, err);
    }
    hr_buffer_release(&found.others);
    if (status != HR_OK || *is_committed) {
        return status;
    }
    // The number may be ours after all, if a reply was lost and another run settled the commit.
    // Its entries outlast its verdict.
    hr_verdict ours = {0};
    HR_TRY(refresh(ledger, &ours, err));
    if (ours.number == 0) {
        return hr_known_has_commit(&ledger->known, &record, is_committed, err);
    }
    *is_committed = true;
    return ours.kind == HR_VERDICT_VOID ? fail_void(ledger, is_committed, err) : HR_OK;
}

void hr_ledger_end(hr_ledger *ledger) {
    hr_destination *to = ledger->destination;
    if (ledger->run.text[0] == '\0') {
        return;
    }
    if (!ledger->may_have_committed) {
        hr_activity *activity = to->activity;
        hr_activity unstoppable = {0};
        to->activity = &unstoppable;
        hr_error ignored; // A later run clears what stays.
        (void)hr_clear_runs(to, &ledger->run, 1, &ignored);
        to->activity = activity;
    }
    if (can_see_life(ledger)) {
        to->methods->let_go(to, key_of(&ledger->run));
    }
    ledger->run = (hr_run){0};
    ledger->may_have_committed = false;
}
