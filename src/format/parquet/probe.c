// A value is known here by the hash that Bloom filters take of it. Dictionaries are searched by
// that too, where a collision only has a chunk read in vain.
#include "format/parquet/probe.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/order.h"
#include "expr/wanted.h"
#include "format/parquet/encoding.h"
#include "format/parquet/page.h"
#include "format/record.h"

#define BATCH_MAX 32 // The chunks whose reads are waited for together.
#define BLOCK_WORDS 8
#define BLOCK_BYTES (BLOCK_WORDS * sizeof(uint32_t))
#define WINDOW_BYTES (4 * HR_KIB) // No read is cheaper than one of this size.
// A dictionary that does not rule its chunk out is decoded twice, so it must be a small part.
#define DICTIONARY_SHARE 8

typedef struct {
    uint32_t count;
    uint64_t hashes[HR_WANTED_VALUES_MAX]; // Ascending, and then zeros.
} question;

enum { UNASKED, MAY_HOLD, HOLDS_NONE };

// The last question about a leaf, so that a query that is run again reads nothing.
struct hr_parquet_answers {
    question asked;
    uint8_t groups[];
};

typedef struct {
    const hr_parquet_file *file;
    uint32_t leaf_index;
    const hr_parquet_leaf *leaf;
    question asked;
    size_t batch_bytes_max;
    hr_arena batch_arena;
    hr_arena page_arena;
    hr_activity *activity;
    hr_error *err;
} prober;

// ---- Hashes ----

// Whether a value has just one form in the file, which `hash_number` knows.
static bool can_hash(const hr_parquet_leaf *leaf) {
    return hr_type_storage(leaf->type) == HR_STORAGE_BYTES || leaf->physical == HR_PARQUET_INT32 ||
           leaf->physical == HR_PARQUET_INT64 ||
           (leaf->physical == HR_PARQUET_FIXED_BYTES && leaf->type->kind == HR_TYPE_DECIMAL &&
            leaf->width_bytes <= sizeof(hr_i128));
}

// Integers are stored little-endian, and decimals in bytes big-endian.
static uint64_t hash_number(const hr_parquet_leaf *leaf, hr_i128 number) {
    uint8_t stored[sizeof number];
    const size_t size = leaf->width_bytes;
    for (size_t i = 0; i < size; i++) {
        const size_t place = leaf->physical == HR_PARQUET_FIXED_BYTES ? size - 1 - i : i;
        stored[place] = (uint8_t)((hr_u128)number >> (8 * i));
    }
    return XXH64(stored, size, 0);
}

static void ask_for(const hr_parquet_leaf *leaf, const hr_wanted_values *wanted, question *out) {
    out->count = wanted->count;
    for (uint32_t i = 0; i < wanted->count; i++) {
        out->hashes[i] = hr_type_storage(leaf->type) == HR_STORAGE_BYTES
                             ? XXH64(wanted->values[i].bytes.data, wanted->values[i].bytes.size, 0)
                             : hash_number(leaf, wanted->values[i].number);
    }
    qsort(out->hashes, out->count, sizeof *out->hashes, hr_order_u64);
}

// ---- Bloom filters ----

// The number of blocks; or 0 unless they are split blocks of XXH64, and not compressed.
static size_t read_bloom_header(hr_thrift *in) {
    enum { SIZE_BYTES = 1, ALGORITHM, HASH, COMPRESSION };
    int32_t numbers[COMPRESSION + 1] = {0};
    HR_THRIFT_FIELDS(in, id) {
        if (id >= SIZE_BYTES && id <= COMPRESSION) {
            numbers[id] = id == SIZE_BYTES ? hr_thrift_i32(in) : hr_thrift_tag(in);
        } else {
            hr_thrift_skip(in);
        }
    }
    const bool is_known = !in->failed && numbers[ALGORITHM] == 1 && numbers[HASH] == 1 &&
                          numbers[COMPRESSION] == 1 && numbers[SIZE_BYTES] > 0 &&
                          (size_t)numbers[SIZE_BYTES] % BLOCK_BYTES == 0;
    return is_known ? (size_t)numbers[SIZE_BYTES] / BLOCK_BYTES : 0;
}

static bool block_holds(const uint32_t *block, uint64_t hash) {
    static const uint32_t salts[BLOCK_WORDS] = {0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D,
                                                0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31};
    uint32_t holds = 1;
    for (size_t i = 0; i < BLOCK_WORDS; i++) {
        holds &= block[i] >> ((uint32_t)hash * salts[i] >> 27);
    }
    return holds;
}

