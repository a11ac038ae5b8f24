#include "exec/reuse/reuse.h"

#include "aggregate/partial.h"
#include "cache/partials.h"
#include "exec/compile.h"
#include "exec/reuse/recorder.h"
#include "exec/reuse/steps.h"
#include "exec/sources.h"
#include "expr/typing.h"
#include "provider/files.h"

// Less than this is scanned about as fast as its groups are looked up and merged.
#define TABLE_ROWS_MIN (1 << 21)
#define FILE_ROWS_MIN (1 << 13) // On average.
// So few groups stay in the CPU's cache, and cost next to nothing to merge.
#define FEW_GROUPS_MAX (1 << 16)
// The groups of all files may take one byte for so many rows, and at most so much.
#define ROWS_PER_GROUP_BYTE 2
#define RECORDED_BYTES_MAX (16 * HR_MIB)

// ---- Which plans ----

// The scan of files that gives the aggregate its rows, each by itself; or NULL.
static const hr_plan *find_scan(const hr_plan *plan) {
    do {
        plan = plan->input;
    } while (plan->kind == HR_PLAN_FILTER || plan->kind == HR_PLAN_PROJECT);
    // A scan of no column, or for extremes, is answered from metadata as it is.
    const bool suits = plan->kind == HR_PLAN_SCAN && hr_provider_files(plan->scan.table) != NULL &&
                       plan->scan.column_count > 0 && !plan->scan.wants_extremes;
    return suits ? plan : NULL;
}

static bool has_mergeable_groups(const hr_plan *plan) {
    bool suits = plan->aggregate.wanted_groups == 0;
    for (uint32_t i = 0; suits && i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        suits = !aggregate->distinct && !hr_aggregate_uses_order(aggregate) &&
                hr_aggregate_state_travels(aggregate);
    }
    return suits;
}

static bool has_suitable_files(const hr_store *store, const hr_table *table) {
    const uint32_t count = hr_table_file_count(table);
    const uint64_t rows_min = HR_MAX(TABLE_ROWS_MIN, (uint64_t)count * FILE_ROWS_MIN);
    bool suits = count > 0 && (store->reuses_always || hr_table_rows(table) >= rows_min);
    for (uint32_t i = 0; suits && i < count; i++) {
        suits = hr_table_file(table, i)->next_part == NULL; // Parts have one number between them.
    }
    return suits;
}

// ---- Whether two steps pay ----

static bool is_partition(const hr_reuse_keys *keys, const hr_plan *plan, const hr_expr *key) {
    return plan->input == keys->scan && key->kind == HR_EXPR_COLUMN &&
           hr_table_source(keys->table, 0, keys->scan->scan.columns[key->column]).kind ==
               HR_SOURCE_PARTITION;
}

// How many values the type, or the codes of its dictionaries, can tell apart.
static uint64_t count_values(const hr_type *type) {
    const hr_type *stored = type->kind == HR_TYPE_DICTIONARY ? hr_type_of(type->index_kind) : type;
    const hr_storage storage = hr_type_storage(stored);
    if (!hr_storage_in(storage, HR_STORAGES_INTEGER) || hr_storage_bytes(storage) > 2) {
        return FEW_GROUPS_MAX + 1;
    }
    return storage == HR_STORAGE_BOOL ? 2 : UINT64_C(1) << (8 * hr_storage_bytes(storage));
}

// In any one file.
static bool has_few_groups(const hr_reuse_keys *keys, const hr_plan *plan) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < plan->aggregate.key_count && count <= FEW_GROUPS_MAX; i++) {
        const hr_expr *key = plan->aggregate.keys[i];
        count *= is_partition(keys, plan, key) ? 1 : count_values(key->type);
    }
    return count <= FEW_GROUPS_MAX;
}

static size_t recorded_bytes_max(const hr_reuse_keys *keys) {
    const hr_store *store = keys->context->store;
    const size_t room = HR_MIN(hr_partials_limit_bytes(store->partials) / 2, RECORDED_BYTES_MAX);
    return store->reuses_always ? room
                                : HR_MIN(room, hr_table_rows(keys->table) / ROWS_PER_GROUP_BYTE);
}

