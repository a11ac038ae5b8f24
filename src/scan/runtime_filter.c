#include "scan/runtime_filter.h"

#include <pthread.h>
#include <string.h>

#include "kernel/kernel.h"
#include "task/shared_bits.h"
#include "vector/bloom.h"
#include "vector/hash.h"
#include "vector/spread.h"

#define BLOCK_ROWS (8 * (size_t)HR_CHUNK_ROWS)
#define SIGN_BIT (UINT64_C(1) << 63)
// A bitmap is exact and quick, so it is used even if it is a few times the size of a Bloom filter.
#define BITMAP_BITS_PER_KEY 128
#define BITMAP_BITS_ALWAYS (32 * HR_MIB) // That is 4 MiB, which the last cache of a CPU holds.
#define BLOOM_KEYS_PER_WORD_MAX 16       // A fuller one would pass too many.

// Calls `kernel` with a storage before its other arguments, which is constant for the usual keys.
#define FOR_NUMBERS(storage, kernel, ...)                                                          \
    ((storage) == HR_STORAGE_I32   ? kernel(HR_STORAGE_I32, __VA_ARGS__)                           \
     : (storage) == HR_STORAGE_I64 ? kernel(HR_STORAGE_I64, __VA_ARGS__)                           \
                                   : kernel(storage, __VA_ARGS__))

static bool has_order(hr_storage storage) {
    return hr_storage_in(storage, HR_STORAGES_WORD);
}

static HR_ALWAYS_INLINE uint64_t order_at(hr_storage storage, const void *data, size_t row) {
    if (storage == HR_STORAGE_F32) {
        return hr_f64_order(((const float *)data)[row]);
    }
    if (storage == HR_STORAGE_F64 || storage == HR_STORAGE_U64) {
        return hr_number_order(storage, data, row);
    }
    return (uint64_t)hr_key_at(storage, data, row) ^ SIGN_BIT;
}

uint64_t hr_runtime_filter_order(hr_storage storage, const void *data, size_t row) {
    return order_at(storage, data, row);
}

static hr_bloom bloom_of(const hr_runtime_filter *filter) {
    return (hr_bloom){filter->words, filter->word_count};
}

static HR_ALWAYS_INLINE void hash_numbers(hr_storage storage, const void *data, hr_rows rows,
                                          uint64_t *hashes) {
    for (uint32_t i = 0; i < rows.count; i++) {
        hashes[i] = hr_hash_word(order_at(storage, data, hr_rows_at(rows, i)));
    }
}

// A vector of numbers must be flat.
static void hash_rows(const hr_vector *vector, hr_rows rows, uint64_t *hashes) {
    if (has_order(vector->storage)) {
        FOR_NUMBERS(vector->storage, hash_numbers, vector->data, rows, hashes);
    } else {
        hr_vector_hash(vector, rows, hashes);
    }
}

// ---- Setting ----

void hr_runtime_filter_retain(hr_runtime_filter *filter) {
    filter->holder_count++;
}

void hr_runtime_filter_release(hr_runtime_filter *filter) {
    if (--filter->holder_count == 0) {
        hr_free(filter->memory, filter->words, filter->word_count * sizeof *filter->words);
        filter->words = NULL;
    }
}

void hr_runtime_filter_set_range(hr_runtime_filter *filter, uint64_t lowest, uint64_t highest,
                                 bool keeps_nulls) {
    filter->lowest = lowest;
    filter->highest = highest;
    if (!filter->is_set) {
        filter->keeps_nulls = keeps_nulls;
        filter->is_set = true;
    }
}

// The rows of the next chunk of keys that are not null. Moves *row on.
static hr_rows next_keys(const hr_vector *keys, uint32_t *row, uint32_t *room) {
    const uint32_t count = HR_MIN(keys->length - *row, HR_CHUNK_ROWS);
    for (uint32_t i = 0; i < count; i++) {
        room[i] = *row + i;
    }
    *row += count;
    return hr_vector_valid_rows(keys, (hr_rows){room, count}, room);
}

typedef struct {
    uint64_t lowest;
    uint64_t highest;
    uint32_t count;
} extent;

static HR_ALWAYS_INLINE extent widen(hr_storage storage, const void *data, hr_rows rows, extent e) {
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t order = order_at(storage, data, rows.index[i]);
        e.lowest = HR_MIN(e.lowest, order);
        e.highest = HR_MAX(e.highest, order);
    }
    return e;
}

