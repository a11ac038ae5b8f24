// fetch.h: many ranges of one file, brought in by as few reads as pay.
//
// Start a fetch, wait for its gate, settle it on the worker that is about to use the bytes, then
// take them. A fetch is counted, and any thread that holds a reference may call anything.
#pragma once

#include "io/gate.h"
#include "io/io.h"
#include "memory/arena.h"

// A read costs about as much as transferring this many bytes, so a smaller gap is read through.
#define HR_FETCH_GAP_BYTES (24 * HR_KIB)
// A range of this size gets a read and pages of its own, which the cache can keep without a copy.
#define HR_FETCH_ALONE_BYTES (128 * HR_KIB)

// On whose behalf bytes are read. It outlives the calls that it is passed to, but not the reads.
typedef struct {
    hr_memory *memory; // The budget itself, since a read may outlive the query that asked.
    hr_activity *activity;
    hr_read_queue queue;
    // Counts the fetches that the kernel has yet to finish, and outlives them.
    _Atomic uint32_t *unfinished_count;
    // Stands for hr_read_submit where the file is remote, but may call `done` itself. Even
    // after a failure `done` is called, and the bytes are then of no use.
    hr_status (*submit_remote)(void *remote, hr_read *read, hr_error *err);
    void *remote;
} hr_reader;

typedef struct hr_fetch hr_fetch;

typedef struct {
    uint64_t offset;
    size_t size_bytes; // At least 1.
    uint32_t block;    // Set by hr_fetch_start.
} hr_extent;

// Sorts `extents`, which it does not keep. It gets memory for all its direct reads or starts none.
// `earlier` is NULL, or a settled fetch of the same file, whose bytes are not read again. On
// success the caller owns one reference to *out.
HR_MUST_USE hr_status hr_fetch_start(hr_reader *reader, hr_io_file *file, hr_extent **extents,
                                     size_t count, hr_fetch *earlier, hr_fetch **out,
                                     hr_error *err);
hr_fetch *hr_fetch_retain(hr_fetch *fetch);
// Accepts NULL. Reads in flight hold a reference of their own.
void hr_fetch_release(hr_fetch *fetch);
// Retains `fetch` until `arena` is reset or released.
HR_MUST_USE hr_status hr_fetch_hold(hr_fetch *fetch, hr_arena *arena, hr_error *err);

// Shut until the direct reads have ended.
hr_gate *hr_fetch_gate(hr_fetch *fetch);
// Whether the kernel has all the bytes, so that nothing is gained by settling it early.
bool hr_fetch_is_local(const hr_fetch *fetch);
// Whether its bytes lie in a mapping, and so change if the file does.
bool hr_fetch_is_mapped(const hr_fetch *fetch);

// Once the gate is open: checks the reads, and copies or maps the rest. Only the first call that
// succeeds does any work. HR_CANCELLED means that the scan which started the reads has closed or
// failed, so they may be started again.
HR_MUST_USE hr_status hr_fetch_settle(hr_fetch *fetch, hr_activity *activity, hr_error *err);

// The bytes of a settled fetch, aligned as they are in the file. They last as long as it does.
const uint8_t *hr_fetch_data(const hr_fetch *fetch, const hr_extent *extent);

// Whether hr_fetch_adopt can keep the extent's bytes, and little else.
bool hr_fetch_can_adopt(const hr_fetch *fetch, const hr_extent *extent);
// Makes the bytes last as long as `arena` instead, and adds the memory that they hold to
// *size_bytes. After a failure they are gone.
HR_MUST_USE hr_status hr_fetch_adopt(hr_fetch *fetch, const hr_extent *extent, hr_arena *arena,
                                     size_t *size_bytes, hr_error *err);
