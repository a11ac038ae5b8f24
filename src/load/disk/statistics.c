#include "load/disk/statistics.h"

#include <string.h>

#include "expr/wanted.h"
#include "vector/bloom.h"
#include "vector/hash.h"

// A smaller segment is read about as soon as a block of its filter would be.
#define FILTERED_BYTES_MIN (16 * HR_KIB)
#define SEGMENT_SHARE 3     // A filter adds at most a third to its segment, or a bit for each row.
#define KEYS_PER_WORD_MAX 8 // With so many, about one in 30 of the absent values passes.
#define DENSE_SHARE 4       // A unit with a quarter of the integers in its range has no filter.
#define PROBED_TOGETHER 128 // Blocks.

static hr_bloom bloom_of(hr_disk_bloom_block *block) {
    return (hr_bloom){block->words, HR_COUNT_OF(block->words)};
}

// The filter within a block uses nearly all the bits of the hash, so they are mixed again.
static uint32_t choose_block(const hr_disk_unit *unit, uint64_t hash) {
    return (uint32_t)((hr_hash_word(hash) >> 32) * unit->bloom_block_count >> 32);
}

static uint64_t checksum_of(const hr_disk_unit *unit, uint32_t index,
                            const hr_disk_bloom_block *block) {
    return XXH3_64bits_withSeed(block->words, sizeof block->words, unit->checksum + index);
}

// ---- Writing ----