// Of a filter that is larger than its window, only the blocks that the hashes name are read.
static hr_status probe_bloom(prober *self, const hr_parquet_chunk *chunk, hr_bytes window,
                             bool *may_hold) {
    hr_thrift in = hr_thrift_make(window.data, window.size);
    const size_t block_count = read_bloom_header(&in);
    const size_t header_bytes = (size_t)((const char *)in.at - window.data);
    const size_t size_bytes = header_bytes + block_count * BLOCK_BYTES;
    if (block_count == 0 || size_bytes > chunk->bloom_filter.size_bytes) {
        return HR_OK;
    }
    const question *asked = &self->asked;
    uint32_t blocks[HR_WANTED_VALUES_MAX][BLOCK_WORDS];
    hr_file_range ranges[HR_WANTED_VALUES_MAX];
    size_t range_count = 0;
    for (uint32_t i = 0; i < asked->count; i++) {
        const size_t at =
            header_bytes + ((asked->hashes[i] >> 32) * block_count >> 32) * BLOCK_BYTES;
        if (at + BLOCK_BYTES <= window.size) {
            memcpy(blocks[i], window.data + at, BLOCK_BYTES);
        } else {
            ranges[range_count++] =
                (hr_file_range){chunk->bloom_filter.offset + at, BLOCK_BYTES, blocks[i]};
        }
    }
    if (range_count > 0) {
        HR_TRY(hr_io_file_read_many(self->file->common.io, ranges, range_count, self->activity,
                                    self->err));
    }
    *may_hold = false;
    for (uint32_t i = 0; i < asked->count; i++) {
        *may_hold |= block_holds(blocks[i], asked->hashes[i]);
    }
    return HR_OK;
}

// ---- Dictionaries ----

// What is wrong with one is left for the scan to report.
static bool dictionary_may_hold(prober *self, const hr_parquet_chunk *chunk, hr_bytes stored) {
    const hr_parquet_leaf *leaf = self->leaf;
    hr_arena *arena = &self->page_arena;
    hr_arena_reset(arena);
    hr_parquet_page page;
    hr_bytes plain;
    const void *entries = NULL;
    hr_error ignored;
    if (!hr_parquet_page_read(stored, &page) || !hr_parquet_page_is_dictionary(&page) ||
        page.value_count == 0 || (size_t)page.stored_bytes > stored.size - page.header_bytes ||
        hr_parquet_page_open(self->file, leaf, chunk->codec, &page, arena, (hr_parquet_levels){0},
                             &plain, &ignored) != HR_OK ||
        hr_parquet_decode_values(leaf, HR_PARQUET_PLAIN, plain, (size_t)page.value_count, arena,
                                 arena, &entries, &ignored) != HR_OK) {
        return true;
    }
    for (size_t i = 0; i < (size_t)page.value_count; i++) {
        const hr_bytes entry = hr_parquet_value_bytes(leaf, entries, i);
        const uint64_t hash = XXH64(entry.data, entry.size, 0);
        if (bsearch(&hash, self->asked.hashes, self->asked.count, sizeof hash, hr_order_u64)) {
            return true;
        }
    }
    return false;
}

// ---- Chunks ----

// The start of the chunk's Bloom filter; or else its dictionary; or else nothing.
static hr_file_range choose_range(const prober *self, const hr_parquet_chunk *chunk) {
    if (chunk->bloom_filter.size_bytes > 0) {
        return (hr_file_range){.offset = chunk->bloom_filter.offset,
                               .size_bytes = HR_MIN(chunk->bloom_filter.size_bytes, WINDOW_BYTES)};
    }
    const uint64_t size = chunk->data_start - chunk->start;
    const bool pays =
        size <= HR_MAX((chunk->end - chunk->start) / DICTIONARY_SHARE, WINDOW_BYTES) &&
        size <= self->batch_bytes_max && chunk->data_start < chunk->end;
    return (hr_file_range){.offset = chunk->start,
                           .size_bytes = chunk->is_all_coded && pays ? size : 0};
}

