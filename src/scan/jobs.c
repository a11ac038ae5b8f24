// jobs.c: the work of a scan, done by whichever lane picked it, with no lock held.
#include "scan/summary.h"

#include <inttypes.h>

#include "scan/ruled_out.h"

hr_status hr_lane_start(hr_scan *scan, hr_scan_lane *lane, const hr_slot *slot, hr_error *err) {
    if (lane->chunker == NULL) {
        HR_TRY(hr_chunker_open(&scan->request, scan->in_filter, scan->list.column_count_max,
                               &lane->chunker, err));
    }
    hr_row_range rows = slot->rows;
    rows.first_row += slot->passed_over;
    rows.row_count -= slot->passed_over;
    return hr_chunker_start(lane->chunker, scan->list.morsels[slot->index].file, rows, &slot->load,
                            slot->items, err);
}

void hr_lane_release(hr_scan *scan, hr_scan_lane *lane) {
    hr_chunker_close(lane->chunker);
    hr_free(scan->request.memory, lane->bounds, hr_lane_bounds_bytes(scan));
    lane->chunker = NULL;
    lane->bounds = NULL;
}

static void end_leases(const hr_scan *scan, hr_sequence *sequence) {
    for (uint32_t i = 0; i < scan->list.column_count_max; i++) {
        hr_decoder_lease_end(&sequence->columns[i].lease);
    }
}

void hr_sequence_free(hr_scan *scan, hr_sequence *sequence) {
    end_leases(scan, sequence);
    hr_free(scan->request.memory, sequence, hr_sequence_size_bytes(scan));
}

// Whether the slot should now add the column to its load.
static bool wants_column(const hr_scan *scan, const hr_slot *slot, const hr_column_walk *walk) {
    return !slot->is_empty && slot->items[walk->ordinal] == HR_NO_ITEM &&
           (!slot->is_late || scan->in_filter[walk->requested]);
}

static hr_status pin_columns(hr_scan *scan, hr_slot *slot, hr_error *err) {
    const hr_morsel *morsel = &scan->list.morsels[slot->index];
    const hr_file *file = hr_table_file(scan->request.table, morsel->file);
    uint64_t new_end = 0; // Of the units that no other scan had.
    for (hr_column_walk walk = hr_columns_of(&scan->request, morsel->file);
         hr_columns_next(&walk);) {
        if (!wants_column(scan, slot, &walk)) {
            continue;
        }
        uint32_t item = HR_NO_ITEM;
        for (uint64_t row = slot->rows.first_row; row < hr_rows_end(slot->rows);) {
            const hr_unit_plan plan = hr_morsel_unit(&scan->list, morsel, file, walk.column, row);
            bool is_new = false;
            HR_TRY(hr_load_add(&slot->load, file, &plan, hr_rows_in_unit(slot->rows, &plan.unit),
                               &item, &is_new, err));
            slot->items[walk.ordinal] = HR_MIN(slot->items[walk.ordinal], item);
            row = hr_unit_end(&plan.unit);
            new_end = is_new ? HR_MAX(new_end, row) : new_end;
        }
    }
    hr_row_range new_rows = slot->rows;
    new_rows.row_count = (uint32_t)HR_MIN(new_end - new_rows.first_row, UINT32_MAX);
    hr_order_note_pinned(&scan->order, slot->index, new_end > 0 ? &new_rows : NULL);
    return HR_OK;
}

static hr_status try_filter(hr_scan *scan, hr_scan_lane *lane, hr_job *job, hr_error *err) {
    hr_slot *slot = job->slot;
    bool found = false;
    HR_TRY(hr_lane_start(scan, lane, slot, err));
    uint64_t row = 0;
    HR_TRY(hr_chunker_find_match(lane->chunker, &found, &row, err));
    slot->passed_over = found ? (uint32_t)(row - slot->rows.first_row) : 0;
    slot->is_empty = !found;
    if (!found) {
        hr_ruled_out_note(scan, slot->index);
    }
    job->stage = found ? HR_SLOT_MATCHED : HR_SLOT_READY;
    return HR_OK;
}

