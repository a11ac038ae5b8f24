// merge.c: a heap of runs, ordered by the last row of each one's next stride.
//
// A morsel takes whole strides from the top of the heap until it is large enough. The last row
// that it took is its bound: every other run then adds the start of its stride, up to that bound.
#include "exec/sort/merge.h"

#include "exec/sort/word.h"

#define MORSEL_ROWS (32 * 1024)
#define MORSEL_ROWS_PER_RUN 64 // Where runs are many, since a cut searches each of them.
#define STRIDE_ROWS_MIN 16

// A batch that a cursor and some morsels share.
typedef struct {
    hr_batch *batch;
    hr_sort_merge *merge;
    size_t loaded_bytes; // Zero unless it came from disk.
    _Atomic uint32_t references;
} block;

typedef struct {
    hr_sort_run *run;
    uint32_t number; // From 1.
    block *block;    // NULL at the end.
    uint32_t start;  // The stride is the rows from `start` to before `end`, and is not empty.
    uint32_t end;
    uint64_t last_word; // Of the stride's last row, so that the heap seldom reads the rows.
} cursor;

struct hr_sort_merge {
    const hr_sort_order *order;
    uint64_t rows_left;
    uint32_t morsel_rows;
    uint32_t stride_rows;
    size_t morsel_bytes;
    _Atomic size_t loaded_bytes;
    block *last_block; // Has the last row that was cut; or NULL.
    uint32_t last_row;
    uint32_t run_count;
    uint32_t live_count;
    cursor heap[];
};

static void release_block(block *shared) {
    if (shared != NULL && atomic_fetch_sub(&shared->references, 1) == 1) {
        hr_memory *memory = shared->merge->order->context->memory;
        shared->merge->loaded_bytes -= shared->loaded_bytes;
        hr_batch_free(shared->batch);
        hr_free(memory, shared, sizeof *shared);
    }
}

static hr_status next_block(hr_sort_merge *merge, cursor *at, hr_error *err) {
    release_block(at->block);
    at->block = NULL;
    at->end = 0;
    hr_batch *batch = NULL;
    HR_TRY(hr_sort_run_take(at->run, &batch, err));
    if (batch == NULL) {
        return HR_OK;
    }
    at->block = hr_alloc(merge->order->context->memory, sizeof(block), err);
    if (at->block == NULL) {
        hr_batch_free(batch);
        return HR_NO_MEMORY;
    }
    const size_t size = at->run->spill == NULL ? 0 : batch->arena.size_bytes;
    *at->block = (block){.batch = batch, .merge = merge, .loaded_bytes = size, .references = 1};
    merge->loaded_bytes += size;
    return HR_OK;
}

static uint64_t word_at(const hr_sort_merge *merge, const cursor *at, uint32_t row) {
    return hr_sort_first_word(merge->order, at->block->batch->chunk.columns, row);
}

static hr_status next_stride(hr_sort_merge *merge, cursor *at, hr_error *err) {
    if (at->block == NULL || at->end == at->block->batch->chunk.length) {
        HR_TRY(next_block(merge, at, err));
    }
    if (at->block != NULL) {
        at->start = at->end;
        at->end = HR_MIN(at->start + merge->stride_rows, at->block->batch->chunk.length);
        at->last_word = word_at(merge, at, at->end - 1);
    }
    return HR_OK;
}

// Whether `row` of one cursor's block comes before the last row of another's stride.
static inline bool precedes(const hr_sort_merge *merge, const cursor *at, uint32_t row,
                            const cursor *bound) {
    const uint64_t word = row == at->end - 1 ? at->last_word : word_at(merge, at, row);
    if (word != bound->last_word) {
        return word < bound->last_word;
    }
    const int order = hr_sort_compare(merge->order, at->block->batch->chunk.columns, row,
                                      bound->block->batch->chunk.columns, bound->end - 1);
    return order < 0 || (order == 0 && at->number < bound->number);
}

