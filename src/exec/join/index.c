// One integer key whose values lie close together indexes an array directly. Any other key goes to
// a hash table with a slot for each distinct key. Either is cut into regions: blocks of rows are
// first sorted by region, and then each region is filled by one task, in its own cache and without
// atomics. So the result does not depend on the number of threads.
#include "exec/join/index.h"

#include <string.h>

#include "vector/bloom.h"
#include "vector/compare.h"
#include "vector/gather.h"
#include "vector/hash.h"
#include "vector/spread.h"

#define BLOCK_ROWS 8192
#define REGION_ROWS 16384
#define REGION_COUNT_MAX 256
#define SLOTS_PER_ROW 2
#define SLOTS_PER_ROW_SMALL 4 // For an index of one block, where mispredicted branches cost most.
#define DIRECT_ENTRIES_PER_ROW 4
#define DIRECT_ENTRIES_MIN 16384

typedef enum { STEP_NONE, STEP_MEASURE, STEP_SORT, STEP_FILL } build_step;

typedef struct {
    uint32_t tag; // The high half of the hash.
    uint32_t row;
} slot;

typedef struct {
    slot *slots;
    uint64_t slot_count;
    hr_bloom bloom; // Spares most keys that are absent their search, and its mispredicted branches.
} region;

typedef struct {
    uint64_t lowest;
    uint64_t highest;
} key_range;

struct hr_join_index {
    hr_arena arena;
    hr_join_index_spec spec;
    uint32_t *links;
    uint32_t region_count; // A power of two.
    region *regions;

    uint32_t *direct; // By key less `lowest`, with one more entry for the keys out of range.
    uint64_t lowest;
    uint64_t direct_count;
    uint32_t direct_shift; // From an entry to its region.

    // Only while it is built. A row's code is its hash, or its entry in `direct`.
    hr_arena scaffold;
    build_step step;
    uint32_t block_count;
    key_range *ranges;      // By block.
    uint64_t *sorted_codes; // Each block's, by region.
    uint16_t *sorted_rows;  // The same, counted from the block's first.
    uint16_t *starts;       // By block: where each region's begin, and where the last ends.
    atomic_bool has_repeats;
};

// Calls `kernel` with a constant integer storage before its other arguments.
#define FOR_INTEGERS(storage, kernel, ...)                                                         \
    ((storage) == HR_STORAGE_I32   ? kernel(HR_STORAGE_I32, __VA_ARGS__)                           \
     : (storage) == HR_STORAGE_I64 ? kernel(HR_STORAGE_I64, __VA_ARGS__)                           \
     : (storage) == HR_STORAGE_I16 ? kernel(HR_STORAGE_I16, __VA_ARGS__)                           \
     : (storage) == HR_STORAGE_U32 ? kernel(HR_STORAGE_U32, __VA_ARGS__)                           \
     : (storage) == HR_STORAGE_U64 ? kernel(HR_STORAGE_U64, __VA_ARGS__)                           \
                                   : kernel(storage, __VA_ARGS__))

static size_t links_size_bytes(const hr_join_index *index) {
    return ((size_t)index->spec.row_count + 1) * sizeof *index->links;
}

