// read_ahead.c: the decisions of a scan's shard: what to take up, what to do next, what to give
// back.
#include "scan/state.h"

#include "base/clock.h"
#include "memory/grant.h"

// Late materialisation follows the latest so many morsels: enough that one does not decide, and few
// enough to notice when the matches begin.
#define HISTORY_COUNT 8
#define CALM_COUNT 4      // Morsels without a shortage, for each step by which `depth` recovers.
#define NEAR_SLOT_COUNT 8 // A lane passes over so many for each other node, to find one of its own.
// How long to wait for other queries to free memory, once this one has nothing left to give.
#define PATIENCE_NS HR_NS_PER_SECOND

static void wake_lanes(hr_scan_shard *shard, uint32_t count) {
    shard->owed_wake_count = HR_MAX(shard->owed_wake_count, count);
}

static hr_slot *oldest_slot(const hr_scan_shard *shard) {
    return TAILQ_FIRST(&shard->window);
}

static hr_slot *younger(const hr_slot *slot) {
    return TAILQ_NEXT(slot, in_window);
}

static void leave_queue(hr_slot *slot) {
    if (slot->queue != NULL) {
        TAILQ_REMOVE(slot->queue, slot, in_queue);
        slot->queue = NULL;
    }
}

static hr_slot_list *queue_for(hr_scan_shard *shard, hr_slot_stage stage) {
    switch (stage) {
    case HR_SLOT_NEW:
    case HR_SLOT_WOKEN:
        return &shard->queues[HR_QUEUE_ADVANCE];
    case HR_SLOT_MATCHED:
        return &shard->queues[HR_QUEUE_MATCHED];
    case HR_SLOT_ARRIVED:
        return &shard->queues[HR_QUEUE_ARRIVED];
    case HR_SLOT_READY:
        return &shard->queues[HR_QUEUE_READY];
    default:
        return NULL;
    }
}

// For a slot that has no job, and so is in no queue. Slots mostly move on in the order of their
// age, so one belongs at the end of its queue or near it, unless it is the oldest there.
static void enter_stage(hr_scan_shard *shard, hr_slot *slot, hr_slot_stage stage) {
    slot->stage = stage;
    hr_slot_list *queue = slot->queue = queue_for(shard, stage);
    if (queue == NULL) {
        return;
    }
    if (TAILQ_EMPTY(queue) || slot->serial < TAILQ_FIRST(queue)->serial) {
        TAILQ_INSERT_HEAD(queue, slot, in_queue);
        return;
    }
    hr_slot *older = TAILQ_LAST(queue, hr_slot_list);
    while (older->serial > slot->serial) {
        older = TAILQ_PREV(older, hr_slot_list, in_queue);
    }
    TAILQ_INSERT_AFTER(queue, older, slot, in_queue);
}

void hr_read_ahead_note_woken(hr_scan_shard *shard, hr_slot *slot) {
    if (slot->job_count > 0) {
        slot->was_woken = true;
    } else if (slot->stage == HR_SLOT_WAITING) {
        enter_stage(shard, slot, HR_SLOT_WOKEN);
    }
}

static void fail(hr_scan_shard *shard, const hr_error *err) {
    if (!shard->has_failed) {
        shard->has_failed = true;
        shard->failure = *err;
        wake_lanes(shard, HR_ALL_LANES);
    }
}

static void charge(hr_scan_shard *shard, hr_slot *slot, uint64_t bytes) {
    shard->held_bytes += bytes - slot->charged_bytes;
    slot->charged_bytes = bytes;
    // Every scan writes the engine's total, so each does it only when its own has moved by some
    // way.
    if (shard->held_bytes > shard->posted_bytes ||
        shard->held_bytes < shard->posted_bytes / 8 * 7) {
        const uint64_t posted_bytes = shard->held_bytes + shard->held_bytes / 16;
        shard->scan->store->scans->held_bytes += posted_bytes - shard->posted_bytes;
        shard->posted_bytes = posted_bytes;
    }
}

static void note_release(hr_scan_shard *shard) {
    shard->release_count++;
    shard->is_starved = false;
}

// ---- Taking up morsels ----

