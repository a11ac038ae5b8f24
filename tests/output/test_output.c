// What a query cannot be made to show: failures at every step, the bytes under nulls, and arrays
// that are released apart. The formats themselves are read back in tests/output/test_formats.py.
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <xxhash.h>

#include <cmocka.h>

#include "arrow/export.h"
#include "output/output.h"

#define ROWS 300
#define COLUMNS 5

// Has every kind of node that keeps state of its own. Every third row is null.
typedef struct {
    hr_memory *memory;
    uint8_t validity[(ROWS + 7) / 8];
    int64_t numbers[ROWS];
    hr_bytes texts[ROWS];
    hr_list_entry lists[ROWS];
    hr_field number_field, text_field, run_fields[2], fields[COLUMNS];
    hr_type view_type, codes_type, list_type, runs_type;
    hr_vector columns[COLUMNS];
    hr_schema schema;
    hr_chunk chunk;
} sample;

static void describe(sample *s) {
    s->view_type = (hr_type){.kind = HR_TYPE_STRING, .layout = HR_LAYOUT_VIEW};
    s->number_field = (hr_field){.name = "n", .type = hr_type_of(HR_TYPE_INT64), .nullable = true};
    s->text_field = (hr_field){.name = "n", .type = &s->view_type, .nullable = true};
    s->run_fields[0] = (hr_field){.name = "run_ends", .type = hr_type_of(HR_TYPE_INT16)};
    s->run_fields[1] = s->text_field;
    s->codes_type = (hr_type){.kind = HR_TYPE_DICTIONARY,
                              .index_kind = HR_TYPE_INT8,
                              .fields = &s->number_field,
                              .field_count = 1};
    s->list_type = (hr_type){.kind = HR_TYPE_LIST, .fields = &s->number_field, .field_count = 1};
    s->runs_type = (hr_type){.kind = HR_TYPE_RUN_END, .fields = s->run_fields, .field_count = 2};
    s->fields[0] = s->number_field;
    s->fields[1] = s->text_field;
    s->fields[2] = (hr_field){.name = "list", .type = &s->list_type, .nullable = true};
    s->fields[3] = (hr_field){.name = "runs", .type = &s->runs_type, .nullable = true};
    s->fields[4] = (hr_field){.name = "codes", .type = &s->codes_type, .nullable = true};
    s->schema = (hr_schema){.fields = s->fields, .field_count = COLUMNS};
}

static void fill(sample *s, uint32_t under_nulls) {
    static const char text[] = "long enough not to fit in a view";
    for (uint32_t row = 0; row < ROWS; row++) {
        const uint32_t seed = row % 3 == 0 ? under_nulls : row;
        if (row % 3 != 0) {
            hr_bit_set(s->validity, row);
        }
        s->numbers[row] = seed;
        s->texts[row] = (hr_bytes){text, seed / 3 % sizeof text};
        s->lists[row] = (hr_list_entry){seed % 200, seed % 5};
    }
    const hr_vector base = {.length = ROWS, .validity = s->validity};
    const hr_storage storages[] = {HR_STORAGE_I64, HR_STORAGE_BYTES, HR_STORAGE_LIST,
                                   HR_STORAGE_BYTES, HR_STORAGE_I64};
    const void *data[] = {s->numbers, s->texts, s->lists, s->texts, s->numbers};
    for (uint32_t i = 0; i < COLUMNS; i++) {
        s->columns[i] = base;
        s->columns[i].storage = storages[i];
        s->columns[i].data = data[i];
    }
    s->columns[2].children = &s->columns[0];
    s->columns[2].child_count = 1;
    s->chunk = (hr_chunk){s->columns, COLUMNS, ROWS, hr_rows_all(ROWS)};
}

static int open_sample(void **state) {
    static sample s;
    hr_error err;
    assert_int_equal(hr_memory_open(64 * HR_MIB, &s.memory, &err), HR_OK);
    describe(&s);
    fill(&s, 0);
    *state = &s;
    return 0;
}

static int close_sample(void **state) {
    hr_memory_close(((sample *)*state)->memory);
    return 0;
}

typedef struct {
    uint64_t hash;
    hr_fault fault;
    bool outgrew_codes;
} digest;

static hr_status write_digest(void *context, const void *data, size_t size, hr_error *err) {
    digest *out = context;
    out->hash = XXH3_64bits_withSeed(data, size, out->hash);
    return hr_fault_strikes(&out->fault) ? hr_fail(err, HR_IO, "no room") : HR_OK;
}

