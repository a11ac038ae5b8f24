// Stages where the Python tests cannot go: forged packets and states, and failed allocations.
#include <lz4.h>
#include <stdio.h>
#include <unistd.h>

#include "aggregate/function.h"
#include "aggregate/partial.h"
#include "api/engine.h"
#include "cluster/cluster.h"
#include "events_support.h"
#include "exec/exchange/parcel.h"
#include "random_vector.h"
#include "vector/builder.h"

#define SHARES 2 // Of files, and of parts.

// ---- Packets ----

static void overwrite_some(world *w, char *bytes, size_t size) {
    static const uint8_t values[] = {0, 1, 2, 3, 8, 0x7F, 0x80, 0xFF};
    for (uint32_t changes = 1 + below(w, 2); changes > 0; changes--) {
        bytes[below(w, size)] = (char)PICK(w, values);
    }
}

// Whatever is accepted must keep the rules of vector.h, which building its model checks.
static bool accepts_forgery(world *w, const hr_buffer *plain, const hr_schema *schema) {
    char *forged = memcpy(zeroed(w, plain->size, 1), plain->data, plain->size);
    overwrite_some(w, forged, plain->size);
    const int size = (int)plain->size - (below(w, 8) == 0 ? (int)below(w, plain->size) : 0);
    char *block = zeroed(w, (size_t)LZ4_compressBound(size), 1);
    const int block_bytes = LZ4_compress_default(forged, block, size, LZ4_compressBound(size));
    const hr_packet packet = {{block, (size_t)block_bytes}, (uint32_t)size, 0};
    hr_chunk chunk;
    const hr_status status = hr_packet_decode(&packet, schema, &w->arena, &chunk, &w->err);
    if (status != HR_OK) {
        assert_int_equal(status, HR_CORRUPT);
        return false;
    }
    (void)models_of(w, chunk.columns, chunk.rows);
    return true;
}

static void packets_come_back_or_are_refused(void **state) {
    (void)state;
    uint32_t counts[2] = {0};
    for (uint64_t seed = 1; seed <= 300; seed++) {
        world w;
        world_open(&w, seed);
        hr_error err;
        const hr_field field = {.name = "f", .type = random_type(&w, 3)};
        const hr_schema schema = {.fields = &field, .field_count = 1};
        const hr_vector vector = random_vector(&w, field.type, 1 + below(&w, 20), NULL);
        const hr_rows rows = hr_rows_all(vector.length);
        hr_builder *builder = NULL;
        assert_ok(hr_builder_open(w.memory, field.type, &builder, &err));
        assert_ok(hr_builder_append(builder, &vector, rows, &err));

        hr_buffer plain = hr_buffer_make(w.memory);
        hr_buffer parcel = plain;
        hr_buffer packets = plain;
        hr_chunk chunk = {hr_builder_vector(builder), 1, rows.count, rows};
        assert_ok(hr_packet_encode(&chunk, 7, seed, &plain, &parcel, &err));
        const hr_parcel_seal seal = {seed, parcel.size};
        hr_buffer_append(&parcel, &seal, sizeof seal);
        assert_ok(hr_parcel_open((hr_bytes){parcel.data, parcel.size}, seed, &packets, &err));
        assert_ok(hr_packet_decode((hr_packet *)packets.data, &schema, &w.arena, &chunk, &err));
        assert_holds(&w, chunk.columns, 0, models_of(&w, &vector, rows), rows.count);
        for (int i = 0; i < 30; i++) {
            counts[accepts_forgery(&w, &plain, &schema)]++;
        }
        hr_buffer_release(&plain);
        hr_buffer_release(&parcel);
        hr_buffer_release(&packets);
        hr_builder_close(builder);
        world_close(&w);
    }
    assert_true(counts[false] > 1000 && counts[true] > 1000);
}

// ---- States ----

static hr_status aggregate_rows(world *w, const hr_aggregate *step, const hr_vector *values,
                                hr_vector *out) {
    const hr_states states = {.aggregate = step, .heap = &w->arena};
    char *group = zeroed(w, step->function->state_bytes, 1);
    const hr_segment all = {group, 0, values->length};
    const hr_grouped_rows rows = {.segments = &all, .count = 1};
    for (int twice = 0; twice < 2; twice++) {
        HR_TRY(step->function->update(&states, values, &rows, &w->err));
    }
    return hr_aggregate_finish(&states, &group, 1, &w->arena, out, &w->err);
}

