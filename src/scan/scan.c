// scan.c: the calls of scan.h. state.h describes how a scan works.
#include "scan/scan.h"

#include "memory/seats.h"
#include "scan/disk_columns.h"
#include "scan/ruled_out.h"
#include "scan/summary.h"

#define SHARD_LANES 16 // So many share a lock, where there are several.
#define DEPTH_MIN 128  // Enough slots for small morsels to fill the disk's queue.
// The blocks in which a sequential column is read. Smaller ones waste the disk.
#define BLOCK_BYTES_MIN (16 * HR_KIB)
#define BLOCK_BYTES_MAX HR_MIB
#define CODEC_BYTES (2 * HR_MIB) // About what a codec holds for the buffers of a column.

// Enough row groups are decoded at once for every lane to have two columns to choose from, as far
// as half of the allowance holds their decoders. The other half is for the units that they give.
// Returns how many that is.
static uint32_t size_sequences(hr_scan *scan) {
    const hr_scan_request *request = &scan->request;
    const size_t allowance = hr_scan_allowance_bytes(scan->store) / 2;
    const size_t columns = HR_MAX(scan->list.column_count_max, 1);
    // A column has about three blocks at a time, and they should leave most of its part to codecs.
    scan->loading.block_bytes =
        HR_MIN(HR_MAX(allowance / columns / 8, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX);
    const size_t group_bytes = columns * (CODEC_BYTES + 3 * scan->loading.block_bytes);
    const size_t wanted = hr_divide_up(2 * (size_t)request->lane_count, columns) + 1;
    const size_t count = request->ordered ? 1 : HR_MIN(wanted, allowance / group_bytes);
    return (uint32_t)HR_MAX(count, 1);
}

// A shard must have room for a morsel on each of its lanes. Where the order of morsels matters, or
// few may be wanted, there is one window.
static uint32_t count_shards(const hr_scan *scan) {
    const hr_scan_request *request = &scan->request;
    if (request->ordered || request->may_stop_early || scan->list.has_sequential) {
        return 1;
    }
    const uint64_t fitting =
        hr_scan_allowance_bytes(scan->store) / HR_MAX(scan->list.largest_bytes, 1);
    return (uint32_t)HR_MAX(HR_MIN(request->lane_count, fitting) / SHARD_LANES, 1);
}

static hr_status open_shards(hr_scan *scan, hr_error *err) {
    const uint32_t count = count_shards(scan);
    scan->shards = HR_NEW(&scan->arena, hr_scan_shard, count, err);
    if (scan->shards == NULL) {
        return HR_NO_MEMORY;
    }
    scan->shard_count = count;
    const uint32_t depth = HR_MAX(2 * scan->request.lane_count, DEPTH_MIN) / count;
    const uint32_t sequence_count_max = size_sequences(scan);
    for (hr_scan_shard *shard = scan->shards; shard < scan->shards + count; shard++) {
        *shard = (hr_scan_shard){.scan = scan,
                                 .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                 .arena = hr_arena_make(scan->request.memory),
                                 .depth = depth,
                                 .depth_max = depth,
                                 .sequence_count_max = sequence_count_max};
        TAILQ_INIT(&shard->window);
        TAILQ_INIT(&shard->spare_slots);
        for (uint32_t i = 0; i < HR_QUEUE_COUNT; i++) {
            TAILQ_INIT(&shard->queues[i]);
        }
    }
    // Neighbouring lanes start on one NUMA node, and a shard has the morsels of every node.
    for (uint32_t i = 0; i < scan->request.lane_count; i++) {
        scan->lanes[i].shard = &scan->shards[i % count];
    }
    return HR_OK;
}

static void close_shard(hr_scan_shard *shard) {
    for (hr_slot *slot = TAILQ_FIRST(&shard->window); slot != NULL;
         slot = TAILQ_NEXT(slot, in_window)) {
        hr_load_clear(&slot->load);
    }
    while (shard->sequences != NULL) {
        hr_sequence *sequence = shard->sequences;
        shard->sequences = sequence->next;
        hr_sequence_free(shard->scan, sequence);
    }
    shard->scan->store->scans->held_bytes -= shard->posted_bytes;
    hr_arena_release(&shard->arena);
    pthread_mutex_destroy(&shard->lock);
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
    HR_TRY(hr_scan_open_disk_columns(scan, false, may_match, err));
    HR_TRY(hr_morsels_cut(scan->store, request, scan->in_filter, may_match, &scan->list, err));
    scan->loading.scan_bytes = scan->list.total_bytes;
    HR_TRY(open_shards(scan, err));
    HR_TRY(hr_summary_open(scan, err));
    HR_TRY(hr_ruled_out_open(scan, err));
    HR_TRY(open_remote(scan, err));
    return hr_order_open(&scan->order, scan->store, request, &scan->list, &scan->arena, err);
}

// Returns the bytes that it still holds.
static uint64_t shed_shard(hr_scan_shard *shard) {
    pthread_mutex_lock(&shard->lock);
    for (hr_job job = hr_read_ahead_start_shedding(shard); job.kind != HR_JOB_NONE;
         job = hr_read_ahead_start_shedding(shard)) {
        hr_shard_unlock(shard);
        hr_error err;
        const hr_status status = hr_job_run(shard->scan, NULL, &job, &err);
        pthread_mutex_lock(&shard->lock);
        (void)hr_read_ahead_end_job(shard, &job, status, &err);
    }
    hr_read_ahead_share_work(shard);
    const uint64_t held_bytes = shard->held_bytes;
    hr_shard_unlock(shard);
    return held_bytes;
}

// Until its next poll the scan also leaves its share of the read-ahead to the others.
static uint64_t shed_read_ahead(hr_shrinker *shrinker) {
    hr_scan *scan = HR_CONTAINER_OF(shrinker, hr_scan, shrinker);
    scan->store->scans->scan_count -= atomic_exchange(&scan->is_counted, false);
    uint64_t held_bytes = 0;
    for (uint32_t i = 0; i < scan->shard_count; i++) {
        held_bytes += shed_shard(&scan->shards[i]);
    }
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
                      .list = {.storage = hr_buffer_make(request->memory)}};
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
    hr_ruled_out_keep(scan);
    hr_order_close(&scan->order);
    for (uint32_t i = 0; i < scan->shard_count; i++) {
        close_shard(&scan->shards[i]);
    }
    hr_scan_rest_disk_columns(scan);
    hr_remote_reader_close(scan->remote);
    hr_read_queue_close(&scan->loading.reader.queue);
    scan->store->scans->scan_count -= scan->is_counted;
    for (uint32_t i = 0; i < scan->request.runtime_filter_count; i++) {
        hr_runtime_filter_release(scan->request.runtime_filters[i].filter);
    }
    hr_morsels_release(&scan->list);
    hr_arena_release(&scan->arena);
    hr_free(scan->request.memory, scan, sizeof *scan);
}

