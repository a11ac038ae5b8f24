#include "exec/group/grouping.h"

#include "exec/group/index.h"
#include "exec/group/key.h"
#include "exec/group/runs.h"
#include "exec/group/shortlist.h"

// A table of this many groups still lies in the CPU's nearer caches.
#define CACHED_GROUPS 32768
// With more distinct keys than this, a lane seldom meets a key twice before its table is flushed,
// so a large table would save nothing.
#define WORTHWHILE_KEYS (1 << 20)
// A table is worth its size once each key comes so many times; or more, if it is far too large for
// the CPU's caches.
#define WORTHWHILE_REPEATS 3
#define UNCACHED_KEYS (8 * CACHED_GROUPS)
#define UNCACHED_REPEATS 8
// A scatter's table forgets its groups at this many, and flushes those that the scatter refused.
#define SCATTER_GROUPS 10240
#define SCATTER_REFUSED_GROUPS 2048
// If fewer than one key in so many was found before that, so many rounds look up no key at all.
#define SCATTER_HIT_RATIO 10
#define SCATTER_BLIND_ROUNDS 12
#define SCATTER_ROOM_BYTES_MIN (3 * HR_KIB)
#define SCATTER_ROOM_STAGGER_BYTES 448
#define SCATTER_ROOM_BYTES_MAX (64 * HR_KIB)
// A room holds at least so many groups, or else the first to fill would leave the rest half empty.
#define SCATTER_ROOM_GROUPS_MIN 32
// A partition with fewer groups is not split. If it is too large, that is for the size of their
// states, which splitting would not reduce.
#define SPLIT_GROUPS_MIN 4
#define MERGE_BATCH 512
// A table grows to this without asking, since each run that it is flushed to costs some memory.
#define UNASKED_TABLE_BYTES HR_MIB
// The same while a partition is merged, when a refusal would cut it into hundreds of tiny ones.
#define UNASKED_MERGE_BYTES (4 * HR_MIB)
// The states of one group that keep their rows may take 1/16 of a table before they overflow to
// disk, because sorting a state needs up to 16 times its size.
#define LARGE_GROUPS_IN_A_TABLE 16
#define STATE_BYTES_MIN (32 * HR_KIB)
#define STATE_BYTES_MAX HR_MIB

// A partition that was too large, as partitions of the next level.
typedef struct {
    hr_group_runs runs;
    uint32_t next_partition;
} split;

typedef struct {
    hr_group_table table;
    hr_assign_history history;
    bool keeps_table; // Scattering has been tried since the last flush, and did not pay.

    uint32_t claimed_partition;
    bool claim_is_merged;
    split splits[HR_PARTITION_LEVELS - 1];
    uint32_t split_count;
    size_t given_count; // Of the table's groups.
    hr_arena output;
    hr_chunk chunk;
    char own_cache_line[64];
} grouping_lane;

struct hr_grouping {
    const hr_exec_context *context;
    hr_group_layout layout;
    size_t table_bytes_max;
    hr_overflow overflow;
    hr_group_runs runs;
    grouping_lane *lanes;
    hr_group_cutoff cutoff;

    uint8_t partitions[HR_PARTITION_COUNT]; // Those that have groups.
    uint32_t partition_count;
    _Atomic uint32_t claim_count;
};

static void drop_scatter(hr_group_table *table) {
    hr_group_scatter *scatter = table->scatter;
    if (scatter != NULL) {
        if (scatter->block != NULL) {
            hr_free(table->heap.memory, scatter->block, scatter->room_bytes * HR_PARTITION_COUNT);
        }
        hr_free(table->heap.memory, scatter, sizeof *scatter);
        table->scatter = NULL;
    }
}

void hr_grouping_discard(hr_grouping *grouping) {
    for (uint32_t i = 0; i < grouping->context->lane_count; i++) {
        grouping_lane *lane = &grouping->lanes[i];
        drop_scatter(&lane->table);
        hr_group_table_release(&lane->table);
        hr_arena_release(&lane->output);
        for (size_t level = 0; level < HR_COUNT_OF(lane->splits); level++) {
            hr_group_runs_release(&lane->splits[level].runs);
        }
    }
    hr_group_runs_release(&grouping->runs);
    hr_overflow_release(&grouping->overflow);
}

static void close_grouping(void *grouping) {
    hr_grouping_discard(grouping);
}

