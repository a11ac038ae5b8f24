// slice.h: one unit in memory, or on its way there. It is the cache's payload.
//
// Whoever pins a slice may hold its gate and take it a step further. Once ready its rows never
// change, but a packed slice may take its place (packer.h).
// Every call that takes a mutable slice needs the gate held, and after a failure the slice must be
// reset. load.h shows the steps.
#pragma once

#include "cache/cache.h"
#include "format/format.h"
#include "load/disk/column.h"
#include "memory/buffer.h"
#include "segment/packed.h"

// Where a unit lies in the disk cache.
typedef struct {
    hr_disk_column *column;
    const hr_disk_unit *unit; // Or NULL, if it does not.
} hr_disk_place;

typedef struct {
    hr_gate gate;
    hr_disk_place disk; // Set as it is made.
    // It is to be read from there. This is only ever cleared, under the gate, once it is reset.
    atomic_bool is_from_disk;
    atomic_bool ready;          // Publishes the next group of members.
    _Atomic uint64_t used_rows; // By morsels that have done with it, if it is not to be kept.
    atomic_bool awaits_packing;
    atomic_bool scans_faster_packed; // In the way that some scan has used it.
    _Atomic uint32_t reuse_count;    // By scans after the first, while it awaits packing.
    _Atomic uint64_t last_scan_id;   // Likewise.

    const hr_vector *pieces; // Values: their rows, in order.
    // Or else this has the rows. The one piece is then `outline`, which has no data or validity.
    const hr_packed *packed;
    hr_packed *own_packed; // The same, unless that lies in `arena`.
    hr_vector outline;
    uint32_t piece_count;
    uint32_t row_count;
    hr_loaded_dictionary dictionary; // A dictionary unit's, or that of packed codes.
    bool owns_dictionary; // It was made for these rows, and is what `other_bytes` counts.
    hr_fetch *prefetched; // Headers: what was read with them. Settled, and held by `arena`.
    uint64_t scan_id;     // Of the scan that first asked for it.
    size_t stored_bytes;  // What it took to read.
    size_t other_bytes;   // Memory that it holds outside `arena`.
    bool is_mapped;       // It was read through a mapping, and may point into it.
    hr_arena arena;

    // Until it is ready.
    hr_arena scratch;
    hr_decoding *decoding;
    const uint8_t *disk_bytes;
    hr_fetch *fetch;    // Brings what was last asked for; NULL when that has been received.
    hr_fetch *received; // The one before, until the format has next been asked.
} hr_slice;

// NULL with `err` filled on failure.
HR_MUST_USE hr_slice *hr_slice_create(hr_memory *budget, uint64_t scan_id, hr_error *err);
void hr_slice_free(void *slice);
// Gives back all that a slice which is not ready holds, and leaves it as new.
void hr_slice_reset(hr_slice *slice);

// Gives the slice its `decoding`, unless it has one.
HR_MUST_USE hr_status hr_slice_begin(hr_slice *slice, const hr_file *file, const hr_unit *unit,
                                     hr_error *err);
// Appends to `extents` a pointer to each hr_extent of the next round. If there are any, the caller
// sets slice->fetch to a fetch of them; if not, the format can build the unit.
HR_MUST_USE hr_status hr_slice_ask(hr_slice *slice, hr_buffer *extents, hr_error *err);
// Takes the bytes from slice->fetch, whose gate is open.
HR_MUST_USE hr_status hr_slice_receive(hr_slice *slice, const hr_store *store,
                                       hr_activity *activity, hr_error *err);
// Takes what the format has built, in the form that the cache keeps. `type` is that of its values.
HR_MUST_USE hr_status hr_slice_complete(hr_slice *slice, const hr_store *store, const hr_type *type,
                                        hr_error *err);
// In place of the format's `build` and the above, for a slice from the disk cache. `dictionary` is
// that of its codes, or NULL.
HR_MUST_USE hr_status hr_slice_complete_from_disk(hr_slice *slice, const hr_type *type,
                                                  hr_dictionary *dictionary, hr_error *err);
// Makes a complete slice ready, and tells the cache through `pin`.
void hr_slice_publish(hr_slice *slice, const hr_store *store, hr_pin *pin);

// If the pinned slice still awaits packing, and shrinks by it, has a packed one replace it.
void hr_slice_pack(hr_pin *pin, hr_pack_goal goal);
