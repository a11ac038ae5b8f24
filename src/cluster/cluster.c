// Outlining a query, and running one of its stages.
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "cluster/cluster.h"

#include "api/front_end.h"
#include "api/query.h"
#include "api/reviser.h"
#include "exec/exchange/parcel.h"
#include "io/walk.h"
#include "sql/distribute/stages.h"
#include "vector/hash.h"

// ---- The fingerprint ----

static void describe_fields(const hr_field *fields, uint32_t count, hr_buffer *out) {
    for (uint32_t i = 0; i < count; i++) {
        hr_buffer_printf(out, "%s %s;", fields[i].name, hr_type_name(fields[i].type).text);
    }
}

// Leaves out what differs between hosts that see the same file, such as its device.
static uint64_t hash_files(const hr_table *table) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const hr_file *file = hr_table_file(table, i);
        const uint64_t facts[] = {hash, file->size_bytes, file->rows,
                                  (uint64_t)hr_io_file_identity(file->io)->modified_ns};
        hash =
            XXH3_64bits_withSeed(file->path, strlen(file->path), XXH3_64bits(facts, sizeof facts));
    }
    return hash;
}

// Adds what EXPLAIN does not show.
static void describe(const hr_plan *plan, hr_buffer *out) {
    describe_fields(plan->schema.fields, plan->schema.field_count, out);
    if (plan->kind == HR_PLAN_SCAN && hr_provider_files(plan->scan.table) != NULL) {
        const uint64_t hash = hash_files(hr_provider_files(plan->scan.table));
        hr_buffer_append(out, &hash, sizeof hash);
    }
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        describe(hr_plan_input_at(plan, i), out);
    }
}

static hr_status take_fingerprint(const hr_stages *stages, hr_memory *memory, uint64_t *out,
                                  hr_error *err) {
    hr_buffer text = hr_buffer_make(memory);
    hr_buffer_append_text(&text, hr_version());
    hr_sql_explain(stages->list.items[stages->list.count - 1].plan, NULL, &text);
    for (uint32_t i = 0; i < stages->list.count; i++) {
        describe(stages->list.items[i].plan, &text);
    }
    const hr_status status = hr_buffer_check(&text, err);
    *out = status == HR_OK ? XXH3_64bits(text.data, text.size) : 0;
    hr_buffer_release(&text);
    return status;
}

// EXPLAIN is one stage, which prints those of its statement.
static hr_status cut(hr_statement *statement, bool as_one, hr_arena *arena, hr_stages *out,
                     uint64_t *fingerprint, hr_error *err) {
    if (statement->mode == HR_EXPLAIN_ANALYZE) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "EXPLAIN ANALYZE cannot run on a cluster; EXPLAIN shows the stages");
    }
    if (statement->is_volatile) { // Each worker computes a join's smaller side for itself.
        return hr_fail(err, HR_UNSUPPORTED,
                       "random() or uuid() cannot run on a cluster; sample with hash(key) instead");
    }
    HR_TRY(hr_stages_cut(statement, as_one, arena, out, err));
    HR_TRY(take_fingerprint(out, arena->memory, fingerprint, err));
    if (statement->mode == HR_EXPLAIN) {
        out->list.items[0] = (hr_stage){.plan = statement->plan};
        out->list.count = 1;
        out->table = NULL;
    }
    return HR_OK;
}

// ---- The outline ----

typedef struct {
    hr_reviser reviser;
    hr_outline *outline;
} outliner;

static hr_status list_files(const hr_table *table, hr_arena *arena, hr_outline *out,
                            hr_error *err) {
    hr_divided_file *files = HR_NEW(arena, hr_divided_file, hr_table_file_count(table), err);
    if (files == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const hr_file *part = hr_table_file(table, i);
        if (count == 0 || strcmp(files[count - 1].path, part->path) != 0) {
            files[count++] = (hr_divided_file){.path = part->path, .size_bytes = part->size_bytes};
        }
        files[count - 1].rows += part->rows;
    }
    out->files = files;
    out->file_count = count;
    return HR_OK;
}

