// record_map.h: the records of files by path, in order of their last use. For any thread.
#pragma once

#include <pthread.h>

#include "format/record.h"

// Few enough for the map to come from the heap, where a leak checker can follow its pointers.
#define HR_RECORD_BUCKETS 4001

// It starts as zeros, with the lock initialised.
typedef struct {
    pthread_mutex_t lock; // Guards the rest. Nothing is allocated or freed under it.
    hr_file_record *newest;
    hr_file_record *oldest;
    hr_file_record *buckets[HR_RECORD_BUCKETS];
} hr_record_map;

// A new reference to whatever was last read at `path`, or NULL.
hr_file_record *hr_record_map_recall(hr_record_map *map, const char *path);
// Exchanges the caller's reference to `fresh` for one to the record that the map now holds.
// Queries that read one file at the same moment thus agree on its id, and share its slices.
hr_file_record *hr_record_map_remember(hr_record_map *map, hr_file_record *fresh);
// Does nothing if another record has taken its place.
void hr_record_map_forget(hr_record_map *map, hr_file_record *record);

// A reclaimer, whose context is the map. It gives up the records that have gone unused the longest,
// and that nothing else holds.
size_t hr_record_map_reclaim(void *context, size_t wanted_bytes);

static inline bool hr_file_record_is_version(const hr_file_record *record,
                                             const hr_file_id *version) {
    return hr_file_id_equal(hr_io_file_identity(record->io), version);
}
