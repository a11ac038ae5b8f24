#include "ingest/upkeep/compact.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "ingest/commit/repeats.h"
#include "ingest/upkeep/rewrite.h"
#include "ingest/write/days.h"
#include "text/calendar.h"

// A file of this size gains nothing from company.
#define AMPLE_BYTES (256 * HR_MIB)
// A file is merged with smaller ones only if they add a quarter to it, so a row is rewritten a
// logarithmic number of times however often this runs. Below some size, that is not worth a file.
#define GROWTH_SHARE 4
#define TINY_BYTES (8 * HR_MIB)
// Each further pass follows a wider schema, so only other writers can keep them coming.
#define PASSES_MAX 16

typedef struct {
    hr_intake *intake;
    bool is_thorough;
    hr_compaction_counts *counts;
    bool tidies;      // In this pass every file is rewritten, for the sake of order or key.
    bool guesses;     // The next folder chooses the table's dictionaries anew.
    bool has_guessed; // That is done once, so that the passes end.
    bool has_widened; // Folders that are done no longer have the table's schema.
} compaction;

// ---- Choosing files ----

typedef struct {
    uint64_t size_bytes;
    uint32_t listed;
} candidate;

static int by_size(const void *left, const void *right) {
    const uint64_t a = ((const candidate *)left)->size_bytes;
    const uint64_t b = ((const candidate *)right)->size_bytes;
    return (a > b) - (a < b);
}

static bool must_rewrite(const compaction *c, const hr_file *file) {
    return c->tidies || (c->is_thorough &&
                         (file->next_part != NULL || !hr_run_of_file(file->path, &(hr_run){0}) ||
                          !hr_schemas_alike(file->schema, &c->intake->rules.schema)));
}

// Clears `kept` for those of the folder's files, which are open, that gain from being rewritten.
// *bytes is their size.
static hr_status choose(const compaction *c, const hr_file_set *files, hr_folder_span folder,
                        hr_arena *arena, bool *kept, uint64_t *bytes, hr_error *err) {
    candidate *small = HR_NEW(arena, candidate, folder.end - folder.first, err);
    if (small == NULL) {
        return HR_NO_MEMORY;
    }
    const uint64_t given_max = c->intake->options->file_bytes_max;
    const uint64_t small_bytes = given_max != 0 ? HR_MIN(given_max / 2, AMPLE_BYTES) : AMPLE_BYTES;
    uint32_t small_count = 0;
    *bytes = 0;
    for (uint32_t i = folder.first; i < folder.end; i++) {
        const hr_file *file = hr_table_listed_file(files->table, i);
        kept[i] = !must_rewrite(c, file);
        *bytes += kept[i] ? 0 : file->size_bytes;
        if (kept[i] && file->size_bytes < small_bytes) {
            small[small_count++] = (candidate){file->size_bytes, i};
        }
    }
    qsort(small, small_count, sizeof *small, by_size);
    uint32_t merged_count = 0;
    uint64_t sum = *bytes;
    for (uint32_t i = 0; i < small_count; sum += small[i++].size_bytes) {
        const bool gains = sum > 0 && small[i].size_bytes <= HR_MAX(TINY_BYTES, GROWTH_SHARE * sum);
        merged_count = gains ? i + 1 : merged_count;
    }
    for (uint32_t i = 0; i < merged_count; i++) {
        kept[small[i].listed] = false;
        *bytes += small[i].size_bytes;
    }
    return HR_OK;
}

// Names of days sort as the days do. That of the null day comes after them all.
static bool has_expired(const hr_table_settings *rules, const char *folder) {
    const int64_t first_day = time(NULL) / HR_SECONDS_PER_DAY - rules->retain_days;
    const hr_folder_name first = hr_day_folder((int32_t)HR_MAX(first_day, HR_FIRST_DAY));
    return rules->retain_days != 0 && strlen(folder) == strlen(first.text) &&
           strcmp(folder, first.text) < 0;
}

// ---- One folder ----

