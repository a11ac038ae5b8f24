#include "format/parquet/page_index.h"

#include <string.h>

#include "format/parquet/page.h"
#include "format/parquet/statistics.h"
#include "format/record.h"
#include "memory/buffer.h"

// Each header says where the next one is, so one chunk is a chain of waits. Those of many chunks
// are waited for together.
#define WALKS_MAX 32
#define HEADER_WINDOW_BYTES HR_KIB
// Small pages are cheaper to read through than to step over.
#define SMALL_PAGES_WINDOW_BYTES (64 * HR_KIB)
// Neighbouring pages mostly have about one size. So a round also reads where the next headers would
// then be, and the more of them, the longer that holds.
#define GUESSES_MAX 63
#define GUESS_BYTES (4 * HR_KIB)
#define HEADER_BYTES_MAX (16 * HR_MIB)

// The making of one chunk's index.
typedef struct {
    hr_parquet_chunk *chunk;
    uint64_t group_rows;
    enum { READ_HEADERS, READ_OFFSET_INDEX, READ_COLUMN_INDEX } step;
    uint64_t offset; // Of the next read.
    size_t window_bytes;
    size_t page_bytes; // Of the last page that was passed.
    uint32_t guess_count;
    uint64_t rows;
    uint64_t values;
    hr_buffer places;
} walk;

typedef struct {
    const hr_parquet_file *file;
    const hr_parquet_leaf *leaf;
    hr_activity *activity;
    hr_arena round_arena;
    hr_arena page_arena;
    walk walks[WALKS_MAX];
    uint32_t walk_count;
    size_t walk_count_max;
    hr_error *err;
} indexer;

const hr_parquet_page_place *hr_parquet_find_page(const hr_parquet_page_index *index,
                                                  uint64_t row) {
    size_t low = 0;
    for (size_t high = index->page_count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(index->places[middle].first_row <= row ? &low : &high) = middle;
    }
    return &index->places[low];
}

static hr_status fail_damaged(indexer *self, const char *what) {
    return hr_fail(self->err, HR_CORRUPT, "%s is damaged", what);
}

// With the record's lock held. NULL on failure.
static const hr_parquet_page_index *make_index(indexer *self, const walk *done, size_t page_count,
                                               hr_bytes column_index) {
    hr_arena *arena = &self->file->common.record->arena;
    hr_parquet_page_index *index =
        hr_arena_alloc(arena, sizeof *index + done->places.size, self->err);
    hr_extremes *extremes =
        HR_NEW(arena, hr_extremes, column_index.size > 0 ? page_count : 0, self->err);
    if (index == NULL || extremes == NULL) {
        return NULL;
    }
    *index = (hr_parquet_page_index){.page_count = page_count};
    memcpy(index->places, done->places.data, done->places.size);
    if (column_index.size > 0) {
        hr_parquet_column_index_read(column_index, self->leaf, done->chunk->extremes, page_count,
                                     extremes);
        index->extremes = extremes;
    }
    return index;
}