hr_status hr_grouping_open(const hr_exec_context *context, const hr_grouping_request *request,
                           hr_arena *arena, hr_grouping **out, hr_error *err) {
    hr_grouping *self = HR_NEW(arena, hr_grouping, 1, err);
    grouping_lane *lanes = HR_NEW(arena, grouping_lane, context->lane_count, err);
    if (self == NULL || lanes == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_group_layout_make(request->keys, request->key_count, !request->has_no_null_keys,
                                request->aggregates, request->aggregate_count, arena, &self->layout,
                                err));
    self->context = context;
    self->lanes = lanes;
    // Half is for the overflow store. A lane's part of the rest holds its table, and a copy while
    // it flushes.
    self->overflow.context = context;
    self->overflow.resident_bytes_max = request->memory_bytes / 2;
    self->table_bytes_max = request->memory_bytes / 4 / context->lane_count;
    const size_t state_bytes =
        self->table_bytes_max / LARGE_GROUPS_IN_A_TABLE / HR_MAX(self->layout.collector_count, 1);
    self->overflow.state_bytes_max = HR_MIN(HR_MAX(state_bytes, STATE_BYTES_MIN), STATE_BYTES_MAX);
    self->overflow.work_bytes = self->table_bytes_max;
    self->runs.overflow = &self->overflow;
    for (uint32_t i = 0; i < context->lane_count; i++) {
        lanes[i].table = hr_group_table_make(&self->layout, context->memory);
        lanes[i].output = hr_arena_make(context->memory);
        for (uint32_t level = 1; level < HR_PARTITION_LEVELS; level++) {
            lanes[i].splits[level - 1].runs.overflow = &self->overflow;
            lanes[i].splits[level - 1].runs.level = level;
        }
    }
    HR_TRY(hr_spill_open(context, &self->overflow.spill, err));
    *out = self;
    return hr_arena_defer(arena, close_grouping, self, err);
}

void hr_grouping_set_cutoff(hr_grouping *grouping, hr_group_cutoff cutoff) {
    grouping->cutoff = cutoff;
}

static hr_states states_of(hr_grouping *self, hr_group_table *table, uint32_t aggregate) {
    return (hr_states){.aggregate = &self->layout.aggregates[aggregate],
                       .offset = self->layout.state_offsets[aggregate],
                       .heap = &table->heap,
                       .overflow = &self->overflow};
}

static size_t table_limit(const hr_grouping *self) {
    return hr_grant_scale(self->context->memory, self->table_bytes_max);
}

static bool may_hold_table(const hr_grouping *self, size_t size_bytes) {
    return size_bytes <= HR_MIN(self->table_bytes_max, UNASKED_TABLE_BYTES) ||
           hr_grant_ask(self->context->memory, size_bytes, self->table_bytes_max);
}

static hr_status flush_table(const hr_grouping *self, hr_group_table *table, hr_group_runs *runs,
                             hr_error *err) {
    if (table->count > 0) {
        HR_TRY(hr_group_runs_add(runs, table, err));
    }
    hr_group_table_clear(table);
    const size_t kept_bytes = hr_group_table_bytes(table);
    if (kept_bytes > table_limit(self) / 2 || !may_hold_table(self, 2 * kept_bytes)) {
        hr_group_table_release(table);
    }
    return HR_OK;
}

// Estimates the number of distinct keys from the hits so far. Among N equally likely keys, about d
// * d / 2N lookups have hit by the time that d keys are known.
static bool keys_rarely_repeat(const hr_group_table *table) {
    const size_t hit_count = table->lookup_count - table->count;
    return table->count >= CACHED_GROUPS &&
           hit_count < table->count / 2 * table->count / WORTHWHILE_KEYS;
}

// The rooms fill at one pace. If their size were a power of two, all the places being written would
// compete for the same few sets of the CPU's caches.
static size_t scatter_room_bytes(const hr_grouping *self) {
    const size_t share = table_limit(self) / 2 / HR_PARTITION_COUNT;
    const size_t round = hr_align_down(HR_MIN(share, SCATTER_ROOM_BYTES_MAX), HR_KIB);
    return round - HR_MIN(round, SCATTER_ROOM_STAGGER_BYTES);
}