// Gives the entries that valid codes name, each once.
static hr_status list_used_entries(const hr_vector *pieces, uint32_t piece_count, hr_arena *arena,
                                   hr_vector *out, bool *has_null, hr_error *err) {
    const hr_vector *entries = &pieces->dictionary->values;
    uint64_t row_count = 0;
    for (uint32_t i = 0; i < piece_count; i++) {
        row_count += pieces[i].length;
    }
    uint8_t *is_used = HR_NEW(arena, uint8_t, hr_bits_size(entries->length), err);
    uint32_t *index = HR_NEW(arena, uint32_t, HR_MIN(row_count, entries->length), err);
    if (is_used == NULL || index == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (const hr_vector *piece = pieces; piece < pieces + piece_count; piece++) {
        for (uint32_t row = 0; row < piece->length; row++) {
            const uint32_t code = hr_vector_code(piece, row);
            if (!hr_vector_is_valid(piece, row)) {
                *has_null = true;
            } else if (!hr_bit_get(is_used, code)) {
                hr_bit_set(is_used, code);
                index[count++] = code;
            }
        }
    }
    return hr_vector_gather(entries, (hr_rows){index, count}, arena, out, err);
}

// Adds the hash of each row to `distinct`, or else to the unit's filter.
static hr_status add_hashes(const hr_vector *flats, uint32_t count, hr_arena *arena,
                            hr_sketch *distinct, const hr_disk_unit *unit,
                            hr_disk_bloom_block *blocks, hr_error *err) {
    uint64_t hashes[HR_CHUNK_ROWS];
    for (const hr_vector *flat = flats; flat < flats + count; flat++) {
        for (uint32_t first = 0; first < flat->length; first += HR_CHUNK_ROWS) {
            hr_vector chunk;
            HR_TRY(hr_vector_slice(flat, first, HR_MIN(flat->length - first, HR_CHUNK_ROWS), arena,
                                   &chunk, err));
            hr_vector_hash(&chunk, hr_rows_all(chunk.length), hashes);
            for (uint32_t i = 0; distinct != NULL && i < chunk.length; i++) {
                hr_sketch_add(distinct, hashes[i]);
            }
            for (uint32_t i = 0; distinct == NULL && i < chunk.length; i++) {
                hr_bloom_add(bloom_of(&blocks[choose_block(unit, hashes[i])]), hashes[i]);
            }
        }
    }
    return HR_OK;
}

static void set_bounds(const hr_vector *flats, uint32_t count, const hr_type *type, bool has_null,
                       hr_disk_unit *unit) {
    const hr_storage storage = hr_type_storage(type);
    if (type->kind != HR_TYPE_STRING &&
        (storage == HR_STORAGE_BOOL || !hr_storage_in(storage, HR_STORAGES_NUMBER))) {
        return;
    }
    hr_extremes seen = {.has_null = has_null};
    for (uint32_t i = 0; i < count; i++) {
        hr_extremes_widen(&seen, &flats[i]);
    }
    unit->min = seen.min;
    unit->max = seen.max;
    unit->flags |= HR_DISK_UNIT_HAS_BOUNDS | (seen.has_value ? HR_DISK_UNIT_HAS_VALUE : 0) |
                   (seen.has_null ? HR_DISK_UNIT_HAS_NULL : 0) |
                   (seen.has_nan ? HR_DISK_UNIT_HAS_NAN : 0);
}

// Times are asked for by range, which min/max serves.
static bool is_looked_up(const hr_disk_unit *unit, const hr_type *type, uint64_t distinct_count) {
    const hr_storage storage = hr_type_storage(type);
    if (storage == HR_STORAGE_BYTES) {
        return true;
    }
    if (type->kind == HR_TYPE_TIMESTAMP || storage == HR_STORAGE_BOOL ||
        !hr_storage_in(storage, HR_STORAGES_SIGNED | HR_STORAGES_UNSIGNED)) {
        return false;
    }
    const hr_u128 all_bits = ~(hr_u128)0 >> (128 - 8 * hr_storage_bytes(storage));
    const hr_u128 range = ((hr_u128)unit->max.number - (hr_u128)unit->min.number) & all_bits;
    return distinct_count < range / DENSE_SHARE;
}

static uint32_t count_blocks(const hr_disk_unit *unit, const hr_type *type,
                             uint64_t distinct_count) {
    const uint64_t bytes_max = HR_MAX(unit->size_bytes / SEGMENT_SHARE, unit->row_count / 8);
    const uint64_t word_count =
        HR_MIN(distinct_count / HR_BLOOM_KEYS_PER_WORD + 1, bytes_max / sizeof(uint64_t));
    const bool pays = unit->size_bytes >= FILTERED_BYTES_MIN &&
                      distinct_count <= word_count * KEYS_PER_WORD_MAX &&
                      is_looked_up(unit, type, distinct_count);
    return pays ? (uint32_t)hr_divide_up(word_count * sizeof(uint64_t), sizeof(hr_disk_bloom_block))
                : 0;
}

hr_status hr_disk_unit_study(const hr_vector *pieces, uint32_t piece_count, const hr_type *type,
                             hr_arena *arena, hr_disk_unit *unit, hr_sketch *distinct,
                             hr_disk_bloom_block **blocks, hr_error *err) {
    hr_vector entries;
    bool has_null = false;
    if (pieces->encoding == HR_DICTIONARY) {
        HR_TRY(list_used_entries(pieces, piece_count, arena, &entries, &has_null, err));
        pieces = &entries;
        piece_count = entries.length > 0;
    }
    set_bounds(pieces, piece_count, type, has_null, unit);
    hr_sketch own = {0};
    HR_TRY(add_hashes(pieces, piece_count, arena, &own, NULL, NULL, err));
    hr_sketch_merge(distinct->levels, own.levels, HR_SKETCH_BITS);
    unit->bloom_block_count = count_blocks(unit, type, hr_sketch_count(own.levels, HR_SKETCH_BITS));
    *blocks = HR_NEW(arena, hr_disk_bloom_block, unit->bloom_block_count, err);
    if (*blocks == NULL) {
        return HR_NO_MEMORY;
    }
    if (unit->bloom_block_count > 0) {
        HR_TRY(add_hashes(pieces, piece_count, arena, NULL, unit, *blocks, err));
    }
    for (uint32_t i = 0; i < unit->bloom_block_count; i++) {
        (*blocks)[i].checksum = checksum_of(unit, i, &(*blocks)[i]);
    }
    return HR_OK;
}

// ---- Asking ----

// A narrower integer is the first bytes of the wide one.
static hr_vector wanted_value(const hr_wanted_values *wanted, uint32_t index, hr_storage storage) {
    return (hr_vector){.storage = storage, .length = 1, .data = &wanted->values[index]};
}

static bool encloses(const hr_disk_unit *unit, const hr_vector *value) {
    hr_extremes extremes;
    return !hr_disk_unit_extremes(unit, &extremes) || hr_extremes_enclose(&extremes, value);
}

void hr_disk_column_bound_values(const hr_disk_column *column, hr_storage storage,
                                 const hr_wanted_values *wanted, bool *may_hold) {
    for (uint32_t i = 0; i < column->footer.unit_count; i++) {
        bool is_enclosed = false;
        for (uint32_t v = 0; may_hold[i] && !is_enclosed && v < wanted->count; v++) {
            const hr_vector value = wanted_value(wanted, v, storage);
            is_enclosed = encloses(&column->units[i], &value);
        }
        may_hold[i] = is_enclosed;
    }
}

// Blocks that are read together. Those of one unit are all in one batch.
typedef struct {
    uint32_t count;
    struct {
        uint32_t unit;
        uint64_t hash;
    } questions[PROBED_TOGETHER];
    hr_file_range ranges[PROBED_TOGETHER];
    hr_disk_bloom_block blocks[PROBED_TOGETHER];
} batch;

_Static_assert(PROBED_TOGETHER >= HR_WANTED_VALUES_MAX, "a batch holds the questions of a unit");

static void add_questions(batch *self, const hr_disk_column *column, uint32_t index,
                          hr_storage storage, const hr_wanted_values *wanted) {
    const hr_disk_unit *unit = &column->units[index];
    for (uint32_t v = 0; v < wanted->count; v++) {
        const hr_vector value = wanted_value(wanted, v, storage);
        if (!encloses(unit, &value)) {
            continue;
        }
        const uint64_t hash = hr_vector_hash_row(&value, 0);
        hr_disk_bloom_block *block = &self->blocks[self->count];
        self->questions[self->count].unit = index;
        self->questions[self->count].hash = hash;
        self->ranges[self->count++] =
            (hr_file_range){hr_disk_bloom_offset(unit) + choose_block(unit, hash) * sizeof *block,
                            sizeof *block, block};
    }
}

static hr_status answer(batch *self, const hr_disk_column *column, hr_io_file *io, bool *may_hold,
                        hr_activity *activity, hr_error *err) {
    HR_TRY(hr_io_file_read_many(io, self->ranges, self->count, activity, err));
    bool is_found = false;
    for (uint32_t i = 0; i < self->count; i++) {
        const uint32_t index = self->questions[i].unit;
        const uint64_t hash = self->questions[i].hash;
        const hr_disk_unit *unit = &column->units[index];
        hr_disk_bloom_block *block = &self->blocks[i];
        if (block->checksum != checksum_of(unit, choose_block(unit, hash), block)) {
            return hr_fail(err, HR_CORRUPT, "a Bloom filter of a disk column is damaged");
        }
        is_found |= hr_bloom_may_have(bloom_of(block), hash);
        if (i + 1 == self->count || self->questions[i + 1].unit != index) {
            may_hold[index] &= is_found;
            is_found = false;
        }
    }
    self->count = 0;
    return HR_OK;
}

void hr_disk_column_probe(const hr_store *store, hr_disk_column *column, hr_storage storage,
                          const hr_wanted_values *wanted, const bool *is_asked, bool *may_hold,
                          hr_activity *activity) {
    hr_error ignored;
    hr_io_file *io = NULL;
    batch *self = hr_alloc(store->memory, sizeof *self, &ignored);
    if (self == NULL) {
        return;
    }
    self->count = 0;
    hr_status status = hr_disk_column_use(column, store->io, &io, &ignored);
    const uint32_t count = column->footer.unit_count;
    for (uint32_t i = 0; status == HR_OK && i < count; i++) {
        if (is_asked[i]) {
            add_questions(self, column, i, storage, wanted);
        }
        if (self->count > (i + 1 < count ? PROBED_TOGETHER - wanted->count : 0)) {
            status = answer(self, column, io, may_hold, activity, &ignored);
        }
    }
    (void)hr_disk_column_drop_for(column, status);
    hr_io_file_release(io);
    hr_free(store->memory, self, sizeof *self);
}
