// layout.h: the bytes of a disk column. docs/internals/disk-cache.md draws them.
#pragma once

#include <xxhash.h>

#include "remote/cache_folder.h"
#include "vector/sketch.h"
#include "zonemap/extremes.h"

#define HR_DISK_COLUMN_MAGIC "HRCOLUM1" // A new layout takes a new one.
#define HR_DISK_SEGMENT_ALIGNMENT 64
#define HR_DISK_NO_DICTIONARY UINT32_MAX

enum {
    HR_DISK_UNIT_IS_WHOLE = 1 << 0, // Its name has HR_WHOLE_GROUP for the count of rows.
    HR_DISK_UNIT_HAS_BOUNDS = 1 << 1,
    HR_DISK_UNIT_HAS_VALUE = 1 << 2, // These three are as in hr_extremes.
    HR_DISK_UNIT_HAS_NULL = 1 << 3,
    HR_DISK_UNIT_HAS_NAN = 1 << 4,
    HR_DISK_UNIT_IS_COMPRESSED = 1 << 5, // See compression.h.
};

// Describes one segment: a unit's rows, or the entries of a dictionary.
typedef struct {
    hr_extreme min;
    hr_extreme max;
    uint64_t first_row;
    uint64_t offset;
    uint64_t checksum;
    uint32_t size_bytes;
    uint32_t group;
    uint32_t row_count;
    uint32_t dictionary;        // Counted among the dictionaries; or HR_DISK_NO_DICTIONARY.
    uint32_t bloom_block_count; // They follow the segment.
    uint32_t flags;
} hr_disk_unit;

// A look-up reads one block for each value, so each has a checksum of its own.
typedef struct {
    uint64_t words[63];
    uint64_t checksum;
} hr_disk_bloom_block;

// Ends the index, which has before it the units in order, the dictionaries, and the source's path.
typedef struct {
    hr_sketch distinct;
    hr_file_id source;
    uint32_t unit_count;
    uint32_t dictionary_count;
    uint64_t path_bytes; // With a zero at its end.
    char magic[8];
    uint64_t checksum; // Of all the index before it.
} hr_disk_footer;

_Static_assert(sizeof(hr_disk_unit) == 112 && sizeof(hr_disk_bloom_block) == 512 &&
                   sizeof(hr_disk_footer) == 1096,
               "the layout has no padding");

static inline bool hr_disk_unit_is_compressed(const hr_disk_unit *unit) {
    return (unit->flags & HR_DISK_UNIT_IS_COMPRESSED) != 0;
}

static inline uint64_t hr_disk_bloom_offset(const hr_disk_unit *unit) {
    return hr_align_up(unit->offset + unit->size_bytes, sizeof(hr_disk_bloom_block));
}

// The entry's name is the seed, so that an index is good under no other.
static inline uint64_t hr_disk_index_checksum(hr_disk_entry entry, const void *index,
                                              size_t size_bytes) {
    return XXH3_64bits_withSeed(index, size_bytes - sizeof(uint64_t),
                                entry.hash[0] ^ entry.hash[1]);
}