// Keys that repeat within a narrow range stay in the table, whose index will find them.
static bool should_scatter(const hr_grouping *self, const grouping_lane *lane,
                           const hr_vector *keys, hr_rows rows, size_t room_bytes) {
    const hr_group_table *table = &lane->table;
    if (table->count < CACHED_GROUPS || lane->keeps_table || !hr_has_plain_states(&self->layout) ||
        room_bytes < SCATTER_ROOM_BYTES_MIN ||
        table->heap.size_bytes / table->count > room_bytes / SCATTER_ROOM_GROUPS_MIN) {
        return false;
    }
    return keys_rarely_repeat(table) ||
           (table->lookup_count < table->count * WORTHWHILE_REPEATS && table->index == NULL &&
            hr_group_index_span(&self->layout, keys, rows) > WORTHWHILE_KEYS);
}

static hr_status open_block(hr_group_table *table, hr_error *err) {
    hr_group_scatter *scatter = table->scatter;
    scatter->block = hr_alloc(table->heap.memory, scatter->room_bytes * HR_PARTITION_COUNT, err);
    if (scatter->block == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        scatter->next[partition] = hr_scatter_room(scatter, partition);
    }
    scatter->is_full = false;
    return HR_OK;
}

// Moves all that the lane has gathered to the runs, and frees its table.
static hr_status flush_lane(hr_grouping *self, hr_group_table *table, hr_error *err) {
    if (table->scatter != NULL) {
        HR_TRY(hr_group_runs_take(&self->runs, table->scatter, err));
        drop_scatter(table);
    }
    if (table->count > 0) {
        HR_TRY(hr_group_runs_add(&self->runs, table, err));
    }
    hr_group_table_release(table);
    return HR_OK;
}

static hr_status start_scatter(hr_grouping *self, hr_group_table *table, size_t room_bytes,
                               hr_error *err) {
    HR_TRY(flush_lane(self, table, err));
    HR_TRY(hr_group_table_reserve(table, SCATTER_GROUPS + SCATTER_REFUSED_GROUPS + HR_CHUNK_ROWS,
                                  err));
    table->scatter = hr_alloc_zeroed(table->heap.memory, sizeof *table->scatter, err);
    if (table->scatter == NULL) {
        return HR_NO_MEMORY;
    }
    table->scatter->room_bytes = room_bytes;
    return open_block(table, err);
}

// Whether the scatter keeps making groups for the same keys, and a table could hold them all.
static bool table_would_pay(const hr_grouping *self, const hr_group_scatter *scatter) {
    const uint64_t key_count = scatter->key_estimate;
    const uint64_t repeats = key_count < UNCACHED_KEYS ? WORTHWHILE_REPEATS : UNCACHED_REPEATS;
    return scatter->group_count > key_count * repeats && key_count <= WORTHWHILE_KEYS &&
           scatter->group_bytes / scatter->group_count * key_count <= table_limit(self) / 2;
}

// A block that one partition fills while the others are nearly empty wastes memory. That is first
// blamed on a frequent key, which lookups would find; and then on huge texts, which need a table.
static bool wastes_blocks(hr_group_scatter *scatter) {
    const size_t block_bytes = scatter->room_bytes * HR_PARTITION_COUNT;
    const size_t used_bytes = scatter->is_full ? hr_scatter_used_bytes(scatter) : block_bytes;
    const bool wastes = scatter->is_uneven && used_bytes < block_bytes / 3;
    scatter->is_uneven = scatter->is_uneven || used_bytes < block_bytes / 3 * 2;
    return wastes;
}

static void choose_blindness(const hr_group_table *table, hr_group_scatter *scatter) {
    const size_t hit_count = table->lookup_count - table->scattered_count;
    if (scatter->is_uneven) {
        scatter->blind_rounds = 0;
    } else if (scatter->blind_rounds > 0) {
        scatter->blind_rounds--;
    } else if (!scatter->is_full && hit_count * SCATTER_HIT_RATIO < table->lookup_count) {
        scatter->blind_rounds = SCATTER_BLIND_ROUNDS;
    }
}

