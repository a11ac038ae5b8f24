// column.h: a disk column: one column of one version of one file, kept packed in the disk cache.
//
// It has a segment for each of the units that the file's format cuts, so a load (load/load.h) may
// take any unit from either place. Its index has each unit's min/max, and stays in memory with the
// file's metadata once it has been read.
//
// Its name is a hash of all that decides what a unit holds: the file's identity, the release, the
// row groups and the limits of units. So a stale one is never found. Nothing holds it in the cache:
// whatever is read is checked against the index, and after any failure the column is dropped and
// the file itself is read. Any thread may call anything.
#pragma once

#include <pthread.h>

#include "format/format.h"
#include "load/disk/layout.h"
#include "load/store.h"

// It lasts as long as its file.
typedef struct hr_disk_column hr_disk_column;

struct hr_disk_column {
    const hr_file *file;
    hr_cache_folder *folder;
    hr_disk_entry entry;
    uint64_t size_bytes;
    const hr_disk_unit *units; // And after them the dictionaries.
    hr_disk_footer footer;
    atomic_bool is_dropped;
    atomic_bool is_doomed; // Dropped, but not yet deleted.

    pthread_mutex_t lock;
    hr_io_file *_Atomic io; // Changes under the lock. Or NULL, while no scan reads the column.
};

// What an engine knows of one column of one file.
typedef struct hr_disk_slot hr_disk_slot;

struct hr_disk_slot {
    const hr_file *file;
    uint32_t column;
    hr_disk_column *_Atomic newest; // Or NULL.
    _Atomic uint64_t next_look_ns;

    // The filler's (filler.h).
    _Atomic uint64_t source_rows; // Read from the file since it was last queued.
    uint64_t next_fill_ns;
    atomic_bool is_forgotten;
    bool is_queued;
    hr_disk_slot *next_queued;
};

// ---- Finding ----

// For a file that no other thread uses yet, and whose identity changes whenever its bytes do. Lets
// it have disk columns, if the engine keeps them for such a file.
void hr_disk_columns_allow(const hr_store *store, hr_file *file);

// All disk columns of that version of a file are derived from this (remote/cache_folder.h).
hr_disk_entry hr_disk_columns_source(const hr_io_file *file);

// NULL if the column can have no disk column, or there is no memory.
hr_disk_slot *hr_disk_slot_of(const hr_file *file, uint32_t column);
hr_disk_entry hr_disk_slot_entry(const hr_store *store, const hr_disk_slot *slot);

// Whether the slot lacks a column, but the disk cache has an entry of its name. It asks the disk at
// most once a second.
bool hr_disk_slot_should_open(const hr_store *store, hr_disk_slot *slot);
// Reads the entry's index, or deletes it if that is damaged. Returns the column, or NULL. Blocks.
hr_disk_column *hr_disk_slot_open(const hr_store *store, hr_disk_slot *slot, hr_activity *activity);

// The one that was opened, unless it has been dropped; or NULL.
hr_disk_column *hr_disk_column_of(const hr_file *file, uint32_t column);

// ---- Its index ----

// Neighbours in the index.
typedef struct {
    uint32_t first;
    uint32_t end;
} hr_disk_span;

// The units that hold those rows; or all of the group, if its rows were guessed.
hr_disk_span hr_disk_column_span(const hr_disk_column *column, hr_row_range rows);
// NULL unless it has just that unit. Accepts a NULL column.
const hr_disk_unit *hr_disk_column_find(const hr_disk_column *column, const hr_unit *unit);
// NULL if the unit's values are flat.
const hr_disk_unit *hr_disk_column_dictionary(const hr_disk_column *column,
                                              const hr_disk_unit *unit);

// Both return false if there are none. The second gives those of the span, and accepts NULL.
bool hr_disk_unit_extremes(const hr_disk_unit *unit, hr_extremes *out);
bool hr_disk_column_extremes(const hr_disk_column *column, hr_storage storage, hr_row_range rows,
                             hr_extremes *out);

// ---- Its bytes ----

// The caller owns a reference to *out.
HR_MUST_USE hr_status hr_disk_column_use(hr_disk_column *column, hr_io *io, hr_io_file **out,
                                         hr_error *err);
// If `status` says that the entry is damaged or gone, drops the column and returns true.
bool hr_disk_column_drop_for(hr_disk_column *column, hr_status status);
// As a scan ends: closes the entry, since an open file keeps its space, and deletes a dropped one.
void hr_disk_column_rest(const hr_file *file, uint32_t column);
