// A few stretches of rows are read, spread evenly over the table, however large it is. All their
// values are counted, and one chunk's worth is kept. The result stays with the metadata of the
// table's first file, for as long as the same stretches would be chosen again.
#include "provider/sample.h"

#include <math.h>
#include <semaphore.h>
#include <string.h>

#include "catalog/samples.h"
#include "scan/scan.h"
#include "vector/builder.h"
#include "vector/hash.h"

#define STRETCH_COUNT 4
#define STRETCH_ROWS 32768
#define SEEN_BITS (8 * STRETCH_COUNT * STRETCH_ROWS)
#define KEPT_BYTES_MAX (512 * HR_KIB)

typedef struct {
    hr_file_rows stretches[STRETCH_COUNT];
    uint32_t count;
    uint64_t row_count;
} design;

static void add_stretch(design *d, uint32_t file, const hr_row_group *group, hr_row_range rows,
                        uint64_t spacing) {
    // A compressed group is cheapest to read from its start.
    if (group->rows <= spacing || group->is_guessed) {
        rows.first_row = 0;
    }
    rows.row_count = (uint32_t)HR_MIN(HR_MIN(group->rows - rows.first_row, spacing), STRETCH_ROWS);
    const hr_file_rows *last = &d->stretches[d->count - (d->count > 0)];
    if (d->count == 0 || last->file != file || last->rows.group != rows.group ||
        last->rows.first_row != rows.first_row) {
        d->stretches[d->count++] = (hr_file_rows){file, rows};
        d->row_count += rows.row_count;
    }
}

static design choose_stretches(const hr_table *table) {
    const uint64_t spacing = hr_divide_up(hr_table_rows(table), STRETCH_COUNT);
    design d = {0};
    uint64_t wanted = 0; // Counted from the first row of the file or group in hand.
    for (uint32_t f = 0; f < hr_table_file_count(table); f++) {
        const hr_file *file = hr_table_file(table, f);
        if (wanted >= file->rows) {
            wanted -= file->rows;
            continue;
        }
        for (uint32_t g = 0; g < file->group_count; wanted -= file->groups[g++].rows) {
            for (; wanted < file->groups[g].rows; wanted += spacing) {
                if (d.count == STRETCH_COUNT) {
                    return d;
                }
                add_stretch(&d, f, &file->groups[g], (hr_row_range){wanted, 0, g}, spacing);
            }
        }
    }
    return d;
}

static uint64_t fingerprint(const hr_table *table, const design *d, const hr_type *type) {
    uint64_t hash = hr_hash_word(hr_table_rows(table));
    const uint64_t traits[] = {type->kind, type->unit, (uint64_t)type->scale,
                               hr_type_storage(type)};
    for (size_t i = 0; i < HR_COUNT_OF(traits); i++) {
        hash = hr_hash_combine(hash, traits[i]);
    }
    for (uint32_t i = 0; i < d->count; i++) {
        const hr_file_rows *stretch = &d->stretches[i];
        hash = hr_hash_combine(hash, hr_table_file(table, stretch->file)->id);
        hash = hr_hash_combine(hr_hash_combine(hash, stretch->rows.group), stretch->rows.first_row);
    }
    return hash;
}

// ---- Counting ----

typedef struct {
    hr_builder *kept;
    uint8_t *seen;   // A bit for each hash, by which the distinct values are counted.
    uint64_t stride; // One row is kept out of so many.
    uint64_t row_count;
    uint64_t run_count; // Of equal values in a row.
    uint64_t last_hash;
} tally;

// The row is picked by a hash, since a fixed step would fall in with data that repeats in cycles.
static bool is_kept(const tally *t, uint64_t row) {
    return hr_hash_word(row / t->stride) % t->stride == row % t->stride;
}

static void count_values(tally *t, const hr_vector *values, hr_rows rows) {
    uint64_t hashes[HR_CHUNK_ROWS];
    hr_vector_hash(values, rows, hashes);
    for (uint32_t i = 0; i < rows.count; i++) {
        if (hr_vector_is_valid(values, hr_rows_at(rows, i))) {
            hr_bit_set(t->seen, hashes[i] % SEEN_BITS);
            t->run_count += hashes[i] != t->last_hash || t->run_count == 0;
            t->last_hash = hashes[i];
        }
    }
}