// A round ends when the block is full, or the table has as many groups as it may.
static hr_status continue_scatter(hr_grouping *self, grouping_lane *lane, hr_error *err) {
    hr_group_table *table = &lane->table;
    hr_group_scatter *scatter = table->scatter;
    const size_t added_count =
        scatter->blind_rounds > 0 ? table->lookup_count : table->scattered_count;
    if (!scatter->is_full && added_count < SCATTER_GROUPS) {
        return HR_OK;
    }
    lane->keeps_table = wastes_blocks(scatter) || table_would_pay(self, scatter);
    choose_blindness(table, scatter);
    if (lane->keeps_table || table->heap.size_bytes > table_limit(self) / 4 ||
        scatter->room_bytes / 2 > scatter_room_bytes(self)) {
        return flush_lane(self, table, err);
    }
    if (table->count >= SCATTER_REFUSED_GROUPS) {
        HR_TRY(hr_group_runs_add(&self->runs, table, err));
        hr_group_table_clear(table);
    }
    hr_group_table_forget(table);
    if (!scatter->is_full) {
        return HR_OK;
    }
    HR_TRY(hr_group_runs_take(&self->runs, scatter, err));
    return open_block(table, err);
}

// Runs before each chunk, which may add a group for each of its rows.
static hr_status make_room(hr_grouping *self, grouping_lane *lane, const hr_vector *keys,
                           hr_rows rows, hr_error *err) {
    hr_group_table *table = &lane->table;
    HR_TRY(hr_group_runs_shed(&self->runs, err));
    if (table->scatter != NULL) {
        return continue_scatter(self, lane, err);
    }
    const size_t room_bytes = scatter_room_bytes(self);
    if (should_scatter(self, lane, keys, rows, room_bytes) &&
        may_hold_table(self, room_bytes * HR_PARTITION_COUNT)) {
        return start_scatter(self, table, room_bytes, err);
    }
    if (!may_hold_table(self, hr_group_table_bytes(table)) || keys_rarely_repeat(table)) {
        lane->keeps_table = false;
        return flush_table(self, table, &self->runs, err);
    }
    return HR_OK;
}

hr_status hr_grouping_assign(hr_grouping *grouping, uint32_t lane, const hr_vector *keys,
                             hr_rows rows, hr_arena *scratch, hr_grouped_rows *out, hr_error *err) {
    grouping_lane *state = &grouping->lanes[lane];
    HR_TRY(make_room(grouping, state, keys, rows, err));
    return hr_assign_groups(&state->table, &state->history, keys, rows, scratch, out, err);
}

hr_status hr_grouping_assign_masked(hr_grouping *grouping, uint32_t lane, const hr_vector *keys,
                                    const hr_masked_chunk *chunk, hr_arena *scratch,
                                    hr_grouped_rows *out, hr_error *err) {
    grouping_lane *state = &grouping->lanes[lane];
    HR_TRY(make_room(grouping, state, keys, hr_rows_all(chunk->chunk.length), err));
    return hr_assign_masked(&state->table, &state->history, keys, chunk, scratch, out, err);
}

hr_status hr_grouping_update(hr_grouping *grouping, uint32_t lane, uint32_t aggregate,
                             const hr_vector *arguments, const hr_grouped_rows *rows,
                             uint64_t first_position, hr_error *err) {
    if (grouping->layout.borrows_state[aggregate]) {
        return HR_OK;
    }
    hr_states states = states_of(grouping, &grouping->lanes[lane].table, aggregate);
    states.first_position = first_position;
    return states.aggregate->function->update(&states, arguments, rows, err);
}

hr_status hr_grouping_add_totals(hr_grouping *grouping, uint32_t lane, const hr_vector *keys,
                                 const hr_totals *totals, hr_arena *scratch, hr_error *err) {
    const hr_group_layout *layout = &grouping->layout;
    grouping_lane *state = &grouping->lanes[lane];
    const hr_rows rows = totals->groups.rows;
    char **groups = NULL;
    HR_TRY(make_room(grouping, state, keys, rows, err));
    HR_TRY(hr_assign_each(&state->table, keys, rows, scratch, &groups, err));
    for (uint32_t i = 0; i < layout->aggregate_count; i++) {
        const hr_aggregate *aggregate = &layout->aggregates[i];
        for (uint32_t row = 0; !layout->borrows_state[i] && row < rows.count; row++) {
            aggregate->function->add_total(groups[row] + layout->state_offsets[i],
                                           aggregate->argument_count > 0
                                               ? totals->sums[aggregate->arguments[0]->column][row]
                                               : (hr_total){.count = totals->row_counts[row]});
        }
    }
    return HR_OK;
}