// Twice what may be in flight keeps the disk busy while the lanes each work on a morsel.
static uint64_t limit_bytes(const hr_scan_shard *shard) {
    const hr_scan *scan = shard->scan;
    const uint64_t wanted = 2 * (uint64_t)hr_io_in_flight_bytes_max(scan->store->io) +
                            scan->request.lane_count * scan->list.largest_bytes;
    const uint32_t scan_count = scan->store->scans->scan_count;
    return HR_MIN(wanted + (scan->remote != NULL ? HR_REMOTE_AHEAD_BYTES : 0),
                  hr_scan_allowance_bytes(scan->store) / HR_MAX(scan_count, 1)) /
           scan->shard_count;
}

// It costs a second wait for each morsel that matches, so it pays while at most half of them do.
static bool should_be_late(const hr_scan_shard *shard) {
    const uint32_t matched = (uint32_t)__builtin_popcount(shard->match_history);
    return shard->scan->can_be_late && 2 * matched <= shard->history_count;
}

static bool has_room(const hr_scan_shard *shard) {
    const bool is_starting =
        shard->scan->request.may_stop_early && shard->slot_count > shard->handed_count;
    if (shard->slot_count >= shard->depth || is_starting) {
        return false;
    }
    // Under late materialisation, half of the room is kept for the other columns of the slots that
    // turn out to match.
    const bool is_late = should_be_late(shard) && shard->history_count == HISTORY_COUNT;
    const uint64_t limit = limit_bytes(shard) / (is_late ? 2 : 1);
    if (shard->slot_count + shard->lane_slot_count == 0) {
        return true;
    }
    // A scan that stalls keeps the share that it had when there were fewer, so shares can add up.
    // Twice the allowance is half of the budget, which leaves operators theirs. A morsel is let in
    // if half of the largest would fit, so that the limit is missed as often from above as below.
    const uint64_t all_bytes = shard->scan->store->scans->held_bytes;
    return shard->held_bytes + shard->scan->list.largest_bytes / 2 <= limit &&
           all_bytes < 2 * hr_scan_allowance_bytes(shard->scan->store);
}

static hr_sequence *open_sequence(hr_scan_shard *shard, uint64_t index, uint64_t count,
                                  hr_error *err) {
    hr_sequence *sequence =
        hr_alloc_zeroed(shard->scan->request.memory, hr_sequence_size_bytes(shard->scan), err);
    if (sequence != NULL) {
        *sequence = (hr_sequence){
            .next_index = index, .end_index = index + count, .next = shard->sequences};
        for (uint32_t i = 0; i < shard->scan->list.column_count_max; i++) {
            sequence->columns[i] =
                (hr_sequence_column){.lease.watcher.wake = hr_wake_column, .shard = shard};
        }
        shard->sequences = sequence;
    }
    return sequence;
}

// Gives `slot` its morsel. Sequences take turns, so that several row groups decode at once.
static hr_status choose_morsel(hr_scan_shard *shard, hr_slot *slot, hr_error *err) {
    hr_sequence *chosen = NULL;
    uint32_t open_count = 0;
    for (hr_sequence *sequence = shard->sequences; sequence != NULL; sequence = sequence->next) {
        if (sequence->next_index < sequence->end_index) {
            open_count++;
            if (chosen == NULL || sequence->slot_count <= chosen->slot_count ||
                shard->sequence_count_max == 1) {
                chosen = sequence;
            }
        }
    }
    uint64_t count = 0;
    if (open_count < shard->sequence_count_max) {
        hr_order_take(&shard->scan->order, &slot->index, &count);
    }
    const bool is_taken = count > 0;
    if (is_taken) {
        chosen = NULL;
        if (shard->scan->list.morsels[slot->index].is_sequential) {
            chosen = open_sequence(shard, slot->index, count, err);
            if (chosen == NULL) {
                return HR_NO_MEMORY;
            }
        }
    }
    if (chosen != NULL) {
        slot->index = chosen->next_index++;
        chosen->slot_count++;
    }
    slot->sequence = chosen;
    HR_ASSERT(is_taken || chosen != NULL);
    return HR_OK;
}

// Neighbouring stretches of rows, row groups and files go to the nodes in turn.
static uint32_t node_of(const hr_scan *scan, const hr_morsel *morsel) {
    const uint64_t file_id = hr_table_file(scan->request.table, morsel->file)->id;
    const uint64_t stretch = morsel->rows.first_row / scan->list.limits.rows;
    return (uint32_t)((file_id + morsel->rows.group + stretch) % scan->node_count);
}