static hr_status count_chunk(tally *t, const hr_chunk *chunk, hr_error *err) {
    count_values(t, chunk->columns, chunk->rows);
    uint32_t picked[HR_CHUNK_ROWS];
    uint32_t picked_count = 0;
    for (uint32_t i = 0; i < chunk->rows.count; i++) {
        picked[picked_count] = hr_rows_at(chunk->rows, i);
        picked_count += is_kept(t, t->row_count++);
    }
    HR_TRY(hr_builder_append(t->kept, chunk->columns, (hr_rows){picked, picked_count}, err));
    return hr_builder_size_bytes(t->kept) <= KEPT_BYTES_MAX
               ? HR_OK
               : hr_fail(err, HR_UNSUPPORTED, "the values are too long to keep a sample of");
}

// How many of so many equally likely values turn up in so many draws.
static double expected_distinct(double value_count, double draws) {
    return -value_count * expm1(-draws / value_count);
}

// Each run counts as one draw, so that a sorted column is not taken for one with few values. The
// table has about `table_runs` of them.
static uint64_t extrapolate(const tally *t, double table_runs) {
    double set_bits = 0;
    for (size_t i = 0; i < SEEN_BITS / 8; i++) {
        set_bits += __builtin_popcount(t->seen[i]);
    }
    const double runs = (double)t->run_count;
    const double found = HR_MIN(-SEEN_BITS * log1p(-set_bits / SEEN_BITS), runs);
    if (found >= 0.995 * runs) { // The count itself is no more exact than this.
        return (uint64_t)HR_MAX(table_runs, 1);
    }
    double low = found;
    double high = 100 * runs;
    while (high - low > 0.001 * low) {
        const double middle = (low + high) / 2;
        *(expected_distinct(middle, runs) < found ? &low : &high) = middle;
    }
    return (uint64_t)ceil(expected_distinct(low, table_runs));
}

uint64_t hr_sample_count_computed(const hr_vector *values, uint32_t count, uint64_t table_rows,
                                  hr_arena *scratch) {
    hr_error ignored;
    tally t = {.seen = HR_NEW(scratch, uint8_t, SEEN_BITS / 8, &ignored)};
    if (t.seen == NULL) {
        return 0;
    }
    count_values(&t, values, hr_rows_all(count));
    // Long runs all show in the rows that were kept. Short ones are missed, like the rows between.
    const bool has_long_runs = t.run_count < count / 2;
    const uint64_t seen_rows = has_long_runs ? STRETCH_COUNT * STRETCH_ROWS : count;
    const double unseen = HR_MAX((double)table_rows / (double)seen_rows - 1, 0);
    // Each stretch starts a run, even where the table does not.
    const double runs = (double)t.run_count;
    return runs > 0 ? extrapolate(&t, runs + HR_MAX(runs - STRETCH_COUNT, 0.5) * unseen) : 1;
}

// ---- Reading ----

// The thread that plans waits while a worker drives the scan.
typedef struct {
    hr_task task;
    hr_scan *scan;
    hr_activity *activity;
    tally *tally;
    sem_t finished;
    hr_status status;
    hr_error *err;
} reading;

static hr_status read_morsel(reading *r, hr_scan_state *state) {
    uint64_t morsel = 0;
    HR_TRY(hr_activity_check(r->activity, r->err));
    HR_TRY(hr_scan_poll(r->scan, 0, &r->task, state, &morsel, r->err));
    for (const hr_chunk *chunk = NULL; *state == HR_SCAN_READY;) {
        HR_TRY(hr_scan_next_chunk(r->scan, 0, &chunk, r->err));
        if (chunk == NULL) {
            break;
        }
        HR_TRY(count_chunk(r->tally, chunk, r->err));
    }
    return HR_OK;
}

static hr_task_step step(hr_task *task) {
    reading *r = HR_CONTAINER_OF(task, reading, task);
    hr_scan_state state = HR_SCAN_DONE;
    r->status = read_morsel(r, &state);
    if (r->status == HR_OK && state != HR_SCAN_DONE) {
        return state == HR_SCAN_READY ? HR_TASK_YIELD : HR_TASK_PARK;
    }
    hr_scan_leave(r->scan, 0);
    return HR_TASK_DONE;
}

