// order.h: which morsel a scan takes up next.
//
// An ordered scan goes in file order. Any other takes first the morsels that are in memory, then
// those that other scans have just started to load (sync.h), and only then the next in file order.
// The morsels of a sequential row group always stay in order. Of a table in a bucket that may not
// fit the disk cache, those on disk come after those in memory, before downloads can evict them.
//
// While it is open any thread may use an hr_order, unless it has sequential morsels, which one
// thread at a time must take. It must not move.
#pragma once

#include <pthread.h>

#include "cache/cache.h"
#include "scan/morsels.h"

typedef struct hr_order_file hr_order_file;

// The members are private.
typedef struct {
    hr_cache_claim claim;
    const hr_store *store;
    const hr_scan_request *request;
    const hr_morsel_list *list;
    hr_order_file *files; // In order of id.
    uint32_t file_count;
    _Atomic uint8_t *marks; // For each morsel.
    uint64_t *present;      // Morsels that were at hand at the start, the most complete first.
    uint64_t present_count;
    bool is_free;
    bool has_claim;

    _Atomic uint64_t unreserved_count;
    _Atomic uint64_t next_index;
    _Atomic uint64_t present_taken;
    _Atomic uint64_t own_report_count;
    _Atomic uint64_t followed_count; // Of other scans' reports, when none was left to follow.

    pthread_mutex_t join_lock; // Guards what follows.
    uint64_t seen_count;       // Of the positions that scans have reported.
    uint64_t join_index;       // The morsels at the latest of those.
    uint64_t join_end;
} hr_order;

// Borrows its arguments, and lives in `arena`. From now on the cache evicts last what the scan has
// yet to pin. Close it whether or not this succeeds.
HR_MUST_USE hr_status hr_order_open(hr_order *order, const hr_store *store,
                                    const hr_scan_request *request, const hr_morsel_list *list,
                                    hr_arena *arena, hr_error *err);
// Accepts one that is all zero, or closed.
void hr_order_close(hr_order *order);

static inline bool hr_order_has_more(const hr_order *order) {
    return order->unreserved_count > 0;
}

// Sets one morsel aside for the caller, who chooses it next. False if none is left.
bool hr_order_reserve(hr_order *order);
// Takes the next `*count` indexes from *index: one morsel, or all those of a sequential row group.
// *count is 0 if none is left, because the reserved morsel is in such a group.
void hr_order_take(hr_order *order, uint64_t *index, uint64_t *count);

// Says that the scan holds what it needs of a morsel. Unless `new_rows` is NULL,
// it is the first to load some units, which have those rows.
void hr_order_note_pinned(hr_order *order, uint64_t index, const hr_row_range *new_rows);
