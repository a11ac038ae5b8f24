// aggregate.c: aggregates over frames.
//
// The edges of a page's frames cut the page list into pieces, and each piece is folded once. Frames
// only move forward, so each is a suffix of the pieces before some pivot and a prefix of those
// after it, and the pivot moves only when a frame starts past it. That takes at most four merges a
// frame, however long it is, and nothing is ever subtracted.
//
// Frames that wander, or have a gap, are summed from a segment tree over the pieces instead.
//
// States that grow with their rows cost too much to merge. They take one frame at a time, and
// start again only when the start of the frame moves.
#include <stdlib.h>

#include "base/order.h"
#include "exec/window/fold.h"

#define QUEUED_MERGES_MAX 1024
#define SLICE_BYTES (64 * HR_KIB) // Of the results' states. The pieces take up to twice as much.
#define SLICE_FRAMES_MIN 256      // Also the most when states have blobs, whose size is unknown.

typedef struct {
    const hr_states *states;
    char *into[QUEUED_MERGES_MAX];
    char *from[QUEUED_MERGES_MAX];
    uint32_t count;
} merge_queue;

static hr_status flush(merge_queue *queue, hr_error *err) {
    const uint32_t count = queue->count;
    queue->count = 0;
    return queue->states->aggregate->function->merge(queue->states, queue->into, queue->from, count,
                                                     err);
}

static HR_ALWAYS_INLINE hr_status add(merge_queue *queue, char *into, char *from, hr_error *err) {
    queue->into[queue->count] = into;
    queue->from[queue->count++] = from;
    return queue->count < QUEUED_MERGES_MAX ? HR_OK : flush(queue, err);
}

// The pieces of a frame.
typedef struct {
    uint32_t begin;
    uint32_t end;
} piece_range;

// Writes the edges of the frames in order, each once, and returns the number of pieces.
static uint32_t cut_pieces(const hr_span *frames, uint32_t count, int64_t *cuts,
                           piece_range *ranges) {
    uint32_t last = 0;
    cuts[0] = frames[0].begin;
    for (uint32_t begun = 0, ended = 0; ended < count;) {
        const bool begins = begun < count && frames[begun].begin <= frames[ended].end;
        const int64_t cut = begins ? frames[begun].begin : frames[ended].end;
        last += cut != cuts[last];
        cuts[last] = cut;
        *(begins ? &ranges[begun++].begin : &ranges[ended++].end) = last;
    }
    return last;
}

// A piece before the pivot becomes the sum from itself to the pivot, and the piece at the pivot
// becomes the sum from there to `reached`.
static hr_status combine(const hr_fold *fold, char *pieces, const piece_range *ranges,
                         char *const *results, uint32_t count, hr_error *err) {
    const size_t size = hr_step_state_bytes(fold->step);
    merge_queue queue;
    queue.states = &fold->states;
    queue.count = 0;
    uint32_t pivot = 0;
    uint32_t reached = 1;
    for (uint32_t i = 0; i < count; i++) {
        const piece_range range = ranges[i];
        if (range.begin == range.end) {
            continue;
        }
        if (range.begin > pivot) {
            pivot = range.end;
            reached = pivot + 1;
            for (uint32_t piece = pivot - 1; piece > range.begin; piece--) {
                HR_TRY(add(&queue, pieces + ((piece - 1) * size), pieces + (piece * size), err));
            }
        }
        for (; reached < range.end; reached++) {
            HR_TRY(add(&queue, pieces + (pivot * size), pieces + (reached * size), err));
        }
        if (range.begin < pivot) {
            HR_TRY(add(&queue, results[i], pieces + (range.begin * size), err));
        }
        if (range.end > pivot) {
            HR_TRY(add(&queue, results[i], pieces + (pivot * size), err));
        }
    }
    return flush(&queue, err);
}