static void add_slot(hr_scan_shard *shard, hr_slot *slot) {
    const hr_morsel *morsel = &shard->scan->list.morsels[slot->index];
    slot->serial = shard->handed_count + shard->slot_count;
    slot->node = shard->scan->node_count > 1 ? node_of(shard->scan, morsel) : 0;
    enter_stage(shard, slot, HR_SLOT_NEW);
    slot->is_late = slot->sequence == NULL && should_be_late(shard);
    const bool is_proven = slot->is_late && shard->history_count == HISTORY_COUNT;
    charge(shard, slot, is_proven ? morsel->filter_bytes : morsel->cost_bytes);
    TAILQ_INSERT_TAIL(&shard->window, slot, in_window);
    shard->slot_count++;
}

static bool add_spare_slot(hr_scan_shard *shard, hr_error *err) {
    const size_t size = sizeof(hr_slot) + shard->scan->list.column_count_max * sizeof(uint32_t);
    hr_slot *slot = hr_arena_array(&shard->arena, 1, size, err);
    if (slot != NULL) {
        slot->shard = shard;
        hr_load_init(&slot->load, &shard->scan->loading);
        slot->load.watcher.wake = hr_wake_slot;
        TAILQ_INSERT_HEAD(&shard->spare_slots, slot, in_window);
    }
    return slot != NULL;
}

void hr_read_ahead_fill(hr_scan_shard *shard) {
    hr_order *order = &shard->scan->order;
    while (!shard->has_failed && hr_order_has_more(order) && has_room(shard)) {
        hr_error err;
        if (TAILQ_EMPTY(&shard->spare_slots) && !add_spare_slot(shard, &err)) {
            if (shard->slot_count + shard->lane_slot_count == 0) {
                fail(shard, &err);
            }
            return;
        }
        if (!hr_order_reserve(order)) {
            return;
        }
        hr_slot *slot = TAILQ_FIRST(&shard->spare_slots);
        if (choose_morsel(shard, slot, &err) != HR_OK) {
            fail(shard, &err);
            return;
        }
        TAILQ_REMOVE(&shard->spare_slots, slot, in_window);
        add_slot(shard, slot);
    }
}

// ---- Picking a job ----

static bool is_decoded(const hr_slot *slot, uint32_t column) {
    return hr_load_has_column(&slot->load, slot->items[column]);
}

// Another scan may have decoded the columns, so this is asked in each search too.
static void count_decoded(hr_scan_shard *shard, hr_slot *slot) {
    const uint32_t count = shard->scan->list.column_count_max;
    while (slot->decoded_count < count && is_decoded(slot, slot->decoded_count)) {
        slot->decoded_count++;
    }
    if (slot->decoded_count == count && slot->job_count == 0) {
        enter_stage(shard, slot, HR_SLOT_READY);
    }
}

// A column can be decoded if it is free, and no older slot of the sequence still needs it.
static hr_job find_column(hr_scan_shard *shard, hr_slot *slot) {
    count_decoded(shard, slot);
    for (uint32_t i = slot->decoded_count; i < shard->scan->list.column_count_max; i++) {
        hr_sequence_column *column = &slot->sequence->columns[i];
        if (slot->sequence->blocked_at == shard->search_count || is_decoded(slot, i)) {
            continue;
        }
        const bool is_waiting = column->is_waiting && !column->was_woken;
        if (!column->is_busy && !is_waiting && column->seen_at != shard->search_count) {
            return (hr_job){.kind = HR_JOB_DECODE, .slot = slot, .column = i};
        }
        column->seen_at = shard->search_count;
    }
    return (hr_job){.kind = HR_JOB_NONE};
}

static hr_job find_decode_job(hr_scan_shard *shard, uint64_t end_serial) {
    hr_job job = {.kind = HR_JOB_NONE};
    for (hr_slot *slot = shard->sequences != NULL ? oldest_slot(shard) : NULL;
         slot != NULL && slot->serial < end_serial && job.kind == HR_JOB_NONE;
         slot = younger(slot)) {
        if (slot->stage == HR_SLOT_DECODING) {
            job = find_column(shard, slot);
        } else if (slot->sequence != NULL && slot->stage != HR_SLOT_READY) {
            slot->sequence->blocked_at = shard->search_count;
        }
    }
    return job;
}

// Of the slots that are younger than `depth` allows, the oldest that holds memory and has no job.
// Sets *end_serial to that of the first of them.
static hr_slot *find_excess(hr_scan_shard *shard, uint64_t *end_serial) {
    hr_slot *found = NULL;
    hr_slot *slot = TAILQ_LAST(&shard->window, hr_slot_list);
    for (uint32_t count = shard->slot_count; count > shard->depth; count--) {
        found = slot->job_count == 0 && slot->stage != HR_SLOT_NEW ? slot : found;
        *end_serial = slot->serial;
        slot = TAILQ_PREV(slot, hr_slot_list, in_window);
    }
    return found;
}

