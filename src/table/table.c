#include "table/table.h"

#include <inttypes.h>
#include <string.h>

#include "catalog/file_index.h"
#include "remote/disk_cache.h"
#include "table/day_folders.h"
#include "table/joint_schema.h"
#include "table/partitions.h"
#include "table/struct_fields.h"

// A part of a file whose rows belong to the table.
typedef struct {
    const hr_file *file;
    uint32_t listed;  // The place of its path in the listing.
    uint32_t variant; // Of the joint schema.
    uint64_t rows;
} scanned_file;

struct hr_table {
    hr_arena arena; // Holds this too.
    const hr_store *store;
    hr_activity *activity;
    hr_listing listing;
    hr_partitions partitions;
    hr_time_column time; // Its `column` is NULL if there is none.
    // One for each listed path.
    bool *pruned;
    const bool *excluded;   // Or NULL.
    const hr_file **opened; // Held; NULL until it is needed.
    bool is_shared;         // `opened` belongs to the table that was listed.

    // Once open.
    hr_joint_schema joint;
    hr_struct_fields struct_fields;
    scanned_file *scanned;
    uint32_t scanned_count;
    uint64_t rows;
};

// What a table is made of. One member is set.
typedef struct {
    const char *path;
    const hr_file *file;
    hr_bytes paths;
    const hr_listing *listing;
    hr_read_view *view; // May go with `path`.
} origin;

// A table keeps its column `day` when its last file is gone.
static hr_status find_partitions(hr_table *table, hr_error *err) {
    static const char *const stand_in = "day=1970-01-01/";
    const hr_listing *listing = &table->listing;
    const bool lacks_days =
        listing->count == 0 && listing->settings != NULL && listing->settings->has_days;
    const hr_listing one_day = {.paths = &stand_in, .count = 1};
    if (listing->count > 0 || lacks_days) {
        HR_TRY(hr_partitions_parse(lacks_days ? &one_day : listing, &table->arena,
                                   &table->partitions, err));
    }
    table->partitions.file_count = listing->count;
    return HR_OK;
}

static hr_status list(hr_table *table, origin from, hr_error *err) {
    const char *path = from.path;
    const hr_file *file = from.file;
    if (file != NULL) {
        table->listing =
            (hr_listing){.paths = &file->path, .count = 1, .base_size = strlen(file->path)};
    } else if (from.listing != NULL) {
        table->listing = *from.listing;
    } else if (path == NULL) {
        HR_TRY(hr_listing_make_named(from.paths, &table->arena, &table->listing, err));
    } else if (hr_s3_is_url(path)) {
        hr_s3 *s3 = NULL;
        HR_TRY(hr_disk_cache_connect(table->store->disk_cache, &s3, err));
        HR_TRY(hr_listing_make_remote(s3, path, table->activity, from.view, &table->arena,
                                      &table->listing, err));
    } else {
        HR_TRY(
            hr_listing_make(path, table->activity, from.view, &table->arena, &table->listing, err));
    }
    HR_TRY(find_partitions(table, err));
    table->time = hr_time_column_find(&table->listing);
    table->pruned = HR_NEW(&table->arena, bool, table->listing.count, err);
    table->opened = HR_NEW(&table->arena, const hr_file *, table->listing.count, err);
    if (table->pruned == NULL || table->opened == NULL) {
        return HR_NO_MEMORY;
    }
    if (file != NULL) {
        table->opened[0] = hr_file_retain(file);
    }
    return HR_OK;
}

static hr_status create(const hr_store *store, hr_memory *memory, hr_activity *activity,
                        origin from, hr_table **out, hr_error *err) {
    *out = NULL;
    hr_arena arena = hr_arena_make(memory);
    hr_table *table = HR_NEW(&arena, hr_table, 1, err);
    if (table == NULL) {
        return HR_NO_MEMORY;
    }
    *table = (hr_table){.arena = arena, .store = store, .activity = activity};
    const hr_status status = list(table, from, err);
    if (status != HR_OK) {
        hr_table_close(table);
        return status;
    }
    *out = table;
    return HR_OK;
}

