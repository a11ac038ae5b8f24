// writer.h: makes a disk column, from units that it loads as a scan would.
#pragma once

#include "load/disk/column.h"

typedef struct {
    const hr_store *store;
    hr_activity *activity;
    _Atomic uint32_t *unfinished_count; // As in hr_reader.
    // While this is above 0, there is a pause before each unit. Or NULL.
    const _Atomic uint32_t *busy_count;
} hr_disk_writing;

typedef enum {
    HR_DISK_PRESENT, // It was there already.
    HR_DISK_WRITTEN,
    HR_DISK_CLAIMED, // Another thread or process is writing it.
} hr_disk_outcome;

// Sets *size_bytes to that of the entry, unless it is claimed. Fails, and leaves nothing, if the
// file changes or the disk cache has no room. Blocks.
HR_MUST_USE hr_status hr_disk_column_write(const hr_disk_writing *how, hr_disk_slot *slot,
                                           hr_disk_outcome *outcome, uint64_t *size_bytes,
                                           hr_error *err);