static hr_status append_results(hr_window_computer *self, const hr_fold *fold, char *const *states,
                                uint32_t count, hr_builder *builder, hr_error *err) {
    hr_vector results;
    HR_TRY(hr_aggregate_finish(&fold->states, states, count, &self->heap, &results, err));
    HR_TRY(hr_builder_append(builder, &results, hr_rows_all(count), err));
    hr_arena_reset(&self->heap);
    return hr_activity_check(self->layout->context->activity, err);
}

static hr_status merge_slice(hr_window_computer *self, const hr_fold *fold, const hr_span *frames,
                             uint32_t count, hr_builder *builder, hr_error *err) {
    int64_t cuts[2 * HR_CHUNK_ROWS];
    piece_range ranges[HR_CHUNK_ROWS] = {{0}};
    const uint32_t piece_count = cut_pieces(frames, count, cuts, ranges);
    const size_t size = hr_step_state_bytes(fold->step);
    char *pieces = hr_arena_array(&self->heap, piece_count + count, size, err);
    if (pieces == NULL) {
        return HR_NO_MEMORY;
    }
    char *results[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        results[i] = pieces + ((piece_count + i) * size);
    }
    HR_TRY(hr_fold_rows(fold, &self->reader, cuts, pieces, piece_count, err));
    HR_TRY(combine(fold, pieces, ranges, results, count, err));
    return append_results(self, fold, results, count, builder, err);
}

static hr_status merge_frames(hr_window_computer *self, const hr_fold *fold, const hr_span *frames,
                              uint32_t count, hr_builder *builder, hr_error *err) {
    const uint32_t fitting = (uint32_t)(SLICE_BYTES / hr_step_state_bytes(fold->step));
    const uint32_t most = fold->states.aggregate->function->blob_count > 0
                              ? SLICE_FRAMES_MIN
                              : HR_MAX(fitting, SLICE_FRAMES_MIN);
    hr_builder_reset(builder);
    for (uint32_t done = 0; done < count; done += most) {
        HR_TRY(merge_slice(self, fold, frames + done, HR_MIN(count - done, most), builder, err));
    }
    return HR_OK;
}

// As cut_pieces, for frames in any order.
static uint32_t cut_parted_pieces(const hr_frame_parts *frames, uint32_t count, int64_t *cuts) {
    uint32_t cut_count = 0;
    cuts[0] = frames[0].parts[0].begin;
    for (uint32_t i = 0; i < count * HR_FRAME_PARTS; i++) {
        const hr_span part = frames[i / HR_FRAME_PARTS].parts[i % HR_FRAME_PARTS];
        if (part.begin < part.end) {
            cuts[cut_count++] = part.begin;
            cuts[cut_count++] = part.end;
        }
    }
    qsort(cuts, cut_count, sizeof *cuts, hr_order_i64);
    uint32_t last = 0;
    for (uint32_t i = 1; i < cut_count; i++) {
        last += cuts[i] != cuts[last];
        cuts[last] = cuts[i];
    }
    return last;
}

// Node i of the tree is the sum of nodes 2i and 2i + 1. The pieces are its second half.
typedef struct {
    char *nodes;
    size_t node_bytes;
    const int64_t *cuts;
    uint32_t piece_count;
    merge_queue queue;
} segment_tree;

static char *node_at(const segment_tree *tree, size_t index) {
    return tree->nodes + (index * tree->node_bytes);
}

static size_t find_leaf(const segment_tree *tree, int64_t position) {
    const int64_t *cut =
        bsearch(&position, tree->cuts, tree->piece_count + 1, sizeof position, hr_order_i64);
    return tree->piece_count + (size_t)(cut - tree->cuts);
}