hr_status hr_join_index_open(hr_memory *memory, const hr_join_index_spec *spec, hr_join_index **out,
                             hr_error *err) {
    hr_arena arena = hr_arena_make(memory);
    hr_join_index *index = HR_NEW(&arena, hr_join_index, 1, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    *index = (hr_join_index){.arena = arena,
                             .spec = *spec,
                             .region_count = 1,
                             .scaffold = hr_arena_make(memory),
                             .block_count = (spec->row_count / BLOCK_ROWS) + 1};
    while (index->region_count < HR_MIN(spec->row_count / REGION_ROWS, REGION_COUNT_MAX)) {
        index->region_count *= 2;
    }
    *out = index;
    return HR_OK;
}

void hr_join_index_close(hr_join_index *index) {
    if (index != NULL) {
        hr_free(index->arena.memory, index->links, links_size_bytes(index));
        hr_arena_release(&index->scaffold);
        hr_arena_release(&index->arena);
    }
}

// Both are flat.
static bool values_equal(const hr_vector *a, uint32_t a_row, const hr_vector *b, uint32_t b_row) {
    if (hr_storage_in(a->storage, HR_STORAGES_WORD) && a->validity == NULL && b->validity == NULL) {
        return hr_number_order(a->storage, a->data, a_row) ==
               hr_number_order(a->storage, b->data, b_row);
    }
    return hr_vector_compare(a, a_row, b, b_row) == 0;
}

static bool has_key(const hr_join_index *index, uint32_t row, const hr_vector *keys,
                    uint32_t key_row) {
    for (uint32_t i = 0; i < index->spec.key_count; i++) {
        if (!values_equal(&index->spec.keys[i], row, &keys[i], key_row)) {
            return false;
        }
    }
    return true;
}

static void hash_keys(const hr_vector *keys, uint32_t key_count, hr_rows rows, uint64_t *hashes) {
    if (key_count == 0) {
        memset(hashes, 0, rows.count * sizeof *hashes);
        return;
    }
    hr_vector_hash(keys, rows, hashes);
    for (uint32_t i = 1; i < key_count; i++) {
        hr_vector_hash_more(&keys[i], rows, hashes);
    }
}

static HR_ALWAYS_INLINE uint32_t region_of_hash(const hr_join_index *index, uint64_t hash) {
    return (uint32_t)(hash >> 56) & (index->region_count - 1);
}

static HR_ALWAYS_INLINE slot *home_slot(const region *part, uint64_t hash) {
    return &part->slots[((hash & UINT32_MAX) * part->slot_count) >> 32];
}

static HR_ALWAYS_INLINE slot *next_slot(const region *part, slot *at) {
    return at + 1 == part->slots + part->slot_count ? part->slots : at + 1;
}

// The slot of a key, or the free one that it would take. A region always has one free.
static slot *find_slot(const hr_join_index *index, uint64_t hash, const hr_vector *keys,
                       uint32_t key_row) {
    const region *part = &index->regions[region_of_hash(index, hash)];
    slot *at = home_slot(part, hash);
    while (at->row != HR_JOIN_NO_ROW &&
           (at->tag != hash >> 32 || !has_key(index, at->row, keys, key_row))) {
        at = next_slot(part, at);
    }
    return at;
}

// ---- Building ----

// The rows of a block that belong in the index. `room` takes BLOCK_ROWS.
static hr_rows block_rows(const hr_join_index *index, uint32_t block, uint32_t *room) {
    const hr_join_index_spec *spec = &index->spec;
    const uint32_t end = HR_MIN((block + 1) * BLOCK_ROWS, spec->row_count + 1);
    hr_rows rows = {.index = room};
    for (uint32_t row = HR_MAX(block * BLOCK_ROWS, 1); row < end; row++) {
        room[rows.count] = row;
        rows.count += spec->only_nulls_of == NULL || !hr_vector_is_valid(spec->only_nulls_of, row);
    }
    for (uint32_t i = 0; i < spec->key_count; i++) {
        if (!spec->nulls_match[i]) {
            rows = hr_vector_valid_rows(&spec->keys[i], rows, room);
        }
    }
    return rows;
}

static HR_ALWAYS_INLINE key_range measure_as(hr_storage storage, const void *data, hr_rows rows) {
    key_range range = {.lowest = UINT64_MAX};
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t key = hr_number_order(storage, data, rows.index[i]);
        range.lowest = HR_MIN(range.lowest, key);
        range.highest = HR_MAX(range.highest, key);
    }
    return range;
}

static void measure_block(hr_join_index *index, uint32_t block) {
    uint32_t room[BLOCK_ROWS];
    const hr_rows rows = block_rows(index, block, room);
    const hr_vector *key = index->spec.keys;
    index->ranges[block] = FOR_INTEGERS(key->storage, measure_as, key->data, rows);
}

static uint16_t *block_starts(const hr_join_index *index, uint32_t block) {
    return &index->starts[(size_t)block * (index->region_count + 1)];
}