static void finish(hr_task *task) {
    (void)sem_post(&HR_CONTAINER_OF(task, reading, task)->finished);
}

static hr_status read_stretch(const hr_store *store, const hr_scan_request *request, tally *t,
                              hr_error *err) {
    reading r = {.task = {.run = step, .finished = finish},
                 .activity = request->activity,
                 .tally = t,
                 .err = err};
    HR_TRY(hr_scan_open(store, request, &r.scan, err));
    (void)sem_init(&r.finished, 0, 0);
    hr_task_start(store->workers, &r.task);
    while (sem_wait(&r.finished) != 0) {
    }
    (void)sem_destroy(&r.finished);
    hr_scan_close(r.scan);
    return r.status;
}

// Fills in a sample whose `values` are still empty. `arena` is for the work.
static hr_status take_sample(const hr_table *table, const hr_sampler *sampler, const design *d,
                             uint32_t column, hr_arena *arena, hr_kept_sample *out, hr_error *err) {
    tally t = {.stride = hr_divide_up(d->row_count, HR_CHUNK_ROWS),
               .seen = HR_NEW(arena, uint8_t, SEEN_BITS / 8, err)};
    const hr_type *type = hr_table_schema(table)->fields[column].type;
    HR_TRY(t.seen != NULL ? hr_builder_open_in(arena, type, &t.kept, err) : HR_NO_MEMORY);
    for (uint32_t i = 0; i < d->count; i++) {
        const hr_scan_request request = {.table = table,
                                         .only = &d->stretches[i],
                                         .columns = &column,
                                         .column_count = 1,
                                         .output_count = 1,
                                         .ordered = true,
                                         .lane_count = 1,
                                         .memory = arena->memory,
                                         .activity = sampler->activity};
        HR_TRY(read_stretch(sampler->store, &request, &t, err));
    }
    const hr_vector *kept = hr_builder_vector(t.kept);
    const double scale = HR_MAX((double)hr_table_rows(table) / (double)t.row_count, 1);
    out->distinct_count = t.run_count > 0 ? extrapolate(&t, (double)t.run_count * scale) : 1;
    return hr_vector_copy(kept, hr_rows_all(kept->length), &out->values->arena,
                          &out->values->values, err);
}

hr_status hr_table_sample(const hr_table *table, const hr_sampler *sampler, uint32_t column,
                          hr_column_sample *out, hr_error *err) {
    const hr_field *field = &hr_table_schema(table)->fields[column];
    // In a bucket, planning would wait for a download of each stretch of each column in turn.
    if (hr_table_rows(table) == 0 || hr_table_remote(table, 0) != NULL ||
        hr_type_is_nested(field->type)) {
        return HR_OK;
    }
    HR_TRY(hr_table_check_column(table, column, err));
    const design d = choose_stretches(table);
    const hr_file *keeper = hr_table_file(table, d.stretches[0].file);
    hr_kept_sample sample = {.column = hr_hash_bytes(hr_bytes_of(field->name)),
                             .version = fingerprint(table, &d, hr_type_value(field->type))};
    if (!hr_samples_find(keeper, &sample)) {
        sample.values = hr_dictionary_create(sampler->store->memory, err);
        if (sample.values == NULL) {
            return HR_NO_MEMORY;
        }
        hr_arena arena = hr_arena_make(sampler->arena->memory);
        const hr_status status = take_sample(table, sampler, &d, column, &arena, &sample, err);
        hr_arena_release(&arena);
        // A column that can have no sample keeps an empty one, so that it is not read each time.
        if (status == HR_OK || status == HR_UNSUPPORTED) {
            hr_samples_keep(keeper, &sample);
        } else {
            hr_dictionary_release(sample.values);
            return status;
        }
    }
    const hr_status status = hr_dictionary_hold(sample.values, sampler->arena, err);
    *out = (hr_column_sample){.values = sample.values->values,
                              .distinct_count = sample.distinct_count,
                              .is_spread = d.row_count >= hr_table_rows(table) / 4 * 3};
    hr_dictionary_release(sample.values);
    return status;
}