static void sift_down(hr_sort_merge *merge, uint32_t at) {
    cursor *heap = merge->heap;
    for (uint32_t child = (2 * at) + 1; child < merge->live_count; child = (2 * at) + 1) {
        if (child + 1 < merge->live_count &&
            precedes(merge, &heap[child + 1], heap[child + 1].end - 1, &heap[child])) {
            child++;
        }
        if (!precedes(merge, &heap[child], heap[child].end - 1, &heap[at])) {
            return;
        }
        const cursor parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
        at = child;
    }
}

static size_t merge_size_bytes(uint32_t run_count) {
    return sizeof(hr_sort_merge) + (run_count * sizeof(cursor));
}

uint32_t hr_sort_morsel_rows(const hr_sort_order *order, const hr_sort_run *runs,
                             uint32_t run_count, size_t morsel_bytes) {
    uint64_t rows = 1;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < run_count; i++) {
        rows += runs[i].row_count;
        bytes += runs[i].loaded_bytes;
    }
    const uint64_t fitting = hr_divide_up(morsel_bytes, (bytes / rows) + HR_SORT_ROW_BYTES);
    const uint64_t wanted = HR_MAX(MORSEL_ROWS, (uint64_t)run_count * MORSEL_ROWS_PER_RUN);
    const uint32_t asked = order->context->store->morsel_rows;
    return (uint32_t)HR_MIN(fitting, asked == 0 ? wanted : HR_MIN(asked, wanted));
}

static void choose_sizes(hr_sort_merge *merge, const hr_sort_run *runs) {
    merge->morsel_rows =
        hr_sort_morsel_rows(merge->order, runs, merge->run_count, merge->morsel_bytes);
    // Each run may add most of a stride to a full morsel.
    const uint32_t share = merge->morsel_rows / HR_MAX(merge->run_count, 1);
    merge->stride_rows = HR_MAX(share, HR_MIN(merge->morsel_rows, STRIDE_ROWS_MIN));
}

hr_status hr_sort_merge_open(const hr_sort_order *order, hr_sort_run *runs, uint32_t run_count,
                             size_t morsel_bytes, hr_sort_merge **out, hr_error *err) {
    *out = NULL;
    hr_sort_merge *merge =
        hr_alloc_zeroed(order->context->memory, merge_size_bytes(run_count), err);
    if (merge == NULL) {
        return HR_NO_MEMORY;
    }
    merge->order = order;
    merge->rows_left = order->keep;
    merge->morsel_bytes = morsel_bytes;
    merge->run_count = run_count;
    choose_sizes(merge, runs);
    for (uint32_t i = 0; i < run_count; i++) {
        cursor *at = &merge->heap[merge->live_count];
        *at = (cursor){.run = &runs[i], .number = i + 1};
        const hr_status status = next_stride(merge, at, err);
        if (status != HR_OK) {
            hr_sort_merge_close(merge);
            return status;
        }
        merge->live_count += at->block != NULL;
    }
    for (uint32_t i = merge->live_count / 2; i > 0; i--) {
        sift_down(merge, i - 1);
    }
    *out = merge;
    return HR_OK;
}

void hr_sort_merge_close(hr_sort_merge *merge) {
    if (merge == NULL) {
        return;
    }
    for (uint32_t i = 0; i < merge->live_count; i++) {
        release_block(merge->heap[i].block);
    }
    release_block(merge->last_block);
    hr_free(merge->order->context->memory, merge, merge_size_bytes(merge->run_count));
}

size_t hr_sort_merge_loaded_bytes(const hr_sort_merge *merge) {
    return merge->loaded_bytes;
}

// Moves the cursor's rows before `end` to the morsel.
static hr_status take(hr_sort_morsel *morsel, cursor *at, uint32_t end, hr_error *err) {
    const hr_sort_piece piece = {.columns = at->block->batch->chunk.columns,
                                 .rows = hr_rows_all(end - at->start),
                                 .first = at->start,
                                 .run = at->number};
    hr_buffer_append(&morsel->pieces, &piece, sizeof piece);
    HR_TRY(hr_buffer_check(&morsel->pieces, err));
    hr_buffer_append(&morsel->blocks, (const void *)&at->block, sizeof(block *));
    HR_TRY(hr_buffer_check(&morsel->blocks, err));
    at->block->references++;
    morsel->row_count += piece.rows.count;
    at->start = end;
    return HR_OK;
}