static HR_ALWAYS_INLINE uint32_t region_of_code(const hr_join_index *index, uint64_t code) {
    return index->direct != NULL ? (uint32_t)(code >> index->direct_shift)
                                 : region_of_hash(index, code);
}

static void sort_block(hr_join_index *index, uint32_t block) {
    uint32_t room[BLOCK_ROWS];
    uint64_t codes[BLOCK_ROWS];
    const hr_rows rows = block_rows(index, block, room);
    const hr_vector *keys = index->spec.keys;
    if (index->direct != NULL) {
        for (uint32_t i = 0; i < rows.count; i++) {
            codes[i] = hr_number_order(keys->storage, keys->data, rows.index[i]) - index->lowest;
        }
    } else {
        hash_keys(keys, index->spec.key_count, rows, codes);
    }
    uint16_t places[REGION_COUNT_MAX + 1] = {0};
    for (uint32_t i = 0; i < rows.count; i++) {
        places[region_of_code(index, codes[i]) + 1]++;
    }
    for (uint32_t i = 0; i < index->region_count; i++) {
        places[i + 1] = (uint16_t)(places[i + 1] + places[i]);
    }
    memcpy(block_starts(index, block), places, (index->region_count + 1) * sizeof *places);
    const size_t base = (size_t)block * BLOCK_ROWS;
    for (uint32_t i = 0; i < rows.count; i++) {
        const size_t place = base + places[region_of_code(index, codes[i])]++;
        index->sorted_codes[place] = codes[i];
        index->sorted_rows[place] = (uint16_t)(rows.index[i] - base);
    }
}

// Puts `row` before the others with its key, and says whether there are any.
static HR_ALWAYS_INLINE bool insert(hr_join_index *index, uint64_t code, uint32_t row) {
    uint32_t *first = NULL;
    if (index->direct != NULL) {
        first = &index->direct[code];
    } else {
        slot *at = find_slot(index, code, index->spec.keys, row);
        hr_bloom_add(index->regions[region_of_hash(index, code)].bloom, code);
        at->tag = (uint32_t)(code >> 32);
        first = &at->row;
    }
    const uint32_t second = *first;
    *first = row;
    if (second != HR_JOIN_NO_ROW) {
        index->links[row] = second;
    }
    return second != HR_JOIN_NO_ROW;
}

static void clear_region(hr_join_index *index, uint32_t number) {
    if (index->direct != NULL) {
        const uint64_t start = HR_MIN((uint64_t)number << index->direct_shift, index->direct_count);
        const uint64_t count =
            HR_MIN(UINT64_C(1) << index->direct_shift, index->direct_count - start);
        memset(index->direct + start, 0, count * sizeof *index->direct);
        return;
    }
    const region *part = &index->regions[number];
    memset(part->slots, 0, part->slot_count * sizeof *part->slots);
    memset(part->bloom.words, 0, part->bloom.word_count * sizeof *part->bloom.words);
}

static void fill_region(hr_join_index *index, uint32_t number) {
    clear_region(index, number);
    bool has_repeats = false;
    for (uint32_t block = index->block_count; block-- > 0;) {
        const uint16_t *starts = block_starts(index, block);
        const uint32_t base = block * BLOCK_ROWS;
        for (uint32_t i = base + starts[number + 1]; i-- > base + starts[number];) {
            has_repeats |= insert(index, index->sorted_codes[i], base + index->sorted_rows[i]);
        }
    }
    if (has_repeats) {
        index->has_repeats = true;
    }
}

void hr_join_index_run_task(hr_join_index *index, uint32_t task) {
    if (index->step == STEP_MEASURE) {
        measure_block(index, task);
    } else if (index->step == STEP_SORT) {
        sort_block(index, task);
    } else {
        fill_region(index, task);
    }
}

