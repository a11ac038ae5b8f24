#include "ledger/sweep.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "io/posix.h"
#include "io/retired.h"
#include "io/write.h"
#include "ledger/log.h"
#include "ledger/pin.h"

// A data file must not come back after a power cut. The notes of retired files have folders of
// their own, which go with the last of them.
static hr_status remove_file(char *path, const char *inner, hr_error *err) {
    if (unlink(path) != 0 && errno != ENOENT) {
        return hr_fail_errno(err, errno, "cannot remove %s", path);
    }
    if (strncmp(inner, HR_LEDGER_FOLDER "/", sizeof HR_LEDGER_FOLDER) != 0) {
        return hr_sync_parent(path) || errno == ENOENT
                   ? HR_OK
                   : hr_fail_errno(err, errno, "cannot write %s", path);
    }
    if (strncmp(inner, HR_LEDGER_RETIRED "/", sizeof HR_LEDGER_RETIRED) == 0) {
        char *note = path + strlen(path) - strlen(inner) + sizeof HR_LEDGER_RETIRED;
        for (char *slash; (slash = strrchr(note, '/')) != NULL;) {
            *slash = '\0';
            if (rmdir(path) != 0) {
                break;
            }
        }
    }
    return HR_OK;
}

hr_status hr_location_remove(const hr_location *place, const char *path, hr_error *err) {
    hr_arena arena = hr_arena_make(place->memory);
    char *full = hr_arena_printf(&arena, err, "%s/%s", place->name, path);
    hr_s3_path object;
    hr_status status = full == NULL        ? HR_NO_MEMORY
                       : place->s3 == NULL ? remove_file(full, path, err)
                                           : hr_s3_parse_url(full, &arena, &object, err);
    if (status == HR_OK && place->s3 != NULL) {
        status = hr_s3_delete(place->s3, place->activity, object, err);
    }
    hr_arena_release(&arena);
    return status;
}

static bool may_be_needed(const hr_location *place, const char *note, int64_t grace_s) {
    if (place->s3 == NULL) {
        return hr_commit_pin_is_held_before(place->name, hr_commit_number(note));
    }
    const char *seconds = strchr(note, '.');
    return grace_s > 0 && strtoll(seconds + 1, NULL, 10) > time(NULL) - grace_s;
}

// A note is NUMBER.SECONDS/PATH.retired.
static hr_status sweep_notes(const hr_location *place, const hr_buffer *notes, uint64_t last,
                             int64_t grace_s, hr_error *err) {
    HR_FOR_EACH_NAME(note, notes) {
        const uint64_t number = hr_commit_number(note);
        const char *slash = strchr(note, '/');
        const char *ending = slash != NULL ? strrchr(slash, '.') : NULL;
        if (number == 0 || number > last || ending == NULL || may_be_needed(place, note, grace_s)) {
            continue;
        }
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)(ending - slash - 1), slash + 1);
        HR_TRY(hr_location_remove(place, hr_retired_path_of(path).text, err));
        snprintf(path, sizeof path, HR_LEDGER_RETIRED "/%s", note);
        HR_TRY(hr_location_remove(place, path, err));
    }
    return HR_OK;
}

hr_status hr_sweep_retired(const hr_location *place, uint64_t last, int64_t grace_s,
                           hr_error *err) {
    hr_buffer notes = hr_buffer_make(place->memory);
    hr_status status = hr_location_list_names(place, HR_LEDGER_RETIRED, &notes, err);
    if (status == HR_OK) {
        status = sweep_notes(place, &notes, last, grace_s, err);
    }
    hr_buffer_release(&notes);
    return status;
}

// A commit makes its notes before it renames its files, so they count only once it is settled.
static hr_status sweep_settled(const hr_location *place, hr_buffer *notes, hr_arena *arena,
                               hr_error *err) {
    HR_TRY(hr_location_list_names(place, HR_LEDGER_RETIRED, notes, err));
    const uint64_t last = hr_commit_highest(notes, UINT64_MAX);
    const hr_record *record = NULL;
    HR_TRY(last > 0 ? hr_commit_log_read_record(place, last, arena, &record, err) : HR_OK);
    return sweep_notes(place, notes, last - (record != NULL), 0, err);
}

void hr_sweep_after_query(const hr_location *place) {
    hr_buffer notes = hr_buffer_make(place->memory);
    hr_arena arena = hr_arena_make(place->memory);
    hr_error ignored;
    (void)sweep_settled(place, &notes, &arena, &ignored);
    hr_arena_release(&arena);
    hr_buffer_release(&notes);
}
