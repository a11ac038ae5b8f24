#include "exec/sort/ranges.h"

#include "exec/sort/word.h"
#include "task/workers.h"
#include "vector/hash.h"

// Sorting the sample is one lane's work. With so many, a morsel's size varies by about a third.
#define SAMPLES_PER_MORSEL 8
#define SHARED_ROWS_MIN (1024 * 1024) // The runs of fewer are indexed sooner than help could come.

// One batch of a run.
typedef struct {
    const hr_vector *columns;
    uint64_t end; // The rows of the run, up to the end of this batch.
} block;

typedef struct {
    const hr_batch *first;
    block *blocks;
    uint32_t block_count;
    uint64_t row_count;
} indexed_run;

typedef struct {
    hr_sort_piece row;
    uint64_t place; // In its run.
    uint64_t word;
} sample;

struct hr_sort_ranges {
    const hr_sort_order *order;
    indexed_run *runs;
    uint32_t run_count;
    sample *splitters; // The last row of each range, but for the last range.
    size_t splitter_count;
};

static uint64_t start_of(const indexed_run *run, const block *at) {
    return at == run->blocks ? 0 : at[-1].end;
}

static hr_status index_run(void *context, size_t index, hr_error *err) {
    (void)err;
    indexed_run *out = (indexed_run *)context + index;
    for (const hr_batch *batch = out->first; batch != NULL; batch = batch->next) {
        out->row_count += batch->chunk.length;
        out->blocks[out->block_count++] = (block){batch->chunk.columns, out->row_count};
    }
    return HR_OK;
}

// Takes one row from each `step` of them. Its place there is random, or else runs that are alike
// would all be sampled at the same values. Returns how many it took.
static uint32_t draw_samples(const hr_sort_ranges *self, uint64_t step, hr_sort_piece *rows,
                             uint64_t *places) {
    uint32_t count = 0;
    uint64_t next = hr_hash_word(count) % step;
    uint64_t earlier_rows = 0;
    for (uint32_t i = 0; i < self->run_count; earlier_rows += self->runs[i++].row_count) {
        const indexed_run *run = &self->runs[i];
        for (const block *at = run->blocks; next - earlier_rows < run->row_count;) {
            const uint64_t place = places[count] = next - earlier_rows;
            while (at->end <= place) {
                at++;
            }
            rows[count++] = (hr_sort_piece){.columns = at->columns,
                                            .rows = hr_rows_all(1),
                                            .first = (uint32_t)(place - start_of(run, at)),
                                            .run = i + 1};
            next = count * step + hr_hash_word(count) % step;
        }
    }
    return count;
}

static hr_status choose_splitters(hr_sort_ranges *self, uint64_t row_count, uint32_t morsel_rows,
                                  hr_sorted_rows *sorted, hr_arena *arena, hr_error *err) {
    const uint32_t stride = HR_MIN(morsel_rows, SAMPLES_PER_MORSEL);
    const uint64_t step = HR_MAX(morsel_rows / stride, row_count / UINT32_MAX + 1);
    const uint64_t count_max = hr_divide_up(row_count, step);
    hr_sort_piece *rows = HR_NEW(&sorted->chunk_arena, hr_sort_piece, count_max, err);
    uint64_t *places = HR_NEW(&sorted->chunk_arena, uint64_t, count_max, err);
    self->splitters = HR_NEW(arena, sample, count_max / stride, err);
    if (rows == NULL || places == NULL || self->splitters == NULL) {
        return HR_NO_MEMORY;
    }
    const uint32_t count = draw_samples(self, step, rows, places);
    HR_TRY(hr_sorted_rows_begin(sorted, rows, count, count, err));
    for (uint64_t i = stride - 1; i < count; i += stride) {
        const uint32_t drawn = sorted->entries[i].at.source;
        self->splitters[self->splitter_count++] =
            (sample){rows[drawn], places[drawn],
                     hr_sort_first_word(self->order, rows[drawn].columns, rows[drawn].first)};
    }
    return HR_OK;
}

