#include "load/disk/compression.h"

#include <lz4.h>
#include <string.h>

#include "base/error.h"

#define LZ4_RATIO_MAX 255
#define SAVED_SHARE_MIN 3 // One byte in so many.

hr_status hr_disk_compress(hr_bytes segment, hr_arena *arena, hr_bytes *out, hr_error *err) {
    if (segment.size > LZ4_MAX_INPUT_SIZE) {
        return HR_OK;
    }
    const uint32_t size_bytes = (uint32_t)segment.size;
    const uint32_t room_bytes = size_bytes - size_bytes / SAVED_SHARE_MIN;
    char *stored = hr_arena_alloc(arena, sizeof size_bytes + room_bytes, err);
    if (stored == NULL) {
        return HR_NO_MEMORY;
    }
    memcpy(stored, &size_bytes, sizeof size_bytes);
    const int block_bytes = LZ4_compress_default(segment.data, stored + sizeof size_bytes,
                                                 (int)size_bytes, (int)room_bytes);
    if (block_bytes > 0) {
        *out = (hr_bytes){stored, sizeof size_bytes + (size_t)block_bytes};
    }
    return HR_OK;
}

hr_status hr_disk_expand(hr_bytes stored, hr_arena *arena, hr_bytes *out, hr_error *err) {
    uint32_t size_bytes = 0;
    memcpy(&size_bytes, stored.data, HR_MIN(stored.size, sizeof size_bytes));
    if (stored.size <= sizeof size_bytes || stored.size > LZ4_MAX_INPUT_SIZE ||
        size_bytes > HR_MIN(stored.size * LZ4_RATIO_MAX, LZ4_MAX_INPUT_SIZE)) {
        return hr_fail(err, HR_CORRUPT, "a compressed segment has a damaged size");
    }
    char *segment = hr_arena_alloc(arena, size_bytes, err);
    if (segment == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_bytes){segment, size_bytes};
    return LZ4_decompress_safe(stored.data + sizeof size_bytes, segment,
                               (int)(stored.size - sizeof size_bytes),
                               (int)size_bytes) == (int)size_bytes
               ? HR_OK
               : hr_fail(err, HR_CORRUPT, "a compressed segment is damaged");
}