static hr_status go_direct_if_dense(hr_join_index *index, hr_error *err) {
    key_range range = {.lowest = UINT64_MAX};
    for (uint32_t i = 0; i < index->block_count; i++) {
        range.lowest = HR_MIN(range.lowest, index->ranges[i].lowest);
        range.highest = HR_MAX(range.highest, index->ranges[i].highest);
    }
    const uint64_t count_max =
        HR_MAX((uint64_t)index->spec.row_count * DIRECT_ENTRIES_PER_ROW, DIRECT_ENTRIES_MIN);
    if (range.lowest > range.highest || range.highest - range.lowest >= count_max) {
        return HR_OK;
    }
    index->lowest = range.lowest;
    index->direct_count = range.highest - range.lowest + 1;
    while ((index->direct_count - 1) >> index->direct_shift >= index->region_count) {
        index->direct_shift++;
    }
    index->direct =
        hr_arena_alloc(&index->arena, (index->direct_count + 1) * sizeof(uint32_t), err);
    if (index->direct == NULL) {
        return HR_NO_MEMORY;
    }
    index->direct[index->direct_count] = HR_JOIN_NO_ROW;
    return HR_OK;
}

static hr_status prepare_sorting(hr_join_index *index, hr_error *err) {
    const size_t count = (size_t)index->spec.row_count + 1;
    const size_t start_count = (size_t)index->block_count * (index->region_count + 1);
    index->sorted_codes = hr_arena_alloc(&index->scaffold, count * sizeof(uint64_t), err);
    index->sorted_rows = hr_arena_alloc(&index->scaffold, count * sizeof(uint16_t), err);
    index->starts = hr_arena_alloc(&index->scaffold, start_count * sizeof(uint16_t), err);
    index->links = hr_spread_alloc_zeroed(index->arena.memory, links_size_bytes(index),
                                          index->spec.workers, err);
    return index->sorted_codes != NULL && index->sorted_rows != NULL && index->starts != NULL &&
                   index->links != NULL
               ? HR_OK
               : HR_NO_MEMORY;
}

static hr_status allocate_regions(hr_join_index *index, hr_error *err) {
    region *regions = HR_NEW(&index->arena, region, index->region_count, err);
    if (regions == NULL) {
        return HR_NO_MEMORY;
    }
    const uint64_t spread = index->block_count == 1 ? SLOTS_PER_ROW_SMALL : SLOTS_PER_ROW;
    for (uint32_t block = 0; block < index->block_count; block++) {
        const uint16_t *starts = block_starts(index, block);
        for (uint32_t i = 0; i < index->region_count; i++) {
            regions[i].slot_count += spread * (uint64_t)(starts[i + 1] - starts[i]);
        }
    }
    uint64_t total = 0;
    size_t word_count = 0;
    for (uint32_t i = 0; i < index->region_count; i++) {
        regions[i].slot_count = index->spec.key_count == 0 ? 2 : regions[i].slot_count + 1;
        total += regions[i].slot_count;
        regions[i].bloom.word_count =
            regions[i].slot_count / (SLOTS_PER_ROW * HR_BLOOM_KEYS_PER_WORD) + 1;
        word_count += regions[i].bloom.word_count;
    }
    slot *slots = hr_arena_alloc(&index->arena, total * sizeof *slots, err);
    uint64_t *words = hr_arena_alloc(&index->arena, word_count * sizeof *words, err);
    if (slots == NULL || words == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < index->region_count; slots += regions[i++].slot_count) {
        regions[i].slots = slots;
        regions[i].bloom.words = words;
        words += regions[i].bloom.word_count;
    }
    index->regions = regions;
    return HR_OK;
}

static bool may_go_direct(const hr_join_index_spec *spec) {
    return spec->key_count == 1 && hr_storage_in(spec->keys[0].storage, HR_STORAGES_INTEGER) &&
           !spec->nulls_match[0];
}

