// weight.h: whether a chunk's strings are too long to hash or compare without a checkpoint. Rows
// may share their bytes, so the memory budget does not bound that work.
#pragma once

#include "vector/vector.h"

// An operator takes a chunk that has more than this one row at a time. It is some tens of
// milliseconds of work, and 32 KiB for each row of a full chunk.
#define HR_HEAVY_CHUNK_BYTES (64 * HR_MIB)

// The bytes of strings in the given rows of `count` vectors, also inside structs and lists. It may
// give 0 for a dictionary of short strings.
size_t hr_vectors_weight(const hr_vector *vectors, uint32_t count, hr_rows rows);