// The keys are gone through in blocks, by several workers at once.
typedef struct {
    hr_runtime_filter *filter;
    const hr_vector *keys;
    uint32_t first_row;
    bool is_shared;       // Whether several fill the filter.
    pthread_mutex_t lock; // Guards `all` while the keys are measured.
    extent all;
} key_pass;

static uint32_t block_start(const key_pass *pass, size_t block) {
    return (uint32_t)HR_MIN(pass->first_row + block * BLOCK_ROWS, pass->keys->length);
}

static hr_status measure_block(void *context, size_t block, hr_error *err) {
    (void)err;
    key_pass *pass = context;
    const hr_vector *keys = pass->keys;
    uint32_t room[HR_CHUNK_ROWS];
    extent e = {.lowest = UINT64_MAX};
    for (uint32_t row = block_start(pass, block); row < block_start(pass, block + 1);) {
        const hr_rows rows = next_keys(keys, &row, room);
        e = has_order(keys->storage) ? FOR_NUMBERS(keys->storage, widen, keys->data, rows, e) : e;
        e.count += rows.count;
    }
    pthread_mutex_lock(&pass->lock);
    pass->all = (extent){HR_MIN(pass->all.lowest, e.lowest), HR_MAX(pass->all.highest, e.highest),
                         pass->all.count + e.count};
    pthread_mutex_unlock(&pass->lock);
    return HR_OK;
}

static HR_ALWAYS_INLINE void set_bits(hr_storage storage, const void *data, hr_rows rows,
                                      uint64_t lowest, uint64_t *words, bool is_shared) {
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t bit = order_at(storage, data, rows.index[i]) - lowest;
        (void)hr_set_bits(&words[bit / 64], UINT64_C(1) << bit % 64, is_shared);
    }
}

static hr_status fill_block(void *context, size_t block, hr_error *err) {
    (void)err;
    const key_pass *pass = context;
    hr_runtime_filter *filter = pass->filter;
    const hr_vector *keys = pass->keys;
    const bool is_shared = pass->is_shared;
    uint32_t room[HR_CHUNK_ROWS];
    uint64_t hashes[HR_CHUNK_ROWS];
    const bool has_few = has_order(keys->storage) && pass->all.count <= HR_FILTER_FEW_MAX;
    const hr_bloom bloom = bloom_of(filter);
    for (uint32_t row = block_start(pass, block); row < block_start(pass, block + 1);) {
        const hr_rows rows = next_keys(keys, &row, room);
        if (filter->is_bitmap) {
            FOR_NUMBERS(keys->storage, set_bits, keys->data, rows, pass->all.lowest, filter->words,
                        is_shared);
            continue;
        }
        hash_rows(keys, rows, hashes);
        for (uint32_t i = 0; i < rows.count; i++) {
            (void)hr_set_bits(hr_bloom_word(bloom, hashes[i]), hr_bloom_bits(hashes[i]), is_shared);
            if (has_few) {
                filter->few[filter->few_count++] =
                    order_at(keys->storage, keys->data, rows.index[i]);
            }
        }
    }
    return HR_OK;
}

static void for_each_block(key_pass *pass, hr_workers *workers, hr_visit_function *visit) {
    const size_t count = hr_divide_up(pass->keys->length - pass->first_row, BLOCK_ROWS);
    hr_error ignored;
    const hr_status status = hr_workers_for_each(workers, count, visit, pass, &ignored);
    HR_ASSERT(status == HR_OK);
}

