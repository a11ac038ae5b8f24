// destination.h: where a table is kept: the few operations that ledger.h needs, which a folder and
// an object store both have. Paths are within the table. Every call blocks; one thread at a time.
#pragma once

#include "base/activity.h"
#include "ledger/format.h"
#include "ledger/sweep.h"
#include "load/store.h"
#include "vector/type.h"

// A data file on local disk, while it is written. Its owner sets the first three members.
typedef struct {
    const hr_run *run;
    uint32_t number; // No other file of the run has it.
    int descriptor;  // Or -1.
    const char *local_path;
    const char *name; // For messages: where the bytes go.
    bool is_named;    // Otherwise it vanishes with its descriptor.
} hr_draft;

typedef struct hr_destination hr_destination;

typedef struct {
    // As hr_location_list, but without the files of the run that is being replaced.
    hr_status (*list)(hr_destination *to, const char *folder, hr_list_function *visit,
                      void *context, hr_error *err);
    // `file` is from a listing of the whole table. *out lives in `arena`.
    hr_status (*read_schema)(hr_destination *to, const hr_listed_file *file, hr_arena *arena,
                             const hr_schema **out, hr_error *err);
    // Makes empty files below `folder`, durably, in place of any of those names.
    hr_status (*mark)(hr_destination *to, const char *folder, const char *const *names,
                      size_t count, hr_error *err);
    // Whether a data file is in view, and could be retired.
    hr_status (*can_retire)(hr_destination *to, const char *path, bool *out, hr_error *err);
    // Gives files the names of io/retired.h, durably. Passes over those that are gone.
    hr_status (*retire)(hr_destination *to, const char *const *paths, size_t count, hr_error *err);

    // A draft is created, finished, and then either staged or dropped. Dropping is always safe.
    hr_status (*create)(hr_destination *to, hr_draft *draft, hr_arena *arena, hr_error *err);
    hr_status (*finish)(hr_destination *to, hr_draft *draft, hr_error *err);
    void (*drop)(hr_destination *to, hr_draft *draft);
    // Makes the bytes durable, out of sight, and sets file->ticket. Whatever it leaves in
    // HR_LEDGER_STAGED has a name that starts with the run.
    hr_status (*stage)(hr_destination *to, hr_draft *draft, uint64_t size_bytes, hr_arena *arena,
                       hr_pending_file *file, hr_error *err);
    // Removes a file that was listed in HR_LEDGER_STAGED, and any bytes that it stands for.
    hr_status (*unstage)(hr_destination *to, const char *name, hr_error *err);

    // Makes a file with these contents in one step, unless the path is taken.
    hr_status (*claim)(hr_destination *to, const hr_run *run, const char *path, hr_bytes contents,
                       bool *is_ours, hr_error *err);
    // Brings staged files into view, durably. Any process may do so, any number of times, and
    // several at once. Stops at one that is neither staged nor in view, and sets *is_lost.
    hr_status (*publish)(hr_destination *to, const hr_pending_file *files, size_t count,
                         bool *is_lost, hr_error *err);

    // A key is held until it is let go or the process dies, and `is_held` tells whether someone
    // else holds it. The ledger's version must be marked. An object store has none of the three.
    hr_status (*hold)(hr_destination *to, uint64_t key, hr_error *err);
    void (*let_go)(hr_destination *to, uint64_t key);
    hr_status (*is_held)(hr_destination *to, uint64_t key, bool *out, hr_error *err);

    void (*close)(hr_destination *to);
} hr_destination_methods;

// Each kind embeds this. All that it points to is borrowed.
struct hr_destination {
    const hr_destination_methods *methods;
    const char *name; // The folder or URL, with no slash at its end.
    hr_s3 *s3;        // NULL for a folder.
    const hr_store *store;
    hr_memory *memory;
    hr_activity *activity; // Swapped for a fresh one around work that must not be cancelled.
    _Atomic uint64_t *uploaded_bytes;
    hr_run replaced; // A run whose files the next commit retires; or empty.
};

static inline hr_location hr_destination_place(const hr_destination *to) {
    return (hr_location){to->name, to->s3, to->activity, to->memory};
}

static inline hr_status hr_destination_remove(const hr_destination *to, const char *path,
                                              hr_error *err) {
    const hr_location place = hr_destination_place(to);
    return hr_location_remove(&place, path, err);
}

// The method `list` of both kinds.
HR_MUST_USE hr_status hr_destination_list(hr_destination *to, const char *folder,
                                          hr_list_function *visit, void *context, hr_error *err);

typedef hr_status hr_names_function(hr_destination *to, const hr_buffer *names, void *context,
                                    hr_error *err);
// Lists a folder of the ledger, and calls `use` once that is over, so that it may change the
// folder.
HR_MUST_USE hr_status hr_with_names(hr_destination *to, const char *folder, hr_names_function *use,
                                    void *context, hr_error *err);
HR_MUST_USE hr_status hr_mark_one(hr_destination *to, const char *folder, hr_file_name name,
                                  hr_error *err);

// These copy `base`, and set its methods. They touch nothing yet. The caller owns *out.
HR_MUST_USE hr_status hr_folder_open(const hr_destination *base, hr_destination **out,
                                     hr_error *err);
HR_MUST_USE hr_status hr_bucket_open(const hr_destination *base, hr_destination **out,
                                     hr_error *err);