// Answers for some of the groups from *next on, and moves that past them.
static hr_status probe_batch(prober *self, const bool *is_asked, uint8_t *answers, uint32_t *next) {
    const hr_file *common = &self->file->common;
    hr_file_range ranges[BATCH_MAX];
    uint32_t groups[BATCH_MAX];
    size_t count = 0;
    hr_arena_reset(&self->batch_arena);
    for (size_t bytes = 0;
         *next < common->group_count && count < BATCH_MAX && bytes < self->batch_bytes_max;
         ++*next) {
        hr_file_range range =
            choose_range(self, hr_parquet_chunk_of(self->file, *next, self->leaf_index));
        if (is_asked[*next] && answers[*next] == UNASKED && range.size_bytes > 0) {
            range.into = hr_arena_alloc(&self->batch_arena, range.size_bytes, self->err);
            if (range.into == NULL) {
                return HR_NO_MEMORY;
            }
            bytes += range.size_bytes;
            groups[count] = *next;
            ranges[count++] = range;
        }
    }
    HR_TRY(count > 0 ? hr_io_file_read_many(common->io, ranges, count, self->activity, self->err)
                     : HR_OK);
    for (size_t i = 0; i < count; i++) {
        const hr_parquet_chunk *chunk =
            hr_parquet_chunk_of(self->file, groups[i], self->leaf_index);
        const hr_bytes stored = {ranges[i].into, ranges[i].size_bytes};
        bool may_hold = true;
        if (chunk->bloom_filter.size_bytes > 0) {
            HR_TRY(probe_bloom(self, chunk, stored, &may_hold));
        } else {
            may_hold = dictionary_may_hold(self, chunk, stored);
        }
        answers[groups[i]] = may_hold ? MAY_HOLD : HOLDS_NONE;
        HR_TRY(hr_activity_check(self->activity, self->err));
    }
    return HR_OK;
}

static void recall(const prober *self, uint8_t *answers) {
    hr_file_record *record = self->file->common.record;
    pthread_mutex_lock(&record->arena_lock);
    const hr_parquet_answers *kept = self->file->answers[self->leaf_index];
    if (kept != NULL && kept->asked.count == self->asked.count &&
        memcmp(kept->asked.hashes, self->asked.hashes, sizeof self->asked.hashes) == 0) {
        memcpy(answers, kept->groups, self->file->common.group_count);
    }
    pthread_mutex_unlock(&record->arena_lock);
}

static void remember(const prober *self, const uint8_t *answers) {
    hr_file_record *record = self->file->common.record;
    const size_t count = self->file->common.group_count;
    pthread_mutex_lock(&record->arena_lock);
    hr_parquet_answers **kept = &self->file->answers[self->leaf_index];
    if (*kept == NULL) {
        hr_error ignored; // Without the memory they are only read again.
        *kept = hr_arena_alloc(&record->arena, sizeof **kept + count, &ignored);
    }
    if (*kept != NULL) {
        (*kept)->asked = self->asked;
        memcpy((*kept)->groups, answers, count);
    }
    pthread_mutex_unlock(&record->arena_lock);
}

static hr_status probe_groups(prober *self, uint8_t *answers, bool *may_hold) {
    const uint32_t group_count = self->file->common.group_count;
    recall(self, answers);
    for (uint32_t next = 0; next < group_count;) {
        HR_TRY(probe_batch(self, may_hold, answers, &next));
    }
    bool has_answer = false;
    for (uint32_t group = 0; group < group_count; group++) {
        may_hold[group] &= answers[group] != HOLDS_NONE;
        has_answer |= answers[group] != UNASKED;
    }
    if (has_answer) {
        remember(self, answers);
    }
    return HR_OK;
}

hr_status hr_parquet_probe(const hr_file *file, uint32_t column, const hr_wanted_values *wanted,
                           bool *may_hold, hr_activity *activity, hr_error *err) {
    hr_memory *memory = file->record->arena.memory;
    prober self = {.file = hr_parquet_file_of(file),
                   .batch_bytes_max = hr_memory_limit(memory) / 64,
                   .batch_arena = hr_arena_make(memory),
                   .page_arena = hr_arena_make(memory),
                   .activity = activity,
                   .err = err};
    const hr_parquet_node *node = self.file->nodes[column];
    self.leaf_index = node->first_leaf;
    self.leaf = &self.file->schema.leaves[node->first_leaf];
    // In a bucket each answer is a request, and the scan would wait for them file by file.
    if (node->child_count > 0 || !can_hash(self.leaf) || hr_io_file_is_remote(file->io)) {
        return HR_OK;
    }
    ask_for(self.leaf, wanted, &self.asked);
    uint8_t *answers = hr_alloc_zeroed(memory, file->group_count, err);
    const hr_status status =
        answers == NULL ? HR_NO_MEMORY : probe_groups(&self, answers, may_hold);
    hr_free(memory, answers, file->group_count);
    hr_arena_release(&self.batch_arena);
    hr_arena_release(&self.page_arena);
    return status;
}