void hr_runtime_filter_set_keys(hr_runtime_filter *filter, const hr_vector *keys,
                                uint32_t first_row, bool nulls_match, size_t bytes_max,
                                hr_workers *workers) {
    if (filter->holder_count < 2) {
        return; // No scan would read it.
    }
    const bool is_number = has_order(keys->storage);
    key_pass pass = {
        .filter = filter,
        .keys = keys,
        .first_row = first_row,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .all = {.lowest = is_number ? UINT64_MAX : 0, .highest = is_number ? 0 : UINT64_MAX}};
    for_each_block(&pass, workers, measure_block);
    pthread_mutex_destroy(&pass.lock);
    const extent e = pass.all;
    const uint64_t words_max = bytes_max / sizeof *filter->words;
    const uint64_t span = e.highest - e.lowest;
    const bool is_bitmap =
        e.lowest <= e.highest && span / 64 + 2 <= words_max && span < UINT32_MAX &&
        span < HR_MAX((uint64_t)e.count * BITMAP_BITS_PER_KEY, BITMAP_BITS_ALWAYS);
    // A bitmap has one more bit, which is clear, for the values out of its range.
    const size_t word_count =
        is_bitmap ? (span + 1) / 64 + 1 : HR_MIN(e.count / HR_BLOOM_KEYS_PER_WORD + 1, words_max);
    if (is_bitmap || word_count * BLOOM_KEYS_PER_WORD_MAX > e.count) {
        hr_error ignored;
        filter->words = hr_spread_alloc_zeroed(filter->memory, word_count * sizeof(uint64_t),
                                               workers, &ignored);
    }
    if (filter->words != NULL) {
        filter->word_count = word_count;
        filter->is_bitmap = is_bitmap;
        pass.is_shared = e.count > BLOCK_ROWS && hr_workers_for_shared_bits(workers) != NULL;
        for_each_block(&pass, pass.is_shared ? workers : NULL, fill_block);
    }
    hr_runtime_filter_set_range(filter, e.lowest, e.highest,
                                nulls_match && e.count < keys->length - first_row);
}

// ---- Testing ----

int64_t hr_runtime_filter_floor(const hr_runtime_filter *filter) {
    return filter->is_set && !filter->keeps_nulls ? (int64_t)(filter->lowest ^ SIGN_BIT)
                                                  : INT64_MIN;
}

static HR_ALWAYS_INLINE uint8_t test_bit(const uint64_t *words, uint64_t bit, uint64_t outside) {
    bit = HR_MIN(bit, outside);
    return (words[bit / 64] >> bit % 64) & 1;
}

static HR_ALWAYS_INLINE void test_bitmap(hr_storage storage, const hr_runtime_filter *filter,
                                         const void *restrict data, hr_rows rows,
                                         uint8_t *restrict passes) {
    const uint64_t *restrict words = filter->words;
    const uint64_t lowest = filter->lowest;
    const uint64_t outside = filter->highest - lowest + 1;
    if (rows.index == NULL) {
#pragma GCC unroll 8
        for (size_t i = 0; i < rows.count; i++) {
            passes[i] = test_bit(words, order_at(storage, data, i) - lowest, outside);
        }
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.count; i++) {
        passes[i] = test_bit(words, order_at(storage, data, rows.index[i]) - lowest, outside);
    }
}

static HR_ALWAYS_INLINE void test_range(hr_storage storage, const hr_runtime_filter *filter,
                                        const void *restrict data, hr_rows rows,
                                        uint8_t *restrict passes) {
    const uint64_t lowest = filter->lowest;
    const uint64_t highest = filter->highest;
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t order = order_at(storage, data, hr_rows_at(rows, i));
        passes[i] = (order >= lowest) & (order <= highest);
    }
}

static void test_bloom(const hr_runtime_filter *filter, const hr_vector *vector, hr_rows rows,
                       uint8_t *restrict passes) {
    uint64_t hashes[HR_CHUNK_ROWS];
    const hr_bloom bloom = bloom_of(filter);
    hash_rows(vector, rows, hashes);
    for (uint32_t i = 0; i < rows.count; i++) {
        passes[i] &= hr_bloom_may_have(bloom, hashes[i]);
    }
}

static void test_values(const hr_runtime_filter *filter, const hr_vector *vector, hr_rows rows,
                        uint8_t *passes) {
    if (filter->is_bitmap) {
        FOR_NUMBERS(vector->storage, test_bitmap, filter, vector->data, rows, passes);
        return;
    }
    if (has_order(vector->storage)) {
        FOR_NUMBERS(vector->storage, test_range, filter, vector->data, rows, passes);
    } else {
        memset(passes, 1, rows.count);
    }
    if (filter->words != NULL) {
        test_bloom(filter, vector, rows, passes);
    }
}

