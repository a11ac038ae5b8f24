// piece.h: one request to the kernel, repeated until it has all its bytes or fails.
// Every way of reading passes its results through here, so all treat short reads and errors alike.
#pragma once

#include "io/file.h"

// Set the first five members and zero the rest. A direct piece is page-aligned in every way.
typedef struct {
    hr_io_file *file;
    uint64_t offset;
    size_t size_bytes; // May pass the end of the file, by less than a page.
    char *into;
    hr_access access; // DIRECT may turn into BUFFERED.

    hr_read *read;     // What it is a piece of, if anything.
    uint64_t query;    // These two are for the trace.
    uint64_t start_ns; // 0 if there is none.
    size_t done_bytes;
    uint32_t stall_count; // Tries in a row that brought nothing.
    int failure;
} hr_piece;

// The bytes of the piece that lie inside the file.
static inline size_t hr_piece_wanted_bytes(const hr_piece *piece) {
    return HR_MIN(piece->size_bytes, piece->file->id.size_bytes - piece->offset);
}

// The descriptor for the next try, which the caller returns; or NULL, and the piece has failed.
hr_descriptor *hr_piece_borrow(hr_piece *piece);
// Takes the result of a try from `done_bytes` on: a count, or minus an errno. Returns whether the
// piece has ended, well or badly.
bool hr_piece_advance(hr_piece *piece, int64_t result);
// Reads what is left on this thread.
void hr_piece_read(hr_piece *piece);