static hr_slot *first_in(const hr_scan_shard *shard, hr_slot_queue queue, uint64_t end_serial) {
    hr_slot *slot = TAILQ_FIRST(&shard->queues[queue]);
    return slot != NULL && slot->serial < end_serial ? slot : NULL;
}

// The first slot of the thread's own node among the first few, or else the first.
static hr_slot *nearest_in(const hr_scan_shard *shard, hr_slot_queue queue, uint64_t end_serial) {
    hr_slot *first = first_in(shard, queue, end_serial);
    hr_slot *slot = first;
    for (uint32_t left = NEAR_SLOT_COUNT * (shard->scan->node_count - 1);
         left > 0 && slot != NULL && slot->serial < end_serial; left--) {
        if (slot->node == hr_seat_of_thread().node) {
            return slot;
        }
        slot = TAILQ_NEXT(slot, in_queue);
    }
    return first;
}

static bool is_older(const hr_slot *slot, const hr_slot *other) {
    return slot != NULL && (other == NULL || slot->serial < other->serial);
}

static bool can_grow(const hr_scan_shard *shard, const hr_slot *slot) {
    const uint64_t growth = shard->scan->list.morsels[slot->index].cost_bytes - slot->charged_bytes;
    return slot == oldest_slot(shard) || growth == 0 ||
           shard->held_bytes + growth <= limit_bytes(shard);
}

static hr_slot *find_slot_to_advance(const hr_scan_shard *shard, uint64_t end_serial) {
    hr_slot *slot = nearest_in(shard, HR_QUEUE_ADVANCE, end_serial);
    hr_slot *matched = first_in(shard, HR_QUEUE_MATCHED, end_serial);
    return is_older(matched, slot) && can_grow(shard, matched) ? matched : slot;
}

static bool can_hand_out(const hr_scan_shard *shard, const hr_slot *slot, uint64_t end_serial) {
    return slot != NULL && slot->queue == &shard->queues[HR_QUEUE_READY] &&
           slot->serial < end_serial &&
           (!shard->scan->request.ordered || slot == oldest_slot(shard));
}

// Giving back memory comes first, and then keeping the disk busy. But a slot that this lane has
// just decoded is handed out before any read is started, while its bytes are in the CPU's cache.
static hr_job find_slot_job(hr_scan_shard *shard, hr_slot *fresh) {
    uint64_t end_serial = UINT64_MAX;
    hr_slot *slot = find_excess(shard, &end_serial);
    if (slot != NULL || shard->is_starved) {
        return (hr_job){.kind = slot != NULL ? HR_JOB_SHED : HR_JOB_NONE, .slot = slot};
    }
    if (can_hand_out(shard, fresh, end_serial)) {
        return (hr_job){.kind = HR_JOB_HAND_OUT, .slot = fresh};
    }
    slot = find_slot_to_advance(shard, end_serial);
    if (slot != NULL) {
        return (hr_job){.kind = HR_JOB_ADVANCE, .slot = slot};
    }
    const hr_job decoding = find_decode_job(shard, end_serial);
    slot = shard->scan->request.ordered ? oldest_slot(shard)
                                        : nearest_in(shard, HR_QUEUE_READY, end_serial);
    if (can_hand_out(shard, slot, end_serial)) {
        return (hr_job){.kind = HR_JOB_HAND_OUT, .slot = slot};
    }
    slot = nearest_in(shard, HR_QUEUE_ARRIVED, end_serial);
    return is_older(slot, decoding.slot) ? (hr_job){.kind = HR_JOB_FINISH, .slot = slot} : decoding;
}

static bool is_spent(const hr_sequence *sequence) {
    return sequence->slot_count == 0 && sequence->next_index == sequence->end_index;
}

static hr_job find_job(hr_scan_shard *shard, hr_slot *fresh) {
    shard->search_count++;
    for (hr_sequence *sequence = shard->sequences; sequence != NULL; sequence = sequence->next) {
        if (sequence->is_shedding) {
            sequence->blocked_at = shard->search_count;
        } else if (sequence->must_shed || is_spent(sequence)) {
            return (hr_job){.kind =
                                sequence->must_shed ? HR_JOB_SHED_SEQUENCE : HR_JOB_CLOSE_SEQUENCE,
                            .sequence = sequence};
        }
    }
    return find_slot_job(shard, fresh);
}

