// scan.c: the calls of scan.h. state.h describes how a scan works.
#include "scan/scan.h"

#include "memory/seats.h"
#include "scan/summary.h"

#define DEPTH_MIN 128 // Enough slots for small morsels to fill the disk's queue.
// The blocks in which a sequential column is read. Smaller ones waste the disk.
#define BLOCK_BYTES_MIN (16 * HR_KIB)
#define BLOCK_BYTES_MAX HR_MIB
#define CODEC_BYTES (2 * HR_MIB) // About what a codec holds for the buffers of a column.

// Enough row groups are decoded at once for every lane to have two columns to choose from, as far
// as half of the allowance holds their decoders. The other half is for the units that they give.
static void size_sequences(hr_scan *scan) {
    const hr_scan_request *request = &scan->request;
    const size_t allowance = hr_scan_allowance_bytes(scan->store) / 2;
    const size_t columns = HR_MAX(scan->list.column_count_max, 1);
    // A column has about three blocks at a time, and they should leave most of its part to codecs.
    scan->loading.block_bytes =
        HR_MIN(HR_MAX(allowance / columns / 8, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX);
    const size_t group_bytes = columns * (CODEC_BYTES + 3 * scan->loading.block_bytes);
    const size_t wanted = hr_divide_up(2 * (size_t)request->lane_count, columns) + 1;
    const size_t count = request->ordered ? 1 : HR_MIN(wanted, allowance / group_bytes);
    scan->sequence_count_max = (uint32_t)HR_MAX(count, 1);
}

static hr_status open_remote(hr_scan *scan, hr_error *err) {
    return scan->list.count > 0 && hr_table_remote(scan->request.table, 0) != NULL
               ? hr_remote_reader_open(scan->store->disk_cache, &scan->loading.reader,
                                       &scan->remote, err)
               : HR_OK;
}

static hr_status prepare(hr_scan *scan, hr_error *err) {
    const hr_scan_request *request = &scan->request;
    scan->in_filter = HR_NEW(&scan->arena, bool, request->column_count, err);
    scan->lanes = HR_NEW(&scan->arena, hr_scan_lane, request->lane_count, err);
    if (scan->in_filter == NULL || scan->lanes == NULL) {
        return HR_NO_MEMORY;
    }
    if (request->filter != NULL) {
        hr_expr_mark_columns(request->filter, scan->in_filter);
    }
    for (uint32_t i = 0; i < request->runtime_filter_count; i++) {
        scan->in_filter[request->runtime_filters[i].column] = true;
    }
    for (uint32_t i = 0; hr_scan_is_filtered(request) && i < request->column_count; i++) {
        scan->can_be_late |= !scan->in_filter[i];
    }
    // A scan that stops early must still report a damaged header, and one that reads no column has
    // nothing to read headers along with. So for these two, all are read now.
    if (request->may_stop_early || request->column_count == 0) {
        HR_TRY(hr_table_read_headers(request->table, request->activity, err));
    }
    bool **may_match = NULL;
    HR_TRY(hr_scan_probe(scan, &may_match, err));
    HR_TRY(hr_morsels_cut(scan->store, request, scan->in_filter, may_match, &scan->list, err));
    scan->loading.scan_bytes = scan->list.total_bytes;
    scan->depth = scan->depth_max = HR_MAX(2 * request->lane_count, DEPTH_MIN);
    size_sequences(scan);
    HR_TRY(hr_summary_open(scan, err));
    HR_TRY(open_remote(scan, err));
    return hr_order_open(&scan->order, scan->store, request, &scan->list, &scan->arena, err);
}

// Until its next poll the scan also leaves its share of the read-ahead to the others.
static uint64_t shed_read_ahead(hr_shrinker *shrinker) {
    hr_scan *scan = HR_CONTAINER_OF(shrinker, hr_scan, shrinker);
    pthread_mutex_lock(&scan->lock);
    scan->store->scans->scan_count -= scan->is_counted;
    scan->is_counted = false;
    for (hr_job job = hr_read_ahead_start_shedding(scan); job.kind != HR_JOB_NONE;
         job = hr_read_ahead_start_shedding(scan)) {
        hr_scan_unlock(scan);
        hr_error err;
        const hr_status status = hr_job_run(scan, NULL, &job, &err);
        pthread_mutex_lock(&scan->lock);
        (void)hr_read_ahead_end_job(scan, &job, status, &err);
    }
    hr_read_ahead_share_work(scan);
    const uint64_t held_bytes = scan->held_bytes;
    hr_scan_unlock(scan);
    return held_bytes;
}

hr_status hr_scan_open(const hr_store *store, const hr_scan_request *request, hr_scan **out,
                       hr_error *err) {
    *out = NULL;
    hr_scan *scan = hr_alloc(request->memory, sizeof *scan, err);
    if (scan == NULL) {
        return HR_NO_MEMORY;
    }
    *scan = (hr_scan){.store = store,
                      .request = *request,
                      .node_count = hr_memory_topology(store->memory)->node_count,
                      .arena = hr_arena_make(request->memory),
                      .loading = {.store = store,
                                  .reader = {.memory = store->memory,
                                             .activity = request->activity,
                                             .unfinished_count = &store->scans->fetch_count},
                                  .scan_id = ++store->scans->last_scan_id},
                      .list = {.storage = hr_buffer_make(request->memory)},
                      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    TAILQ_INIT(&scan->window);
    TAILQ_INIT(&scan->spare_slots);
    for (uint32_t i = 0; i < HR_QUEUE_COUNT; i++) {
        TAILQ_INIT(&scan->queues[i]);
    }
    for (uint32_t i = 0; i < request->runtime_filter_count; i++) {
        hr_runtime_filter_retain(request->runtime_filters[i].filter);
    }
    hr_read_queue_open(store->io, request->activity, &scan->loading.reader.queue);
    const hr_status status = prepare(scan, err);
    if (status != HR_OK) {
        hr_scan_close(scan);
        return status;
    }
    hr_count(&request->activity->rows_to_scan, request->only == NULL ? scan->list.row_count : 0);
    scan->shrinker.shed = shed_read_ahead;
    hr_activity_add_shrinker(request->activity, &scan->shrinker);
    *out = scan;
    return HR_OK;
}

void hr_scan_close(hr_scan *scan) {
    if (scan == NULL) {
        return;
    }
    hr_activity_remove_shrinker(scan->request.activity, &scan->shrinker);
    hr_order_close(&scan->order);
    for (hr_slot *slot = TAILQ_FIRST(&scan->window); slot != NULL;
         slot = TAILQ_NEXT(slot, in_window)) {
        hr_load_clear(&slot->load);
    }
    while (scan->sequences != NULL) {
        hr_sequence *sequence = scan->sequences;
        scan->sequences = sequence->next;
        hr_sequence_free(scan, sequence);
    }
    hr_remote_reader_close(scan->remote);
    hr_read_queue_close(&scan->loading.reader.queue);
    scan->store->scans->scan_count -= scan->is_counted;
    scan->store->scans->held_bytes -= scan->posted_bytes;
    for (uint32_t i = 0; i < scan->request.runtime_filter_count; i++) {
        hr_runtime_filter_release(scan->request.runtime_filters[i].filter);
    }
    hr_morsels_release(&scan->list);
    hr_arena_release(&scan->arena);
    pthread_mutex_destroy(&scan->lock);
    hr_free(scan->request.memory, scan, sizeof *scan);
}

static void end_morsel(hr_scan *scan, hr_scan_lane *lane) {
    hr_slot *slot = lane->slot;
    if (slot == NULL) {
        return;
    }
    lane->slot = NULL;
    hr_load_clear(&slot->load);
    pthread_mutex_lock(&scan->lock);
    hr_read_ahead_retire(scan, slot, lane->has_matched);
    hr_read_ahead_fill(scan);
    hr_read_ahead_share_work(scan);
    hr_scan_unlock(scan);
}

// Does jobs until the lane has a slot, or should stop. Called and returns with the lock held.
static hr_scan_state work(hr_scan *scan, uint32_t lane_index, hr_task *task) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    hr_slot *fresh = NULL;
    bool should_yield = false;
    for (;;) {
        hr_scan_read_news(scan);
        hr_read_ahead_fill(scan);
        if (scan->has_failed || scan->handed_count == scan->list.count) {
            return HR_SCAN_DONE;
        }
        if (should_yield) {
            hr_read_ahead_share_work(scan);
            hr_task_wake(task);
            return HR_SCAN_PENDING;
        }
        hr_job job = hr_read_ahead_start_job(scan, fresh);
        if (job.kind == HR_JOB_NONE) {
            if (hr_lane_sleep(scan, lane_index, task)) {
                return HR_SCAN_PENDING;
            }
            continue;
        }
        if (job.kind == HR_JOB_HAND_OUT) {
            lane->slot = job.slot;
            hr_read_ahead_fill(scan);
            hr_read_ahead_share_work(scan);
            return HR_SCAN_READY;
        }
        hr_read_ahead_share_work(scan);
        hr_scan_unlock(scan);
        hr_error err;
        const hr_status status = hr_job_run(scan, lane, &job, &err);
        pthread_mutex_lock(&scan->lock);
        should_yield = hr_read_ahead_end_job(scan, &job, status, &err);
        fresh = job.kind == HR_JOB_FINISH ? job.slot : NULL;
    }
}

static void count_scanned(const hr_scan *scan, const hr_slot *slot) {
    hr_activity *activity = scan->request.activity;
    const uint64_t expected_count = scan->list.morsels[slot->index].rows.row_count;
    if (slot->rows.row_count != expected_count) {
        hr_count(&activity->rows_to_scan,
                 slot->rows.row_count - expected_count); // Wraps to subtract.
    }
    hr_count(&activity->rows_scanned, slot->rows.row_count);
    hr_count(&activity->cache_hit_bytes, hr_load_hit_bytes(&slot->load));
}

hr_status hr_scan_poll(hr_scan *scan, uint32_t lane_index, hr_task *task, hr_scan_state *state,
                       uint64_t *morsel, hr_error *err) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    end_morsel(scan, lane);
    (void)hr_idle_remove(&scan->idle_lanes, lane_index);
    pthread_mutex_lock(&scan->lock);
    if (!scan->is_counted) {
        scan->is_counted = true;
        scan->store->scans->scan_count++;
    }
    *state = work(scan, lane_index, task);
    const bool has_failed = *state == HR_SCAN_DONE && scan->has_failed;
    hr_scan_unlock(scan);
    if (has_failed) {
        *err = scan->failure;
        return err->status;
    }
    if (*state != HR_SCAN_READY) {
        return HR_OK;
    }
    const hr_slot *slot = lane->slot;
    HR_ASSERT(slot != NULL);
    *morsel = slot->index;
    lane->has_matched = false;
    if (scan->request.only == NULL) {
        count_scanned(scan, slot);
    }
    return slot->is_empty ? HR_OK : hr_lane_start(scan, lane, slot, err);
}