// Judges by the size that the groups had in one step, in which each lane had its own. A group of a
// time is in few files; any other may well be in all.
static bool were_small(const hr_reuse_keys *keys, const hr_plan *plan, uint64_t size_bytes) {
    bool follows_files = false;
    for (uint32_t i = 0; i < plan->aggregate.key_count; i++) {
        const hr_expr *key = plan->aggregate.keys[i];
        follows_files |=
            hr_type_is_moment(hr_type_value(key->type)) || is_partition(keys, plan, key);
    }
    const uint32_t copies = follows_files ? 1 : hr_table_file_count(keys->table);
    return size_bytes / keys->context->lane_count <= recorded_bytes_max(keys) / copies;
}

typedef struct {
    hr_reuse_keys *keys;
    uint64_t size_bytes; // UINT64_MAX until the grouping has all its rows.
} pending_note;

static void write_note(void *context) {
    const pending_note *note = context;
    if (note->size_bytes != UINT64_MAX) {
        hr_recorder_note_size(note->keys, note->size_bytes);
    }
}

// If it cannot tell, it asks for a note, which is kept when the statement's pipelines are freed.
static hr_status judge(hr_pipeline_set *set, const hr_plan *plan, hr_reuse_keys *keys, bool *pays,
                       uint64_t **size_note, hr_error *err) {
    hr_bytes key;
    hr_bytes noted = {0};
    if (hr_reuse_key_of_query(keys, &key)) {
        HR_TRY(hr_partials_find(set->context->store->partials, key, set->arena, &noted, err));
    }
    if (noted.data != NULL) {
        uint64_t size_bytes = 0;
        memcpy(&size_bytes, noted.data, sizeof size_bytes);
        *pays = were_small(keys, plan, size_bytes);
        return HR_OK;
    }
    *pays = set->context->store->reuses_always || has_few_groups(keys, plan);
    if (*pays || !set->context->store->keep_slices) {
        return HR_OK;
    }
    pending_note *note = HR_NEW(set->arena, pending_note, 1, err);
    if (note == NULL) {
        return HR_NO_MEMORY;
    }
    *note = (pending_note){keys, UINT64_MAX};
    *size_note = &note->size_bytes;
    return hr_arena_defer(set->arena, write_note, note, err);
}

// ---- The two steps ----

typedef struct {
    hr_reuse_keys *keys;
    bool *is_scanned; // By file.
    hr_bytes *parcels;
    uint32_t parcel_count; // One for each of the other files.
    const hr_provider *scanned;
    hr_reuse_steps steps;
    hr_plan sender; // These two read the parcels.
    hr_plan receiver;
    hr_source *inputs[2];
} reuse;

static hr_status recall_files(hr_pipeline_set *set, reuse *self, hr_error *err) {
    const uint32_t count = hr_table_file_count(self->keys->table);
    self->is_scanned = HR_NEW(set->arena, bool, count, err);
    self->parcels = HR_NEW(set->arena, hr_bytes, count, err);
    if (self->is_scanned == NULL || self->parcels == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(hr_activity_check(set->context->activity, err));
        hr_bytes key;
        hr_bytes *parcel = &self->parcels[self->parcel_count];
        if (hr_reuse_key_of_file(self->keys, i, &key)) {
            HR_TRY(hr_partials_find(set->context->store->partials, key, set->arena, parcel, err));
        }
        self->is_scanned[i] = parcel->data == NULL;
        self->parcel_count += parcel->data != NULL;
    }
    return HR_OK;
}

