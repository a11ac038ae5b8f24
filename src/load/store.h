// store.h: the engine's parts and settings that the layers below api/ use. The engine owns them.
#pragma once

#include "memory/memory.h"
#include "task/workers.h"

typedef struct hr_io hr_io;
typedef struct hr_cache hr_cache;
typedef struct hr_disk_cache hr_disk_cache;
typedef struct hr_file_index hr_file_index;
typedef struct hr_filler hr_filler;
typedef struct hr_inflater_pool hr_inflater_pool;
typedef struct hr_packer hr_packer;
typedef struct hr_partials hr_partials;
typedef struct hr_scan_sync hr_scan_sync;
typedef struct hr_zone_maps hr_zone_maps;

typedef struct {
    hr_memory *memory; // The budget itself: what is loaded may outlive the query that asked.
    hr_workers *workers;
    hr_io *io;
    hr_cache *cache;
    hr_disk_cache *disk_cache;
    hr_file_index *files;
    hr_zone_maps *zone_maps;
    hr_inflater_pool *inflaters;
    hr_scan_sync *scans;
    hr_packer *packer; // Or NULL, and then slices stay as they were read.
    hr_filler *filler; // Or NULL, and then queries write no disk columns.
    // These two are set only in a statement's own copy, if it may use what others have computed.
    hr_partials *partials;
    const char *time_zone; // In which its expressions were built; NULL for UTC.
    const char *release;
    const char *temp_dir;
    const char *spill_dirs; // Parted by colons. If NULL or empty, operators spill to `temp_dir`.
    uint64_t temp_limit_bytes;
    _Atomic uint64_t *temp_used_bytes; // By all queries.
    uint32_t morsel_rows;    // For tests: the rows of a morsel, and the most in a unit. Or 0.
    bool packs_at_once;      // For tests: every slice is packed as it loads, whatever its size.
    bool reuses_always;      // Aggregates are remembered however small their table is.
    bool keeps_disk_columns; // See disk/column.h.
    bool caches_local_files; // A disk cache was named, so it is not only for buckets.
    bool keep_slices;        // False when no later statement could use them.
} hr_store;
