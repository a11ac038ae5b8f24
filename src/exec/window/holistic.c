// holistic.c: exact percentiles and count(DISTINCT) over frames that move, which are read off the
// frame's sorted rows.
#include <string.h>

#include "aggregate/percentile.h"
#include "exec/window/fetch.h"
#include "exec/window/sorted_frame.h"

static hr_status count_distinct(hr_window_computer *self, const hr_window_step *step,
                                hr_step_state *state, const hr_frame_parts *frames, hr_vector *out,
                                hr_error *err) {
    const uint32_t count = self->page->row_count;
    int64_t *counts = HR_NEW(&self->scratch, int64_t, count, err);
    if (counts == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < count; row++) {
        HR_TRY(hr_sorted_frame_move(self, step, state, &frames[row], err));
        counts[row] = state->sorted->distinct_count;
    }
    *out = (hr_vector){.storage = HR_STORAGE_I64, .length = count, .data = counts};
    return HR_OK;
}

// The values of entries. Those with a negative position stand for no row, and get any value.
static hr_status read_picks(hr_window_computer *self, const hr_sorted_frame *sorted,
                            const hr_rank_entry *entries, uint32_t count, hr_vector *out,
                            hr_error *err) {
    const hr_type *type = hr_type_value(sorted->step->call->call.arguments[0]->type);
    if (sorted->has_number_keys) {
        const size_t width_bytes = hr_storage_bytes(hr_type_storage(type));
        char *values = hr_arena_array(&self->heap, count, width_bytes, err);
        for (uint32_t i = 0; values != NULL && i < count; i++) {
            const uint64_t bits = hr_bits_of_order(type, width_bytes, entries[i].word);
            memcpy(values + (i * width_bytes), &bits, width_bytes);
        }
        *out = (hr_vector){.storage = hr_type_storage(type), .length = count, .data = values};
        return values != NULL ? HR_OK : HR_NO_MEMORY;
    }
    int64_t positions[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        positions[i] = entries[i].position;
    }
    hr_builder *builder = NULL;
    HR_TRY(hr_builder_open_in(&self->heap, type, &builder, err));
    HR_TRY(hr_fetch_append(&self->reader, self->page, sorted->step->arguments[0], positions, count,
                           builder, err));
    *out = *hr_builder_vector(builder);
    return HR_OK;
}

static hr_status append_percentiles(hr_window_computer *self, const hr_window_step *step,
                                    hr_step_state *state, const hr_frame_parts *frames,
                                    uint32_t count, hr_error *err) {
    const hr_aggregate *call = &step->call->call;
    const uint32_t pick_count = hr_percentile_pick_count(call);
    const uint32_t total = count * pick_count;
    hr_rank_entry *entries = HR_NEW(&self->heap, hr_rank_entry, total, err);
    hr_sort_entry *places = HR_NEW(&self->heap, hr_sort_entry, pick_count, err);
    double *weights = HR_NEW(&self->heap, double, total, err);
    if (entries == NULL || places == NULL || weights == NULL) {
        return HR_NO_MEMORY;
    }
    hr_vector percentiles;
    hr_results results;
    HR_TRY(hr_results_make(call, count, &self->heap, &percentiles, &results, err));
    for (uint32_t row = 0; row < count; row++) {
        HR_TRY(hr_sorted_frame_move(self, step, state, &frames[row], err));
        const hr_rank_tree *rows = &state->sorted->rows;
        if (rows->count > 0) {
            hr_percentile_aim(call, row, (uint64_t)rows->count, places, weights);
        } else {
            hr_bit_clear(results.validity, row);
        }
        for (uint32_t i = 0; i < pick_count; i++) {
            entries[(row * pick_count) + i] = rows->count > 0
                                                  ? hr_rank_tree_at(rows, (int64_t)places[i].word)
                                                  : (hr_rank_entry){.position = -1};
        }
    }
    hr_vector picks;
    HR_TRY(read_picks(self, state->sorted, entries, total, &picks, err));
    HR_TRY(hr_percentile_give(call, picks, weights, results, err));
    HR_TRY(hr_builder_append(state->builder, &percentiles, hr_rows_all(count), err));
    hr_arena_reset(&self->heap);
    return hr_checkpoint(total, err);
}

hr_status hr_window_holistic(hr_window_computer *self, const hr_window_step *step,
                             hr_step_state *state, hr_vector *out, hr_error *err) {
    hr_frame_parts *frames = NULL;
    HR_TRY(hr_window_parted_frames(self, step, state, &frames, err));
    if (step->call->call.distinct) {
        return count_distinct(self, step, state, frames, out, err);
    }
    const uint32_t count = self->page->row_count;
    const uint32_t most = HR_CHUNK_ROWS / hr_percentile_pick_count(&step->call->call);
    HR_ASSERT(most > 0);
    hr_builder_reset(state->builder);
    for (uint32_t done = 0; done < count; done += most) {
        HR_TRY(
            append_percentiles(self, step, state, frames + done, HR_MIN(count - done, most), err));
    }
    *out = *hr_builder_vector(state->builder);
    return HR_OK;
}
