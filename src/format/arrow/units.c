#include "format/arrow/units.h"

#include "format/arrow/deferred.h"
#include "format/arrow/footprint.h"

// Each batch of a unit has a decoder while it loads, and this keeps those to a few hundred KiB.
#define JOINED_BATCHES_MAX 512
// The reads of small batches bring the columns between, so a group may hold all its stored bytes at
// once. It then takes what admission sets aside for a morsel, 1/32 of the budget.
#define JOINED_BUDGET_SHARE 32
#define JOINED_BYTES_MAX (32 * HR_MIB)
// So its columns together are small enough, and one of them may be as large as the group. Cutting
// it would mean reading its headers first, and the gaps between its batches more than once.
#define JOINED_FACTOR 4

// ---- Row groups ----

// Fills `groups` unless it is NULL, and returns their number. Batches are joined by their guesses,
// which never change.
static uint32_t join_batches(const hr_arrow_file *file, uint32_t rows_max, hr_row_group *groups) {
    const size_t budget_bytes = hr_memory_limit(file->common.record->arena.memory);
    const uint64_t bytes_max = HR_MIN(budget_bytes / JOINED_BUDGET_SHARE, JOINED_BYTES_MAX);
    uint32_t count = 0;
    hr_row_group last = {0};
    bool may_grow = false;
    uint64_t end_offset = 0;
    for (uint32_t i = 0; i < file->batch_count; i++) {
        const hr_batch_guess batch = hr_deferred_guess(file, i);
        const uint64_t rows = batch.model->rows;
        if (rows == 0) {
            continue;
        }
        // A batch with a quarter of a unit's rows is read well enough alone.
        const bool is_deferred = batch.header.size_bytes > 0;
        const bool is_small =
            rows <= rows_max / 4 || (file->deferred != NULL && rows <= HR_MODEL_ROWS_MAX);
        // Between two bodies lie a header and, in a stream, any new dictionaries.
        const uint64_t between = batch.body.offset - HR_MIN(end_offset, batch.body.offset);
        if (may_grow && is_small && last.rows + rows <= rows_max &&
            i - last.first_batch < JOINED_BATCHES_MAX &&
            last.stored_bytes + between + batch.body.size_bytes <= bytes_max) {
            last.stored_bytes += between;
        } else {
            last = (hr_row_group){.first_batch = i};
            count++;
        }
        last.rows += rows;
        last.stored_bytes += batch.body.size_bytes;
        last.batch_count = i + 1 - last.first_batch;
        last.is_guessed |= is_deferred;
        may_grow = is_small;
        end_offset = batch.body.offset + batch.body.size_bytes;
        if (groups != NULL) {
            groups[count - 1] = last;
        }
    }
    return count;
}

hr_status hr_arrow_make_groups(hr_arrow_file *file, const hr_file_opening *opening, hr_error *err) {
    hr_file *common = &file->common;
    const uint32_t count = join_batches(file, opening->limits.rows, NULL);
    hr_row_group *groups = HR_NEW(&opening->record->arena, hr_row_group, count, err);
    if (groups == NULL) {
        return HR_NO_MEMORY;
    }
    common->group_count = join_batches(file, opening->limits.rows, groups);
    common->groups = groups;
    return HR_OK;
}

// ---- Units ----

// Sets plan->bytes to the size of the column in all of the group, and says whether that is one
// unit.
static bool stays_whole(const hr_arrow_file *file, const hr_row_group *group,
                        const hr_unit_limits *limits, hr_unit_plan *plan) {
    const hr_ipc_batch *measured = NULL;
    double batch_bytes = 0;
    bool is_compressed = false;
    for (uint32_t i = 0; i < group->batch_count; i++) {
        const hr_ipc_batch *model = hr_deferred_guess(file, group->first_batch + i).model;
        if (i == 0 || model != measured) {
            measured = model;
            batch_bytes = hr_footprint(file, model, plan->unit.column);
            is_compressed |= model->codec != HR_CODEC_NONE;
        }
        plan->bytes += batch_bytes;
    }
    if (is_compressed) { // It is slower in parts, so only its bytes count.
        return group->rows <= HR_MAX(limits->rows, limits->compressed_rows) &&
               plan->bytes <= (double)limits->bytes;
    }
    const size_t bytes_max = group->batch_count > 1 ? JOINED_FACTOR * limits->bytes : limits->bytes;
    return group->rows <= limits->rows && plan->bytes <= (double)bytes_max;
}

// For a batch that starts at plan->unit.first_row of its group. `row` counts from there.
static void cut_batch(const hr_arrow_file *file, uint32_t index, uint64_t row,
                      const hr_unit_limits *limits, hr_unit_plan *plan) {
    const hr_stretch stretch = hr_footprint_stretch(file, index, plan->unit.column, row);
    const double row_bytes = stretch.bytes / (double)stretch.row_count;
    uint32_t step = limits->rows;
    while (step > 1 &&
           row_bytes * (double)HR_MIN(step, stretch.row_count) > (double)limits->bytes) {
        step /= 2;
    }
    const uint64_t skipped = (row - stretch.first_row) / step * step;
    plan->unit.first_row += stretch.first_row + skipped;
    plan->unit.row_count = (uint32_t)HR_MIN(step, stretch.row_count - skipped);
    plan->bytes = row_bytes * plan->unit.row_count;
    const hr_ipc_batch *batch = &file->batches[index];
    plan->is_sequential = batch->codec != HR_CODEC_NONE && plan->unit.row_count < batch->rows;
}

// Takes runs of batches that fit a unit until one holds `row`. A batch that fits none is cut.
static void cut_group(const hr_arrow_file *file, const hr_row_group *group, uint64_t row,
                      const hr_unit_limits *limits, hr_unit_plan *plan) {
    const uint32_t end = group->first_batch + group->batch_count;
    for (uint32_t next = group->first_batch;;) {
        const uint32_t first = next;
        uint64_t rows = 0;
        bool fits = true;
        plan->bytes = 0;
        for (; fits && next < end; next++) {
            const hr_ipc_batch *batch = &file->batches[next];
            const double bytes = plan->bytes + hr_footprint(file, batch, plan->unit.column);
            fits = bytes <= (double)limits->bytes && rows + batch->rows <= limits->rows;
            if (!fits && next > first) {
                break;
            }
            rows += batch->rows;
            plan->bytes = bytes;
        }
        if (row < rows && next - first == 1) {
            cut_batch(file, first, row, limits, plan);
            return;
        }
        if (row < rows) {
            plan->unit.row_count = (uint32_t)rows;
            return;
        }
        HR_ASSERT(next < end);
        row -= rows;
        plan->unit.first_row += rows;
    }
}

hr_unit_plan hr_arrow_find_unit(const hr_file *common, uint32_t group, uint32_t column,
                                uint64_t row, const hr_unit_limits *limits) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    const hr_row_group *joined = &common->groups[group];
    hr_unit_plan plan = {
        .unit = {.file_id = common->id, .group = group, .column = column, .kind = HR_UNIT_VALUES}};
    if (stays_whole(file, joined, limits, &plan)) {
        plan.unit.row_count = HR_WHOLE_GROUP;
    } else if (hr_deferred_has_headers(file, joined->first_batch, joined->batch_count)) {
        cut_group(file, joined, row, limits, &plan);
    }
    return plan;
}
