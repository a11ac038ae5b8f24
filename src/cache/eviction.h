// eviction.h: which slice leaves when memory is short, for this folder only.
//
// The lowest rank leaves first. Time is counted in bytes loaded, and a use earns the rank
//
//     now - 3 * (the size of the scan).
//
// So among scans of one size this is LRU; a large scan recycles its own slices rather than those of
// a small one; and a table that is no longer used leaves once three times that scan has been
// loaded.
//
// LRU never hits on a loop that is larger than the cache. So a slice that is about to leave, but
// that a running scan has yet to pin, is raised to
//
//     now - 2 * (the size of the scan),
//
// which is above the slices that the scan has done with, and still below a small, hot table. Each
// pass then hits what was resident when it began. A claim that lapses simply ages.
//
// The two weights differ by one, so that a claim outranks the uses of a whole pass. They are no
// larger, so that a table which is no longer used does not stay for long.
#pragma once

#include "cache/shard.h"

// The caller of these four holds the shard's lock.
// For a pinned entry, as a use of it ends.
void hr_eviction_note_use(hr_cache_entry *entry, uint64_t scan_bytes);
// For an entry that has lost its last pin, and one that gains its first.
// For a slice that is about to be replaced by one of `size_bytes`. From then on its scans count as
// smaller in the same proportion. Otherwise a repeated scan would evict the slices that it had just
// had packed, to keep a few more plain ones, and would never come to fit.
void hr_eviction_note_shrinking(hr_cache_entry *entry, size_t size_bytes);
void hr_eviction_add(hr_cache_entry *entry);
void hr_eviction_remove(hr_cache_entry *entry);

// The budget's reclaimer. `context` is the cache.
size_t hr_eviction_reclaim(void *context, size_t wanted_bytes);
