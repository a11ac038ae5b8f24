#include "ingest/commit/intake.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "ingest/commit/folder_columns.h"
#include "ingest/commit/recognise.h"
#include "ingest/commit/repeats.h"
#include "ingest/commit/run.h"
#include "ingest/write/days.h"
#include "io/posix.h"
#include "ledger/log.h"
#include "remote/s3.h"
#include "table/member.h"

// Files of text that follow one another are one commit, so that their types are inferred together
// and their rows share files. These bound what a crash undoes.
#define GROUP_INPUTS_MAX 128
#define GROUP_BYTES_MAX (4 * HR_GIB)

hr_status hr_intake_open(hr_intake *intake, const hr_intake_options *options, hr_error *err) {
    intake->options = options;
    intake->activity = options->activity != NULL ? options->activity : &intake->own_activity;
    intake->rejects.descriptor = -1;
    intake->store = *options->store;
    intake->store.workers = NULL;
    intake->store.keep_slices = false; // What a writer reads is seldom read again.
    HR_TRY(hr_workers_open_group(options->store->workers, &intake->store.workers, err));
    HR_TRY(hr_memory_open_account(options->store->memory, SIZE_MAX, &intake->memory, err));
    const hr_destination base = {.name = options->destination,
                                 .store = &intake->store,
                                 .memory = intake->memory,
                                 .activity = intake->activity,
                                 .uploaded_bytes = &intake->counts.uploaded_bytes};
    if (hr_s3_is_url(base.name)) {
        HR_TRY(hr_bucket_open(&base, &intake->destination, err));
    } else if (strstr(base.name, "://") != NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "%s: a table is a folder, or s3://BUCKET/PREFIX",
                       base.name);
    } else {
        HR_TRY(hr_folder_open(&base, &intake->destination, err));
    }
    intake->ledger = hr_ledger_make(intake->destination);
    intake->shape = hr_shape_make(intake->destination);
    intake->spent = hr_buffer_make(intake->memory);
    return HR_OK;
}

void hr_intake_close(hr_intake *intake) {
    if (intake->destination != NULL) {
        hr_close(&intake->rejects.descriptor);
        hr_shape_release(&intake->shape);
        hr_ledger_release(&intake->ledger);
        intake->destination->methods->close(intake->destination);
    }
    hr_memory_close(intake->memory);
    hr_workers_close(intake->store.workers);
}

hr_status hr_intake_check(void *intake, hr_error *err) {
    return hr_activity_check(((hr_intake *)intake)->activity, err);
}

void hr_intake_note(const hr_intake *intake, const char *format, ...) {
    char message[PATH_MAX + 256];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    intake->options->note(intake->options->context, message);
}

void hr_intake_share_memory(hr_intake *intake, bool shares) {
    const size_t budget_bytes = hr_memory_limit(intake->store.memory);
    hr_memory_set_share(intake->memory, shares ? budget_bytes / 3 : budget_bytes);
}

// ---- Settings ----

// A file that was listed may be retired and deleted before it is read. The ledger is left as it
// was, since a run must know that the inputs were recognised before those commits.
static hr_status refresh_shape(hr_intake *intake, hr_arena *arena, hr_error *err) {
    const hr_location place = hr_destination_place(intake->destination);
    const uint64_t number = intake->ledger.next_number - 1;
    for (uint64_t last = number;;) {
        const hr_status status = hr_shape_refresh(&intake->shape, number, err);
        hr_commit_log log;
        hr_error ignored;
        if (status != HR_IO || hr_commit_log_read(&place, arena, &log, &ignored) != HR_OK ||
            log.last <= last) {
            return status;
        }
        last = log.last;
    }
}

hr_status hr_intake_refresh_rules(hr_intake *intake, hr_error *err) {
    const hr_shape *shape = &intake->shape;
    hr_arena arena = hr_arena_make(intake->memory);
    intake->rules = (hr_table_settings){0};
    const hr_status status = refresh_shape(intake, &arena, err);
    hr_arena_release(&arena);
    HR_TRY(status);
    hr_table_settings table =
        shape->remembered != NULL ? *shape->remembered : (hr_table_settings){0};
    table.schema = shape->schema;
    table.has_days = shape->has_days;
    intake->rules = hr_rules_apply(&intake->options->rules, table);
    return intake->rules.retain_days == 0 || intake->rules.has_days
               ? HR_OK
               : hr_fail(err, HR_INVALID_ARGUMENT,
                         "--retain drops days, so it needs a table with day= folders, from --time");
}