hr_status hr_sort_ranges_open(const hr_sort_order *order, const hr_sort_run *runs,
                              uint32_t run_count, uint32_t morsel_rows, hr_arena *arena,
                              hr_sort_ranges **out, hr_error *err) {
    hr_sort_ranges *self = HR_NEW(arena, hr_sort_ranges, 1, err);
    indexed_run *indexed = HR_NEW(arena, indexed_run, run_count, err);
    if (self == NULL || indexed == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_sort_ranges){.order = order, .runs = indexed, .run_count = run_count};
    uint64_t row_count = 0;
    for (uint32_t i = 0; i < run_count; i++) {
        indexed[i].first = runs[i].first;
        indexed[i].blocks = hr_arena_alloc(arena, runs[i].batch_count * sizeof(block), err);
        if (indexed[i].blocks == NULL) {
            return HR_NO_MEMORY;
        }
        row_count += runs[i].row_count;
    }
    hr_workers *workers = row_count >= SHARED_ROWS_MIN ? order->context->store->workers : NULL;
    HR_TRY(hr_workers_for_each(workers, run_count, index_run, indexed, err));
    hr_sorted_rows sorted = hr_sorted_rows_make(order);
    const hr_status status = choose_splitters(self, row_count, morsel_rows, &sorted, arena, err);
    hr_sorted_rows_release(&sorted);
    *out = status == HR_OK ? self : NULL;
    return status;
}

// The first block that ends after `place`; or the end of the blocks.
static const block *block_at(const indexed_run *run, uint64_t place) {
    uint32_t low = 0;
    for (uint32_t high = run->block_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (run->blocks[middle].end <= place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return &run->blocks[low];
}

// For a run other than the splitter's own.
static bool precedes(const hr_sort_ranges *self, uint32_t number, uint64_t place,
                     const sample *splitter) {
    const indexed_run *run = &self->runs[number];
    const block *at = block_at(run, place);
    const uint32_t row = (uint32_t)(place - start_of(run, at));
    const uint64_t word = hr_sort_first_word(self->order, at->columns, row);
    if (word != splitter->word) {
        return word < splitter->word;
    }
    const int order =
        hr_sort_compare(self->order, at->columns, row, splitter->row.columns, splitter->row.first);
    return order < 0 || (order == 0 && number + 1 < splitter->row.run);
}

// How many rows of a run come no later than the splitter, given that the first `low` do. The search
// goes on from there in strides that start at `stride` and double.
static uint64_t count_up_to(const hr_sort_ranges *self, uint32_t number, const sample *splitter,
                            uint64_t low, uint64_t stride) {
    if (splitter->row.run == number + 1) {
        return splitter->place + 1;
    }
    for (uint64_t high = self->runs[number].row_count; low < high;) {
        const uint64_t place = low + HR_MIN(stride, (high - low) / 2);
        if (precedes(self, number, place, splitter)) {
            low = place + 1;
            stride = HR_MIN(2 * stride, high);
        } else {
            high = place;
        }
    }
    return low;
}

static void take_rows(const hr_sort_ranges *self, uint32_t number, uint64_t start, uint64_t end,
                      hr_sort_morsel *morsel) {
    const indexed_run *run = &self->runs[number];
    morsel->row_count += end - start;
    for (const block *at = block_at(run, start); start < end; start = at++->end) {
        const hr_sort_piece piece = {.columns = at->columns,
                                     .rows = hr_rows_all((uint32_t)(HR_MIN(end, at->end) - start)),
                                     .first = (uint32_t)(start - start_of(run, at)),
                                     .run = number + 1};
        hr_buffer_append(&morsel->pieces, &piece, sizeof piece);
    }
}

hr_status hr_sort_ranges_cut(const hr_sort_ranges *ranges, uint64_t number, hr_sort_morsel *morsel,
                             hr_error *err) {
    if (number > ranges->splitter_count) {
        return HR_OK;
    }
    const sample *before = number > 0 ? &ranges->splitters[number - 1] : NULL;
    const sample *last = number < ranges->splitter_count ? &ranges->splitters[number] : NULL;
    uint64_t earlier_rows = 0;
    for (uint32_t i = 0; i < ranges->run_count; i++) {
        const uint64_t all = ranges->runs[i].row_count;
        const uint64_t usual = all / (ranges->splitter_count + 1) + 1;
        const uint64_t start = before != NULL ? count_up_to(ranges, i, before, 0, all) : 0;
        const uint64_t end = last != NULL ? count_up_to(ranges, i, last, start, usual) : all;
        take_rows(ranges, i, start, end, morsel);
        earlier_rows += start;
    }
    const uint64_t keep = ranges->order->keep;
    morsel->row_count = HR_MIN(morsel->row_count, keep - HR_MIN(keep, earlier_rows));
    morsel->previous = before != NULL ? before->row : (hr_sort_piece){0};
    HR_TRY(
        hr_activity_check(ranges->order->context->activity, err)); // It may cut comparisons short.
    return hr_buffer_check(&morsel->pieces, err);
}
