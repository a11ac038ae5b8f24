// spill.h: temporary storage for what does not fit in memory.
//
// An operator opens one spill and keeps all its runs or partitions there, each as a list of
// extents. Its files are made as they are written and have no names, so they vanish however the
// process ends. Any number of threads may write, read and discard at once. Calls block the worker
// for one read or write, so extents should hold some tens of KiB to a few MiB. Each takes whole
// pages.
#pragma once

#include "memory/buffer.h"
#include "spill/context.h"
#include "vector/batch.h"

typedef struct hr_spill hr_spill;

typedef struct {
    uint64_t offset;
    uint64_t size_bytes;
} hr_spill_extent;

// Borrows `context`, and touches no disk. On success the caller owns *out.
HR_MUST_USE hr_status hr_spill_open(const hr_exec_context *context, hr_spill **out, hr_error *err);
// The same, but its extents lie in one file, at their offsets, for hr_spill_take_descriptor.
HR_MUST_USE hr_status hr_spill_open_file(const hr_exec_context *context, hr_spill **out,
                                         hr_error *err);
// Accepts NULL. Frees every extent.
void hr_spill_close(hr_spill *spill);

// Fails when the disk is full or the engine's temporary files would pass their limit.
HR_MUST_USE hr_status hr_spill_write(hr_spill *spill, const void *data, size_t size_bytes,
                                     hr_spill_extent *out, hr_error *err);
// Replaces the bytes of an extent, or of any range within one, that no one is reading.
HR_MUST_USE hr_status hr_spill_overwrite(hr_spill *spill, hr_spill_extent extent, const void *data,
                                         hr_error *err);
// Fills `data` with the extent's bytes. An extent may be read many times, and so may any range
// within one.
HR_MUST_USE hr_status hr_spill_read(hr_spill *spill, hr_spill_extent extent, void *data,
                                    hr_error *err);
// Asks the kernel to start reading an extent that is needed soon.
void hr_spill_prefetch(hr_spill *spill, hr_spill_extent extent);
// Gives a whole extent's space back, at most once. Optional, but it keeps a job of many passes
// small.
void hr_spill_discard(hr_spill *spill, hr_spill_extent extent);

// Replaces the contents of `buffer` with the chunk's selected rows, ready for hr_spill_write.
// Dictionaries are decoded. *loaded_bytes is about the memory that reading them back takes.
HR_MUST_USE hr_status hr_spill_encode(const hr_chunk *chunk, hr_buffer *buffer,
                                      size_t *loaded_bytes, hr_error *err);
// *out borrows from `data`, which is aligned to 8 bytes, and from `arena`.
HR_MUST_USE hr_status hr_spill_decode(const void *data, hr_arena *arena, hr_chunk *out,
                                      hr_error *err);
// For bytes from elsewhere, aligned to 8: whether decoding stays within them, and gives flat
// vectors with the storage and children that `schema` calls for. Their values are still to be
// checked.
bool hr_spill_is_decodable(hr_bytes bytes, const hr_schema *schema);
// Encodes and writes. `buffer` is the caller's scratch space.
HR_MUST_USE hr_status hr_spill_write_chunk(hr_spill *spill, const hr_chunk *chunk,
                                           hr_buffer *buffer, hr_spill_extent *out, hr_error *err);
// Reads an encoded chunk. Its vectors are flat or constant. On success the caller owns *out.
HR_MUST_USE hr_status hr_spill_read_chunk(hr_spill *spill, hr_spill_extent extent,
                                          hr_memory *memory, hr_batch **out, hr_error *err);

bool hr_spill_is_written(const hr_spill *spill);
// Gives the file to the caller, after which the spill may only be closed. Until then its bytes
// still count against the limit.
int hr_spill_take_descriptor(hr_spill *spill);