static hr_status outline(hr_reviser *reviser, hr_runner *runner, hr_statement *statement,
                         hr_arena *arena, hr_error *err) {
    (void)runner;
    hr_outline *out = HR_CONTAINER_OF(reviser, outliner, reviser)->outline;
    *out = (hr_outline){.agreement.now_us = reviser->now_us};
    hr_stages stages;
    HR_TRY(cut(statement, false, arena, &stages, &out->agreement.fingerprint, err));
    bool *is_keyed = HR_NEW(arena, bool, stages.list.count, err);
    if (is_keyed == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i + 1 < stages.list.count; i++) {
        is_keyed[i] = stages.list.items[i].send->send.key_count > 0;
    }
    out->stage_count = stages.list.count;
    out->is_keyed = is_keyed;
    return stages.table != NULL ? list_files(stages.table, arena, out, err) : HR_OK;
}

hr_status hr_query_outline(hr_query *query, const char *const *tables, hr_outline *out,
                           hr_error *err) {
    outliner self = {{.now_us = hr_sql_now_us(), .tables = tables, .revise = outline}, out};
    const hr_schema *schema = NULL;
    hr_query_enter(query);
    const hr_status status = hr_query_start_revised(query, &self.reviser, &schema, err);
    hr_query_stop(query);
    hr_query_leave(query);
    return status;
}

// ---- Running a stage ----

typedef struct {
    hr_reviser reviser;
    const hr_stage_run *run;
    hr_part_function *write;
    void *context;
    const hr_plan *send; // NULL in the last stage.
    uint64_t *part_bytes;
} stage_runner;

static hr_status choose_files(const hr_stages *stages, const hr_stage_run *run, hr_arena *arena,
                              hr_error *err) {
    const hr_table *table = stages->table;
    const char **paths = HR_NEW(arena, const char *, run->path_count, err);
    bool *is_found = HR_NEW(arena, bool, run->path_count, err);
    bool *chosen = HR_NEW(arena, bool, hr_table_file_count(table), err);
    if (paths == NULL || is_found == NULL || chosen == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < run->path_count; i++) {
        paths[i] = run->paths[i];
    }
    qsort(paths, run->path_count, sizeof *paths, hr_compare_paths);
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const char **found = bsearch(&hr_table_file(table, i)->path, paths, run->path_count,
                                     sizeof *paths, hr_compare_paths);
        chosen[i] = found != NULL;
        if (found != NULL) {
            is_found[found - paths] = true;
        }
    }
    for (size_t i = 0; i < run->path_count; i++) {
        if (!is_found[i]) {
            return hr_fail(err, HR_IO, "%s is no longer a file of the table", paths[i]);
        }
    }
    return hr_files_provider_choose(table, chosen, arena, &stages->scan->scan.table, err);
}

static hr_status take_parcels(hr_plan *receive, const hr_stage_run *run, hr_arena *arena,
                              hr_error *err) {
    hr_bytes *parcels = HR_NEW(arena, hr_bytes, run->parcel_count, err);
    if (parcels == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < run->parcel_count; i++) {
        parcels[i] = (hr_bytes){run->parcels[i].data, run->parcels[i].size};
    }
    receive->receive.parcels = parcels;
    receive->receive.parcel_count = run->parcel_count;
    return HR_OK;
}

// A result's ordered dictionary takes its order from the first that a scan meets (type.h). The last
// stage does not scan the divided table, so it first reads one row of such columns.
static hr_status learn_categories(const hr_stages *stages, hr_runner *runner, hr_arena *arena,
                                  hr_error *err) {
    const hr_plan *whole = stages->scan;
    hr_plan *plans = HR_NEW(arena, hr_plan, 2, err);
    uint32_t *columns = HR_NEW(arena, uint32_t, whole->schema.field_count, err);
    hr_field *fields = HR_NEW(arena, hr_field, whole->schema.field_count, err);
    if (plans == NULL || columns == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < whole->schema.field_count; i++) {
        if (whole->schema.fields[i].type->categories != NULL) {
            columns[count] = whole->scan.columns[i];
            fields[count++] = whole->schema.fields[i];
        }
    }
    if (count == 0) {
        return HR_OK;
    }
    const hr_schema schema = {.fields = fields, .field_count = count};
    plans[0] = (hr_plan){.kind = HR_PLAN_SCAN,
                         .schema = schema,
                         .scan = {.table = whole->scan.table,
                                  .name = whole->scan.name,
                                  .columns = columns,
                                  .column_count = count}};
    plans[1] = (hr_plan){
        .kind = HR_PLAN_LIMIT, .id = 1, .schema = schema, .input = plans, .limit = {0, 1}};
    hr_plan_profile unused[2] = {0};
    hr_runner_start(runner, &plans[1]);
    return hr_runner_profile(runner, unused, err);
}