static hr_status add_span(segment_tree *tree, hr_span span, char *into, hr_error *err) {
    if (span.begin == span.end) {
        return HR_OK;
    }
    size_t end = find_leaf(tree, span.end);
    for (size_t begin = find_leaf(tree, span.begin); begin < end; begin /= 2, end /= 2) {
        HR_TRY(begin % 2 == 1 ? add(&tree->queue, into, node_at(tree, begin++), err) : HR_OK);
        HR_TRY(end % 2 == 1 ? add(&tree->queue, into, node_at(tree, --end), err) : HR_OK);
    }
    return HR_OK;
}

static hr_status merge_parted_slice(hr_window_computer *self, const hr_fold *fold,
                                    const hr_frame_parts *frames, uint32_t count,
                                    hr_builder *builder, hr_error *err) {
    int64_t cuts[2 * HR_FRAME_PARTS * SLICE_FRAMES_MIN];
    segment_tree tree = {.node_bytes = hr_step_state_bytes(fold->step),
                         .cuts = cuts,
                         .piece_count = cut_parted_pieces(frames, count, cuts),
                         .queue.states = &fold->states};
    const size_t node_count = 2 * (size_t)tree.piece_count;
    tree.nodes = hr_arena_array(&self->heap, node_count + count, tree.node_bytes, err);
    if (tree.nodes == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_fold_rows(fold, &self->reader, cuts, node_at(&tree, tree.piece_count),
                        tree.piece_count, err));
    for (size_t node = node_count; node-- > 2;) {
        HR_TRY(add(&tree.queue, node_at(&tree, node / 2), node_at(&tree, node), err));
    }
    char *results[SLICE_FRAMES_MIN];
    for (uint32_t i = 0; i < count; i++) {
        results[i] = node_at(&tree, node_count + i);
        for (int part = 0; part < HR_FRAME_PARTS; part++) {
            HR_TRY(add_span(&tree, frames[i].parts[part], results[i], err));
        }
    }
    HR_TRY(flush(&tree.queue, err));
    return append_results(self, fold, results, count, builder, err);
}

struct hr_accumulator {
    hr_arena heap;
    char *state; // NULL when there is none.
    hr_seen_values *seen;
    hr_span frame; // What the state holds. Its result is the last in the step's builder.
};

void hr_accumulator_forget(hr_accumulator *self) {
    if (self != NULL) {
        hr_arena_reset(&self->heap);
        self->state = NULL;
    }
}

void hr_accumulator_close(hr_accumulator *self) {
    if (self != NULL) {
        hr_arena_release(&self->heap);
    }
}

static hr_status open_accumulator(hr_window_computer *self, hr_step_state *state, hr_fold *fold,
                                  hr_error *err) {
    if (state->accumulator == NULL) {
        state->accumulator = HR_NEW(&self->arena, hr_accumulator, 1, err);
        if (state->accumulator == NULL) {
            return HR_NO_MEMORY;
        }
        state->accumulator->heap = hr_arena_make(self->arena.memory);
    }
    fold->states.heap = &state->accumulator->heap;
    return HR_OK;
}

static hr_status reach(hr_accumulator *self, hr_fold *fold, hr_page_reader *reader, hr_span frame,
                       hr_error *err) {
    if (self->state == NULL || self->frame.begin != frame.begin) {
        hr_accumulator_forget(self);
        self->frame = (hr_span){frame.begin, frame.begin};
        self->state = hr_arena_array(&self->heap, 1, hr_step_state_bytes(fold->step), err);
        if (self->state == NULL) {
            return HR_NO_MEMORY;
        }
        if (fold->states.aggregate->distinct) {
            HR_TRY(hr_seen_values_open(&self->heap, &self->seen, err));
        }
    }
    const int64_t cuts[] = {self->frame.end, frame.end};
    self->frame = frame;
    fold->seen = self->seen;
    return hr_fold_rows(fold, reader, cuts, self->state, cuts[0] < cuts[1], err);
}