hr_status hr_join_index_begin_step(hr_join_index *index, uint32_t *task_count, hr_error *err) {
    *task_count = index->block_count;
    if (index->step == STEP_NONE && may_go_direct(&index->spec)) {
        index->step = STEP_MEASURE;
        index->ranges = HR_NEW(&index->scaffold, key_range, index->block_count, err);
        return index->ranges != NULL ? HR_OK : HR_NO_MEMORY;
    }
    if (index->step == STEP_MEASURE) {
        HR_TRY(go_direct_if_dense(index, err));
    }
    if (index->step < STEP_SORT) {
        index->step = STEP_SORT;
        return prepare_sorting(index, err);
    }
    if (index->step == STEP_SORT) {
        index->step = STEP_FILL;
        *task_count = index->region_count;
        return index->direct != NULL ? HR_OK : allocate_regions(index, err);
    }
    *task_count = 0;
    hr_arena_release(&index->scaffold);
    if (!index->has_repeats) {
        hr_free(index->arena.memory, index->links, links_size_bytes(index));
        index->links = NULL;
    }
    return HR_OK;
}

// ---- Searching ----

const uint32_t *hr_join_index_links(const hr_join_index *index) {
    return index->links;
}

static HR_ALWAYS_INLINE void find_direct_as(hr_storage storage, const hr_join_index *index,
                                            const void *restrict data, uint32_t count,
                                            uint32_t *restrict firsts) {
    const uint32_t *restrict direct = index->direct;
    const uint64_t lowest = index->lowest;
    const uint64_t outside = index->direct_count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint64_t entry = hr_number_order(storage, data, i) - lowest;
        firsts[i] = direct[HR_MIN(entry, outside)];
    }
}

// Takes the first slot with the right tag. All loads of one pass are in flight together.
static void find_tags(const hr_join_index *index, const uint64_t *hashes, uint32_t count,
                      uint32_t *firsts) {
    enum { AHEAD = 16 };
    for (uint32_t i = 0; i < count; i++) {
        if (index->region_count > 1 && i + AHEAD < count) {
            const uint64_t later = hashes[i + AHEAD];
            __builtin_prefetch(home_slot(&index->regions[region_of_hash(index, later)], later));
        }
        const region *part = &index->regions[region_of_hash(index, hashes[i])];
        slot *at = home_slot(part, hashes[i]);
        while (at->tag != hashes[i] >> 32 && at->row != HR_JOIN_NO_ROW) {
            at = next_slot(part, at);
        }
        firsts[i] = at->row;
    }
}

// Copies the hashes that pass the Bloom filters, lists their places, and counts them.
static uint32_t sift(const hr_join_index *index, const uint64_t *hashes, uint32_t count,
                     uint64_t *restrict kept, uint32_t *restrict places) {
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        kept[kept_count] = hashes[i];
        places[kept_count] = i;
        kept_count +=
            hr_bloom_may_have(index->regions[region_of_hash(index, hashes[i])].bloom, hashes[i]);
    }
    return kept_count;
}

// As find_tags. The first few hashes show whether enough are absent for sifting to pay.
static void find_sifted_tags(const hr_join_index *index, const uint64_t *hashes, uint32_t count,
                             uint32_t *firsts) {
    enum { TRIED = 64, PASSED_MAX = 48 };
    uint64_t kept[HR_CHUNK_ROWS];
    uint32_t places[HR_CHUNK_ROWS];
    uint32_t found[HR_CHUNK_ROWS];
    if (count < TRIED || sift(index, hashes, TRIED, kept, places) > PASSED_MAX) {
        find_tags(index, hashes, count, firsts);
        return;
    }
    const uint32_t kept_count = sift(index, hashes, count, kept, places);
    find_tags(index, kept, kept_count, found);
    memset(firsts, HR_JOIN_NO_ROW, count * sizeof *firsts);
    for (uint32_t i = 0; i < kept_count; i++) {
        firsts[places[i]] = found[i];
    }
}

static HR_ALWAYS_INLINE bool numbers_agree_as(hr_storage storage, const void *built,
                                              const void *sought, const uint32_t *firsts,
                                              uint32_t count) {
    bool differs = false;
    for (uint32_t i = 0; i < count; i++) {
        const bool is_found = firsts[i] != HR_JOIN_NO_ROW;
        differs |= is_found & (hr_number_order(storage, built, firsts[i]) !=
                               hr_number_order(storage, sought, i));
    }
    return !differs;
}

