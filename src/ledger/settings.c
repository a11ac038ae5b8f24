#include "ledger/settings.h"

#include <inttypes.h>
#include <nettle/base16.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "ipc/flat_writer.h"
#include "ipc/schema.h"
#include "ipc/schema_writer.h"
#include "ledger/log.h"
#include "text/parse.h"

#define PIECE_BYTES 112 // In hexadecimal, they leave room in a file's name for the numbers.
#define MARK_START HR_SETTINGS_FOLDER "/"

bool hr_setting_equal(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool hr_schemas_alike(const hr_schema *a, const hr_schema *b) {
    bool is_alike = a->field_count == b->field_count;
    for (uint32_t i = 0; i < a->field_count && is_alike; i++) {
        is_alike = strcmp(a->fields[i].name, b->fields[i].name) == 0 &&
                   hr_type_equal(a->fields[i].type, b->fields[i].type);
    }
    return is_alike;
}

bool hr_table_settings_equal(const hr_table_settings *a, const hr_table_settings *b) {
    return hr_setting_equal(a->time, b->time) && hr_setting_equal(a->sort, b->sort) &&
           hr_setting_equal(a->unique, b->unique) && a->retain_days == b->retain_days &&
           a->has_days == b->has_days && a->days_follow_time == b->days_follow_time &&
           a->is_untidy == b->is_untidy && hr_schemas_alike(&a->schema, &b->schema);
}

hr_status hr_table_settings_copy(const hr_table_settings *settings, hr_arena *arena,
                                 hr_table_settings *out, hr_error *err) {
    *out = *settings;
    const char **texts[] = {&out->time, &out->sort, &out->unique};
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++) {
        if (*texts[i] != NULL &&
            (*texts[i] = hr_arena_printf(arena, err, "%s", *texts[i])) == NULL) {
            return HR_NO_MEMORY;
        }
    }
    const hr_schema *schema = hr_schema_copy(arena, &settings->schema, err);
    out->schema = schema != NULL ? *schema : (hr_schema){0};
    return schema != NULL ? HR_OK : HR_NO_MEMORY;
}

// ---- The schema ----

static hr_status put_schema(const hr_schema *schema, hr_buffer *out, hr_error *err) {
    HR_TRY(hr_ipc_put_schema(out, hr_flat_put_root(out), schema, err));
    return hr_buffer_check(out, err);
}

static hr_status get_schema(hr_bytes bytes, hr_arena *arena, hr_schema *out, hr_error *err) {
    hr_flat flat = {.data = bytes.data, .size = bytes.size};
    const hr_flat_table root = hr_flat_root(&flat);
    hr_ipc_schema decoded;
    HR_TRY(hr_ipc_schema_decode(&root, arena, &decoded, err));
    *out = decoded.schema;
    return HR_OK;
}

hr_status hr_schema_as_stored(const hr_schema *schema, hr_arena *arena, hr_schema *out,
                              hr_error *err) {
    hr_buffer bytes = hr_buffer_make(arena->memory);
    hr_status status = put_schema(schema, &bytes, err);
    if (status == HR_OK) {
        status = get_schema((hr_bytes){bytes.data, bytes.size}, arena, out, err);
    }
    hr_buffer_release(&bytes);
    return status;
}

// ---- Writing ----

static void put_text(hr_buffer *out, const char *word, const char *value) {
    if (value != NULL) {
        hr_buffer_printf(out, "%s %s%c", word, value, '\0');
    }
}

static hr_status put_settings(const hr_table_settings *settings, hr_buffer *out, hr_error *err) {
    put_text(out, "time", settings->time);
    put_text(out, "sort", settings->sort);
    put_text(out, "unique", settings->unique);
    hr_buffer_printf(out, "retain %" PRIu32 "%c", settings->retain_days, '\0');
    put_text(out, "days", !settings->has_days ? NULL : settings->days_follow_time ? "time" : "any");
    put_text(out, "untidy", settings->is_untidy ? "yes" : NULL);
    hr_buffer_append_byte(out, '\0');
    hr_flat_pad(out, sizeof(uint64_t));
    return put_schema(&settings->schema, out, err);
}