static void forge_states(world *w, const char *name, uint32_t argument_count, uint32_t row_count) {
    hr_error err;
    hr_expr_builder builder = {.arena = &w->arena, .err = &err};
    const hr_expr *arguments[] = {hr_expr_column(&builder, 0, "x", hr_type_of(HR_TYPE_INT64), -1),
                                  hr_expr_number(&builder, "0.5", -1)};
    hr_aggregate whole = {.name = name, .arguments = arguments, .argument_count = argument_count};
    hr_aggregate first;
    hr_aggregate last;
    assert_ok(hr_aggregate_bind(&builder, &whole));
    assert_true(hr_aggregate_state_travels(&whole));
    assert_ok(hr_aggregate_step(&whole, NULL, false, &w->arena, &first, &err));
    assert_ok(hr_aggregate_step(&whole, arguments[0], true, &w->arena, &last, &err));

    int64_t *numbers = zeroed(w, row_count, sizeof *numbers);
    for (uint32_t i = 0; i < row_count; i++) {
        numbers[i] = below(w, 1000000);
    }
    hr_vector vector = {.storage = HR_STORAGE_I64, .length = row_count, .data = numbers};
    assert_ok(aggregate_rows(w, &first, &vector, &vector));
    const hr_bytes genuine = *(const hr_bytes *)vector.data;
    hr_vector result;
    assert_ok(aggregate_rows(w, &last, &vector, &result));
    uint32_t refused_count = 0;
    for (int i = 0; i < 200; i++) {
        char *bytes = memcpy(zeroed(w, genuine.size, 1), genuine.data, genuine.size);
        overwrite_some(w, bytes, below(w, 2) ? genuine.size : HR_MIN(genuine.size, 24));
        const hr_bytes forged = {bytes, below(w, 4) ? genuine.size : below(w, genuine.size)};
        vector.data = &forged;
        const hr_status status = aggregate_rows(w, &last, &vector, &result);
        assert_true(status == HR_OK || status == HR_CORRUPT);
        refused_count += status == HR_CORRUPT;
    }
    assert_true(refused_count > 10);
}

static void forged_states_are_safe(void **state) {
    (void)state;
    world w;
    world_open(&w, 1);
    for (uint32_t row_count = 2; row_count <= HR_CHUNK_ROWS; row_count *= 32) {
        forge_states(&w, "approx_count_distinct", 1, row_count);
        forge_states(&w, "approx_quantile", 2, row_count);
    }
    world_close(&w);
}

// ---- Whole queries ----

typedef struct {
    char *data;
    size_t size;
} written;

static hr_status append(void *context, uint32_t part, const void *data, size_t size,
                        hr_error *err) {
    (void)err;
    written *to = (written *)context + part;
    to->data = realloc(to->data, to->size + size + 1);
    HR_ASSERT(to->data != NULL);
    memcpy(to->data + to->size, data, size);
    to->size += size;
    return HR_OK;
}

static hr_status append_whole(void *context, const void *data, size_t size, hr_error *err) {
    return append(context, 0, data, size, err);
}

typedef struct {
    hr_engine *engine;
    const char *tables[5];
    const char *sql;
    written parts[8][SHARES][SHARES]; // By stage, run and part.
} cluster;

static hr_status run_share(cluster *self, const hr_outline *outline, uint32_t stage, uint32_t share,
                           hr_error *err) {
    hr_parcel parcels[SHARES];
    hr_stage_run run = {.agreement = outline->agreement,
                        .stage = stage,
                        .paths = &outline->files[share].path,
                        .path_count = 1,
                        .parcels = parcels,
                        .part_count = outline->is_keyed[stage] ? SHARES : 1};
    for (uint32_t sender = 0; stage > 0 && sender < SHARES; sender++) {
        const written *part = &self->parts[stage - 1][sender][share];
        parcels[run.parcel_count] = (hr_parcel){part->data, part->size};
        run.parcel_count += part->data != NULL;
    }
    hr_query *query = NULL;
    HR_TRY(hr_query_open(self->engine, self->sql, &query, err));
    const hr_status status =
        hr_query_run_stage(query, self->tables, &run, append, self->parts[stage][share], err);
    hr_query_close(query);
    return status;
}