static void end_morsel(hr_scan_lane *lane) {
    hr_slot *slot = lane->slot;
    if (slot == NULL) {
        return;
    }
    lane->slot = NULL;
    hr_load_clear(&slot->load);
    hr_scan_shard *shard = slot->shard;
    pthread_mutex_lock(&shard->lock);
    hr_read_ahead_retire(shard, slot, lane->has_matched);
    hr_read_ahead_fill(shard);
    hr_read_ahead_share_work(shard);
    hr_shard_unlock(shard);
}

static void move_on(const hr_scan *scan, hr_scan_lane *lane) {
    const bool is_last = lane->shard == &scan->shards[scan->shard_count - 1];
    lane->shard = is_last ? scan->shards : lane->shard + 1;
}

// Does jobs until the lane has a slot, or should stop. Called and returns with the lock held.
static hr_scan_state work(hr_scan_shard *shard, uint32_t lane_index, hr_task *task) {
    hr_scan_lane *lane = &shard->scan->lanes[lane_index];
    hr_slot *fresh = NULL;
    bool should_yield = false;
    for (;;) {
        hr_shard_read_news(shard);
        hr_read_ahead_fill(shard);
        if (shard->has_failed || hr_read_ahead_is_over(shard)) {
            hr_read_ahead_share_work(shard);
            return HR_SCAN_DONE;
        }
        if (should_yield) {
            hr_read_ahead_share_work(shard);
            move_on(shard->scan, lane); // Another shard may hold the memory that this one lacks.
            hr_task_wake(task);
            return HR_SCAN_PENDING;
        }
        hr_job job = hr_read_ahead_start_job(shard, fresh);
        if (job.kind == HR_JOB_NONE) {
            if (hr_lane_sleep(shard, lane_index, task)) {
                return HR_SCAN_PENDING;
            }
            continue;
        }
        if (job.kind == HR_JOB_HAND_OUT) {
            lane->slot = job.slot;
            hr_read_ahead_fill(shard);
            hr_read_ahead_share_work(shard);
            return HR_SCAN_READY;
        }
        hr_read_ahead_share_work(shard);
        hr_shard_unlock(shard);
        hr_error err;
        const hr_status status = hr_job_run(shard->scan, lane, &job, &err);
        pthread_mutex_lock(&shard->lock);
        should_yield = hr_read_ahead_end_job(shard, &job, status, &err);
        fresh = job.kind == HR_JOB_FINISH ? job.slot : NULL;
    }
}