static hr_status cut_into_marks(const hr_buffer *plain, uint64_t number, hr_arena *arena,
                                const char *const **marks, size_t *count, hr_error *err) {
    const size_t room = ZSTD_compressBound(plain->size);
    uint8_t *packed = hr_arena_alloc(arena, room, err);
    const size_t size =
        packed != NULL ? ZSTD_compress(packed, room, plain->data, plain->size, ZSTD_CLEVEL_DEFAULT)
                       : 0;
    if (packed == NULL || ZSTD_isError(size)) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    *count = (size + PIECE_BYTES - 1) / PIECE_BYTES;
    const char **paths = HR_NEW(arena, const char *, *count, err);
    for (size_t i = 0; i < *count && paths != NULL; i++) {
        char hex[2 * PIECE_BYTES + 1] = {0};
        base16_encode_update(hex, HR_MIN(PIECE_BYTES, size - i * PIECE_BYTES),
                             packed + i * PIECE_BYTES);
        paths[i] = hr_arena_printf(arena, err, MARK_START "%s.%zu.%zu.%s",
                                   hr_commit_name(number).text, i, *count, hex);
        paths = paths[i] != NULL ? paths : NULL;
    }
    *marks = paths;
    return paths != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_table_settings_encode(const hr_table_settings *settings, uint64_t number,
                                   hr_arena *arena, const char *const **marks, size_t *count,
                                   hr_error *err) {
    hr_buffer plain = hr_buffer_make(arena->memory);
    hr_status status = put_settings(settings, &plain, err);
    if (status == HR_OK) {
        status = cut_into_marks(&plain, number, arena, marks, count, err);
    }
    hr_buffer_release(&plain);
    return status;
}

// ---- Reading ----

typedef struct {
    uint64_t number; // 0 if the name is not that of a piece.
    size_t index;
    size_t count;
    const char *hex;
} piece;

static piece parse_piece(const char *name) {
    char *at;
    piece found = {.number = strtoull(name, &at, 10)};
    found.index = *at == '.' ? strtoul(at + 1, &at, 10) : 0;
    found.count = *at == '.' ? strtoul(at + 1, &at, 10) : 0;
    found.hex = at + (*at == '.');
    const size_t size = strspn(found.hex, HR_LEDGER_HEX_DIGITS);
    const bool is_valid = found.index < found.count && found.hex[size] == '\0' && size % 2 == 0 &&
                          size <= (size_t)2 * PIECE_BYTES;
    return is_valid ? found : (piece){0};
}

static hr_status fail_damaged(hr_error *err) {
    return hr_fail(err, HR_CORRUPT, "some of its files are missing or damaged");
}

// A text of another kind is a later release's.
static void take_text(char *text, hr_table_settings *out) {
    const char *word = strsep(&text, " ");
    const char *value = text != NULL ? text : "";
    out->time = strcmp(word, "time") == 0 ? value : out->time;
    out->sort = strcmp(word, "sort") == 0 ? value : out->sort;
    out->unique = strcmp(word, "unique") == 0 ? value : out->unique;
    out->is_untidy |= strcmp(word, "untidy") == 0;
    if (strcmp(word, "retain") == 0) {
        out->retain_days = (uint32_t)strtoul(value, NULL, 10);
    } else if (strcmp(word, "days") == 0) {
        out->has_days = true;
        out->days_follow_time = strcmp(value, "time") == 0;
    }
}

static hr_status unpack(hr_bytes packed, hr_arena *arena, const hr_table_settings **out,
                        hr_error *err) {
    const unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    if (size > HR_RECORD_BYTES_MAX) {
        return fail_damaged(err);
    }
    char *plain = HR_NEW(arena, char, size + 2, err);
    hr_table_settings *settings = HR_NEW(arena, hr_table_settings, 1, err);
    if (plain == NULL || settings == NULL) {
        return HR_NO_MEMORY;
    }
    if (ZSTD_decompress(plain, size, packed.data, packed.size) != size) {
        return fail_damaged(err);
    }
    size_t at = 0;
    for (size_t text_size; (text_size = strlen(plain + at)) > 0; at += text_size + 1) {
        take_text(plain + at, settings);
    }
    at = HR_MIN(hr_align_up(at + 1, sizeof(uint64_t)), size);
    *out = settings;
    return get_schema((hr_bytes){plain + at, size - at}, arena, &settings->schema, err);
}

// Leaves *out NULL unless all pieces of that commit are among the names.
static hr_status assemble(const hr_buffer *names, uint64_t number, hr_arena *arena,
                          const hr_table_settings **out, hr_error *err) {
    size_t found_count = 0;
    HR_FOR_EACH_NAME(name, names) {
        found_count += parse_piece(name).number == number;
    }
    char *packed = HR_NEW(arena, char, found_count *PIECE_BYTES, err);
    if (packed == NULL) {
        return HR_NO_MEMORY;
    }
    size_t size = 0;
    HR_FOR_EACH_NAME(name, names) {
        const piece each = parse_piece(name);
        if (each.number == number && each.count != found_count) {
            return HR_OK;
        }
        for (size_t at = 0; each.number == number && each.hex[2 * at] != '\0'; at++) {
            packed[each.index * PIECE_BYTES + at] = (char)hr_hex_byte(each.hex + 2 * at);
            size++;
        }
    }
    return unpack((hr_bytes){packed, size}, arena, out, err);
}

static hr_status read_names(const hr_location *place, uint64_t number, const hr_record *unsettled,
                            hr_buffer *names, hr_arena *arena, const hr_table_settings **out,
                            hr_error *err) {
    for (size_t i = 0; unsettled != NULL && i < unsettled->mark_count; i++) {
        if (strncmp(unsettled->marks[i], MARK_START, strlen(MARK_START)) == 0) {
            const char *name = unsettled->marks[i] + strlen(MARK_START);
            hr_buffer_append(names, name, strlen(name) + 1);
        }
    }
    HR_TRY(hr_buffer_check(names, err));
    if (names->size == 0) {
        HR_TRY(hr_location_list_names(place, HR_LEDGER_SETTINGS, names, err));
    }
    const uint64_t due = hr_commit_highest(names, number);
    HR_TRY(due > 0 ? assemble(names, due, arena, out, err) : HR_OK);
    for (uint64_t later = UINT64_MAX;
         *out == NULL && (later = hr_commit_highest(names, later)) > number; later--) {
        HR_TRY(assemble(names, later, arena, out, err));
    }
    return *out == NULL && due > 0 ? fail_damaged(err) : HR_OK;
}

hr_status hr_table_settings_read(const hr_location *place, uint64_t number,
                                 const hr_record *unsettled, hr_arena *arena,
                                 const hr_table_settings **out, hr_error *err) {
    *out = NULL;
    hr_buffer names = hr_buffer_make(place->memory);
    const hr_status status = read_names(place, number, unsettled, &names, arena, out, err);
    hr_buffer_release(&names);
    if (status == HR_CORRUPT) {
        hr_error_prefix(err, "%s/" HR_LEDGER_SETTINGS, place->name);
    }
    return status;
}