static void hand_out(hr_scan_shard *shard, hr_slot *slot) {
    leave_queue(slot);
    TAILQ_REMOVE(&shard->window, slot, in_window);
    shard->slot_count--;
    shard->lane_slot_count++;
    shard->handed_count++;
    if (slot->sequence != NULL) {
        slot->sequence->slot_count--;
    }
    if (shard->depth < shard->depth_max && ++shard->calm_count >= CALM_COUNT) {
        shard->depth++;
        shard->calm_count = 0;
    }
}

hr_job hr_read_ahead_start_job(hr_scan_shard *shard, hr_slot *fresh) {
    hr_job job = find_job(shard, fresh);
    if (job.kind == HR_JOB_NONE) {
        return job;
    }
    if (job.kind == HR_JOB_HAND_OUT) {
        hand_out(shard, job.slot);
        return job;
    }
    shard->job_count++;
    job.release_count = shard->release_count;
    job.had_reads = shard->scan->store->scans->fetch_count > 0;
    if (job.kind == HR_JOB_SHED_SEQUENCE) {
        job.sequence->must_shed = false;
        job.sequence->is_shedding = true;
        return job;
    }
    if (job.kind == HR_JOB_CLOSE_SEQUENCE) {
        hr_sequence **link = &shard->sequences;
        while (*link != job.sequence) {
            link = &(*link)->next;
        }
        *link = job.sequence->next;
        return job;
    }
    hr_slot *slot = job.slot;
    leave_queue(slot);
    slot->job_count++;
    slot->was_woken = false;
    job.stage = slot->stage;
    job.sequence = slot->sequence;
    if (job.kind == HR_JOB_DECODE) {
        job.sequence->columns[job.column].is_busy = true;
        job.sequence->columns[job.column].was_woken = false;
    } else if (job.kind == HR_JOB_SHED) {
        slot->stage = HR_SLOT_NEW; // So that no search looks at a load that is being cleared.
    } else if (job.stage == HR_SLOT_MATCHED || slot->charged_bytes == 0) {
        charge(shard, slot, shard->scan->list.morsels[slot->index].cost_bytes);
    }
    return job;
}

hr_job hr_read_ahead_start_shedding(hr_scan_shard *shard) {
    if (TAILQ_EMPTY(&shard->window)) {
        return (hr_job){.kind = HR_JOB_NONE};
    }
    shard->depth = 1;
    shard->calm_count = 0;
    for (hr_slot *slot = younger(oldest_slot(shard)); slot != NULL; slot = younger(slot)) {
        charge(shard, slot, 0);
    }
    return find_job(shard, NULL).kind == HR_JOB_SHED ? hr_read_ahead_start_job(shard, NULL)
                                                     : (hr_job){.kind = HR_JOB_NONE};
}

bool hr_read_ahead_is_over(const hr_scan_shard *shard) {
    return shard->slot_count == 0 && !hr_order_has_more(&shard->scan->order);
}

void hr_read_ahead_share_work(hr_scan_shard *shard) {
    uint32_t lane = 0;
    if (!hr_idle_find(&shard->idle_lanes, shard->scan->request.lane_count, 0, &lane)) {
        return;
    }
    if (hr_read_ahead_is_over(shard)) {
        wake_lanes(shard, HR_ALL_LANES);
    } else if (find_job(shard, NULL).kind != HR_JOB_NONE) {
        wake_lanes(shard, 1);
    }
}

// ---- Outcomes ----

// Whether anything but the oldest slot holds memory that it will give back unasked.
static bool others_hold_memory(const hr_scan_shard *shard) {
    bool holds = shard->lane_slot_count > 0 || shard->job_count > 0;
    for (const hr_slot *slot = younger(oldest_slot(shard)); slot != NULL; slot = younger(slot)) {
        holds |= slot->stage != HR_SLOT_NEW;
    }
    return holds;
}

// Marks the sequences that hold decoders, except the oldest slot's, to give them up. Returns
// whether there are any. No job may be running.
static bool shed_other_sequences(hr_scan_shard *shard) {
    bool found = false;
    for (hr_sequence *sequence = shard->sequences; sequence != NULL; sequence = sequence->next) {
        for (uint32_t i = 0;
             sequence != oldest_slot(shard)->sequence && i < shard->scan->list.column_count_max;
             i++) {
            sequence->must_shed |= sequence->columns[i].lease.pin.entry != NULL;
        }
        found |= sequence->must_shed;
    }
    return found;
}