static hr_status merge(compaction *c, hr_rewrite *rewrite, const hr_file_set *files,
                       const char *folder, const bool *kept, hr_arena *arena, hr_error *err) {
    hr_intake *intake = c->intake;
    hr_provider *rows;
    hr_repeats repeats = {0};
    hr_feed *feed;
    if (c->tidies && rewrite->rules.unique != NULL) {
        HR_TRY(hr_file_set_choose(files, kept, arena, &rows, err));
        HR_TRY(hr_repeats_find(intake, &rewrite->rules, rows, rewrite->retired_rows, NULL, arena,
                               &repeats, err));
    }
    HR_TRY(hr_file_set_choose(files, kept, arena, &rows, err));
    HR_TRY(hr_scan_feed_open(intake, rows, arena, &feed, err));
    HR_TRY(hr_repeats_leave_out(&repeats, arena, &feed, err));
    HR_TRY(hr_rewrite_add(rewrite, folder, feed, c->guesses, err));
    rewrite->sets_schema = c->is_thorough;
    // Nothing is known to break this. It stands between a fault and the loss of rows.
    return rewrite->staged.rows + repeats.count == rewrite->retired_rows
               ? HR_OK
               : hr_fail(err, HR_CORRUPT,
                         "%s/%s has %" PRIu64 " rows to merge, but %" PRIu64
                         " were read; nothing was changed",
                         intake->destination->name, folder, rewrite->retired_rows,
                         rewrite->staged.rows + repeats.count);
}

static hr_status stage_folder(compaction *c, hr_rewrite *rewrite, const char *name, hr_arena *arena,
                              hr_error *err) {
    hr_file_set files;
    const hr_folder_span *folder;
    HR_TRY(hr_upkeep_list(c->intake, NULL, name, arena, &files, &folder, err));
    bool *kept = HR_NEW(arena, bool, files.listing.count, err);
    if (kept == NULL) {
        return HR_NO_MEMORY;
    }
    uint64_t bytes = 0;
    if (!has_expired(&rewrite->rules, name)) {
        HR_TRY(hr_file_set_open(&files, NULL, err));
        HR_TRY(choose(c, &files, *folder, arena, kept, &bytes, err));
    }
    HR_TRY(hr_rewrite_retire(rewrite, &files, kept, err));
    return bytes > 0 ? merge(c, rewrite, &files, name, kept, arena, err) : HR_OK;
}

static void count_commit(compaction *c, const hr_rewrite *rewrite, const char *folder) {
    hr_compaction_counts *counts = c->counts;
    counts->retired_files += rewrite->retired.size / sizeof(const char *);
    counts->files += rewrite->staged.file_count;
    counts->written_bytes += rewrite->staged.size_bytes;
    *(has_expired(&rewrite->rules, folder) ? &counts->expired_rows : &counts->repeated_rows) +=
        rewrite->retired_rows - rewrite->staged.rows;
    if (rewrite->staged.file_count > 0) {
        c->has_widened |= !hr_schemas_alike(&rewrite->schema, &rewrite->rules.schema);
        c->guesses = false;
    }
}

static hr_status compact_folder(compaction *c, const char *name, hr_error *err) {
    HR_TRY(hr_upkeep_refresh(c->intake, err));
    hr_rewrite rewrite;
    hr_arena arena = hr_arena_make(c->intake->memory);
    hr_status status = hr_rewrite_begin(c->intake, &rewrite, err);
    if (status == HR_OK) {
        status = stage_folder(c, &rewrite, name, &arena, err);
    }
    hr_arena_release(&arena); // Or our own pin would keep the retired files.
    if (status == HR_OK) {
        status = hr_rewrite_commit(&rewrite, err);
    }
    if (status == HR_OK) {
        count_commit(c, &rewrite, name);
    }
    hr_rewrite_end(&rewrite);
    return status;
}

// ---- The table ----

typedef struct {
    const char *name;
    uint64_t bytes; // To be rewritten.
} chore;

typedef struct {
    chore *chores;
    size_t count;
} chore_list;

// Dictionaries are best chosen by the largest folder.
static int largest_first(const void *left, const void *right) {
    const chore *a = left;
    const chore *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : strcmp(a->name, b->name);
}