// Takes from every other run the rows that precede the end of the top's stride.
static hr_status take_up_to_top(hr_sort_merge *merge, hr_sort_morsel *morsel, hr_error *err) {
    const cursor *top = &merge->heap[0];
    for (uint32_t i = 1; i < merge->live_count; i++) {
        cursor *at = &merge->heap[i];
        if (!precedes(merge, at, at->start, top)) {
            continue;
        }
        uint32_t low = at->start + 1;
        uint32_t high = at->end - 1; // By the order of the heap, this row does not precede.
        while (low < high) {
            const uint32_t middle = low + ((high - low) / 2);
            if (precedes(merge, at, middle, top)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        HR_TRY(take(morsel, at, low, err));
    }
    return HR_OK;
}

static hr_status hand_on_last_row(hr_sort_merge *merge, hr_sort_morsel *morsel, hr_error *err) {
    if (merge->last_block != NULL) {
        hr_buffer_append(&morsel->blocks, (const void *)&merge->last_block, sizeof(block *));
        HR_TRY(hr_buffer_check(&morsel->blocks, err));
        morsel->previous = (hr_sort_piece){.columns = merge->last_block->batch->chunk.columns,
                                           .rows = hr_rows_all(1),
                                           .first = merge->last_row};
        merge->last_block = NULL;
    }
    return HR_OK;
}

hr_status hr_sort_merge_cut(hr_sort_merge *merge, hr_sort_morsel *morsel, hr_error *err) {
    HR_TRY(hand_on_last_row(merge, morsel, err));
    const uint64_t wanted_rows = HR_MIN(merge->morsel_rows, merge->rows_left);
    size_t finished_bytes = 0; // Rows may be far wider here than on average.
    for (bool full = wanted_rows == 0; !full && merge->live_count > 0;) {
        cursor *top = &merge->heap[0];
        if (top->end == top->block->batch->chunk.length) {
            finished_bytes += top->block->loaded_bytes;
        }
        full = morsel->row_count + (top->end - top->start) >= wanted_rows ||
               finished_bytes >= merge->morsel_bytes;
        if (full) {
            HR_TRY(take_up_to_top(merge, morsel, err));
            top->block->references++;
            merge->last_block = top->block;
            merge->last_row = top->end - 1;
        }
        HR_TRY(take(morsel, top, top->end, err));
        HR_TRY(next_stride(merge, top, err));
        if (top->block == NULL) {
            *top = merge->heap[--merge->live_count];
        }
        sift_down(merge, 0);
    }
    morsel->row_count = HR_MIN(morsel->row_count, merge->rows_left);
    merge->rows_left -= morsel->row_count;
    return HR_OK;
}

hr_sort_morsel hr_sort_morsel_make(hr_memory *memory) {
    return (hr_sort_morsel){.pieces = hr_buffer_make(memory), .blocks = hr_buffer_make(memory)};
}

hr_status hr_sort_morsel_sort(const hr_sort_morsel *morsel, hr_sorted_rows *rows, hr_error *err) {
    return hr_sorted_rows_begin(rows, (const hr_sort_piece *)morsel->pieces.data,
                                (uint32_t)(morsel->pieces.size / sizeof(hr_sort_piece)),
                                morsel->row_count, err);
}

void hr_sort_morsel_clear(hr_sort_morsel *morsel) {
    block **blocks = (block **)morsel->blocks.data;
    for (size_t i = 0; i < morsel->blocks.size / sizeof(block *); i++) {
        release_block(blocks[i]);
    }
    hr_buffer_release(&morsel->pieces);
    hr_buffer_release(&morsel->blocks);
    morsel->row_count = 0;
    morsel->previous = (hr_sort_piece){0};
}