// DONE only if every shard is over.
static hr_status work_in_shards(hr_scan *scan, uint32_t lane_index, hr_task *task,
                                hr_scan_state *state, hr_error *err) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    for (uint32_t i = 0; i < scan->shard_count; i++, move_on(scan, lane)) {
        hr_scan_shard *shard = lane->shard;
        pthread_mutex_lock(&shard->lock);
        *state = work(shard, lane_index, task);
        const bool has_failed = *state == HR_SCAN_DONE && shard->has_failed;
        hr_shard_unlock(shard);
        if (has_failed) {
            *err = shard->failure;
            return err->status;
        }
        if (*state != HR_SCAN_DONE) {
            break;
        }
    }
    return HR_OK;
}

// The engine's count rises first, so that one who sheds meanwhile never takes it below zero.
static void count_as_running(hr_scan *scan) {
    if (!scan->is_counted) {
        scan->store->scans->scan_count++;
        scan->store->scans->scan_count -= atomic_exchange(&scan->is_counted, true);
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
    end_morsel(lane);
    (void)hr_idle_remove(&lane->shard->idle_lanes, lane_index);
    count_as_running(scan);
    HR_TRY(work_in_shards(scan, lane_index, task, state, err));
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
    } else if (lane->slot->is_summarised) {
        *chunk = hr_summary_rows(scan, lane_index);
    }
    if (*chunk != NULL) {
        lane->has_matched = true;
        return HR_OK;
    }
    const hr_status status = check_mapped(scan, lane->slot, err);
    if (status == HR_OK && !lane->slot->is_empty && !lane->has_matched) {
        hr_ruled_out_note(scan, lane->slot->index);
    }
    end_morsel(lane);
    return status;
}

const hr_masked_chunk *hr_scan_masked_chunk(const hr_scan *scan, uint32_t lane) {
    const hr_chunker *chunker = scan->lanes[lane].chunker;
    return scan->request.may_mask && chunker != NULL ? hr_chunker_output(chunker) : NULL;
}

void hr_scan_leave(hr_scan *scan, uint32_t lane_index) {
    hr_scan_lane *lane = &scan->lanes[lane_index];
    hr_lane_stop_wakes(scan, lane_index);
    hr_scan_shard *shard = lane->shard;
    pthread_mutex_lock(&shard->lock);
    hr_shard_read_news(shard);
    hr_read_ahead_share_work(shard); // It may have been woken for a job that it will not do.
    hr_shard_unlock(shard);
    end_morsel(lane);
    hr_lane_release(scan, lane);
}
