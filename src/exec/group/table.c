#include "exec/group/table.h"

#include "expr/mask.h"

#define POINTER_BITS 48
#define POINTER_MASK ((UINT64_C(1) << POINTER_BITS) - 1)
#define SLOT_COUNT_MIN 64
#define SPARE_BYTES_MAX (16 * HR_KIB)
#define PREFETCH_KEYS ((size_t)64)
#define REHASH_GROUPS ((size_t)256)
#define FEW_KEYS 16
#define PREFETCH_TEXTS 8

// A slot's place comes from the lowest bits of a hash and a partition from the highest, so the tag
// takes those between. It is never that of an empty slot.
static inline uint64_t tag_of(uint64_t hash) {
    return (hash >> 26 | 1) << POINTER_BITS;
}

static inline char *group_of(uint64_t slot) {
    return (char *)(uintptr_t)(slot & POINTER_MASK); // NOLINT(performance-no-int-to-ptr)
}

// The table is at most half full. One block holds the slots, then the array of groups.
static size_t block_bytes(size_t slot_count) {
    return slot_count * sizeof(uint64_t) + slot_count / 2 * sizeof(char *);
}

// In two passes, so that the cache misses of many groups overlap.
static void place_groups(uint64_t *slots, size_t mask, char *const *groups, size_t count,
                         uint32_t words, bool is_set) {
    uint64_t hashes[REHASH_GROUPS];
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(groups[HR_MIN(i + PREFETCH_KEYS, count - 1)]);
        hashes[i] = hr_key_hash(groups[i], words);
        __builtin_prefetch(&slots[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = hashes[i] & mask;
        while (slots[place] != 0) {
            place = (place + 1) & mask;
        }
        slots[place] =
            is_set ? *(const uint64_t *)groups[i] : tag_of(hashes[i]) | (uintptr_t)groups[i];
    }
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
    for (size_t first = 0; first < table->count; first += REHASH_GROUPS) {
        const size_t count = HR_MIN(table->count - first, REHASH_GROUPS);
        memcpy(groups + first, table->groups + first, count * sizeof *groups);
        place_groups(slots, slot_count - 1, groups + first, count, table->layout->compared_words,
                     table->is_set);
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
            table->has_long_texts = true;
            const char **text = hr_long_text_pointer(column, group);
            *text = hr_arena_copy_text(&table->heap, *text, size, err);
            if (*text == NULL) {
                return HR_NO_MEMORY;
            }
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE char *add_group(hr_group_table *table, char *key, uint64_t hash,
                                        uint32_t words, hr_error *err) {
    const hr_group_layout *layout = table->layout;
    if (table->adopts) {
        table->groups[table->count++] = key;
        return key;
    }
    if (table->scatter != NULL) {
        char *scattered = hr_scatter_add(table->scatter, layout, key, hash, words);
        if (HR_LIKELY(scattered != NULL)) {
            table->scattered_count++;
            return scattered;
        }
    }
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

static HR_ALWAYS_INLINE bool words_equal(const char *a, const char *b, uint32_t words) {
    uint64_t difference = 0;
    for (uint32_t i = 0; i < words; i++) {
        difference |= ((const uint64_t *)a)[i] ^ ((const uint64_t *)b)[i];
    }
    return difference == 0;
}

// These two are for keys whose words are equal.
static inline bool long_text_equal(const hr_key_column *column, char *a, char *b) {
    const size_t size = hr_compared_text_size(column, hr_long_text_size(column, a));
    return size == 0 ||
           memcmp(*hr_long_text_pointer(column, a), *hr_long_text_pointer(column, b), size) == 0;
}

static bool long_texts_equal(const hr_group_layout *layout, char *a, char *b) {
    for (uint32_t i = 0; i < layout->text_count; i++) {
        if (!long_text_equal(&layout->texts[i], a, b)) {
            return false;
        }
    }
    return true;
}

// Marks as missed each guessed group whose long text is not its key's. The texts lie far apart, so
// they are listed first, and asked for ahead.
static void verify_texts(const hr_key_column *column, char *const *keys, char *const *groups,
                         size_t count, uint8_t *missed) {
    uint16_t places[HR_CHUNK_ROWS];
    size_t long_count = 0;
    for (size_t i = 0; i < count; i++) {
        places[long_count] = (uint16_t)i;
        long_count += !missed[i] & (hr_long_text_size(column, keys[i]) > 0);
    }
    for (size_t ahead = 0; ahead < long_count + PREFETCH_TEXTS; ahead++) {
        if (ahead < long_count) {
            char *group = groups[places[ahead]];
            const char *text = *hr_long_text_pointer(column, group);
            const size_t last = hr_long_text_size(column, group) - 1;
            __builtin_prefetch(text);
            __builtin_prefetch(text + last / 2);
            __builtin_prefetch(text + last);
        }
        if (ahead >= PREFETCH_TEXTS) {
            const size_t i = places[ahead - PREFETCH_TEXTS];
            missed[i] = !long_text_equal(column, groups[i], keys[i]);
        }
    }
}

static HR_ALWAYS_INLINE bool keys_equal(const hr_group_table *table, char *a, char *b,
                                        uint32_t words) {
    return words_equal(a, b, words) &&
           (words < 2 || !table->has_long_texts || long_texts_equal(table->layout, a, b));
}

// NULL with `err` filled on failure.
static HR_ALWAYS_INLINE char *find_or_add(hr_group_table *table, char *key, uint64_t hash,
                                          uint32_t words, hr_error *err) {
    uint64_t *slots = table->slots;
    const size_t mask = table->slot_count - 1;
    const uint64_t tag = tag_of(hash);
    size_t place = hash & mask;
    for (; slots[place] != 0; place = (place + 1) & mask) {
        if ((slots[place] & ~POINTER_MASK) == tag &&
            keys_equal(table, group_of(slots[place]), key, words)) {
            return group_of(slots[place]);
        }
    }
    char *group = add_group(table, key, hash, words, err);
    slots[place] = group != NULL ? tag | (uintptr_t)group : 0;
    return group;
}

// The group in whichever of a hash's first two slots has its tag; or else `key` itself.
static HR_ALWAYS_INLINE char *guess_group(const uint64_t *slots, size_t mask, uint64_t hash,
                                          const char *key) {
    // A slot with the right tag becomes a bare pointer, and so is less than any other.
    const uint64_t first = slots[hash & mask] ^ tag_of(hash);
    const uint64_t second = slots[(hash + 1) & mask] ^ tag_of(hash);
    const uint64_t least = HR_MIN(first, second);
    const uint64_t if_absent = 0 - (uint64_t)(least > POINTER_MASK);
    return group_of(least ^ ((least ^ (uintptr_t)key) & if_absent));
}

// Nearly every known key is found without a branch, in three steps that each ask for the memory of
// the next, some keys ahead. Only the rest are probed for.
static HR_ALWAYS_INLINE hr_status guess_all(hr_group_table *table, char *const *keys, size_t count,
                                            char **groups, uint32_t words, hr_error *err) {
    const uint64_t *slots = table->slots;
    const size_t mask = table->slot_count - 1;
    const size_t last_byte = table->layout->group_bytes - 1;
    uint64_t hashes[HR_CHUNK_ROWS];
    uint8_t missed[HR_CHUNK_ROWS];
    for (size_t ahead = 0; ahead < count + 2 * PREFETCH_KEYS; ahead++) {
        if (HR_LIKELY(ahead < count)) {
            hashes[ahead] = hr_key_hash(keys[ahead], words);
            __builtin_prefetch(&slots[hashes[ahead] & mask]);
            __builtin_prefetch(&slots[(hashes[ahead] + 1) & mask]);
        }
        size_t i = ahead - PREFETCH_KEYS;
        if (HR_LIKELY(i < count)) {
            groups[i] = guess_group(slots, mask, hashes[i], keys[i]);
            __builtin_prefetch(groups[i]);
            __builtin_prefetch(groups[i] + last_byte);
        }
        i -= PREFETCH_KEYS;
        if (HR_LIKELY(i < count)) {
            missed[i] = (groups[i] == keys[i]) | !words_equal(groups[i], keys[i], words);
        }
    }
    for (uint32_t i = 0; table->has_long_texts && i < table->layout->text_count; i++) {
        verify_texts(&table->layout->texts[i], keys, groups, count, missed);
    }
    uint32_t places[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    const uint32_t missed_count = hr_flags_to_index(missed, (uint32_t)count, places);
    for (const uint32_t *at = places; at < places + missed_count; at++) {
        groups[*at] = find_or_add(table, keys[*at], hashes[*at], words, err);
        if (groups[*at] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE hr_status probe_all(hr_group_table *table, char *const *keys, size_t count,
                                            char **groups, uint32_t words, hr_error *err) {
    uint64_t hashes[HR_CHUNK_ROWS];
    for (size_t ahead = 0; ahead < count + HR_MIN(count, PREFETCH_KEYS); ahead++) {
        if (ahead < count) {
            hashes[ahead] = hr_key_hash(keys[ahead], words);
            __builtin_prefetch(&table->slots[hashes[ahead] & (table->slot_count - 1)]);
        }
        const size_t i = ahead - HR_MIN(count, PREFETCH_KEYS);
        if (i < count) {
            groups[i] = find_or_add(table, keys[i], hashes[i], words, err);
            if (groups[i] == NULL) {
                return HR_NO_MEMORY;
            }
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE hr_status scatter_all(hr_group_table *table, char *const *keys,
                                              size_t count, char **groups, uint32_t words,
                                              hr_error *err) {
    const hr_group_layout layout = *table->layout; // A copy that stores to groups cannot change.
    hr_group_scatter *scatter = table->scatter;
    for (size_t i = 0; i < count; i++) {
        const uint64_t hash = hr_key_hash(keys[i], words);
        groups[i] = hr_scatter_add(scatter, &layout, keys[i], hash, words);
        if (HR_UNLIKELY(groups[i] == NULL)) {
            groups[i] = find_or_add(table, keys[i], hash, words, err);
            HR_TRY(groups[i] != NULL ? HR_OK : HR_NO_MEMORY);
        }
    }
    return HR_OK;
}

// guess_all is quick for keys that the table has, but a new key is then probed for as well. So it
// is skipped if over three quarters of the last batch were new, or if there are too few keys for
// its prefetching to get ahead.
static HR_ALWAYS_INLINE hr_status find_all(hr_group_table *table, char *const *keys, size_t count,
                                           char **groups, hr_error *err, uint32_t words) {
    if (table->scatter != NULL && table->scatter->blind_rounds > 0) {
        return scatter_all(table, keys, count, groups, words, err);
    }
    const size_t known_count = table->count + table->scattered_count;
    HR_TRY(table->mostly_adds || count <= FEW_KEYS
               ? probe_all(table, keys, count, groups, words, err)
               : guess_all(table, keys, count, groups, words, err));
    table->mostly_adds = table->count + table->scattered_count - known_count > count / 4 * 3;
    return HR_OK;
}

hr_status hr_group_table_reserve(hr_group_table *table, size_t group_count, hr_error *err) {
    if (group_count <= table->slot_count / 2) {
        return HR_OK;
    }
    HR_ASSERT(table->scatter == NULL);
    return grow(table, group_count, err);
}

static hr_status search(hr_group_table *table, char *const *keys, uint32_t count, char **groups,
                        hr_error *err) {
    HR_ASSERT(count <= HR_CHUNK_ROWS);
    HR_TRY(hr_group_table_reserve(table, table->count + table->scattered_count + count, err));
    if (table->adopts || table->scatter != NULL) {
        table->has_long_texts = table->layout->text_count > 0;
    }
    table->lookup_count += count;
    return HR_FOR_WORDS(table->layout->compared_words, find_all, table, keys, count, groups, err);
}

hr_status hr_group_table_find(hr_group_table *table, char *const *keys, uint32_t count,
                              char **groups, hr_error *err) {
    table->adopts = false;
    return search(table, keys, count, groups, err);
}

hr_status hr_group_table_adopt(hr_group_table *table, char *const *partial, uint32_t count,
                               char **groups, hr_error *err) {
    table->adopts = true;
    return search(table, partial, count, groups, err);
}

static hr_status add_to_set(hr_group_table *table, char *group, uint64_t hash, hr_error *err) {
    const uint64_t key = *(const uint64_t *)group;
    const size_t mask = table->slot_count - 1;
    size_t place = hash & mask;
    while (table->slots[place] != 0 && table->slots[place] != key) {
        place = (place + 1) & mask;
    }
    if (key == 0 ? table->has_zero_key : table->slots[place] != 0) {
        return HR_OK;
    }
    HR_TRY(add_group(table, group, hash, 1, err) != NULL ? HR_OK : HR_NO_MEMORY);
    table->slots[place] = key;
    table->has_zero_key |= key == 0;
    return HR_OK;
}

// As in guess_all, most known keys are in one of their first two slots, and take no branch.
hr_status hr_group_table_unite(hr_group_table *table, char *const *partial, uint32_t count,
                               bool adopts, hr_error *err) {
    HR_ASSERT(count <= HR_CHUNK_ROWS && (table->is_set || table->count == 0));
    table->is_set = true;
    table->adopts = adopts;
    HR_TRY(hr_group_table_reserve(table, table->count + count, err));
    const uint64_t *slots = table->slots;
    const size_t mask = table->slot_count - 1;
    uint64_t hashes[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = hr_key_hash(partial[i], 1);
        __builtin_prefetch(&slots[hashes[i] & mask]);
    }
    uint8_t missed[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = *(const uint64_t *)partial[i];
        const uint64_t first = slots[hashes[i] & mask];
        const uint64_t second = slots[(hashes[i] + 1) & mask];
        missed[i] = (HR_MIN(first ^ key, second ^ key) != 0) | (key == 0);
    }
    uint32_t places[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    const uint32_t missed_count = hr_flags_to_index(missed, count, places);
    for (const uint32_t *at = places; at < places + missed_count; at++) {
        HR_TRY(add_to_set(table, partial[*at], hashes[*at], err));
    }
    return HR_OK;
}

size_t hr_group_table_bytes(const hr_group_table *table) {
    return table->heap.size_bytes + block_bytes(table->slot_count) +
           table->index_count * sizeof *table->index;
}

static void drop_index(hr_group_table *table) {
    hr_free(table->heap.memory, table->index, table->index_count * sizeof *table->index);
    table->index = NULL;
    table->index_count = 0;
}

void hr_group_table_forget(hr_group_table *table) {
    drop_index(table);
    if (table->count + table->scattered_count > 0) {
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    }
    table->scattered_count = 0;
    table->lookup_count = 0;
}

void hr_group_table_clear(hr_group_table *table) {
    hr_group_table_forget(table);
    hr_arena_release(&table->heap);
    table->count = 0;
    table->spare_count = 0;
    table->has_long_texts = false;
    table->is_set = false;
    table->has_zero_key = false;
}

void hr_group_table_release(hr_group_table *table) {
    drop_index(table);
    hr_arena_release(&table->heap);
    hr_free(table->heap.memory, table->slots, block_bytes(table->slot_count));
    *table = hr_group_table_make(table->layout, table->heap.memory);
}