static hr_status write_twice(sample *s, hr_output_format format, digest *out) {
    const hr_output_options options = {.format = format,
                                       .schema = &s->schema,
                                       .memory = s->memory,
                                       .write = write_digest,
                                       .context = out};
    hr_error err;
    hr_output_writer *output;
    HR_TRY(hr_output_open(&options, &output, &err));
    hr_status status = HR_OK;
    for (int i = 0; i < 2 && status == HR_OK; i++) {
        status = hr_output_write(output, &s->chunk, &err);
    }
    if (status == HR_OK) {
        status = hr_output_finish(output, &err);
    }
    out->outgrew_codes = hr_output_outgrew_codes(output);
    hr_output_close(output);
    return status;
}

static const hr_output_format formats[] = {HR_OUTPUT_TABLE,        HR_OUTPUT_CSV,
                                           HR_OUTPUT_JSON,         HR_OUTPUT_JSONL,
                                           HR_OUTPUT_ARROW_STREAM, HR_OUTPUT_ARROW_FILE_WIDE};

static void what_lies_under_a_null_never_shows(void **state) {
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        digest outputs[2] = {0};
        for (uint32_t turn = 0; turn < 2; turn++) {
            fill(*state, turn * 59);
            assert_int_equal(write_twice(*state, formats[i], &outputs[turn]), HR_OK);
        }
        assert_int_equal(outputs[0].hash, outputs[1].hash);
    }
}

static void a_file_says_when_its_codes_run_out(void **state) {
    digest output = {0};
    assert_int_equal(write_twice(*state, HR_OUTPUT_ARROW_FILE, &output), HR_UNSUPPORTED);
    assert_true(output.outgrew_codes);
}

static void every_failure_is_reported_and_leaks_nothing(void **state) {
    sample *s = *state;
    const size_t used = hr_memory_used(s->memory);
    for (size_t i = 0; i < 2 * HR_COUNT_OF(formats); i++) {
        const bool fails_writes = i % 2;
        for (int64_t nth = 1, fired = true; fired; nth++) {
            digest output = {0};
            hr_fault *fault = fails_writes ? &output.fault : hr_memory_fault(s->memory);
            hr_fault_arm(fault, nth, false);
            const hr_status status = write_twice(s, formats[i / 2], &output);
            fired = fault->fired;
            hr_fault_arm(fault, 0, false);
            assert_int_equal(status, !fired ? HR_OK : fails_writes ? HR_IO : HR_NO_MEMORY);
            assert_false(output.outgrew_codes);
            assert_int_equal(hr_memory_used(s->memory), used);
        }
    }
}

static void a_failed_export_holds_nothing(void **state) {
    sample *s = *state;
    hr_fault *fault = hr_memory_fault(s->memory);
    for (int64_t nth = 1, fired = true; fired; nth++) {
        hr_error err;
        struct ArrowArray array = {0};
        uint32_t position = 0;
        hr_fault_arm(fault, nth, false);
        hr_exporter *exporter = NULL;
        hr_status status = hr_exporter_open(s->memory, &s->schema, &exporter, &err);
        if (status == HR_OK) {
            status = hr_exporter_append(exporter, &s->chunk, &position, &err);
        }
        if (status == HR_OK) {
            status = hr_exporter_take(exporter, &array, &err);
        }
        hr_exporter_close(exporter);
        fired = fault->fired;
        hr_fault_arm(fault, 0, false);
        assert_int_equal(status, fired ? HR_NO_MEMORY : HR_OK);
        assert_int_equal(array.release == NULL, fired);
        if (array.release != NULL) {
            array.release(&array);
        }
    }
}

