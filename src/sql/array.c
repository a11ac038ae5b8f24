#include "sql/array.h"

#include <string.h>

bool hr_array_make_room(hr_arena *arena, void *items, uint32_t count, uint32_t *capacity,
                        size_t item_bytes, hr_error *err) {
    if (count < *capacity) {
        return true;
    }
    HR_ASSERT(count < UINT32_MAX / 2); // The limits on a statement keep every array far smaller.
    const uint32_t larger = HR_MAX(8, count * 2);
    void *moved = hr_arena_alloc(arena, larger * item_bytes, err);
    if (moved == NULL) {
        return false;
    }
    if (count > 0) {
        const void *old;
        memcpy(&old, items, sizeof old);
        memcpy(moved, old, count * item_bytes);
    }
    memcpy(items, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