// Even a slot that is skipped reads its headers, so that no scan passes over a damaged one.
static hr_status begin(hr_scan *scan, hr_scan_lane *lane, hr_slot *slot, hr_error *err) {
    const hr_morsel *morsel = &scan->list.morsels[slot->index];
    const hr_file *file = hr_table_file(scan->request.table, morsel->file);
    for (uint32_t i = 0; i < scan->list.column_count_max; i++) {
        slot->items[i] = HR_NO_ITEM;
    }
    slot->passed_over = 0;
    slot->rows = morsel->rows;
    slot->is_summarised = hr_summary_take(scan, morsel);
    slot->is_empty = slot->is_summarised || hr_ruled_out_has(scan, slot->index) ||
                     hr_lane_can_skip(scan, lane, morsel);
    slot->awaits_headers = false;
    if (morsel->rows.group == HR_NO_GROUP || !file->groups[morsel->rows.group].is_guessed) {
        return HR_OK;
    }
    HR_TRY(hr_load_add_headers(&slot->load, file, morsel->rows.group, &slot->awaits_headers, err));
    for (hr_column_walk walk = hr_columns_of(&scan->request, morsel->file);
         slot->awaits_headers && hr_columns_next(&walk);) {
        if (wants_column(scan, slot, &walk)) {
            hr_load_expect(&slot->load, walk.column);
        }
    }
    return HR_OK;
}

// With the headers read, fits a morsel of a guessed row group to the rows that there really are.
static hr_status correct_rows(const hr_scan *scan, hr_slot *slot, hr_error *err) {
    const hr_morsel *morsel = &scan->list.morsels[slot->index];
    const hr_file *file = hr_table_file(scan->request.table, morsel->file);
    const uint32_t group = morsel->rows.group;
    if (group == HR_NO_GROUP || !file->groups[group].is_guessed) {
        return HR_OK;
    }
    uint64_t rows = 0;
    const bool has_headers = hr_file_count_group(file, group, &rows);
    HR_ASSERT(has_headers);
    if (rows > INT32_MAX) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s: %u small batches claim %" PRIu64 " rows; the limit is %d", file->path,
                       file->groups[group].batch_count, rows, INT32_MAX);
    }
    const uint64_t end = morsel->is_open_ended ? rows : HR_MIN(rows, hr_rows_end(morsel->rows));
    slot->rows.row_count = (uint32_t)(end - HR_MIN(morsel->rows.first_row, end));
    slot->is_empty |= slot->rows.row_count == 0;
    return HR_OK;
}

static hr_status advance(hr_scan *scan, hr_scan_lane *lane, hr_job *job, hr_error *err) {
    hr_slot *slot = job->slot;
    const bool finish = job->kind == HR_JOB_FINISH;
    hr_load_state state = HR_LOAD_WAITING;
    if (job->stage == HR_SLOT_NEW) {
        HR_TRY(begin(scan, lane, slot, err));
    }
    if (slot->awaits_headers) {
        HR_TRY(hr_load_advance(&slot->load, finish, &state, err));
        if (state != HR_LOAD_READY) {
            job->stage = state == HR_LOAD_WAITING ? HR_SLOT_WAITING : HR_SLOT_ARRIVED;
            return HR_OK;
        }
    }
    if (job->stage == HR_SLOT_NEW || slot->awaits_headers) {
        slot->awaits_headers = false;
        HR_TRY(correct_rows(scan, slot, err));
        HR_TRY(pin_columns(scan, slot, err));
        if (slot->is_empty) {
            job->stage = HR_SLOT_READY;
            return HR_OK;
        }
    } else if (job->stage == HR_SLOT_MATCHED) {
        slot->is_late = false;
        HR_TRY(pin_columns(scan, slot, err));
    }
    HR_TRY(hr_load_advance(&slot->load, finish, &state, err));
    if (state == HR_LOAD_SPOILED) {
        hr_load_clear(&slot->load);
        job->stage = HR_SLOT_NEW;
    } else if (state == HR_LOAD_WAITING) {
        job->stage = HR_SLOT_WAITING;
    } else if (state == HR_LOAD_ARRIVED || (slot->is_late && !finish)) {
        job->stage = HR_SLOT_ARRIVED;
    } else if (slot->is_late) {
        return try_filter(scan, lane, job, err);
    } else {
        job->stage = job->sequence != NULL ? HR_SLOT_DECODING : HR_SLOT_READY;
    }
    return HR_OK;
}

hr_status hr_job_run(hr_scan *scan, hr_scan_lane *lane, hr_job *job, hr_error *err) {
    if (job->kind == HR_JOB_CLOSE_SEQUENCE) {
        hr_sequence_free(scan, job->sequence);
        return HR_OK;
    }
    if (job->kind == HR_JOB_SHED_SEQUENCE) {
        end_leases(scan, job->sequence);
        return HR_OK;
    }
    if (job->kind == HR_JOB_DECODE) {
        return hr_load_decode_next(&job->slot->load, job->slot->items[job->column],
                                   &job->sequence->columns[job->column].lease, &job->is_waiting,
                                   err);
    }
    const hr_status status = job->kind == HR_JOB_SHED ? HR_OK : advance(scan, lane, job, err);
    if (status != HR_OK || job->kind == HR_JOB_SHED) {
        hr_load_clear(&job->slot->load);
        job->stage = HR_SLOT_NEW;
    }
    return status;
}
