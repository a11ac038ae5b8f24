#include "ledger/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hr_ledger_path hr_ledger_path_of(const char *folder, hr_file_name name) {
    hr_ledger_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name.text);
    return path;
}

// A name is a version, or a version and a feature that only writers must know, as in "2.unique".
static hr_status check_version(const hr_location *place, const hr_buffer *names, bool to_write,
                               hr_ledger_version *out, hr_error *err) {
    HR_FOR_EACH_NAME(name, names) {
        char *feature;
        const unsigned long version = strtoul(name, &feature, 10);
        const bool is_known =
            version > 0 && (*feature == '\0' || strcmp(name, HR_UNIQUE_FEATURE) == 0);
        if (version > HR_LEDGER_VERSION || (to_write && !is_known)) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "the ledger of %s has version %.40s, and this release of headrace "
                           "knows only up to version %d; %s it with a newer one",
                           place->name, name, HR_LEDGER_VERSION, to_write ? "add to" : "read");
        }
        out->has_ledger |= version > 0;
        out->is_current |= version == HR_LEDGER_VERSION;
    }
    return HR_OK;
}

hr_status hr_ledger_read_version(const hr_location *place, bool to_write, hr_ledger_version *out,
                                 hr_error *err) {
    *out = (hr_ledger_version){0};
    hr_buffer names = hr_buffer_make(place->memory);
    hr_status status = hr_location_list_names(place, HR_LEDGER_VERSIONS, &names, err);
    if (status == HR_OK) {
        status = check_version(place, &names, to_write, out, err);
    }
    hr_buffer_release(&names);
    return status;
}

static hr_status read_claim(const hr_location *place, uint64_t number, hr_arena *arena,
                            bool *is_claimed, const hr_record **out, hr_error *err) {
    const hr_ledger_path path = hr_ledger_path_of(HR_LEDGER_COMMITS, hr_commit_name(number));
    hr_record *record = HR_NEW(arena, hr_record, 1, err);
    hr_status status = record != NULL ? HR_CORRUPT : HR_NO_MEMORY;
    // A record that is emptied while it is read comes out cut short, so it gets a second look.
    for (int look = 0; look < 2 && status == HR_CORRUPT; look++) {
        hr_bytes text;
        HR_TRY(hr_location_read(place, path.text, arena, &text, is_claimed, err));
        *out = text.size > 0 ? record : NULL;
        status = text.size > 0 ? hr_record_decode(text, arena, record, err) : HR_OK;
    }
    if (status == HR_CORRUPT) {
        hr_error_prefix(err, "%s/%s", place->name, path.text);
    }
    return status;
}

hr_status hr_commit_log_read_record(const hr_location *place, uint64_t number, hr_arena *arena,
                                    const hr_record **out, hr_error *err) {
    return read_claim(place, number, arena, &(bool){false}, out, err);
}

static hr_status find_last(const hr_location *place, hr_buffer *names, hr_arena *arena,
                           hr_commit_log *out, hr_error *err) {
    HR_TRY(hr_location_list_names(place, HR_LEDGER_VERDICTS, names, err));
    hr_verdict *verdicts = HR_NEW(arena, hr_verdict, names->size / HR_RUN_CHARS + 1, err);
    if (verdicts == NULL) {
        return HR_NO_MEMORY;
    }
    out->verdicts = verdicts;
    HR_FOR_EACH_NAME(name, names) {
        if (hr_verdict_decode(name, &verdicts[out->verdict_count])) {
            out->last = HR_MAX(out->last, verdicts[out->verdict_count].number);
            out->verdict_count++;
        }
    }
    if (out->verdict_count > 0) {
        return HR_OK;
    }
    // Version 1 has no verdicts. All but the last of its commits are settled.
    names->size = 0;
    HR_TRY(hr_location_list_names(place, HR_LEDGER_COMMITS, names, err));
    HR_FOR_EACH_NAME(name, names) {
        out->last = HR_MAX(out->last + 1, hr_commit_number(name)) - 1;
    }
    return HR_OK;
}

hr_status hr_commit_log_read(const hr_location *place, hr_arena *arena, hr_commit_log *out,
                             hr_error *err) {
    *out = (hr_commit_log){0};
    hr_buffer names = hr_buffer_make(place->memory);
    const hr_status status = find_last(place, &names, arena, out, err);
    hr_buffer_release(&names);
    HR_TRY(status);
    // An empty record was settled after the listing, or by a release that gives no verdicts.
    for (;; out->last++) {
        bool is_claimed;
        HR_TRY(read_claim(place, out->last + 1, arena, &is_claimed, &out->pending, err));
        if (!is_claimed || out->pending != NULL) {
            return HR_OK;
        }
    }
}

const hr_verdict *hr_commit_log_find(const hr_commit_log *log, uint64_t number) {
    for (size_t i = 0; i < log->verdict_count; i++) {
        if (log->verdicts[i].number == number) {
            return &log->verdicts[i];
        }
    }
    return NULL;
}

uint64_t hr_commit_highest(const hr_buffer *names, uint64_t limit) {
    uint64_t highest = 0;
    HR_FOR_EACH_NAME(name, names) {
        const uint64_t number = hr_commit_number(name);
        highest = number <= limit ? HR_MAX(highest, number) : highest;
    }
    return highest;
}