hr_status hr_table_list(const hr_store *store, hr_memory *memory, hr_activity *activity,
                        hr_read_view *view, const char *path, hr_table **out, hr_error *err) {
    return create(store, memory, activity, (origin){.path = path, .view = view}, out, err);
}

hr_status hr_table_of_file(const hr_store *store, hr_memory *memory, hr_activity *activity,
                           const hr_file *file, hr_table **out, hr_error *err) {
    return create(store, memory, activity, (origin){.file = file}, out, err);
}

hr_status hr_table_of_paths(const hr_store *store, hr_memory *memory, hr_activity *activity,
                            hr_bytes paths, hr_table **out, hr_error *err) {
    return create(store, memory, activity, (origin){.paths = paths}, out, err);
}

hr_status hr_table_of_listing(const hr_store *store, hr_memory *memory, hr_activity *activity,
                              const hr_listing *listing, hr_table **out, hr_error *err) {
    return create(store, memory, activity, (origin){.listing = listing}, out, err);
}

static void undo_pruning(hr_table *table) {
    for (uint32_t i = 0; i < table->listing.count; i++) {
        table->pruned[i] = table->excluded != NULL && table->excluded[i];
    }
}

void hr_table_exclude(hr_table *table, const bool *excluded) {
    table->excluded = excluded;
    undo_pruning(table);
}

const hr_file *hr_table_listed_file(const hr_table *table, uint32_t listed) {
    return table->opened[listed];
}

hr_status hr_table_share(const hr_table *listed, hr_table **out, hr_error *err) {
    hr_arena arena = hr_arena_make(listed->arena.memory);
    hr_table *table = HR_NEW(&arena, hr_table, 1, err);
    bool *pruned = HR_NEW(&arena, bool, listed->listing.count, err);
    if (table == NULL || pruned == NULL) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    *table = *listed;
    table->arena = arena;
    table->pruned = pruned;
    table->is_shared = true;
    undo_pruning(table);
    *out = table;
    return HR_OK;
}

void hr_table_close(hr_table *table) {
    if (table == NULL) {
        return;
    }
    for (uint32_t i = 0; !table->is_shared && table->opened != NULL && i < table->listing.count;
         i++) {
        hr_file_release(table->opened[i]);
    }
    hr_arena arena = table->arena;
    hr_arena_release(&arena);
}

const hr_time_column *hr_table_time_column(const hr_table *table) {
    return table->time.column != NULL ? &table->time : NULL;
}

const hr_schema *hr_table_partition_schema(const hr_table *table) {
    return &table->partitions.schema;
}

static hr_status drop_pruned(hr_table *table, hr_error *err) {
    uint32_t kept = 0;
    table->rows = 0;
    for (uint32_t i = 0; i < table->scanned_count; i++) {
        const scanned_file scanned = table->scanned[i];
        if (table->pruned[scanned.listed]) {
            continue;
        }
        table->scanned[kept++] = scanned;
        table->rows += scanned.rows;
        if (table->rows > INT64_MAX) {
            return hr_fail(err, HR_UNSUPPORTED, "%s brings the table to more than %" PRId64 " rows",
                           scanned.file->path, INT64_MAX);
        }
    }
    table->scanned_count = kept;
    return HR_OK;
}

hr_status hr_table_prune(hr_table *table, const hr_expr *condition, hr_error *err) {
    HR_TRY(hr_partitions_prune(&table->partitions, condition, table->arena.memory, table->pruned,
                               err));
    if (table->time.column != NULL) {
        hr_day_folders_prune(&table->listing, &table->partitions, &table->time, condition,
                             table->pruned);
    }
    return drop_pruned(table, err);
}

static bool gives_columns(const hr_table *table, uint32_t listed, bool whole_schema) {
    return whole_schema || !table->pruned[listed];
}

static bool must_open(const hr_table *table, uint32_t listed, bool whole_schema) {
    return gives_columns(table, listed, whole_schema) && table->opened[listed] == NULL;
}

