// file.h: the inside of an hr_io_file, for this folder only.
#pragma once

#include "io/descriptors.h"
#include "io/io.h"
#include "io/volumes.h"

// A failure is 0 for none, an errno value, or one of these.
enum {
    HR_FAILURE_CHANGED = -1,
    HR_FAILURE_ENDED = -2, // The bytes ran out before the size that the file had.
    HR_FAILURE_NOT_DIRECT = -3,
    HR_FAILURE_CANCELLED = -4,
};

typedef enum { HR_ACCESS_BUFFERED, HR_ACCESS_DIRECT } hr_access;

// What moves a file's change time and leaves its bytes alone.
typedef struct {
    uint64_t link_count;
    uint32_t mode;
    uint32_t owner;
    uint32_t group;
    uint32_t is_at_path; // As wide as the rest, so that there is no padding to compare.
} hr_file_attributes;

struct hr_io_file {
    hr_io *io;
    hr_file_id id;
    hr_volume *volume;
    bool adopted;   // Its buffered descriptor stays borrowed, since there is no path to reopen.
    bool is_remote; // It has no descriptor and no volume.
    const char *location; // Of a copy: it follows `path`. Otherwise NULL.
    hr_ranges_function *diversion;
    void *diversion_context;

    // The latest change time at which the bytes were still those of `id`, and the attributes then.
    // The lock guards the attributes, and changes of the time.
    _Atomic int64_t accepted_changed_ns;
    hr_file_attributes attributes;
    pthread_mutex_t attributes_lock;

    _Atomic uint32_t references;
    hr_descriptor descriptors[2]; // By hr_access.
    atomic_bool direct_tried;
    atomic_bool direct_refused;
    _Atomic uint8_t probe; // An hr_probe.
    _Atomic(char *) mapping;
    _Atomic uint64_t hinted_bytes; // Fetched for the mapping, and not yet counted for a query.

    char path[];
};

// Opens the descriptor if need be. Returns a failure; or 0, and the caller returns *out.
int hr_io_file_borrow(hr_io_file *file, hr_access access, hr_descriptor **out);
// Borrows the direct descriptor, or the buffered one if direct reads fail and the method allows.
int hr_io_file_borrow_best(hr_io_file *file, hr_access *access, hr_descriptor **out);
// Notes that direct reads fail on this file, and says whether buffered ones may stand in.
bool hr_io_file_fall_back(hr_io_file *file);

HR_MUST_USE hr_status hr_io_file_check_range(const hr_io_file *file, uint64_t offset,
                                             size_t size_bytes, hr_error *err);
// Words a failure; for 0, returns HR_OK.
HR_MUST_USE hr_status hr_io_file_report(const hr_io_file *file, int failure, hr_error *err);
// Ends a read: fails if the file has changed, which explains most failures, or else on `failure`.
HR_MUST_USE hr_status hr_io_file_conclude(hr_io_file *file, int failure, hr_error *err);