hr_status hr_grouping_flush(hr_grouping *grouping, uint32_t lane, hr_error *err) {
    return flush_lane(grouping, &grouping->lanes[lane].table, err);
}

void hr_grouping_seal(hr_grouping *grouping) {
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        if (hr_group_runs_have(&grouping->runs, partition)) {
            grouping->partitions[grouping->partition_count++] = (uint8_t)partition;
        }
    }
}

uint64_t hr_grouping_flushed_bytes(const hr_grouping *grouping) {
    return hr_group_runs_bytes(&grouping->runs);
}

bool hr_grouping_claim(hr_grouping *grouping, uint32_t lane, uint64_t *number) {
    grouping_lane *state = &grouping->lanes[lane];
    *number = atomic_fetch_add(&grouping->claim_count, 1);
    if (*number >= grouping->partition_count) {
        hr_group_table_release(&state->table);
        hr_arena_release(&state->output);
        return false;
    }
    state->claimed_partition = grouping->partitions[*number];
    state->claim_is_merged = false;
    return true;
}

// With `adopts`, only the groups whose key is known need their states merged.
static hr_status merge_groups(hr_grouping *self, hr_group_table *table, char **partial,
                              uint32_t count, bool adopts, hr_error *err) {
    if (hr_groups_are_words(&self->layout)) {
        return hr_group_table_unite(table, partial, count, adopts, err);
    }
    char *merged[MERGE_BATCH];
    HR_TRY(
        (adopts ? hr_group_table_adopt : hr_group_table_find)(table, partial, count, merged, err));
    if (adopts && self->layout.aggregate_count > 0) {
        uint32_t known_count = 0;
        for (uint32_t i = 0; i < count; i++) {
            merged[known_count] = merged[i];
            partial[known_count] = partial[i];
            known_count += merged[i] != partial[i];
        }
        count = known_count;
    }
    for (uint32_t i = 0; i < self->layout.aggregate_count; i++) {
        const hr_states states = states_of(self, table, i);
        if (!self->layout.borrows_state[i]) {
            HR_TRY(states.aggregate->function->merge(&states, merged, partial, count, err));
        }
    }
    return HR_OK;
}

// Leaves the partition's final groups in the lane's table, or else pushes a split. They come from
// the list if there is one.
static hr_status merge_from(hr_grouping *self, grouping_lane *lane, hr_partition_reader *reader,
                            const hr_shortlist *list, hr_error *err) {
    hr_group_table *table = &lane->table;
    split *overflow =
        lane->split_count < HR_COUNT_OF(lane->splits) ? &lane->splits[lane->split_count] : NULL;
    for (size_t merged_count = 0;;) {
        char *read[MERGE_BATCH];
        char **partial = list->groups != NULL ? list->groups + merged_count : read;
        uint32_t count = 0;
        HR_TRY(hr_activity_check(self->context->activity, err));
        if (list->groups != NULL) {
            count = (uint32_t)HR_MIN(list->count - merged_count, MERGE_BATCH);
        } else {
            HR_TRY(hr_partition_read(reader, read, MERGE_BATCH, &count, err));
        }
        if (count == 0) {
            break;
        }
        merged_count += count;
        if (overflow != NULL && table->count >= SPLIT_GROUPS_MIN &&
            hr_group_table_bytes(table) > HR_MIN(self->table_bytes_max, UNASKED_MERGE_BYTES) &&
            !may_hold_table(self, hr_group_table_bytes(table))) {
            HR_TRY(flush_table(self, table, &overflow->runs, err));
        }
        HR_TRY(merge_groups(self, table, partial, count,
                            reader->is_resident && hr_has_plain_states(&self->layout), err));
    }
    if (overflow != NULL && overflow->runs.first != NULL) {
        HR_TRY(flush_table(self, table, &overflow->runs, err));
        hr_group_table_release(table); // Each part would clear all its slots.
        overflow->next_partition = 0;
        lane->split_count++;
    }
    return HR_OK;
}