static hr_status open_local(hr_table *table, bool whole_schema, const hr_file **files,
                            hr_error *err) {
    const char **paths = HR_NEW(&table->arena, const char *, table->listing.count, err);
    if (paths == NULL) {
        return HR_NO_MEMORY;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < table->listing.count; i++) {
        if (must_open(table, i, whole_schema)) {
            paths[count++] = table->listing.paths[i];
        }
    }
    return hr_files_open(table->store, table->activity, paths, count, files, err);
}

// A file is worth fetching early only if it will still be there when the scan comes.
static hr_status open_remote(hr_table *table, bool whole_schema, const hr_file **files,
                             hr_error *err) {
    const hr_listing *listing = &table->listing;
    hr_remote_file *remotes = HR_NEW(&table->arena, hr_remote_file, listing->count, err);
    if (remotes == NULL) {
        return HR_NO_MEMORY;
    }
    hr_u128 total_bytes = 0;
    for (uint32_t i = 0; i < listing->count; i++) {
        const uint64_t size_bytes = listing->remotes[i].object.size_bytes;
        total_bytes += table->pruned[i] ? 0 : hr_align_up(size_bytes, HR_PAGE_BYTES);
    }
    const bool fits =
        total_bytes <= hr_disk_cache_read_stats(table->store->disk_cache).folder.limit_bytes;
    size_t count = 0;
    for (uint32_t i = 0; i < listing->count; i++) {
        if (must_open(table, i, whole_schema)) {
            remotes[count] = listing->remotes[i];
            remotes[count++].may_come_early = fits && !table->pruned[i];
        }
    }
    return hr_files_open_remote(table->store, table->activity, remotes, count, files, err);
}

static hr_status open_files(hr_table *table, bool whole_schema, hr_error *err) {
    const hr_listing *listing = &table->listing;
    bool is_wanted = false;
    for (uint32_t i = 0; i < listing->count && !is_wanted; i++) {
        is_wanted = must_open(table, i, whole_schema);
    }
    if (!is_wanted) {
        return HR_OK;
    }
    if (listing->is_pipe) {
        return hr_file_open_pipe(table->store, table->activity, listing->paths[0], table->opened,
                                 err);
    }
    const hr_file **files = HR_NEW(&table->arena, const hr_file *, listing->count, err);
    if (files == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(listing->remotes != NULL ? open_remote(table, whole_schema, files, err)
                                    : open_local(table, whole_schema, files, err));
    for (uint32_t i = 0; i < listing->count; i++) {
        if (must_open(table, i, whole_schema)) {
            table->opened[i] = *files++;
        }
    }
    return HR_OK;
}

// The first of the parts that a listed file adds to the schema, or NULL.
static const hr_file *first_part(const hr_table *table, uint32_t listed, bool whole_schema) {
    return gives_columns(table, listed, whole_schema) ? table->opened[listed] : NULL;
}

typedef struct {
    hr_type type;
    _Atomic(hr_dictionary *) categories;
} ordered_type;

static void release_categories(void *type) {
    hr_dictionary_release(((ordered_type *)type)->categories);
}

// Gives each ordered dictionary column a type of its own, with a place for its categories.
static hr_status add_categories(hr_schema *schema, hr_arena *arena, hr_error *err) {
    hr_field *fields = NULL;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_type *type = schema->fields[i].type;
        if (type->kind != HR_TYPE_DICTIONARY || !type->ordered) {
            continue;
        }
        if (fields == NULL) {
            fields = HR_NEW(arena, hr_field, schema->field_count, err);
            if (fields == NULL) {
                return HR_NO_MEMORY;
            }
            schema->fields = memcpy(fields, schema->fields, schema->field_count * sizeof *fields);
        }
        ordered_type *own = HR_NEW(arena, ordered_type, 1, err);
        if (own == NULL) {
            return HR_NO_MEMORY;
        }
        HR_TRY(hr_arena_defer(arena, release_categories, own, err));
        own->type = *type;
        own->type.categories = &own->categories;
        fields[i].type = &own->type;
    }
    return HR_OK;
}