// Checks the places, and gives them to the chunk. `column_index` may be empty.
static hr_status publish(indexer *self, walk *done, uint64_t end, hr_bytes column_index) {
    const hr_parquet_page_place last = {.offset = end, .first_row = done->group_rows};
    hr_buffer_append(&done->places, &last, sizeof last);
    HR_TRY(hr_buffer_check(&done->places, self->err));
    const hr_parquet_page_place *places = (const hr_parquet_page_place *)done->places.data;
    const size_t count = done->places.size / sizeof last - 1;
    bool is_valid = count > 0 && places->first_row == 0 && !places->continues_row &&
                    places->offset >= done->chunk->start;
    for (size_t i = 0; i < count; i++) {
        is_valid &= places[i].offset < places[i + 1].offset &&
                    places[i + 1].first_row - places[i].first_row <= INT32_MAX &&
                    places[i].first_row <= places[i + 1].first_row;
    }
    if (!is_valid) {
        return fail_damaged(self, "the order of a column's pages");
    }
    hr_file_record *record = self->file->common.record;
    pthread_mutex_lock(&record->arena_lock);
    if (done->chunk->index == NULL) {
        done->chunk->index = make_index(self, done, count, column_index);
    }
    pthread_mutex_unlock(&record->arena_lock);
    return done->chunk->index != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_parquet_page_place read_location(hr_thrift *in) {
    enum { OFFSET = 1, FIRST_ROW = 3 };
    hr_parquet_page_place place = {0};
    HR_THRIFT_FIELDS(in, id) {
        if (id == OFFSET || id == FIRST_ROW) {
            *(id == OFFSET ? &place.offset : &place.first_row) = (uint64_t)hr_thrift_i64(in);
        } else {
            hr_thrift_skip(in);
        }
    }
    return place;
}

static hr_status read_offset_index(indexer *self, walk *chunk_walk, hr_bytes bytes) {
    enum { PAGE_LOCATIONS = 1 };
    hr_thrift in = hr_thrift_make(bytes.data, bytes.size);
    HR_THRIFT_FIELDS(&in, id) {
        if (id != PAGE_LOCATIONS) {
            hr_thrift_skip(&in);
            continue;
        }
        for (uint32_t left = hr_thrift_list(&in); left > 0; left--) {
            const hr_parquet_page_place place = read_location(&in);
            hr_buffer_append(&chunk_walk->places, &place, sizeof place);
        }
    }
    if (in.failed) {
        return fail_damaged(self, "an offset index");
    }
    const hr_parquet_chunk *chunk = chunk_walk->chunk;
    chunk_walk->step = READ_COLUMN_INDEX;
    chunk_walk->offset = chunk->column_index.offset;
    chunk_walk->window_bytes = chunk->column_index.size_bytes;
    return chunk_walk->window_bytes > 0 ? HR_OK
                                        : publish(self, chunk_walk, chunk->end, (hr_bytes){"", 0});
}

// In a list, only the repetition levels tell how many rows a page has.
static hr_status add_page(indexer *self, walk *chunk_walk, const hr_parquet_page *page) {
    hr_parquet_page_place place = {.offset = chunk_walk->offset, .first_row = chunk_walk->rows};
    size_t rows = (size_t)page->value_count;
    chunk_walk->values += rows;
    if (chunk_walk->values > chunk_walk->chunk->value_count) {
        return fail_damaged(self, "the header of a page");
    }
    if (self->leaf->max_repetition > 0) {
        hr_arena_reset(&self->page_arena);
        uint8_t *levels = hr_arena_alloc(&self->page_arena, 2 * rows, self->err);
        if (levels == NULL) {
            return HR_NO_MEMORY;
        }
        hr_bytes values;
        HR_TRY(hr_parquet_page_open(self->file, self->leaf, chunk_walk->chunk->codec, page,
                                    &self->page_arena, (hr_parquet_levels){levels, levels + rows},
                                    &values, self->err));
        place.continues_row = levels[0] != 0;
        rows = hr_parquet_count_level(levels, rows, 0);
    }
    chunk_walk->rows += rows;
    hr_buffer_append(&chunk_walk->places, &place, sizeof place);
    return HR_OK;
}

// Takes the pages that `window` shows, and chooses the next window.
static hr_status walk_window(indexer *self, walk *chunk_walk, hr_bytes window) {
    const hr_parquet_chunk *chunk = chunk_walk->chunk;
    while (chunk_walk->values < chunk->value_count) {
        const uint64_t left = chunk->end - chunk_walk->offset;
        hr_parquet_page page;
        if (!hr_parquet_page_read(window, &page)) { // It may only be cut off.
            chunk_walk->window_bytes = HR_MAX(chunk_walk->window_bytes, 4 * window.size);
            return window.size == left || window.size >= HEADER_BYTES_MAX
                       ? fail_damaged(self, "the header of a page")
                       : HR_OK;
        }
        const size_t size = page.header_bytes + (size_t)page.stored_bytes;
        const bool has_values = hr_parquet_page_has_data(&page) && page.value_count > 0;
        if (size > left) {
            return fail_damaged(self, "the header of a page");
        }
        if (has_values && self->leaf->max_repetition > 0 && size > window.size) {
            chunk_walk->window_bytes = size + HEADER_WINDOW_BYTES;
            return HR_OK;
        }
        HR_TRY(has_values ? add_page(self, chunk_walk, &page) : HR_OK);
        chunk_walk->offset += size;
        chunk_walk->page_bytes = size;
        chunk_walk->window_bytes =
            size < HR_FETCH_GAP_BYTES ? SMALL_PAGES_WINDOW_BYTES : HEADER_WINDOW_BYTES;
        const size_t passed = HR_MIN(size, window.size);
        window = (hr_bytes){window.data + passed, window.size - passed};
    }
    return chunk_walk->rows == chunk_walk->group_rows
               ? publish(self, chunk_walk, chunk_walk->offset, (hr_bytes){"", 0})
               : fail_damaged(self, "the number of a column's rows");
}

static hr_status take_step(indexer *self, walk *chunk_walk, hr_bytes window) {
    switch (chunk_walk->step) {
    case READ_OFFSET_INDEX:
        return read_offset_index(self, chunk_walk, window);
    case READ_COLUMN_INDEX:
        return publish(self, chunk_walk, chunk_walk->chunk->end, window);
    default:
        return walk_window(self, chunk_walk, window);
    }
}

// Writes what a walk reads in this round, which is first what it needs, and returns how many.
static uint32_t choose_ranges(const indexer *self, const walk *next, hr_file_range *out) {
    out[0] = (hr_file_range){.offset = next->offset, .size_bytes = next->window_bytes};
    if (next->step != READ_HEADERS) {
        return 1;
    }
    // Guesses have the room of the walks that are not under way. In a bucket each is a request.
    const size_t room = SMALL_PAGES_WINDOW_BYTES * self->walk_count_max / self->walk_count;
    const bool may_guess =
        self->leaf->max_repetition == 0 && !hr_io_file_is_remote(self->file->common.io);
    const size_t guess_count = may_guess ? HR_MIN(next->guess_count, room / GUESS_BYTES) : 0;
    const bool is_small = next->page_bytes < HR_FETCH_GAP_BYTES;
    const uint64_t end = next->chunk->end;
    out[0].size_bytes =
        HR_MIN(next->window_bytes + is_small * guess_count * GUESS_BYTES, end - next->offset);
    uint32_t count = 1;
    for (; !is_small && count <= guess_count; count++) {
        const uint64_t offset = next->offset + count * next->page_bytes - GUESS_BYTES / 2;
        if (offset + GUESS_BYTES > end) {
            break;
        }
        out[count] = (hr_file_range){.offset = offset, .size_bytes = GUESS_BYTES};
    }
    return count;
}

// Goes on for as long as each range holds the place that the one before it leads to.
static hr_status take_steps(indexer *self, walk *next, const hr_file_range *ranges,
                            uint32_t count) {
    uint32_t taken = 0;
    for (; taken < count && next->chunk->index == NULL; taken++) {
        const uint64_t passed = next->offset - ranges[taken].offset;
        if (passed >= ranges[taken].size_bytes && taken > 0) {
            break;
        }
        const char *bytes = ranges[taken].into;
        HR_TRY(
            take_step(self, next, (hr_bytes){bytes + passed, ranges[taken].size_bytes - passed}));
    }
    next->guess_count = taken == count ? HR_MIN(4 * next->guess_count + 3, GUESSES_MAX) : taken;
    return HR_OK;
}

// Takes each walk at least one read further, and drops those that have ended.
static hr_status run_round(indexer *self) {
    hr_arena_reset(&self->round_arena);
    size_t count_max = 0;
    for (uint32_t i = 0; i < self->walk_count; i++) {
        count_max += 1 + self->walks[i].guess_count;
    }
    hr_file_range *ranges = HR_NEW(&self->round_arena, hr_file_range, count_max, self->err);
    if (ranges == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t firsts[WALKS_MAX + 1] = {0};
    for (uint32_t i = 0; i < self->walk_count; i++) {
        firsts[i + 1] = firsts[i] + choose_ranges(self, &self->walks[i], ranges + firsts[i]);
    }
    const uint32_t count = firsts[self->walk_count];
    for (uint32_t i = 0; i < count; i++) {
        ranges[i].into = hr_arena_alloc(&self->round_arena, ranges[i].size_bytes, self->err);
        if (ranges[i].into == NULL) {
            return HR_NO_MEMORY;
        }
    }
    HR_TRY(hr_io_file_read_many(self->file->common.io, ranges, count, self->activity, self->err));
    for (uint32_t i = self->walk_count; i-- > 0;) {
        walk *next = &self->walks[i];
        HR_TRY(take_steps(self, next, ranges + firsts[i], firsts[i + 1] - firsts[i]));
        if (next->chunk->index != NULL) {
            hr_buffer_release(&next->places);
            memmove(next, next + 1, (--self->walk_count - i) * sizeof *next);
        }
    }
    return HR_OK;
}

static hr_status index_chunks(indexer *self, uint32_t leaf, const bool *is_needed) {
    const hr_file *file = &self->file->common;
    hr_memory *memory = self->round_arena.memory;
    // Walks of lists read whole pages, and a small budget has no room for many windows.
    const size_t affordable = hr_memory_limit(memory) / 64 / SMALL_PAGES_WINDOW_BYTES;
    self->walk_count_max =
        self->leaf->max_repetition > 0 ? 1 : HR_MAX(HR_MIN(affordable, WALKS_MAX), 1);
    for (uint32_t group = 0; group < file->group_count || self->walk_count > 0;) {
        for (; group < file->group_count && self->walk_count < self->walk_count_max; group++) {
            hr_parquet_chunk *chunk = hr_parquet_chunk_of(self->file, group, leaf);
            const bool has_index = chunk->offset_index.size_bytes > 0;
            if (chunk->needs_index && chunk->index == NULL &&
                (is_needed == NULL || is_needed[group])) {
                self->walks[self->walk_count++] =
                    (walk){.chunk = chunk,
                           .group_rows = file->groups[group].rows,
                           .step = has_index ? READ_OFFSET_INDEX : READ_HEADERS,
                           .offset = has_index ? chunk->offset_index.offset : chunk->start,
                           .window_bytes =
                               has_index ? chunk->offset_index.size_bytes : HEADER_WINDOW_BYTES,
                           .places = hr_buffer_make(memory)};
            }
        }
        HR_TRY(self->walk_count > 0 ? run_round(self) : HR_OK);
    }
    return HR_OK;
}

hr_status hr_parquet_index_leaf(const hr_parquet_file *file, uint32_t leaf, const bool *is_needed,
                                hr_activity *activity, hr_error *err) {
    const hr_arena empty = hr_arena_make(file->common.record->arena.memory);
    indexer self = {file, &file->schema.leaves[leaf], activity, empty, empty, .err = err};
    const hr_status status = index_chunks(&self, leaf, is_needed);
    for (uint32_t i = 0; i < self.walk_count; i++) {
        hr_buffer_release(&self.walks[i].places);
    }
    hr_arena_release(&self.round_arena);
    hr_arena_release(&self.page_arena);
    return hr_parquet_name_failure(file, status, err);
}