static hr_status run_all(cluster *self, const written *expected, hr_error *err) {
    hr_query *query = NULL;
    HR_TRY(hr_query_open(self->engine, self->sql, &query, err));
    hr_outline outline = {0};
    hr_status status = hr_query_outline(query, self->tables, &outline, err);
    for (uint32_t stage = 0; status == HR_OK && stage < outline.stage_count; stage++) {
        const uint32_t count = stage == 0 || outline.is_keyed[stage - 1] ? SHARES : 1;
        for (uint32_t share = 0; status == HR_OK && share < count; share++) {
            status = run_share(self, &outline, stage, share, err);
        }
    }
    if (status == HR_OK) {
        const written *result = self->parts[outline.stage_count - 1][0];
        assert_int_equal(result->size, expected->size);
        assert_memory_equal(result->data, expected->data, expected->size);
    }
    for (size_t i = 0; i < sizeof self->parts / sizeof(written); i++) {
        written *part = &self->parts[i / SHARES / SHARES][i / SHARES % SHARES][i % SHARES];
        free(part->data);
        *part = (written){0};
    }
    hr_query_close(query);
    return status;
}

// Closing the engine asserts that nothing leaked.
static void sweep(const char *folder, const char *lookup, const char *sql) {
    hr_error err;
    cluster self = {.tables = {"t", folder, "l", lookup, NULL}, .sql = sql};
    const char *const options[] = {"threads", "1", "memory", "64M", "io", "pread", NULL};
    assert_ok(hr_engine_open(options, &self.engine, &err));
    assert_ok(hr_engine_register(self.engine, "t", folder, &err));
    assert_ok(hr_engine_register(self.engine, "l", lookup, &err));
    hr_query *query = NULL;
    written expected = {0};
    assert_ok(hr_query_open(self.engine, sql, &query, &err));
    assert_ok(hr_query_write(query, HR_FORMAT_ARROW_STREAM, append_whole, &expected, &err));
    hr_query_close(query);

    hr_fault *fault = hr_memory_fault(self.engine->store.memory);
    int64_t nth = 0;
    do {
        hr_fault_arm(fault, ++nth, false);
        const hr_status status = run_all(&self, &expected, &err);
        if (status != HR_OK && (status != HR_NO_MEMORY || !fault->fired)) {
            fail_msg("at allocation %d: %s", (int)nth, err.message);
        }
    } while (fault->fired);
    assert_true(nth > 50);
    hr_fault_arm(fault, 0, false);
    hr_engine_close(self.engine);
    free(expected.data);
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    char folder[] = "/tmp/headrace-stages-XXXXXX";
    char paths[SHARES][sizeof folder + 16];
    assert_non_null(mkdtemp(folder));
    for (uint32_t i = 0; i < SHARES; i++) {
        (void)snprintf(paths[i], sizeof paths[i], "%s/%u.arrow", folder, i);
        write_events(fopen(paths[i], "w"), 60, 20000, i);
    }
    sweep(folder, paths[0],
          "SELECT play_ms % 2 AS odd, count(DISTINCT cdn), avg(bytes), max(lower(event)), "
          "approx_count_distinct(ts) FROM t GROUP BY odd ORDER BY odd");
    sweep(folder, paths[0],
          "SELECT play_ms % 2 AS odd, array_agg(bytes) FILTER (WHERE bytes > 9) FROM t "
          "WHERE bitrate_kbps > 9 GROUP BY odd ORDER BY odd");
    sweep(folder, paths[0],
          "SELECT bytes, EXISTS (SELECT 1 FROM l WHERE l.ts = t.ts AND l.bytes <= t.bytes) FROM t "
          "ORDER BY play_ms % 3, bytes LIMIT 9");
    for (uint32_t i = 0; i < SHARES; i++) {
        assert_int_equal(unlink(paths[i]), 0);
    }
    assert_int_equal(rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_come_back_or_are_refused),
        cmocka_unit_test(forged_states_are_safe),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