static hr_status join_schemas(hr_table *table, bool whole_schema, hr_error *err) {
    size_t count = 0;
    for (uint32_t i = 0; i < table->listing.count; i++) {
        for (const hr_file *part = first_part(table, i, whole_schema); part != NULL;
             part = part->next_part) {
            count++;
        }
    }
    if (count > INT32_MAX) {
        return hr_fail(err, HR_UNSUPPORTED, "the table has too many streams: %zu", count);
    }
    const hr_file **parts = HR_NEW(&table->arena, const hr_file *, count, err);
    table->scanned = HR_NEW(&table->arena, scanned_file, count, err);
    if (parts == NULL || table->scanned == NULL) {
        return HR_NO_MEMORY;
    }
    count = 0;
    for (uint32_t i = 0; i < table->listing.count; i++) {
        for (const hr_file *part = first_part(table, i, whole_schema); part != NULL;
             part = part->next_part) {
            const uint64_t rows = whole_schema ? hr_file_count_rows(part) : part->rows;
            table->scanned[count] = (scanned_file){.file = part, .listed = i, .rows = rows};
            parts[count++] = part;
        }
    }
    table->scanned_count = (uint32_t)count;
    const hr_table_settings *settings = table->listing.settings;
    HR_TRY(hr_joint_schema_make(parts, table->scanned_count,
                                settings != NULL ? &settings->schema : NULL,
                                &table->partitions.schema, &table->arena, &table->joint, err));
    for (uint32_t i = 0; i < table->scanned_count; i++) {
        table->scanned[i].variant = table->joint.file_variants[i];
    }
    return add_categories(&table->joint.schema, &table->arena, err);
}

static bool needs_whole_schema(const hr_table *table, bool wanted) {
    return wanted || (!hr_listing_has_schema(&table->listing) &&
                      hr_table_pruned_count(table) == table->listing.count);
}

hr_status hr_table_type_partitions(hr_table *table, bool whole_schema, bool *retyped,
                                   hr_error *err) {
    *retyped = false;
    HR_TRY(open_files(table, needs_whole_schema(table, whole_schema), err));
    HR_TRY(
        hr_partitions_adopt_types(&table->partitions, table->opened, &table->arena, retyped, err));
    if (*retyped) {
        undo_pruning(table);
    }
    return HR_OK;
}

hr_status hr_table_open(hr_table *table, bool whole_schema, hr_error *err) {
    for (bool retyped = true; retyped;) {
        HR_TRY(hr_table_type_partitions(table, whole_schema, &retyped, err));
    }
    whole_schema = needs_whole_schema(table, whole_schema);
    if (whole_schema) {
        HR_TRY(hr_table_read_headers(table, table->activity, err));
    }
    HR_TRY(join_schemas(table, whole_schema, err));
    return drop_pruned(table, err);
}

hr_status hr_table_read_headers(const hr_table *table, hr_activity *activity, hr_error *err) {
    return hr_files_read_headers(table->store, activity, table->opened, table->listing.count, err);
}

const hr_schema *hr_table_schema(const hr_table *table) {
    return &table->joint.schema;
}

hr_status hr_table_check_column(const hr_table *table, uint32_t column, hr_error *err) {
    const hr_struct_field *inner = hr_struct_fields_find(&table->struct_fields, column);
    column = inner != NULL ? inner->root : column;
    const uint32_t first_key = table->joint.file_column_count;
    if (column < first_key) {
        return hr_joint_schema_check(&table->joint, column, table->arena.memory, err);
    }
    for (uint32_t i = 0; i < table->scanned_count; i++) {
        const scanned_file *scanned = &table->scanned[i];
        if (table->joint.variants[scanned->variant].fields[column] == HR_NO_FIELD) {
            HR_TRY(hr_partitions_check_value(&table->partitions, column - first_key,
                                             scanned->listed, scanned->file->path, err));
        }
    }
    return HR_OK;
}