// Mapped bytes follow their file, so they are known to be of one version only after their use.
static hr_status check_mapped(const hr_scan *scan, const hr_slot *slot, hr_error *err) {
    if (!hr_load_is_mapped(&slot->load)) {
        return HR_OK;
    }
    const uint32_t file = scan->list.morsels[slot->index].file;
    return hr_io_file_check_unchanged(hr_table_file(scan->request.table, file)->io, err);
}

hr_status hr_scan_next_chunk(hr_scan *scan, uint32_t lane_index, const hr_chunk **chunk,
                             hr_error *err) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    *chunk = NULL;
    if (lane->slot == NULL) {
        return HR_OK;
    }
    if (!lane->slot->is_empty) {
        HR_TRY(hr_chunker_next(lane->chunker, chunk, err));
    } else if (lane->slot->is_summarised && !lane->has_matched) {
        *chunk = hr_summary_rows(scan, lane_index);
    }
    if (*chunk != NULL) {
        lane->has_matched = true;
        return HR_OK;
    }
    const hr_status status = check_mapped(scan, lane->slot, err);
    end_morsel(scan, lane);
    return status;
}

const hr_masked_chunk *hr_scan_masked_chunk(const hr_scan *scan, uint32_t lane) {
    const hr_chunker *chunker = scan->lanes[lane].chunker;
    return scan->request.may_mask && chunker != NULL ? hr_chunker_output(chunker) : NULL;
}

void hr_scan_leave(hr_scan *scan, uint32_t lane_index) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    hr_lane_stop_wakes(scan, lane_index);
    pthread_mutex_lock(&scan->lock);
    hr_scan_read_news(scan);
    hr_read_ahead_share_work(scan); // It may have been woken for a job that it will not do.
    hr_scan_unlock(scan);
    end_morsel(scan, lane);
    hr_lane_release(scan, lane);
}