static void rows_are_split_where_codes_run_out_and_a_child_outlives_its_parent(void **state) {
    sample *s = *state;
    hr_error err;
    struct ArrowArray array = {0};
    hr_exporter *exporter = NULL;
    assert_int_equal(hr_exporter_open(s->memory, &s->schema, &exporter, &err), HR_OK);
    for (uint32_t position = 0, row = 0; position < ROWS;) {
        assert_int_equal(hr_exporter_append(exporter, &s->chunk, &position, &err), HR_OK);
        assert_int_equal(hr_exporter_take(exporter, &array, &err), HR_OK);
        assert_true(array.length < ROWS);
        struct ArrowArray moved = *array.children[4];
        array.children[4]->release = NULL;
        array.release(&array);
        const int8_t *codes = moved.buffers[1];
        const int64_t *values = moved.dictionary->buffers[1];
        for (size_t i = 0; i < (size_t)moved.length; i++, row++) {
            assert_int_equal(hr_bit_get(moved.buffers[0], i), row % 3 != 0);
            assert_true(row % 3 == 0 ? codes[i] == 0 : values[codes[i]] == row);
        }
        assert_int_equal(row, position);
        moved.release(&moved);
    }
    hr_exporter_close(exporter);
}

static struct ArrowArray export_copies(hr_exporter *exporter, sample *s, int64_t value,
                                       uint32_t row_count) {
    hr_error err;
    struct ArrowArray array;
    for (uint32_t row = 0; row < ROWS; row++) {
        s->numbers[row] = value;
    }
    for (uint32_t copy = 0; copy < row_count / ROWS; copy++) {
        uint32_t position = 0;
        assert_int_equal(hr_exporter_append(exporter, &s->chunk, &position, &err), HR_OK);
        assert_int_equal(position, ROWS);
    }
    assert_int_equal(hr_exporter_take(exporter, &array, &err), HR_OK);
    return array;
}

static void check_and_release(struct ArrowArray *array, int64_t value) {
    const struct ArrowArray *column = array->children[0];
    const int64_t *values = column->buffers[1];
    assert_int_equal((uintptr_t)values % 64, 0);
    assert_int_equal(column->null_count, column->length / 3);
    for (int64_t row = 0; row < column->length; row++) {
        assert_int_equal(values[row], row % 3 == 0 ? 0 : value);
    }
    array->release(array);
}

static void a_large_buffer_is_used_again_only_once_it_is_released(void **state) {
    sample *s = *state;
    hr_error err;
    hr_exporter *exporter = NULL;
    const hr_schema schema = {.fields = s->fields, .field_count = 1};
    s->chunk.column_count = 1;
    assert_int_equal(hr_exporter_open(s->memory, &schema, &exporter, &err), HR_OK);
    const uint32_t usual = 128 * 1024;
    struct ArrowArray kept = export_copies(exporter, s, 1, usual);
    struct ArrowArray released = export_copies(exporter, s, 2, usual);
    const uintptr_t address = (uintptr_t)released.children[0]->buffers[1];
    check_and_release(&released, 2);
    // The third outgrows its place, and the fourth uses too little of its own to keep it.
    const uint32_t lengths[] = {usual, usual, 2 * usual, usual / 8, usual};
    struct ArrowArray later[HR_COUNT_OF(lengths)];
    for (uint32_t i = 0; i < HR_COUNT_OF(lengths); i++) {
        later[i] = export_copies(exporter, s, 3 + i, lengths[i]);
        assert_int_equal((uintptr_t)later[i].children[0]->buffers[1] == address, i == 0);
    }
    check_and_release(&later[0], 3);
    hr_exporter_close(exporter);
    for (uint32_t i = 1; i < HR_COUNT_OF(lengths); i++) {
        check_and_release(&later[i], 3 + i);
    }
    check_and_release(&kept, 1);
    fill(s, 0);
}

static void a_schema_is_released_in_parts(void **state) {
    hr_error err;
    struct ArrowSchema schema;
    assert_int_equal(hr_export_schema(&((sample *)*state)->schema, &schema, &err), HR_OK);
    struct ArrowSchema moved = *schema.children[4];
    schema.children[4]->release = NULL;
    schema.release(&schema);
    assert_string_equal(moved.name, "codes");
    assert_string_equal(moved.format, "c");
    assert_string_equal(moved.dictionary->format, "l");
    moved.release(&moved);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_lies_under_a_null_never_shows),
        cmocka_unit_test(a_file_says_when_its_codes_run_out),
        cmocka_unit_test(every_failure_is_reported_and_leaks_nothing),
        cmocka_unit_test(a_failed_export_holds_nothing),
        cmocka_unit_test(rows_are_split_where_codes_run_out_and_a_child_outlives_its_parent),
        cmocka_unit_test(a_large_buffer_is_used_again_only_once_it_is_released),
        cmocka_unit_test(a_schema_is_released_in_parts),
    };
    return cmocka_run_group_tests(tests, open_sample, close_sample);
}