static hr_status open_first_step(hr_pipeline_set *set, reuse *self, hr_source **out,
                                 hr_error *err) {
    const hr_plan *partial = &self->steps.partial;
    const hr_table *choice = hr_provider_files(self->scanned);
    const uint32_t count = hr_table_file_count(choice);
    uint32_t *files = HR_NEW(set->arena, uint32_t, count, err);
    uint32_t *numbers = HR_NEW(set->arena, uint32_t, count, err);
    if (files == NULL || numbers == NULL) {
        return HR_NO_MEMORY;
    }
    const uint32_t number_column = hr_table_schema(choice)->field_count - 1;
    for (uint32_t file = 0, i = 0; i < count; file++) {
        if (self->is_scanned[file]) {
            files[i] = file;
            numbers[i] = *(const uint32_t *)hr_table_source(choice, i, number_column).value.data;
            HR_ASSERT(i == 0 || numbers[i] > numbers[i - 1]);
            i++;
        }
    }
    hr_sink *sink = NULL;
    HR_TRY(hr_group_open(set->context, partial, &sink, err));
    HR_TRY(hr_compile_into(set, partial->input, sink, partial->id, out, err));
    const hr_recording recording = {.keys = self->keys,
                                    .schema = &partial->schema,
                                    .file_column = partial->aggregate.key_count - 1,
                                    .files = files,
                                    .numbers = numbers,
                                    .file_count = count,
                                    .size_bytes_max = recorded_bytes_max(self->keys)};
    return set->context->store->keep_slices ? hr_recorder_open(set, recording, *out, out, err)
                                            : HR_OK;
}

// *out gives the partial groups of all files.
static hr_status open_groups(hr_pipeline_set *set, reuse *self, hr_source **out, hr_error *err) {
    self->sender = (hr_plan){.kind = HR_PLAN_SEND, .send = {.stamp = HR_RECORDED_STAMP}};
    self->receiver = (hr_plan){.kind = HR_PLAN_RECEIVE,
                               .schema = self->steps.partial.schema,
                               .receive = {&self->sender, self->parcels, self->parcel_count}};
    HR_TRY(hr_receive_source_open(set->context, &self->receiver, out, err));
    if (self->parcel_count == hr_table_file_count(self->keys->table)) {
        return HR_OK;
    }
    self->inputs[1] = *out;
    const hr_status status = open_first_step(set, self, &self->inputs[0], err);
    if (status != HR_OK) {
        (*out)->close(*out);
        return status;
    }
    return hr_union_source_open(set->context, self->inputs, HR_COUNT_OF(self->inputs), out, err);
}

static hr_status compile_steps(hr_pipeline_set *set, const hr_plan *plan, hr_reuse_keys *keys,
                               hr_source **out, hr_error *err) {
    reuse *self = HR_NEW(set->arena, reuse, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->keys = keys;
    HR_TRY(recall_files(set, self, err));
    if (self->parcel_count == 0 && !set->context->store->keep_slices) {
        return HR_OK;
    }
    HR_TRY(
        hr_files_provider_choose(keys->table, self->is_scanned, set->arena, &self->scanned, err));
    HR_TRY(hr_reuse_steps_make(plan, self->scanned, set->arena, &self->steps, err));
    hr_source *groups = NULL;
    HR_TRY(open_groups(set, self, &groups, err));
    hr_sink *sink = NULL;
    const hr_status status = hr_group_open(set->context, &self->steps.merge, &sink, err);
    if (status != HR_OK) {
        groups->close(groups);
        return status;
    }
    return hr_pipeline_open(set, groups, sink, plan->id, out, err);
}

hr_status hr_reuse_compile(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                           uint64_t **size_note, hr_error *err) {
    *out = NULL;
    *size_note = NULL;
    const hr_store *store = set->context->store;
    // A profile is of the plan as EXPLAIN shows it.
    if (store->partials == NULL || set->profiles != NULL ||
        (!store->keep_slices && hr_partials_is_empty(store->partials))) {
        return HR_OK;
    }
    // A runtime filter would leave some of a file's groups out.
    const hr_plan *scan = find_scan(plan);
    if (scan == NULL || hr_filter_routes_reach(&set->filters, scan) ||
        !has_mergeable_groups(plan) ||
        !has_suitable_files(store, hr_provider_files(scan->scan.table))) {
        return HR_OK;
    }
    hr_reuse_keys *keys = NULL;
    bool pays = false;
    HR_TRY(hr_reuse_keys_open(set->context, plan, scan, set->arena, &keys, err));
    HR_TRY(keys != NULL ? judge(set, plan, keys, &pays, size_note, err) : HR_OK);
    return pays ? compile_steps(set, plan, keys, out, err) : HR_OK;
}
