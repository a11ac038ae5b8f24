// eviction.h: which slice leaves when memory is short, for this folder only.
//
// Slices leave in order of rank, which is the time of their last use less twice the size of the
// scan that used them. Time is counted in bytes loaded. So among scans of one size this is LRU; a
// large scan recycles its own slices rather than those of a small one; and a slice that is no
// longer used leaves after about two passes of the large scan.
//
// LRU alone never hits on a loop that is larger than the cache. So a slice that a running scan has
// yet to pin is passed over, and leaves only when there is no other. Each pass then hits all that
// was resident when it began.
#pragma once

#include "cache/shard.h"

// The caller of these three holds the shard's lock.
// Raises the rank of a pinned entry for a use that ends now.
void hr_eviction_note_use(hr_cache_entry *entry, uint64_t scan_bytes);
// For an entry that has lost its last pin, and one that gains its first.
void hr_eviction_add(hr_cache_entry *entry, hr_tier tier);
void hr_eviction_remove(hr_cache_entry *entry);

// The budget's reclaimer. `context` is the cache.
size_t hr_eviction_reclaim(void *context, size_t wanted_bytes);