hr_status hr_table_add_field(hr_table *table, uint32_t column, uint32_t index,
                             const hr_field **added, hr_error *err) {
    const hr_schema *schema = &table->joint.schema;
    bool is_added = false;
    HR_TRY(hr_struct_fields_add(&table->struct_fields, &table->joint, column, index, &table->arena,
                                &is_added, err));
    *added = is_added ? &schema->fields[schema->field_count - 1] : NULL;
    return HR_OK;
}

uint32_t hr_table_file_count(const hr_table *table) {
    return table->scanned_count;
}

uint32_t hr_table_pruned_count(const hr_table *table) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < table->listing.count; i++) {
        count += table->pruned[i];
    }
    return count;
}

uint64_t hr_table_rows(const hr_table *table) {
    return table->rows;
}

const hr_file *hr_table_file(const hr_table *table, uint32_t file) {
    HR_ASSERT(file < table->scanned_count);
    return table->scanned[file].file;
}

const hr_remote_file *hr_table_remote(const hr_table *table, uint32_t file) {
    HR_ASSERT(file < table->scanned_count);
    const hr_remote_file *remotes = table->listing.remotes;
    return remotes != NULL ? &remotes[table->scanned[file].listed] : NULL;
}

hr_status hr_table_choose(const hr_table *table, const bool *chosen, hr_arena *arena,
                          hr_table **out, hr_error *err) {
    const uint32_t column_count = table->joint.schema.field_count;
    hr_table *choice = HR_NEW(arena, hr_table, 1, err);
    scanned_file *scanned = HR_NEW(arena, scanned_file, table->scanned_count, err);
    hr_field *fields = HR_NEW(arena, hr_field, column_count + 1, err);
    if (choice == NULL || scanned == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < column_count; i++) {
        fields[i] = table->joint.schema.fields[i];
    }
    fields[column_count] = (hr_field){.name = "file", .type = hr_type_of(HR_TYPE_UINT32)};
    *choice = *table;
    choice->joint.schema.fields = fields;
    choice->joint.schema.field_count++;
    choice->scanned = scanned;
    choice->scanned_count = 0;
    choice->rows = 0;
    for (uint32_t i = 0; i < table->scanned_count; i++) {
        if (chosen[i]) {
            scanned[choice->scanned_count++] = table->scanned[i];
            choice->rows += table->scanned[i].rows;
        }
    }
    *out = choice;
    return HR_OK;
}

hr_column_source hr_table_source(const hr_table *table, uint32_t file, uint32_t column) {
    const hr_joint_schema *joint = &table->joint;
    HR_ASSERT(file < table->scanned_count && column < joint->schema.field_count);
    const scanned_file *scanned = &table->scanned[file];
    const hr_struct_field *inner = hr_struct_fields_find(&table->struct_fields, column);
    if (inner == NULL &&
        column >= joint->file_column_count + table->partitions.schema.field_count) {
        const hr_vector number = {.storage = HR_STORAGE_U32,
                                  .encoding = HR_CONSTANT,
                                  .length = 1,
                                  .data = &scanned->listed};
        return (hr_column_source){.kind = HR_SOURCE_PARTITION, .value = number};
    }
    const uint32_t field = inner != NULL ? inner->columns[scanned->variant]
                                         : joint->variants[scanned->variant].fields[column];
    if (inner == NULL && column >= joint->file_column_count) {
        const uint32_t key = column - joint->file_column_count;
        const hr_folder_claim claim = hr_partitions_claim(&table->partitions, key, scanned->listed);
        if (claim == HR_FOLDER_CERTAIN || (claim == HR_FOLDER_LIKELY && field == HR_NO_FIELD)) {
            return (hr_column_source){
                .kind = HR_SOURCE_PARTITION,
                .value = hr_partitions_value(&table->partitions, key, scanned->listed)};
        }
    }
    return (hr_column_source){.kind = field == HR_NO_FIELD ? HR_SOURCE_MISSING : HR_SOURCE_FILE,
                              .field = field};
}