static hr_status check_time(const hr_intake *intake, const hr_table_settings *rules,
                            hr_error *err) {
    if (!rules->has_days) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "--time: the files of %s are not in day= folders; to make those, write a "
                       "query's result to another table",
                       intake->destination->name);
    }
    if (strcmp(rules->time, HR_DAY_KEY) == 0) {
        return HR_OK;
    }
    hr_member member;
    HR_TRY(hr_member_find(&rules->schema, rules->time, "--time", &member, err));
    return hr_days_can_find(member.field->type)
               ? HR_OK
               : hr_fail(err, HR_INVALID_ARGUMENT,
                         "--time: \"%s\" is of type %s in %s, not a timestamp or a date",
                         rules->time, hr_type_name(member.field->type).text,
                         intake->destination->name);
}

hr_status hr_intake_check_rules(const hr_intake *intake, const hr_schema *added, hr_arena *arena,
                                hr_error *err) {
    const hr_given_rules *given = &intake->options->rules;
    hr_table_settings rules = intake->rules;
    if (rules.schema.field_count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_schema_widen(&intake->rules.schema, added, arena, &rules.schema, err));
    HR_TRY(given->time != NULL ? check_time(intake, &rules, err) : HR_OK);
    hr_write_sort_key *keys;
    HR_TRY(hr_rules_find_order(&rules, given->sort != NULL, &rules.schema, arena, &keys,
                               &(uint32_t){0}, err));
    return rules.unique != NULL ? hr_repeats_check_key(&rules, arena, err) : HR_OK;
}

hr_status hr_intake_remember(hr_intake *intake, const hr_table_settings *settings, hr_arena *arena,
                             hr_record *record, hr_error *err) {
    const hr_table_settings *old = intake->shape.remembered;
    record->mark_count = 0;
    if (hr_table_settings_equal(settings, old != NULL ? old : &(hr_table_settings){0})) {
        return HR_OK;
    }
    if (settings->unique != NULL) {
        HR_TRY(hr_mark_one(intake->destination, HR_LEDGER_VERSIONS,
                           (hr_file_name){HR_UNIQUE_FEATURE}, err));
    }
    return hr_table_settings_encode(settings, intake->ledger.next_number, arena, &record->marks,
                                    &record->mark_count, err);
}

// ---- Groups ----

#define SECOND_LOOKS_MAX 8 // So that a refusal stands, however busy the table is.

typedef struct {
    hr_input inputs[GROUP_INPUTS_MAX];
    uint32_t count;
    uint32_t first;                    // The place of its first path in the command.
    hr_input *taken[GROUP_INPUTS_MAX]; // Those that are not skipped.
    uint32_t taken_count;
    uint64_t taken_bytes;
    uint32_t second_look_count;
} group;

static uint32_t group_inputs_max(void) {
    struct rlimit limit;
    const uint64_t spare = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 8 : 0;
    return (uint32_t)HR_MAX(1, HR_MIN(spare, GROUP_INPUTS_MAX));
}

static bool takes_company(const hr_input *input) {
    return input->is_file && input->is_text && input->outcome == HR_INTAKE_TAKEN;
}

// A copy of a member, or what may be another form of one, waits until the ledger knows that member.
static hr_status can_join(hr_intake *intake, group *g, hr_input *input, bool *out, hr_error *err) {
    *out = true;
    if (input->outcome == HR_INTAKE_SKIPPED || g->taken_count == 0) {
        return HR_OK;
    }
    *out = takes_company(input) && g->taken_bytes + input->print.size_bytes <= GROUP_BYTES_MAX;
    for (uint32_t i = 0; i < g->taken_count && *out && !intake->options->again; i++) {
        bool is_repeat;
        HR_TRY(hr_input_may_repeat(intake, input, g->taken[i], &is_repeat, err));
        *out = !is_repeat;
    }
    return HR_OK;
}