hr_status hr_runtime_filter_apply(const hr_runtime_filter *filter, const hr_vector *vector,
                                  hr_arena *arena, hr_rows *rows, hr_error *err) {
    hr_vector values = *vector;
    if (has_order(vector->storage) && vector->encoding != HR_FLAT) {
        HR_TRY(hr_vector_flatten(vector, hr_rows_all(vector->length), arena, &values, err));
    }
    uint8_t passes[HR_CHUNK_ROWS] = {0};
    test_values(filter, &values, *rows, passes);
    for (uint32_t i = 0; filter->keeps_nulls && values.validity != NULL && i < rows->count; i++) {
        passes[i] |= !hr_vector_is_valid(&values, hr_rows_at(*rows, i));
    }
    uint32_t *kept = hr_arena_alloc(arena, (rows->count + HR_MASK_INDEX_SLACK) * sizeof *kept, err);
    if (kept == NULL) {
        return HR_NO_MEMORY;
    }
    hr_rows passed = {kept, hr_flags_to_index(passes, rows->count, kept)};
    for (uint32_t i = 0; rows->index != NULL && i < passed.count; i++) {
        kept[i] = rows->index[kept[i]];
    }
    passed = filter->keeps_nulls ? passed : hr_vector_valid_rows(&values, passed, kept);
    *rows = passed.count < rows->count ? passed : *rows;
    return HR_OK;
}

static bool has_range_test(hr_storage storage) {
    return storage == HR_STORAGE_I32 || storage == HR_STORAGE_I64;
}

static hr_key_range range_of(const hr_runtime_filter *filter, hr_storage storage) {
    const hr_key_range domain = hr_key_domain(storage);
    const int64_t low = (int64_t)(filter->lowest ^ SIGN_BIT);
    const int64_t high = (int64_t)(filter->highest ^ SIGN_BIT);
    return (hr_key_range){.low = HR_MAX(low, domain.low), .high = HR_MIN(high, domain.high)};
}

bool hr_runtime_filter_bound(const hr_runtime_filter *filter, hr_storage storage,
                             hr_key_range *out) {
    if (!filter->is_set || filter->keeps_nulls || !has_range_test(storage) ||
        (filter->lowest != 0 && filter->highest != UINT64_MAX)) {
        return false;
    }
    *out = range_of(filter, storage);
    return true;
}

bool hr_runtime_filter_mask(const hr_runtime_filter *filter, const hr_vector *vector,
                            hr_mask *mask) {
    const hr_storage storage = vector->storage;
    if (!has_range_test(storage) || vector->encoding != HR_FLAT ||
        (filter->keeps_nulls && vector->validity != NULL) ||
        (filter->words != NULL && !filter->is_bitmap)) {
        return false;
    }
    const hr_key_range range = range_of(filter, storage);
    hr_mask_keep_valid(mask, vector, vector->length);
    const hr_mask active = *mask;
    hr_mask_from_range(mask, &active, storage, vector->data, vector->length, &range);
    if (filter->is_bitmap) {
        hr_kernels()->keep_in_bitmap(mask, vector->data, hr_storage_bytes(storage), vector->length,
                                     (uint32_t)filter->lowest,
                                     (uint32_t)(filter->highest - filter->lowest), filter->words);
    }
    return true;
}

// Both ends lie within the bitmap.
static bool has_bit_between(const uint64_t *words, uint64_t first, uint64_t last) {
    uint64_t found = 0;
    for (uint64_t i = first / 64; found == 0 && i <= last / 64; i++) {
        found = words[i] & (i == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX) &
                (i == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX);
    }
    return found != 0;
}

bool hr_scan_filter_may_match(const hr_scan_filter *use, hr_storage storage,
                              const hr_bounds *bounds) {
    const hr_runtime_filter *filter = use->filter;
    if (!filter->is_set || !bounds->known || bounds->has_nan ||
        (bounds->has_null && filter->keeps_nulls)) {
        return true;
    }
    if (!bounds->has_value || !has_order(storage) || bounds->min == NULL || bounds->max == NULL) {
        return bounds->has_value;
    }
    const uint64_t lowest = filter->lowest;
    const uint64_t highest = filter->highest;
    const uint64_t first = HR_MAX(order_at(storage, bounds->min, 0), lowest);
    const uint64_t last = HR_MIN(order_at(storage, bounds->max, 0), highest);
    if (first > last || filter->is_bitmap) {
        return first <= last && has_bit_between(filter->words, first - lowest, last - lowest);
    }
    // The Bloom filter passes a few other values too, whose groups would then be left in part.
    bool is_found = filter->few_count == 0 || use->is_required;
    for (uint32_t i = 0; !is_found && i < filter->few_count; i++) {
        is_found = filter->few[i] >= first && filter->few[i] <= last;
    }
    return is_found;
}