static bool strings_agree(const hr_bytes *built, const hr_bytes *sought, const uint32_t *firsts,
                          uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(built[firsts[i]].data);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (firsts[i] != HR_JOIN_NO_ROW && !hr_bytes_equal(built[firsts[i]], sought[i])) {
            return false;
        }
    }
    return true;
}

// Whether every row that was found has the value sought, in one key.
static bool key_agrees(const hr_join_index *index, uint32_t key, const hr_vector *sought,
                       const uint32_t *firsts, uint32_t count) {
    const hr_vector *built = &index->spec.keys[key];
    const bool may_meet_nulls =
        index->spec.nulls_match[key] && (built->validity != NULL || sought->validity != NULL);
    if (!may_meet_nulls && hr_storage_in(built->storage, HR_STORAGES_WORD)) {
        return FOR_INTEGERS(built->storage, numbers_agree_as, built->data, sought->data, firsts,
                            count);
    }
    if (!may_meet_nulls && built->storage == HR_STORAGE_BYTES) {
        return strings_agree(built->data, sought->data, firsts, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (firsts[i] != HR_JOIN_NO_ROW && !values_equal(built, firsts[i], sought, i)) {
            return false;
        }
    }
    return true;
}

static void drop_null_keys(const hr_join_index *index, const hr_vector *keys, uint32_t count,
                           uint32_t *firsts) {
    for (uint32_t key = 0; key < index->spec.key_count; key++) {
        const uint8_t *validity = keys[key].validity;
        if (validity != NULL && !index->spec.nulls_match[key]) {
            uint8_t valid[HR_CHUNK_ROWS];
            hr_gather_flags(valid, validity, hr_rows_all(count));
            for (uint32_t i = 0; i < count; i++) {
                firsts[i] ^= (firsts[i] ^ HR_JOIN_NO_ROW) & ((uint32_t)valid[i] - 1);
            }
        }
    }
}

// `flat` holds the same values as `keys`, which may be cheaper to hash.
static void find_hashed(const hr_join_index *index, const hr_vector *keys, const hr_vector *flat,
                        uint32_t count, uint32_t *firsts) {
    uint64_t hashes[HR_CHUNK_ROWS];
    hash_keys(keys, index->spec.key_count, hr_rows_all(count), hashes);
    find_sifted_tags(index, hashes, count, firsts);
    drop_null_keys(index, flat, count, firsts);
    bool agrees = true;
    for (uint32_t key = 0; agrees && key < index->spec.key_count; key++) {
        agrees = key_agrees(index, key, &flat[key], firsts, count);
    }
    // Two keys have one tag, which is rare enough to settle by searching again with care.
    for (uint32_t i = 0; !agrees && i < count; i++) {
        if (firsts[i] != HR_JOIN_NO_ROW) {
            firsts[i] = find_slot(index, hashes[i], flat, i)->row;
        }
    }
}

hr_status hr_join_index_find(const hr_join_index *index, const hr_vector *keys, uint32_t count,
                             hr_arena *scratch, uint32_t *firsts, hr_error *err) {
    const uint32_t key_count = index->spec.key_count;
    hr_vector *flat = hr_arena_alloc(scratch, key_count * sizeof *flat, err);
    if (flat == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t sought_count = 1; // Until a key is seen that is not constant.
    for (uint32_t i = 0; i < key_count; i++) {
        sought_count = keys[i].encoding == HR_CONSTANT ? sought_count : count;
    }
    for (uint32_t i = 0; i < key_count; i++) {
        HR_TRY(hr_vector_flatten(&keys[i], hr_rows_all(sought_count), scratch, &flat[i], err));
    }
    if (index->direct != NULL) {
        FOR_INTEGERS(flat->storage, find_direct_as, index, flat->data, sought_count, firsts);
        drop_null_keys(index, flat, sought_count, firsts);
    } else {
        find_hashed(index, keys, flat, sought_count, firsts);
    }
    for (uint32_t i = sought_count; i < count; i++) {
        firsts[i] = firsts[0];
    }
    return HR_OK;
}
