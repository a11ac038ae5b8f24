#include "exec/recursion/history.h"

#include <string.h>

#include "base/checkpoint.h"
#include "exec/materialize.h"
#include "vector/builder.h"
#include "vector/compare.h"
#include "vector/hash.h"

#define SLOTS_MIN 256
#define TABLE_ROWS_MAX (UINT32_C(1) << 30)

typedef struct {
    uint32_t hash;
    uint32_t number; // Of its row, counted from 1; or 0 if the slot is free.
} slot;

struct hr_history {
    const hr_exec_context *context;
    const hr_schema *schema;
    hr_batch *loaded;

    // The hash table, until it is given up.
    hr_builder **builders;
    hr_buffer slots;
    uint32_t row_count;

    // Afterwards. `earlier.sink` has the rows.
    hr_compiled_cte candidates;
    hr_compiled_cte earlier;
    hr_plan definitions[2];
    hr_plan uses[2];
    hr_plan distinct;
    hr_plan anti_join;
};

static const hr_lane only_lane;

static hr_status finish_rows(hr_sink *rows, hr_error *err) {
    hr_source *nothing = NULL;
    HR_TRY(rows->finish_lane(rows, &only_lane, err));
    return rows->finish(rows, &nothing, err);
}

// ---- The hash table ----

static size_t slot_count(const hr_history *self) {
    return self->slots.size / sizeof(slot);
}

static hr_status make_room(hr_history *self, uint32_t added_count, hr_error *err) {
    size_t count = HR_MAX(slot_count(self), SLOTS_MIN);
    while (count < 2 * ((size_t)self->row_count + added_count)) {
        count *= 2;
    }
    if (count == slot_count(self)) {
        return HR_OK;
    }
    hr_buffer larger = hr_buffer_make(self->context->memory);
    slot *slots = hr_buffer_extend(&larger, count * sizeof *slots);
    if (slots == NULL) {
        return hr_buffer_check(&larger, err);
    }
    memset(slots, 0, larger.size);
    for (size_t i = 0; i < slot_count(self); i++) {
        const slot moved = ((const slot *)self->slots.data)[i];
        size_t at = moved.hash & (count - 1);
        while (moved.number != 0 && slots[at].number != 0) {
            at = (at + 1) & (count - 1);
        }
        slots[at] = moved.number != 0 ? moved : slots[at];
    }
    hr_buffer_release(&self->slots);
    self->slots = larger;
    return HR_OK;
}

// Rows past the builders' own are those of `fresh`, which are yet to be appended.
static bool is_same_row(const hr_history *self, uint32_t number, const hr_chunk *chunk,
                        const uint32_t *fresh, uint32_t row) {
    const bool is_fresh = number > self->row_count;
    const uint32_t other = is_fresh ? fresh[number - self->row_count - 1] : number - 1;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        const hr_vector *others =
            is_fresh ? &chunk->columns[i] : hr_builder_vector(self->builders[i]);
        if (hr_vector_compare(others, other, &chunk->columns[i], row) != 0) {
            return false;
        }
    }
    return true;
}

static hr_status sift_chunk(hr_history *self, const hr_chunk *chunk, hr_sink *out, hr_error *err) {
    uint64_t hashes[HR_CHUNK_ROWS];
    uint32_t fresh[HR_CHUNK_ROWS];
    HR_TRY(make_room(self, chunk->length, err));
    hr_vector_hash(&chunk->columns[0], chunk->rows, hashes);
    for (uint32_t i = 1; i < chunk->column_count; i++) {
        hr_vector_hash_more(&chunk->columns[i], chunk->rows, hashes);
    }
    slot *slots = (slot *)self->slots.data;
    const size_t mask = slot_count(self) - 1;
    uint32_t count = 0;
    for (uint32_t row = 0; row < chunk->length; row++) {
        const uint32_t hash = (uint32_t)hashes[row];
        size_t at = hash & mask;
        while (slots[at].number != 0 && (slots[at].hash != hash ||
                                         !is_same_row(self, slots[at].number, chunk, fresh, row))) {
            at = (at + 1) & mask;
        }
        if (slots[at].number == 0) {
            fresh[count++] = row;
            slots[at] = (slot){hash, self->row_count + count};
        }
    }
    if (count == 0) {
        return HR_OK;
    }
    const hr_chunk kept = {chunk->columns, chunk->column_count, chunk->length, {fresh, count}};
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        HR_TRY(hr_builder_append(self->builders[i], &chunk->columns[i], kept.rows, err));
    }
    self->row_count += count;
    return out->consume(out, &only_lane, &kept, err);
}

// The table may double as it takes the rows, so it starts on them with at most a part of its share.
static bool has_room(const hr_history *self, const hr_sink *rows) {
    const uint64_t count = hr_materialized_row_count(rows);
    size_t size_bytes =
        self->slots.capacity + 4 * count * sizeof(slot) + hr_materialized_size_bytes(rows);
    for (uint32_t i = 0; i < self->schema->field_count; i++) {
        size_bytes += hr_builder_size_bytes(self->builders[i]);
    }
    return hr_grant_ask(self->context->memory, size_bytes, self->context->operator_bytes / 2) &&
           !hr_materialized_has_spilled(rows) && self->row_count + count <= TABLE_ROWS_MAX;
}

static void free_table(hr_history *self) {
    for (uint32_t i = 0; self->builders != NULL && i < self->schema->field_count; i++) {
        hr_builder_close(self->builders[i]);
    }
    self->builders = NULL;
    hr_buffer_release(&self->slots);
}

// ---- The store ----