static uint64_t count_all_handed(const hr_scan *scan) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < scan->shard_count; i++) {
        count += scan->shards[i].handed_count;
    }
    return count;
}

// A job found no memory. The window is cut short at its slot, so that the younger slots are shed.
// If it is the oldest, it waits for whatever may still be freed: by this shard, by reads that are
// under way, for a while by other shards and scans, and then by other queries. Returns true if the
// lane should yield and try again.
static bool handle_shortage(hr_scan_shard *shard, const hr_job *job, const hr_error *err) {
    uint32_t position = 0;
    for (const hr_slot *slot = oldest_slot(shard); slot != job->slot; slot = younger(slot)) {
        position++;
    }
    shard->depth = HR_MAX(HR_MIN(shard->depth, position), 1);
    shard->calm_count = 0;
    shard->sequence_count_max = 1;
    if (position > 0 || shard->release_count != job->release_count) {
        return false;
    }
    if (others_hold_memory(shard) || shed_other_sequences(shard)) {
        shard->is_starved = true;
        return false;
    }
    const uint64_t now_ns = hr_clock_ns();
    const hr_scan *scan = shard->scan;
    const uint64_t handed_count = count_all_handed(scan);
    if (shard->starved_since_ns == 0 || shard->starved_at_count != handed_count) {
        shard->starved_since_ns = now_ns;
        shard->starved_at_count = handed_count;
    }
    const bool is_alone = scan->store->scans->scan_count == 1 && scan->shard_count == 1;
    if ((is_alone ? job->had_reads : now_ns - shard->starved_since_ns < PATIENCE_NS) ||
        hr_grant_make_room(scan->request.memory)) {
        return true;
    }
    hr_error failure = *err;
    const hr_morsel *morsel = &scan->list.morsels[job->slot->index];
    const uint32_t row_count = job->slot->rows.row_count;
    hr_error_prefix(&failure, "%s: reading %u row%s at once",
                    hr_table_file(scan->request.table, morsel->file)->path, row_count,
                    row_count == 1 ? "" : "s");
    fail(shard, &failure);
    return false;
}

bool hr_read_ahead_end_job(hr_scan_shard *shard, const hr_job *job, hr_status status,
                           const hr_error *err) {
    hr_shard_read_news(shard); // While the slot has its job, so that no old wake outlasts it.
    shard->job_count--;
    shard->is_starved = false; // The oldest slot may have been waiting for this job to end.
    hr_slot *slot = job->slot;
    if (job->kind == HR_JOB_DECODE) {
        hr_sequence_column *column = &job->sequence->columns[job->column];
        column->is_busy = false;
        column->is_waiting = job->is_waiting;
        slot->job_count--;
        count_decoded(shard, slot);
    } else if (job->kind == HR_JOB_SHED_SEQUENCE) {
        job->sequence->is_shedding = false;
        for (uint32_t i = 0; i < shard->scan->list.column_count_max; i++) {
            job->sequence->columns[i].is_waiting = false;
        }
    } else if (slot != NULL) {
        const bool is_over = job->stage == HR_SLOT_WAITING && slot->was_woken;
        slot->job_count--;
        slot->decoded_count = 0;
        enter_stage(shard, slot, is_over ? HR_SLOT_WOKEN : job->stage);
    }
    if (status == HR_NO_MEMORY && slot != NULL) {
        const bool should_yield = handle_shortage(shard, job, err);
        shard->release_count += slot != oldest_slot(shard);
        return should_yield;
    }
    if (status != HR_OK) {
        fail(shard, err);
    } else if (job->kind != HR_JOB_ADVANCE) {
        note_release(shard);
    }
    // Other queries get their turn between one heavy job and the next.
    return job->kind == HR_JOB_DECODE ||
           (job->kind == HR_JOB_FINISH && shard->scan->request.ordered &&
            slot != oldest_slot(shard));
}

void hr_read_ahead_retire(hr_scan_shard *shard, hr_slot *slot, bool has_matched) {
    charge(shard, slot, 0);
    TAILQ_INSERT_HEAD(&shard->spare_slots, slot, in_window);
    shard->lane_slot_count--;
    shard->match_history = (shard->match_history << 1 | has_matched) & ((1U << HISTORY_COUNT) - 1);
    shard->history_count = HR_MIN(shard->history_count + 1, HISTORY_COUNT);
    note_release(shard);
}
