// packed.h: a segment: some rows of one column, packed without loss. README.md has the format.
//
// An hr_packed is one block of bytes that holds no pointer, so it may be copied, written to a file
// and read back anywhere that is aligned to 8 bytes; at 64 it is read fastest. It never changes,
// and any number of threads may read it.
//
// Of a dictionary vector it holds the codes. The dictionary stays apart, since many segments share
// one. Its values are a flat vector, which can be a segment of its own.
#pragma once

#include "expr/mask.h"

typedef struct hr_packed hr_packed;

typedef enum {
    HR_PACK_FOR_SPEED, // Only schemes that can read one row without those before it.
    HR_PACK_FOR_SIZE,
} hr_pack_goal;

// Whether the pieces have some rows, and are all flat with no children or all codes of one
// dictionary.
bool hr_can_pack(const hr_vector *pieces, uint32_t piece_count);

// Packs the rows of such pieces, in order. What lies under a null is not kept. The caller owns
// *out, and frees it with hr_packed_free. Fails with HR_UNSUPPORTED if it could pass 2 GiB.
HR_MUST_USE hr_status hr_pack(const hr_vector *pieces, uint32_t piece_count, hr_pack_goal goal,
                              hr_memory *memory, hr_packed **out, hr_error *err);
// Accepts NULL.
void hr_packed_free(hr_memory *memory, hr_packed *packed);

size_t hr_packed_size_bytes(const hr_packed *packed);
uint32_t hr_packed_row_count(const hr_packed *packed);
bool hr_packed_has_nulls(const hr_packed *packed);

// What the reader of a stored segment knows that it must hold.
typedef struct {
    hr_storage storage;
    uint32_t row_count;
    uint32_t entry_count; // Of the dictionary whose codes it holds, or 0 for flat values.
    bool is_text;         // Flat strings must be UTF-8.
} hr_packed_shape;

// Takes untrusted bytes as a segment, in time that is linear in the rows and the size, or fails
// with HR_CORRUPT. *out borrows `bytes`. Whatever is then read from it follows the rules of
// vector.h; whether those are the values that were written is for a checksum to say.
HR_MUST_USE hr_status hr_packed_open(const void *bytes, size_t size_bytes, hr_packed_shape shape,
                                     const hr_packed **out, hr_error *err);

// In what follows, `dictionary` is that of the codes, or NULL for flat values. *out lives in
// `arena`, and may also borrow from the segment and the dictionary.

// Rows [first, first + count).
HR_MUST_USE hr_status hr_packed_unpack(const hr_packed *packed, hr_dictionary *dictionary,
                                       uint32_t first, uint32_t count, hr_arena *arena,
                                       hr_vector *out, hr_error *err);

// The same, but flat integers come in the narrowest storage that holds all those of the segment.
HR_MUST_USE hr_status hr_packed_unpack_narrow(const hr_packed *packed, hr_dictionary *dictionary,
                                              uint32_t first, uint32_t count, hr_arena *arena,
                                              hr_vector *out, hr_error *err);

// Most of the bytes that unpacking will read for the block that holds `row`, for a caller to
// prefetch. They are none if the segment ends before it.
hr_bytes hr_packed_bytes_at(const hr_packed *packed, uint32_t row);

// The given rows, which ascend and are counted from `first`.
HR_MUST_USE hr_status hr_packed_gather(const hr_packed *packed, hr_dictionary *dictionary,
                                       uint32_t first, hr_rows rows, hr_arena *arena,
                                       hr_vector *out, hr_error *err);

// `mask` has some of `count` rows from `first`, at most a chunk. Keeps those that are not null and
// whose key is in `range`. The values are flat, and their storage has keys.
void hr_packed_keep_range(const hr_packed *packed, uint32_t first, uint32_t count,
                          const hr_key_range *range, hr_mask *mask);

// In these two the values are flat integers of up to 64 bits.

// Adds to *total the rows in the mask of a chunk, which starts at `first` and counts them.
void hr_packed_sum(const hr_packed *packed, uint32_t first, const hr_masked_chunk *chunk,
                   hr_total *total);
// Adds each of the coded rows, which start at `first`, to the total of its code. May set
// `upcoming`.
void hr_packed_sum_coded(const hr_packed *packed, uint32_t first, hr_coded_rows *coded,
                         hr_total *totals);