static hr_status store_part(hr_history *self, uint32_t first, hr_arena *scratch, hr_error *err) {
    const uint32_t width = self->schema->field_count;
    const uint32_t count = HR_MIN(HR_CHUNK_ROWS, self->row_count - first);
    hr_vector *columns = HR_NEW(scratch, hr_vector, width, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < width; i++) {
        HR_TRY(hr_vector_slice(hr_builder_vector(self->builders[i]), first, count, scratch,
                               &columns[i], err));
    }
    HR_TRY(hr_checkpoint(count, err));
    const hr_chunk chunk = {columns, width, count, hr_rows_all(count)};
    return self->earlier.sink->consume(self->earlier.sink, &only_lane, &chunk, err);
}

static hr_status give_up_table(hr_history *self, hr_error *err) {
    hr_arena scratch = hr_arena_make(self->context->memory);
    hr_status status = hr_materialize_open(self->context, &self->earlier.sink, err);
    for (uint32_t first = 0; status == HR_OK && first < self->row_count; first += HR_CHUNK_ROWS) {
        hr_arena_reset(&scratch);
        status = store_part(self, first, &scratch, err);
    }
    hr_arena_release(&scratch);
    free_table(self);
    return status == HR_OK ? finish_rows(self->earlier.sink, err) : status;
}

// Gives `out` the chunks of `rows`, through the hash table if there is one.
static hr_status pour(hr_history *self, const hr_sink *rows, hr_sink *out, hr_error *err) {
    for (size_t i = 0; i < hr_materialized_chunk_count(rows); i++) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_materialized_read(rows, i, &self->loaded, &chunk, err));
        HR_TRY(hr_checkpoint((size_t)chunk->length * chunk->column_count, err));
        HR_TRY(self->builders != NULL ? sift_chunk(self, chunk, out, err)
                                      : out->consume(out, &only_lane, chunk, err));
    }
    return finish_rows(out, err);
}

hr_status hr_history_sift(hr_history *history, const hr_sink *rows, hr_sink **out, hr_error *err) {
    *out = NULL;
    if (history->builders == NULL || !has_room(history, rows)) {
        return history->builders != NULL ? give_up_table(history, err) : HR_OK;
    }
    hr_sink *fresh = NULL;
    HR_TRY(hr_materialize_open(history->context, &fresh, err));
    const hr_status status = pour(history, rows, fresh, err);
    if (status != HR_OK) {
        fresh->close(fresh);
        return status;
    }
    *out = fresh;
    return HR_OK;
}

const hr_plan *hr_history_plan_sift(hr_history *history, hr_sink *rows, hr_compiled_cte **ctes) {
    history->candidates.sink = rows;
    *ctes = &history->candidates;
    return &history->anti_join;
}

hr_status hr_history_add(hr_history *history, const hr_sink *rows, hr_error *err) {
    return pour(history, rows, history->earlier.sink, err);
}

// The distinct candidates are built, and the earlier rows, which are many more, stream past them.
static hr_status make_plan(hr_history *self, const hr_plan *recursion, hr_arena *arena,
                           hr_error *err) {
    const uint32_t width = self->schema->field_count;
    const hr_expr **reads = HR_NEW(arena, const hr_expr *, width, err);
    hr_join_key *keys = HR_NEW(arena, hr_join_key, width, err);
    uint32_t *columns = HR_NEW(arena, uint32_t, width, err);
    if (reads == NULL || keys == NULL || columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < width; i++) {
        const hr_field *field = &self->schema->fields[i];
        reads[i] = hr_expr_column(&(hr_expr_builder){.arena = arena, .err = err}, i, field->name,
                                  field->type, -1);
        HR_TRY(reads[i] != NULL ? HR_OK : HR_NO_MEMORY);
        keys[i] = (hr_join_key){reads[i], reads[i], true};
        columns[i] = width + i;
    }
    const hr_plan like = {.id = recursion->id, .schema = recursion->schema};
    for (size_t i = 0; i < HR_COUNT_OF(self->uses); i++) {
        self->uses[i] = like;
        self->uses[i].kind = HR_PLAN_CTE;
        self->uses[i].input = &self->definitions[i];
    }
    self->candidates =
        (hr_compiled_cte){.definition = &self->definitions[0], .next = &self->earlier};
    self->earlier.definition = &self->definitions[1];
    self->distinct = self->anti_join = like;
    self->distinct.kind = HR_PLAN_AGGREGATE;
    self->distinct.input = &self->uses[0];
    self->distinct.aggregate.keys = reads;
    self->distinct.aggregate.key_count = width;
    self->distinct.aggregate.aggregates = NULL;
    self->distinct.aggregate.aggregate_count = 0;
    self->anti_join.kind = HR_PLAN_JOIN;
    self->anti_join.input = &self->uses[1];
    self->anti_join.join = (hr_join_plan){.kind = HR_JOIN_BUILD_ANTI,
                                          .build = &self->distinct,
                                          .keys = keys,
                                          .key_count = width,
                                          .columns = columns};
    return HR_OK;
}

hr_status hr_history_open(const hr_exec_context *context, const hr_plan *plan, hr_arena *arena,
                          hr_history **out, hr_error *err) {
    hr_history *self = *out = HR_NEW(arena, hr_history, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->context = context;
    self->schema = &plan->schema;
    self->slots = hr_buffer_make(context->memory);
    self->builders = HR_NEW(arena, hr_builder *, plan->schema.field_count, err);
    if (self->builders == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < plan->schema.field_count; i++) {
        HR_TRY(
            hr_builder_open(context->memory, plan->schema.fields[i].type, &self->builders[i], err));
    }
    return make_plan(self, plan, arena, err);
}

void hr_history_close(hr_history *history) {
    if (history == NULL) {
        return;
    }
    free_table(history);
    hr_batch_free(history->loaded);
    if (history->earlier.sink != NULL) {
        history->earlier.sink->close(history->earlier.sink);
    }
}