// *out lives in `lasting`.
static hr_status find_chores(compaction *c, hr_arena *arena, hr_arena *lasting, chore_list *out,
                             hr_error *err) {
    hr_file_set files;
    const hr_folder_span *folders;
    HR_TRY(hr_upkeep_list(c->intake, NULL, "", arena, &files, &folders, err));
    HR_TRY(hr_file_set_open(&files, NULL, err));
    bool *kept = HR_NEW(arena, bool, files.listing.count, err);
    *out = (chore_list){HR_NEW(lasting, chore, files.listing.count, err), 0};
    if (kept == NULL || out->chores == NULL) {
        return HR_NO_MEMORY;
    }
    for (; folders->name != NULL; folders++) {
        chore *next = &out->chores[out->count];
        const bool is_dropped = has_expired(&c->intake->rules, folders->name);
        HR_TRY(is_dropped ? HR_OK : choose(c, &files, *folders, arena, kept, &next->bytes, err));
        if (is_dropped || next->bytes > 0) {
            next->name = hr_arena_printf(lasting, err, "%s", folders->name);
            out->count++;
            HR_TRY(next->name != NULL ? HR_OK : HR_NO_MEMORY);
        }
    }
    qsort(out->chores, out->count, sizeof *out->chores, largest_first);
    // Small commits say little of which strings repeat. Another choice means that every file is
    // rewritten, so it is made only if most are to be anyway.
    uint64_t kept_bytes = 0;
    uint64_t moved_bytes = 0;
    for (uint32_t i = 0; i < files.listing.count; i++) {
        kept_bytes += kept[i] ? hr_table_listed_file(files.table, i)->size_bytes : 0;
    }
    for (size_t i = 0; i < out->count; i++) {
        moved_bytes += out->chores[i].bytes;
    }
    c->guesses = c->is_thorough && !c->has_guessed && moved_bytes > GROWTH_SHARE * kept_bytes;
    c->has_guessed = true;
    return HR_OK;
}

// A commit of no files, unless there is nothing to store. `tidied` are the rules that all files
// have been made to keep, or NULL.
static hr_status store_settings(hr_intake *intake, const hr_table_settings *tidied, hr_error *err) {
    hr_rewrite rewrite;
    HR_TRY(hr_upkeep_refresh(intake, err));
    hr_status status = hr_rewrite_begin(intake, &rewrite, err);
    rewrite.ends_untidiness = tidied != NULL &&
                              hr_setting_equal(tidied->sort, intake->rules.sort) &&
                              hr_setting_equal(tidied->unique, intake->rules.unique);
    if (status == HR_OK) {
        status = hr_rewrite_commit(&rewrite, err);
    }
    hr_rewrite_end(&rewrite);
    return status;
}

static hr_status make_pass(compaction *c, hr_arena *lasting, hr_error *err) {
    hr_intake *intake = c->intake;
    hr_table_settings rules;
    HR_TRY(hr_upkeep_refresh(intake, err));
    HR_TRY(hr_intake_check_rules(intake, &(hr_schema){0}, lasting, err));
    HR_TRY(store_settings(intake, NULL, err));
    HR_TRY(hr_intake_refresh_rules(intake, err));
    HR_TRY(hr_table_settings_copy(&intake->rules, lasting, &rules, err));
    c->tidies = c->is_thorough && rules.is_untidy;
    c->has_widened = false;
    chore_list found = {0};
    hr_arena arena = hr_arena_make(intake->memory);
    hr_status status = find_chores(c, &arena, lasting, &found, err);
    hr_arena_release(&arena);
    for (size_t i = 0; i < found.count && status == HR_OK; i++) {
        uint32_t try_count = 0;
        do {
            status = compact_folder(c, found.chores[i].name, err);
        } while (hr_upkeep_should_retry(intake, status, &try_count));
    }
    return status == HR_OK && c->tidies ? store_settings(intake, &rules, err) : status;
}

hr_status hr_compact(hr_intake *intake, bool is_thorough, hr_compaction_counts *counts,
                     hr_error *err) {
    compaction c = {.intake = intake, .is_thorough = is_thorough, .counts = counts};
    hr_status status;
    uint32_t pass_count = 0;
    do {
        hr_arena lasting = hr_arena_make(intake->memory);
        status = make_pass(&c, &lasting, err);
        hr_arena_release(&lasting);
    } while (status == HR_OK && is_thorough && c.has_widened && ++pass_count < PASSES_MAX);
    return status;
}
