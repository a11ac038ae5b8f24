// packer.h: replaces slices of the cache with packed ones (segment/packed.h).
//
// A packed slice takes less memory, and is sooner filtered by a range or summed. For any other use
// it must be unpacked, which is slower than reading it plain. So while the cache has room, only
// slices that a scan has used in those two ways are packed. While it is evicting, all are if the
// running scans could then fit, and otherwise none.
//
// Packing a slice costs several times what scanning it does, so no first query may wait for it.
// A slice is used as it was read, and is marked in the cache as each use ends:
//
// - After its first uses it is packed when no scan is running, and a worker has nothing else to do.
// - After eight reuses, or in a repeated scan while the cache is evicting, packing pays even on a
//   busy engine, and takes turns with the queries.
//
// The last statement of a process marks nothing. Packing is only ever an offer: if memory is short,
// or the slice would not shrink, the slice stays as it is. Any thread may call anything.
#pragma once

#include "load/slice.h"

// Borrows the memory, cache and workers of `store`. On success the caller owns *out, which is NULL
// if the budget is too small for packing.
HR_MUST_USE hr_status hr_packer_open(const hr_store *store, hr_packer **out, hr_error *err);
// Accepts NULL. Waits for the slices in hand. No scan may be running.
void hr_packer_close(hr_packer *packer);

// Releases the pin of a ready slice of values, which the scan has used, and marks the slice.
void hr_packer_release(const hr_store *store, hr_pin *pin, uint64_t scan_id);

// Says that a query has ended, so the engine may be idle.
void hr_packer_offer_time(const hr_store *store);