static bool is_file(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

// Takes at least one path. A pipe cannot be opened twice, so it is alone in its group.
static hr_status gather(hr_intake *intake, const hr_input_path *paths, size_t count, group *g,
                        hr_error *err) {
    count = HR_MIN(count, group_inputs_max());
    while (g->count < count && (g->count == 0 || is_file(paths[g->count].path))) {
        const size_t spent_size = intake->spent.size;
        hr_input *input = &g->inputs[g->count];
        bool joins;
        const hr_input_path *path = &paths[g->count++];
        HR_TRY(hr_input_open(intake, path->path, input, err));
        input->listed = g->first + g->count - 1;
        input->folders = hr_folder_columns_hash(path);
        HR_TRY(hr_input_recognise(intake, input, err));
        HR_TRY(can_join(intake, g, input, &joins, err));
        if (!joins) {
            intake->spent.size = spent_size;
            hr_input_close(&g->inputs[--g->count]);
            break;
        }
        const bool is_skipped = input->outcome == HR_INTAKE_SKIPPED;
        if (!is_skipped) {
            g->taken[g->taken_count++] = input;
            g->taken_bytes += input->print.size_bytes;
        }
        if (!input->is_file || (!is_skipped && !takes_company(input))) {
            break;
        }
    }
    return HR_OK;
}

// For an input that is not a file, and has been recognised. Only a copy can be tried again.
static hr_status add_once(hr_intake *intake, hr_input *input, bool shares_memory, hr_error *err) {
    bool is_committed = false;
    if (input->outcome == HR_INTAKE_SKIPPED) { // A pipe's writer would otherwise fail.
        HR_TRY(hr_input_drain(intake, input, err));
    }
    while (!is_committed && input->outcome != HR_INTAKE_SKIPPED && !input->is_spent) {
        HR_TRY(hr_run_inputs(intake, &input, 1, shares_memory, &is_committed, err));
        input->is_spent = input->is_pipe || input->descriptor < 0;
        HR_TRY(is_committed ? HR_OK : hr_input_recognise(intake, input, err));
    }
    if (!is_committed && input->outcome != HR_INTAKE_SKIPPED) {
        return hr_fail(err, HR_IO,
                       "%s was not added: another ingest into %s took this one for dead, and "
                       "cleared its uploads",
                       input->name, intake->options->destination);
    }
    intake->unnamed_count++;
    hr_input_report(intake, input);
    return HR_OK;
}

// The ledger's shards are read at different times. So a file that another run is committing just
// now may be found by its lines but not yet by its bytes, and be refused as an edited form of
// itself.
static bool was_refused_too_soon(hr_intake *intake, group *g, hr_status status) {
    const uint64_t next_number = intake->ledger.next_number;
    hr_error ignored;
    return status == HR_UNSUPPORTED && g->inputs[0].is_file &&
           g->second_look_count++ < SECOND_LOOKS_MAX &&
           hr_ledger_refresh(&intake->ledger, &ignored) == HR_OK &&
           intake->ledger.next_number != next_number;
}

// Sets *done_count to how many of the paths are dealt with, which is none if they must be retried.
static hr_status add_group(hr_intake *intake, const hr_input_path *paths, size_t count, group *g,
                           size_t *done_count, hr_error *err) {
    const size_t spent_size = intake->spent.size;
    const hr_status status = gather(intake, paths, count, g, err);
    if (was_refused_too_soon(intake, g, status)) {
        intake->spent.size = spent_size;
        *done_count = 0;
        return HR_OK;
    }
    HR_TRY(status);
    g->second_look_count = 0;
    *done_count = g->count;
    if (!g->inputs[0].is_file) {
        return add_once(intake, &g->inputs[0], !g->inputs[0].is_text, err);
    }
    bool is_done = true;
    if (g->taken_count > 0) {
        HR_TRY(
            hr_run_inputs(intake, g->taken, g->taken_count, !g->taken[0]->is_text, &is_done, err));
    }
    if (!is_done) {
        intake->spent.size = spent_size;
        *done_count = 0;
    }
    for (size_t i = 0; i < *done_count; i++) {
        hr_input_report(intake, &g->inputs[i]);
    }
    return HR_OK;
}

static hr_status add_groups(hr_intake *intake, const hr_input_path *paths, size_t count,
                            hr_error *err) {
    group *g = hr_alloc_zeroed(intake->memory, sizeof *g, err);
    hr_status status = g != NULL ? HR_OK : HR_NO_MEMORY;
    for (size_t at = 0, done_count = 0; at < count && status == HR_OK; at += done_count) {
        g->first = (uint32_t)at;
        status = add_group(intake, paths + at, count - at, g, &done_count, err);
        while (g->count > 0) {
            hr_input_close(&g->inputs[--g->count]);
        }
        g->taken_count = 0;
        g->taken_bytes = 0;
    }
    hr_free(intake->memory, g, sizeof *g);
    return status;
}

// ---- Commands ----

// The names and the run id tell a command that is run again.
static hr_status start(hr_intake *intake, const char *const *names, size_t count, hr_error *err) {
    const char *run_id = intake->options->run_id;
    HR_TRY(hr_activity_check(intake->activity, err));
    if (intake->options->again) {
        uint64_t subject = run_id != NULL ? XXH3_64bits(run_id, strlen(run_id)) : 0;
        for (size_t i = 0; i < count; i++) {
            subject = XXH3_64bits_withSeed(names[i], strlen(names[i]), subject);
        }
        HR_TRY(hr_ledger_open_batch(&intake->ledger, subject, err));
    }
    return hr_ledger_refresh(&intake->ledger, err);
}

static hr_status end(hr_intake *intake, hr_status status, hr_error *err) {
    if (intake->ledger.voided.text[0] != '\0') {
        hr_intake_note(intake,
                       "gave up the ingest that was interrupted at %s, since its uploads or files "
                       "are gone; none of its rows were added, so run it again if this was another",
                       hr_run_time(&intake->ledger.voided).text);
        intake->ledger.voided = (hr_run){0};
    }
    hr_buffer_release(&intake->spent);
    const hr_status closing = hr_ledger_close_batch(&intake->ledger, status == HR_OK, err);
    return status != HR_OK ? status : closing;
}

static hr_status add_paths(hr_intake *intake, const char *const *paths, size_t count,
                           hr_arena *arena, hr_buffer *found, hr_error *err) {
    const hr_intake_options *options = intake->options;
    if (options->rejects_path != NULL) {
        hr_close(&intake->rejects.descriptor);
        HR_TRY(hr_rejects_open(options->rejects_path, options->destination, &intake->rejects, err));
    }
    HR_TRY(hr_paths_expand(intake, paths, count, arena, found, err));
    const hr_input_path *inputs = (const hr_input_path *)found->data;
    const size_t input_count = found->size / sizeof *inputs;
    HR_TRY(hr_folder_columns_parse(inputs, input_count, arena, &intake->partitions, err));
    HR_TRY(start(intake, paths, count, err));
    return add_groups(intake, inputs, input_count, err);
}

hr_status hr_intake_add_paths(hr_intake *intake, const char *const *paths, size_t count,
                              hr_error *err) {
    hr_arena arena = hr_arena_make(intake->memory);
    hr_buffer found = hr_buffer_make(intake->memory);
    const hr_status status = add_paths(intake, paths, count, &arena, &found, err);
    intake->partitions = (hr_partitions){0};
    hr_buffer_release(&found);
    hr_arena_release(&arena);
    return end(intake, status, err);
}

static hr_status add_feed(hr_intake *intake, const char *name, bool shares_memory, hr_error *err) {
    HR_TRY(start(intake, &name, 1, err));
    hr_input input = hr_input_of_feed(intake, name);
    HR_TRY(hr_input_recognise(intake, &input, err));
    return add_once(intake, &input, shares_memory, err);
}

hr_status hr_intake_add_feed(hr_intake *intake, const char *name, bool shares_memory,
                             hr_error *err) {
    return end(intake, add_feed(intake, name, shares_memory, err), err);
}
