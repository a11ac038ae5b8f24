// A file format that the engine has never heard of, queried with SQL. Like Parquet, it has row
// groups, a codec for each column, and pages that do not line up from one column to the next.
//
// A file is "TOY1", its number of rows, and then each column in full: `n`, as plain 64-bit numbers,
// and `wave`, as one signed byte for each step from the value before it in its page.
#include "answer_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "catalog/file_index.h"
#include "format/record.h"
#include "tools/inspect.h"

#define ROWS 100000
#define GROUP_ROWS 40000
#define HEAD_BYTES 8

enum { COLUMN_N, COLUMN_WAVE };

static const uint32_t PAGE_ROWS[] = {7001, 999};
static const uint32_t VALUE_BYTES[] = {8, 1};
static const hr_file_format toy_format;
static _Atomic uint32_t built_counts[2];
static char path[] = "/tmp/headrace-toy-XXXXXX";

// ---- The format ----

static hr_status toy_recognise(hr_bytes head, uint64_t file_bytes, hr_error *err) {
    (void)file_bytes;
    return head.size >= HEAD_BYTES && memcmp(head.data, "TOY1", 4) == 0
               ? HR_OK
               : hr_fail(err, HR_UNSUPPORTED, "this is not a toy");
}

static hr_status toy_open(const hr_file_opening *opening, hr_error *err) {
    hr_arena *arena = &opening->record->arena;
    uint32_t rows = 0;
    memcpy(&rows, opening->head.data + 4, sizeof rows);
    const uint32_t group_count = (uint32_t)hr_divide_up(rows, GROUP_ROWS);
    hr_file *file = hr_file_record_add_part(opening->record, &toy_format, sizeof *file, err);
    hr_field *fields = HR_NEW(arena, hr_field, 2, err);
    hr_schema *schema = HR_NEW(arena, hr_schema, 1, err);
    hr_row_group *groups = HR_NEW(arena, hr_row_group, group_count, err);
    if (file == NULL || fields == NULL || schema == NULL || groups == NULL) {
        return HR_NO_MEMORY;
    }
    fields[COLUMN_N] = (hr_field){.name = "n", .type = hr_type_of(HR_TYPE_INT64)};
    fields[COLUMN_WAVE] = (hr_field){.name = "wave", .type = hr_type_of(HR_TYPE_INT64)};
    *schema = (hr_schema){.fields = fields, .field_count = 2};
    for (uint32_t i = 0; i < group_count; i++) {
        groups[i] =
            (hr_row_group){.rows = HR_MIN(rows - i * GROUP_ROWS, GROUP_ROWS), .batch_count = 1};
    }
    file->schema = schema;
    file->groups = groups;
    file->group_count = group_count;
    file->rows = rows;
    file->columns = hr_file_columns_make(schema, arena, &file->column_count, err);
    return file->columns != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_unit_plan toy_find_unit(const hr_file *file, uint32_t group, uint32_t column,
                                  uint64_t row, const hr_unit_limits *limits) {
    (void)limits;
    const uint64_t first = row - row % PAGE_ROWS[column];
    const uint32_t count = (uint32_t)HR_MIN(PAGE_ROWS[column], file->groups[group].rows - first);
    return (hr_unit_plan){
        {file->id, first, count, group, column, HR_UNIT_VALUES}, 8.0 * count, false};
}

// `n` is the number of each row.
static bool toy_bounds(const hr_file *file, hr_row_range rows, uint32_t column, hr_extremes *out) {
    (void)file;
    const uint64_t first = (uint64_t)rows.group * GROUP_ROWS + rows.first_row;
    *out = (hr_extremes){
        .min.number = first, .max.number = first + rows.row_count - 1, .has_value = true};
    return column == COLUMN_N;
}

static hr_status toy_ask(hr_decoding *decoding, hr_error *err) {
    const hr_unit *unit = &decoding->unit;
    const uint64_t row = (uint64_t)unit->group * GROUP_ROWS + unit->first_row;
    const uint64_t start = HEAD_BYTES + (unit->column == COLUMN_N ? 0 : 8 * decoding->file->rows);
    const uint32_t width = VALUE_BYTES[unit->column];
    const uint8_t **data = decoding->state = HR_NEW(decoding->scratch, const uint8_t *, 1, err);
    decoding->is_last_round = true;
    return data == NULL
               ? HR_NO_MEMORY
               : hr_decoding_request(decoding, start + row * width, (size_t)unit->row_count * width,
                                     HR_UNTIL_BUILT, data, err);
}

static hr_status toy_build(hr_decoding *decoding, hr_error *err) {
    const uint8_t *stored = *(const uint8_t **)decoding->state;
    const uint32_t count = decoding->unit.row_count;
    int64_t *values = HR_NEW(decoding->arena, int64_t, count, err);
    hr_vector *vector = HR_NEW(decoding->arena, hr_vector, 1, err);
    if (values == NULL || vector == NULL) {
        return HR_NO_MEMORY;
    }
    if (decoding->unit.column == COLUMN_N) {
        memcpy(values, stored, count * sizeof *values);
    } else {
        for (uint32_t i = 0; i < count; i++) {
            values[i] = (i == 0 ? 0 : values[i - 1]) + (int8_t)stored[i];
        }
    }
    *vector = (hr_vector){.storage = HR_STORAGE_I64, .length = count, .data = values};
    decoding->pieces = vector;
    decoding->piece_count = 1;
    built_counts[decoding->unit.column]++;
    return HR_OK;
}

static void toy_summarise(const hr_file *file, hr_file_summary *summary) {
    hr_name_set_add(&summary->codecs, "steps");
    summary->batch_count += file->group_count;
    summary->least_rows = HR_MIN(summary->least_rows, file->groups[file->group_count - 1].rows);
    summary->most_rows = HR_MAX(summary->most_rows, file->groups[0].rows);
}

static uint64_t toy_stored_bytes(const hr_file *file, uint32_t field) {
    return file->rows * VALUE_BYTES[field];
}

static const hr_file_format toy_format = {.name = "Toy",
                                          .recognise = toy_recognise,
                                          .open = toy_open,
                                          .find_unit = toy_find_unit,
                                          .ask = toy_ask,
                                          .build = toy_build,
                                          .summarise = toy_summarise,
                                          .stored_bytes = toy_stored_bytes,
                                          .bounds = toy_bounds};

// ---- The tests ----

static int64_t wave_at(int64_t row) {
    return row % 101;
}

static int make_file(void **state) {
    (void)state;
    FILE *file = fdopen(mkstemp(path), "wb");
    assert_non_null(file);
    fwrite("TOY1", 1, 4, file);
    fwrite(&(uint32_t){ROWS}, 4, 1, file);
    for (int64_t row = 0; row < ROWS; row++) {
        fwrite(&row, 8, 1, file);
    }
    for (int64_t row = 0; row < ROWS; row++) {
        const bool starts_page = row % GROUP_ROWS % PAGE_ROWS[COLUMN_WAVE] == 0;
        fputc((int)(wave_at(row) - (starts_page ? 0 : wave_at(row - 1))), file);
    }
    return fclose(file);
}

static int remove_file(void **state) {
    (void)state;
    return unlink(path);
}

static hr_engine *open_engine(const char *threads) {
    hr_error err;
    hr_engine *engine = NULL;
    const char *const options[] = {"memory", "64M", "threads", threads, NULL};
    assert_ok(hr_engine_open(options, &engine, &err));
    hr_file_index_add_format(engine->store.files, &toy_format);
    assert_ok(hr_engine_register(engine, "t", path, &err));
    built_counts[COLUMN_N] = built_counts[COLUMN_WAVE] = 0;
    return engine;
}

static uint32_t count_pages(uint32_t column) {
    return (uint32_t)(ROWS / GROUP_ROWS * hr_divide_up(GROUP_ROWS, PAGE_ROWS[column]) +
                      hr_divide_up(ROWS % GROUP_ROWS, PAGE_ROWS[column]));
}

static void pages_are_lined_up_and_each_is_decoded_once(void **state) {
    (void)state;
    static const char *const threads[] = {"1", "16"};
    for (size_t i = 0; i < HR_COUNT_OF(threads); i++) {
        hr_engine *engine = open_engine(threads[i]);
        assert_answer(engine, "SELECT count(*), sum(n) FROM t WHERE wave = n % 101",
                      "100000,4999950000\n");
        assert_answer(engine, "SELECT max(wave) FROM t", "100\n");
        assert_answer(engine, "SELECT * FROM t WHERE n % 45000 = 7000",
                      "7000,31\n52000,86\n97000,40\n");
        assert_int_equal(built_counts[COLUMN_N], count_pages(COLUMN_N));
        assert_int_equal(built_counts[COLUMN_WAVE], count_pages(COLUMN_WAVE));
        hr_engine_close(engine);
    }
}

static void its_bounds_skip_pages(void **state) {
    (void)state;
    hr_engine *engine = open_engine("2");
    assert_answer(engine, "SELECT wave FROM t WHERE n = 50000", "5\n");
    assert_in_range(built_counts[COLUMN_N], 1, 3); // Those under one morsel of 16 Ki rows.
    hr_engine_close(engine);
}

static void inspect_describes_it(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("1");
    hr_buffer text = hr_buffer_make(engine->store.memory);
    assert_ok(hr_engine_inspect(engine, path, append, &text, &err));
    hr_buffer_append_byte(&text, '\0');
    assert_non_null(strstr(text.data, "format   Toy\n"));
    assert_non_null(strstr(text.data, "batches  3 (20000 to 40000 rows each)\ncodec    steps\n"));
    hr_buffer_release(&text);
    hr_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_are_lined_up_and_each_is_decoded_once),
        cmocka_unit_test(its_bounds_skip_pages),
        cmocka_unit_test(inspect_describes_it),
    };
    return cmocka_run_group_tests(tests, make_file, remove_file);
}
