#include "exec/group_table.h"

#define POINTER_BITS 48
#define POINTER_MASK ((UINT64_C(1) << POINTER_BITS) - 1)
#define SLOT_COUNT_MIN 64
#define SPARE_BYTES_MAX (16 * HR_KIB)
#define PREFETCH_FROM_SLOTS 8192
#define PREFETCH_DISTANCE 8

// A slot's place comes from the lowest bits of a hash and a partition from the highest, so the tag
// takes those between.
static inline uint64_t tag_of(uint64_t hash) {
    return hash >> 27 << POINTER_BITS;
}

static inline char *group_of(uint64_t slot) {
    return (char *)(uintptr_t)(slot & POINTER_MASK); // NOLINT(performance-no-int-to-ptr)
}

// The table is at most half full. One block holds the slots, then the array of groups.
static size_t block_bytes(size_t slot_count) {
    return slot_count * sizeof(uint64_t) + slot_count / 2 * sizeof(char *);
}

static hr_status grow(hr_group_table *table, size_t group_count, hr_error *err) {
    size_t slot_count = HR_MAX(table->slot_count, SLOT_COUNT_MIN);
    while (slot_count / 2 < group_count) {
        slot_count *= 2;
    }
    uint64_t *slots = hr_alloc(table->heap.memory, block_bytes(slot_count), err);
    if (slots == NULL) {
        return HR_NO_MEMORY;
    }
    memset(slots, 0, slot_count * sizeof *slots);
    char **groups = (char **)(slots + slot_count);
    for (size_t i = 0; i < table->count; i++) {
        groups[i] = table->groups[i];
        const uint64_t hash = hr_key_hash(groups[i], table->layout->compared_words);
        size_t place = hash & (slot_count - 1);
        while (slots[place] != 0) {
            place = (place + 1) & (slot_count - 1);
        }
        slots[place] = tag_of(hash) | (uintptr_t)groups[i];
    }
    hr_free(table->heap.memory, table->slots, block_bytes(table->slot_count));
    table->slots = slots;
    table->slot_count = slot_count;
    table->groups = groups;
    return HR_OK;
}

static hr_status add_spares(hr_group_table *table, hr_error *err) {
    const size_t group_bytes = table->layout->group_bytes;
    const size_t count = HR_MIN(table->count + 4, SPARE_BYTES_MAX / group_bytes + 1);
    table->spare = hr_arena_array(&table->heap, count, group_bytes, err);
    if (table->spare == NULL) {
        return HR_NO_MEMORY;
    }
    HR_ASSERT((uintptr_t)table->spare + count * group_bytes <= POINTER_MASK);
    table->spare_count = count;
    return HR_OK;
}

static hr_status own_long_texts(hr_group_table *table, char *group, hr_error *err) {
    for (uint32_t i = 0; i < table->layout->text_count; i++) {
        const hr_key_column *column = &table->layout->texts[i];
        const size_t size = hr_long_text_size(column, group);
        if (size > 0) {
            const char **text = hr_long_text_pointer(column, group);
            *text = hr_arena_copy_text(&table->heap, *text, size, err);
            if (*text == NULL) {
                return HR_NO_MEMORY;
            }
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE char *add_group(hr_group_table *table, const char *key, uint32_t words,
                                        hr_error *err) {
    const hr_group_layout *layout = table->layout;
    if (HR_UNLIKELY(table->spare_count == 0) && add_spares(table, err) != HR_OK) {
        return NULL;
    }
    char *group = table->spare;
    table->spare += layout->group_bytes;
    table->spare_count--;
    if (layout->key_bytes == words * sizeof(uint64_t)) {
        memcpy(group, key, words * sizeof(uint64_t));
    } else {
        memcpy(group, key, layout->key_bytes);
        if (own_long_texts(table, group, err) != HR_OK) {
            return NULL;
        }
    }
    table->groups[table->count++] = group;
    return group;
}

static HR_ALWAYS_INLINE bool keys_equal(const hr_group_layout *layout, char *a, char *b,
                                        uint32_t words) {
    uint64_t difference = 0;
    for (uint32_t i = 0; i < words; i++) {
        difference |= ((const uint64_t *)a)[i] ^ ((const uint64_t *)b)[i];
    }
    for (uint32_t i = 0; words > 2 && difference == 0 && i < layout->text_count; i++) {
        const hr_key_column *column = &layout->texts[i];
        const size_t size = hr_long_text_size(column, a);
        difference = size > 0 && memcmp(*hr_long_text_pointer(column, a),
                                        *hr_long_text_pointer(column, b), size) != 0;
    }
    return difference == 0;
}

static HR_ALWAYS_INLINE hr_status find_all(hr_group_table *table, char *const *keys, uint32_t count,
                                           char **groups, uint32_t words, hr_error *err) {
    uint64_t hashes[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = hr_key_hash(keys[i], words);
    }
    uint64_t *slots = table->slots;
    const size_t mask = table->slot_count - 1;
    const bool prefetches = table->slot_count >= PREFETCH_FROM_SLOTS;
    for (uint32_t i = 0; prefetches && i < HR_MIN(count, 2 * PREFETCH_DISTANCE); i++) {
        __builtin_prefetch(&slots[hashes[i] & mask]);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (prefetches && i + 2 * PREFETCH_DISTANCE < count) {
            __builtin_prefetch(&slots[hashes[i + 2 * PREFETCH_DISTANCE] & mask]);
            __builtin_prefetch(group_of(slots[hashes[i + PREFETCH_DISTANCE] & mask]));
        }
        const uint64_t tag = tag_of(hashes[i]);
        size_t place = hashes[i] & mask;
        while (slots[place] != 0 &&
               ((slots[place] & ~POINTER_MASK) != tag ||
                !keys_equal(table->layout, group_of(slots[place]), keys[i], words))) {
            place = (place + 1) & mask;
        }
        if (slots[place] == 0) {
            const char *group = add_group(table, keys[i], words, err);
            if (group == NULL) {
                return HR_NO_MEMORY;
            }
            slots[place] = tag | (uintptr_t)group;
        }
        groups[i] = group_of(slots[place]);
    }
    return HR_OK;
}

hr_status hr_group_table_find(hr_group_table *table, char *const *keys, uint32_t count,
                              char **groups, hr_error *err) {
    HR_ASSERT(count <= HR_CHUNK_ROWS);
    if (table->count + count > table->slot_count / 2) {
        HR_TRY(grow(table, table->count + count, err));
    }
    table->lookup_count += count;
    switch (table->layout->compared_words) {
    case 1:
        return find_all(table, keys, count, groups, 1, err);
    case 2:
        return find_all(table, keys, count, groups, 2, err);
    case 3:
        return find_all(table, keys, count, groups, 3, err);
    case 4:
        return find_all(table, keys, count, groups, 4, err);
    default:
        return find_all(table, keys, count, groups, table->layout->compared_words, err);
    }
}

size_t hr_group_table_bytes(const hr_group_table *table) {
    return table->heap.size_bytes + block_bytes(table->slot_count);
}

void hr_group_table_clear(hr_group_table *table) {
    hr_arena_release(&table->heap);
    if (table->count > 0) {
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    }
    table->count = 0;
    table->lookup_count = 0;
    table->spare_count = 0;
}

void hr_group_table_release(hr_group_table *table) {
    hr_arena_release(&table->heap);
    hr_free(table->heap.memory, table->slots, block_bytes(table->slot_count));
    *table = hr_group_table_make(table->layout, table->heap.memory);
}