static hr_status accumulate_frames(hr_window_computer *self, hr_fold *fold, const hr_span *frames,
                                   uint32_t count, hr_step_state *state, hr_error *err) {
    HR_TRY(open_accumulator(self, state, fold, err));
    hr_accumulator *own = state->accumulator;
    if (count == 1 && own->state != NULL && own->frame.begin == frames->begin &&
        own->frame.end == frames->end) {
        return HR_OK; // One frame serves page after page.
    }
    hr_builder_reset(state->builder);
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(reach(own, fold, &self->reader, frames[i], err));
        HR_TRY(append_results(self, fold, &own->state, 1, state->builder, err));
    }
    return HR_OK;
}

static hr_status accumulate_parts(hr_window_computer *self, hr_fold *fold,
                                  const hr_frame_parts *frame, hr_step_state *state,
                                  hr_error *err) {
    HR_TRY(open_accumulator(self, state, fold, err));
    hr_accumulator *own = state->accumulator;
    hr_accumulator_forget(own);
    HR_TRY(reach(own, fold, &self->reader, frame->parts[0], err));
    for (int i = 1; i < HR_FRAME_PARTS; i++) {
        const int64_t cuts[] = {frame->parts[i].begin, frame->parts[i].end};
        HR_TRY(hr_fold_rows(fold, &self->reader, cuts, own->state, cuts[0] < cuts[1], err));
    }
    return append_results(self, fold, &own->state, 1, state->builder, err);
}

static hr_status fold_parted_frames(hr_window_computer *self, hr_fold *fold, hr_step_state *state,
                                    hr_vector *out, hr_error *err) {
    const uint32_t count = self->page->row_count;
    const uint32_t most = fold->step->accumulates ? 1 : SLICE_FRAMES_MIN;
    hr_frame_parts *frames = NULL;
    HR_TRY(hr_window_parted_frames(self, fold->step, state, &frames, err));
    hr_builder_reset(state->builder);
    for (uint32_t done = 0; done < count; done += most) {
        HR_TRY(fold->step->accumulates
                   ? accumulate_parts(self, fold, frames + done, state, err)
                   : merge_parted_slice(self, fold, frames + done, HR_MIN(count - done, most),
                                        state->builder, err));
    }
    *out = *hr_builder_vector(state->builder);
    return HR_OK;
}

hr_status hr_window_aggregate(hr_window_computer *self, const hr_window_step *step,
                              hr_step_state *state, hr_vector *out, hr_error *err) {
    hr_fold fold = {.step = step,
                    .states = hr_step_states(step, &self->heap),
                    .arguments =
                        HR_NEW(&self->scratch, hr_vector, step->call->call.argument_count, err)};
    if (fold.arguments == NULL) {
        return HR_NO_MEMORY;
    }
    if (step->wanders || step->call->frame.exclusion != HR_EXCLUDE_NO_OTHERS) {
        return fold_parted_frames(self, &fold, state, out, err);
    }
    const uint32_t row_count = self->page->row_count;
    hr_span frames[HR_CHUNK_ROWS];
    HR_TRY(hr_window_frames(self, step, state, frames, err));
    uint32_t index[HR_CHUNK_ROWS]; // Of each row's frame, once repeats are dropped.
    uint32_t last = 0;
    for (uint32_t row = 0; row < row_count; row++) {
        const hr_span frame = frames[row];
        last += (frame.begin != frames[last].begin) | (frame.end != frames[last].end);
        frames[last] = frame;
        index[row] = last;
    }
    HR_TRY(step->accumulates ? accumulate_frames(self, &fold, frames, last + 1, state, err)
                             : merge_frames(self, &fold, frames, last + 1, state->builder, err));
    const hr_vector *results = hr_builder_vector(state->builder);
    for (uint32_t row = 0; last == 0 && row < row_count; row++) {
        index[row] = results->length - 1;
    }
    const bool as_built = last + 1 == row_count && results->length == row_count;
    return hr_vector_gather(results, (hr_rows){as_built ? NULL : index, row_count}, &self->scratch,
                            out, err);
}
