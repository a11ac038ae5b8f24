// load.h: brings the units of one morsel into the cache, together, so that their reads merge.
//
// A load pins a slice for each unit that the morsel needs, and for the dictionaries of those. If
// another query has the slice already, ready or not, both share it. The state of loading is kept in
// the slice, and any load that pins it may take it a step further. So each unit is read and decoded
// once, and a query that stalls holds up no other.
//
//             format's ask        the kernel         hr_slice_receive
//   empty ---------------> reading ---------> arrived ----------------+
//     ^                       ^                                       |
//     |                       +------- another round of `ask` --------+
//     |                                                               | format's build
//     +------ any failure                                     ready <-+
//
// One pass of hr_load_advance takes every slice one step, and starts one fetch for all that they
// ask for. Building is left until the caller asks to finish, so that the worker which decodes a
// unit is the one that uses it while it is still in the CPU's cache. Nothing blocks: a load that
// finds a gate shut watches it, and its owner is woken when it opens.
//
// A sequential unit (format/format.h) is pinned, shared, completed and cached in the same way, but
// gets its bytes from a decoder that carries on from the unit before (decoders.h).
//
// A unit that a disk column (disk/column.h) has is read from there, in one round, and stays packed.
// If that fails, the column is dropped and each load that counted on it is spoiled: it lacks the
// file's own dictionaries, so its owner clears it and starts again.
//
// A slice's gate is tried, never waited for, so a load may hold several. Allocating is allowed
// while it does. The mutex inside a gate comes before a scan's locks, since a watcher is woken
// under it.
//
// Add units, advance until READY, use the slices, clear. More units may be added at any point. A
// load is for one thread at a time, except as hr_load_decode_next says, and must not move.
#pragma once

#include "load/decoders.h"

// What the loads of one scan share.
typedef struct {
    const hr_store *store;
    hr_reader reader;
    uint64_t scan_id;
    uint64_t scan_bytes; // As in hr_pin.
    size_t block_bytes;  // For sequential units: see format.h.
} hr_load_context;

// Its owner sets `watcher.wake`. The other members are private.
typedef struct {
    hr_watcher watcher;
    hr_load_context *context;
    const hr_file *file;
    hr_buffer items;
    hr_buffer expected; // The columns that are read along with headers.
    hr_fetch *watched;
} hr_load;

typedef enum {
    HR_LOAD_WAITING, // The watcher will be woken, perhaps before this is returned.
    HR_LOAD_ARRIVED, // What is left is work for the CPU, which was not asked for.
    HR_LOAD_READY,
    HR_LOAD_SPOILED,
} hr_load_state;

// An item is one unit of a load. This names none.
#define HR_NO_ITEM UINT32_MAX

// Borrows `context`.
void hr_load_init(hr_load *load, hr_load_context *context);
// Drops every pin. The watcher is not woken after this returns. The load may be used again.
void hr_load_clear(hr_load *load);

// For a row group that is guessed, before anything else is added. If this sets *is_added, expect
// the columns that will be added, and advance until READY before adding them.
HR_MUST_USE hr_status hr_load_add_headers(hr_load *load, const hr_file *file, uint32_t group,
                                          bool *is_added, hr_error *err);
void hr_load_expect(hr_load *load, uint32_t column);

// Pins a unit of which the morsel has `used_rows`, and the dictionaries that it needs. All of a
// load's units come from one file, which it borrows. *item is the item of the column's unit before
// this one, or HR_NO_ITEM, and becomes this one's. Sets *is_new if no other load has the slice, and
// otherwise leaves it alone.
HR_MUST_USE hr_status hr_load_add(hr_load *load, const hr_file *file, const hr_unit_plan *plan,
                                  uint32_t used_rows, uint32_t *item, bool *is_new, hr_error *err);

// Starts what reads it can. With `finish` it also copies, decodes and validates, and so never
// gives ARRIVED. It passes over sequential units. After HR_NO_MEMORY it may be called again.
HR_MUST_USE hr_status hr_load_advance(hr_load *load, bool finish, hr_load_state *state,
                                      hr_error *err);

// Whether the units of a column, from `item` on, are all ready. Accepts HR_NO_ITEM.
bool hr_load_has_column(const hr_load *load, uint32_t item);
// Once the load is READY, works on the first of those that is not, which is sequential. With
// *is_waiting the lease's watcher will be woken. Different columns may be loaded at the same time.
// After HR_NO_MEMORY it may be called again.
HR_MUST_USE hr_status hr_load_decode_next(hr_load *load, uint32_t item, hr_decoder_lease *lease,
                                          bool *is_waiting, hr_error *err);

// The slice of an item that is ready.
const hr_slice *hr_load_slice(const hr_load *load, uint32_t item);

// A place among the vectors of a column that is ready. Its owner zeroes it and sets `item` to the
// column's first.
typedef struct {
    uint32_t item;
    const hr_vector *piece;
    const hr_packed *packed; // If not NULL it has the rows, and `piece` is only their outline.
    uint64_t first_row;      // Of `piece`, within the row group.
} hr_load_cursor;

// Moves forward to the piece that holds `row` of the row group.
void hr_load_seek(const hr_load *load, hr_load_cursor *cursor, uint64_t row);

// Says that the scan would read a column that is ready, from `item` on, sooner if it were packed.
void hr_load_prefer_packed(const hr_load *load, uint32_t item);

// Whether any of its slices points into a mapping of the file.
bool hr_load_is_mapped(const hr_load *load);
// The stored size of the rows that were in the cache, or that another scan had started to load.
uint64_t hr_load_hit_bytes(const hr_load *load);
