#include "scan/keys.h"

#include <sys/stat.h>

#include "expr/conjunct.h"
#include "expr/range.h"
#include "expr/typing.h"
#include "expr/zone.h"

enum { FOR_TABLE, FOR_FILE, FOR_FILE_RULED_OUT };
enum { CONJUNCT_WHOLE, CONJUNCT_WITHOUT_CONSTANTS };

// A new release of the zone rules replaces files in their folder, which changes its time.
static void sign_zone(hr_signature *out, const char *time_zone) {
    struct stat folder = {0};
    (void)stat(HR_ZONEINFO_FOLDER, &folder);
    hr_sign_number(out, (uint64_t)folder.st_ctim.tv_sec);
    hr_sign_text(out, time_zone);
}

static void release_bytes(void *buffer) {
    hr_buffer_release(buffer);
}

static bool lend(const hr_scan_keys *keys, hr_bytes *out) {
    *out = (hr_bytes){keys->signature.bytes.data, keys->signature.bytes.size};
    return !keys->signature.is_refused && !keys->signature.bytes.failed;
}

hr_status hr_scan_keys_init(hr_scan_keys *keys, const hr_store *store,
                            const hr_scan_request *request, hr_scan_keys_use use, hr_arena *arena,
                            hr_error *err) {
    const uint32_t count = request->column_count;
    *keys = (hr_scan_keys){.store = store,
                           .request = *request,
                           .signature = {.bytes = hr_buffer_make(request->memory)},
                           .in_filter = HR_NEW(arena, bool, count, err),
                           .bounds = HR_NEW(arena, hr_bounds, count, err),
                           .rooms = HR_NEW(arena, hr_bounds_room, count, err)};
    if (keys->in_filter == NULL || keys->bounds == NULL || keys->rooms == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_arena_defer(arena, release_bytes, &keys->signature.bytes, err));
    if (request->filter != NULL) {
        hr_expr_mark_columns(request->filter, keys->in_filter);
    }
    hr_sign_number(&keys->signature, use);
    sign_zone(&keys->signature, store->time_zone);
    hr_sign_number(&keys->signature, count);
    for (uint32_t i = 0; i < count; i++) {
        const hr_field *field = &hr_table_schema(request->table)->fields[request->columns[i]];
        hr_sign_text(&keys->signature, field->name);
        hr_sign_type(&keys->signature, field->type);
    }
    return HR_OK;
}

bool hr_scan_keys_seal(hr_scan_keys *keys) {
    keys->common_bytes = keys->signature.bytes.size;
    hr_sign_expr(&keys->signature, keys->request.filter); // Only to learn whether it is refused.
    hr_bytes unused;
    return lend(keys, &unused);
}

static void restart(hr_scan_keys *keys, uint64_t purpose) {
    keys->signature.bytes.size = keys->common_bytes;
    hr_sign_number(&keys->signature, purpose);
}

// Gives the value that a conjunct compares, if its constants are to be left out; or NULL.
typedef const hr_expr *operand_finder(const hr_expr *conjunct, const hr_bounds *columns);

static void sign_filter(hr_scan_keys *keys, operand_finder *find_operand) {
    const hr_expr *filter = keys->request.filter;
    const uint32_t count = filter != NULL ? hr_conjunct_count(filter) : 0;
    hr_sign_number(&keys->signature, count);
    for (uint32_t i = 0; i < count; i++) {
        const hr_expr *conjunct = hr_conjunct_at(filter, i);
        const hr_expr *operand = find_operand(conjunct, keys->bounds);
        hr_sign_number(&keys->signature,
                       operand != NULL ? CONJUNCT_WITHOUT_CONSTANTS : CONJUNCT_WHOLE);
        hr_sign_expr(&keys->signature, operand != NULL ? operand : conjunct);
    }
}

static const hr_expr *find_bounded_time(const hr_expr *conjunct, const hr_bounds *columns) {
    (void)columns;
    const hr_expr *operand = hr_expr_range(conjunct) != NULL ? conjunct->arguments[0] : NULL;
    return operand != NULL && hr_type_is_moment(hr_type_value(operand->type)) ? operand : NULL;
}

bool hr_scan_key_of_table(hr_scan_keys *keys, const char *name, hr_bytes *out) {
    restart(keys, FOR_TABLE);
    hr_sign_text(&keys->signature, name);
    sign_filter(keys, find_bounded_time);
    return lend(keys, out);
}

bool hr_scan_key_of_file(hr_scan_keys *keys, uint32_t file, hr_bytes *out) {
    const hr_scan_request *request = &keys->request;
    for (uint32_t i = 0; i < request->column_count; i++) {
        if (keys->in_filter[i]) {
            keys->bounds[i] = hr_table_file_bounds(keys->store, request->activity, request->table,
                                                   file, request->columns[i], &keys->rooms[i]);
        }
    }
    if (request->filter != NULL && !hr_bounds_may_match(request->filter, keys->bounds)) {
        restart(keys, FOR_FILE_RULED_OUT); // It has no rows that pass, whatever the filter is.
    } else {
        restart(keys, FOR_FILE);
        sign_filter(keys, hr_bounds_moot_comparison);
    }
    hr_sign_number(&keys->signature, hr_table_file(request->table, file)->id);
    for (uint32_t i = 0; i < request->column_count; i++) {
        const hr_column_source source = hr_table_source(request->table, file, request->columns[i]);
        hr_sign_number(&keys->signature, (uint64_t)source.kind << 32 | source.field);
        if (source.kind == HR_SOURCE_PARTITION) {
            hr_sign_value(&keys->signature, &source.value, 0);
        }
    }
    return lend(keys, out);
}