static hr_status check_run(const hr_stages *stages, uint64_t fingerprint, const hr_stage_run *run,
                           uint32_t number, hr_error *err) {
    if (run->stage != HR_WHOLE_QUERY && fingerprint != run->agreement.fingerprint) {
        return hr_fail(err, HR_IO,
                       "two workers disagree about the query: its files changed while it ran, or "
                       "their hosts have different files or releases of headrace (here %s)",
                       hr_version());
    }
    if (number >= stages->list.count) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "the query has no stage %u", number);
    }
    const hr_plan *send = stages->list.items[number].send;
    const uint32_t part_count_max = send != NULL && send->send.key_count > 0 ? HR_PARTS_MAX : 1;
    if (run->part_count == 0 || run->part_count > part_count_max) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "stage %u writes 1 to %u parts, not %u", number,
                       part_count_max, run->part_count);
    }
    return HR_OK;
}

static hr_status choose_stage(hr_reviser *reviser, hr_runner *runner, hr_statement *statement,
                              hr_arena *arena, hr_error *err) {
    stage_runner *self = HR_CONTAINER_OF(reviser, stage_runner, reviser);
    const hr_stage_run *run = self->run;
    const uint32_t number = run->stage == HR_WHOLE_QUERY ? 0 : run->stage;
    hr_stages stages;
    uint64_t fingerprint = 0;
    HR_TRY(cut(statement, run->stage == HR_WHOLE_QUERY, arena, &stages, &fingerprint, err));
    HR_TRY(check_run(&stages, fingerprint, run, number, err));
    for (uint32_t i = 0; i + 1 < stages.list.count; i++) {
        stages.list.items[i].send->send.stamp = hr_hash_combine(fingerprint, i);
    }
    const hr_stage *stage = &stages.list.items[number];
    statement->plan = stage->plan;
    if (stage->receive != NULL) {
        HR_TRY(take_parcels(stage->receive, run, arena, err));
    } else if (stages.table != NULL) {
        HR_TRY(choose_files(&stages, run, arena, err));
    }
    self->send = stage->send;
    if (stage->send == NULL) {
        return stage->receive != NULL ? learn_categories(&stages, runner, arena, err) : HR_OK;
    }
    stage->send->send.part_count = run->part_count;
    self->part_bytes = HR_NEW(arena, uint64_t, run->part_count, err);
    return self->part_bytes != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status write_parcels(hr_query *query, const stage_runner *self, hr_error *err) {
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_query_next(query, &chunk, err));
        if (chunk == NULL) {
            break;
        }
        const uint32_t *parts = chunk->columns[0].data;
        const hr_bytes *packets = chunk->columns[1].data;
        for (uint32_t i = 0; i < chunk->length; i++) {
            self->part_bytes[parts[i]] += packets[i].size;
            HR_TRY(self->write(self->context, parts[i], packets[i].data, packets[i].size, err));
        }
    }
    for (uint32_t part = 0; part < self->run->part_count; part++) {
        const hr_parcel_seal seal = {self->send->send.stamp, self->part_bytes[part]};
        HR_TRY(self->write(self->context, part, &seal, sizeof seal, err));
    }
    return HR_OK;
}

static hr_status write_result(void *context, const void *data, size_t size, hr_error *err) {
    const stage_runner *self = context;
    return self->write(self->context, 0, data, size, err);
}

hr_status hr_query_run_stage(hr_query *query, const char *const *tables, const hr_stage_run *run,
                             hr_part_function *write, void *context, hr_error *err) {
    stage_runner self = {
        .reviser = {.now_us = run->agreement.now_us, .tables = tables, .revise = choose_stage},
        .run = run,
        .write = write,
        .context = context};
    hr_output_options result = {
        .format = HR_OUTPUT_ARROW_STREAM, .write = write_result, .context = &self};
    hr_query_enter(query);
    hr_status status = hr_query_start_revised(query, &self.reviser, &result.schema, err);
    if (status == HR_OK) {
        status = self.send != NULL ? write_parcels(query, &self, err)
                                   : hr_query_output(query, &result, err);
        hr_query_stop(query);
    }
    hr_query_leave(query);
    return status;
}