static hr_status make_shortlist(hr_grouping *self, hr_group_table *table,
                                hr_partition_reader *reader, hr_shortlist *out, hr_error *err) {
    const hr_states states = states_of(self, table, self->cutoff.aggregate);
    const int64_t threshold = hr_runtime_filter_floor(self->cutoff.filter);
    const hr_shortlist_request request = {
        .states = &states,
        .least = threshold + (self->cutoff.drops_ties && threshold < INT64_MAX),
        .bytes_max = table_limit(self)};
    HR_TRY(hr_shortlist_make(reader, request, out, err));
    if (out->groups != NULL) {
        hr_group_table_release(table); // It has far more slots than these groups need.
    }
    return HR_OK;
}

static hr_status merge_partition(hr_grouping *self, grouping_lane *lane, const hr_group_runs *runs,
                                 uint32_t partition, hr_error *err) {
    hr_group_table_clear(&lane->table);
    lane->given_count = 0;
    hr_partition_reader reader = hr_partition_reader_make(runs, &self->layout, partition);
    hr_shortlist list = {0};
    hr_status status = self->cutoff.filter != NULL
                           ? make_shortlist(self, &lane->table, &reader, &list, err)
                           : HR_OK;
    status = status == HR_OK ? merge_from(self, lane, &reader, &list, err) : status;
    hr_shortlist_release(&list);
    hr_partition_reader_release(&reader);
    return status;
}

// Merges until the lane's table has groups to give, or its claim is used up.
static hr_status refill(hr_grouping *self, grouping_lane *lane, hr_error *err) {
    if (!lane->claim_is_merged) {
        lane->claim_is_merged = true;
        HR_TRY(merge_partition(self, lane, &self->runs, lane->claimed_partition, err));
    }
    while (lane->given_count == lane->table.count && lane->split_count > 0) {
        split *deepest = &lane->splits[lane->split_count - 1];
        if (deepest->next_partition < HR_PARTITION_COUNT) {
            HR_TRY(merge_partition(self, lane, &deepest->runs, deepest->next_partition++, err));
        } else {
            hr_group_runs_release(&deepest->runs);
            lane->split_count--;
        }
    }
    return HR_OK;
}

// How many of the groups go in one chunk: as many as keep its results no larger than a table.
static uint32_t fit_chunk(const hr_grouping *self, char *const *groups, uint32_t count) {
    const hr_group_layout *layout = &self->layout;
    const size_t limit_bytes = table_limit(self);
    uint64_t size_bytes = 0;
    for (uint32_t taken = 0; layout->collector_count > 0 && taken < count; taken++) {
        for (uint32_t i = 0; i < layout->aggregate_count; i++) {
            const hr_aggregate_function *function = layout->aggregates[i].function;
            if (function->result_bytes != NULL) {
                size_bytes += function->result_bytes(groups[taken] + layout->state_offsets[i]);
            }
        }
        if (size_bytes > limit_bytes) {
            return HR_MAX(taken, 1);
        }
    }
    return count;
}

hr_status hr_grouping_next(hr_grouping *grouping, uint32_t lane, const hr_chunk **chunk,
                           hr_error *err) {
    const hr_group_layout *layout = &grouping->layout;
    grouping_lane *state = &grouping->lanes[lane];
    *chunk = NULL;
    HR_TRY(refill(grouping, state, err));
    uint32_t count = (uint32_t)HR_MIN(HR_CHUNK_ROWS, state->table.count - state->given_count);
    if (count == 0) {
        return HR_OK;
    }
    char *const *groups = state->table.groups + state->given_count;
    for (uint32_t i = 0; i < count; i++) { // Adopted groups lie all over the runs.
        __builtin_prefetch(groups[i], 0, 2);
        __builtin_prefetch(groups[i] + layout->group_bytes - 1, 0, 2);
    }
    count = fit_chunk(grouping, groups, count);
    state->given_count += count;

    hr_arena_reset(&state->output);
    const uint32_t column_count = layout->column_count + layout->aggregate_count;
    hr_vector *columns = HR_NEW(&state->output, hr_vector, column_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_keys_decode(layout, groups, count, &state->output, columns, err));
    for (uint32_t i = 0; i < layout->aggregate_count; i++) {
        const hr_states states = states_of(grouping, &state->table, i);
        HR_TRY(hr_aggregate_finish(&states, groups, count, &state->output,
                                   &columns[layout->column_count + i], err));
    }
    state->chunk = (hr_chunk){columns, column_count, count, hr_rows_all(count)};
    *chunk = &state->chunk;
    return HR_OK;
}
