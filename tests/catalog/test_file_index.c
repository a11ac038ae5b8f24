// The file index: what it remembers and forgets, and how it bears damage and failures.
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "catalog/file_index.h"
#include "format/arrow/file.h"
#include "table/table.h"

#define BUDGET_BYTES (32 * HR_MIB)
#define CLOCK_TICK_US 25000 // Longer than any tick of the clock that stamps files.

typedef struct {
    hr_store store;
    hr_activity activity;
    hr_error err;
    char path[64]; // A scratch file.
    char bytes[16 * HR_KIB];
    size_t size;
    int variants[100]; // Descriptors of damaged copies.
    size_t variant_count;
} fixture;

static int set_up(void **state) {
    static fixture only;
    fixture *f = *state = memset(&only, 0, sizeof only);
    const hr_io_options options = {.method = HR_IO_AUTO};
    assert_int_equal(hr_memory_open(BUDGET_BYTES, &f->store.memory, &f->err), HR_OK);
    assert_int_equal(hr_io_open(f->store.memory, &options, &f->store.io, &f->err), HR_OK);
    assert_int_equal(hr_file_index_open(f->store.memory, &f->store.files, &f->err), HR_OK);
    snprintf(f->path, sizeof f->path, "/tmp/headrace-index-XXXXXX");
    assert_int_equal(close(mkstemp(f->path)), 0);
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    unlink(f->path);
    hr_file_index_close(f->store.files);
    hr_io_close(f->store.io);
    hr_memory_close(f->store.memory); // Fails on a leak.
    return 0;
}

typedef struct {
    char text[4096];
} case_path;

// __FILE__ may be relative to the build folder, which is where ctest runs this.
static case_path find_case(const char *name) {
    static const char source[] = __FILE__;
    case_path path;
    const int folder_size = (int)(strrchr(source, '/') - source);
    snprintf(path.text, sizeof path.text, "%.*s/../format/cases/%s", folder_size, source, name);
    return path;
}

static void load_case(fixture *f, const char *name) {
    const int descriptor = open(find_case(name).text, O_RDONLY);
    f->size = (size_t)read(descriptor, f->bytes, sizeof f->bytes);
    assert_in_range(f->size, 1, sizeof f->bytes - 1);
    close(descriptor);
}

// In place, so that the inode stays the same.
static void write_scratch(const fixture *f) {
    const int descriptor = open(f->path, O_WRONLY);
    assert_int_equal(write(descriptor, f->bytes, f->size), f->size);
    assert_int_equal(ftruncate(descriptor, (off_t)f->size), 0);
    close(descriptor);
}

static hr_status open_scratch(fixture *f, const hr_file **out) {
    const char *path = f->path;
    return hr_files_open(&f->store, &f->activity, &path, 1, out, &f->err);
}

static uint64_t scratch_id(fixture *f) {
    const hr_file *file = NULL;
    assert_int_equal(open_scratch(f, &file), HR_OK);
    const uint64_t id = file->id;
    hr_file_release(file);
    return id;
}

static void test_an_unchanged_file_is_read_once(void **state) {
    fixture *f = *state;
    load_case(f, "dictionary_delta.arrows");
    write_scratch(f);
    usleep(CLOCK_TICK_US);
    const uint64_t id = scratch_id(f);
    assert_int_equal(scratch_id(f), id);
    assert_int_equal(f->activity.files_opened, 1);

    unlink(f->path);
    const hr_file *file = NULL;
    assert_int_equal(open_scratch(f, &file), HR_IO);
    assert_null(file);
}

// Each rewrite follows a read at once, and none changes the size.
static void test_every_rewrite_is_seen(void **state) {
    fixture *f = *state;
    load_case(f, "dictionary_delta.arrows");
    uint64_t last_id = 0;
    for (int i = 0; i < 50; i++) {
        write_scratch(f);
        const uint64_t id = scratch_id(f);
        assert_true(id > last_id);
        last_id = id;
    }
}

static void press_for_memory(fixture *f) {
    const size_t size_bytes = BUDGET_BYTES - hr_memory_used(f->store.memory) + 1;
    if (hr_memory_charge(f->store.memory, size_bytes, &f->err) == HR_OK) {
        hr_memory_uncharge(f->store.memory, size_bytes);
    }
}

static void test_pressure_evicts_only_what_nothing_holds(void **state) {
    fixture *f = *state;
    load_case(f, "dictionary_delta.arrows");
    write_scratch(f);
    usleep(CLOCK_TICK_US);
    const hr_file *held = NULL;
    assert_int_equal(open_scratch(f, &held), HR_OK);
    const uint64_t id = held->id;
    press_for_memory(f);
    assert_int_equal(scratch_id(f), id);
    hr_file_release(held);
    press_for_memory(f);
    assert_int_not_equal(scratch_id(f), id);
}

static void check_batches(const hr_file *file, const hr_ipc_batch *batches, uint32_t count) {
    for (const hr_ipc_batch *batch = batches; batch < batches + count; batch++) {
        const uint64_t body_end = batch->body.offset + batch->body.size_bytes;
        assert_in_range(body_end, batch->body.offset, file->size_bytes);
        for (uint32_t i = 0; i < batch->buffer_count; i++) {
            const hr_ipc_range range = hr_ipc_batch_buffer(batch, i);
            assert_in_range(range.offset, batch->body.offset, body_end);
            assert_true(range.size_bytes <= body_end - range.offset);
        }
        for (uint32_t i = 0; i < batch->node_count; i++) {
            const hr_ipc_node node = hr_ipc_batch_node(batch, i);
            assert_true(node.null_count <= node.length);
        }
    }
}

static void check_refused_or_sound(fixture *f, int descriptor) {
    hr_io_file *io = NULL;
    hr_file_record *record = NULL;
    assert_int_equal(hr_io_file_adopt(f->store.io, descriptor, "variant", &io, &f->err), HR_OK);
    assert_int_equal(hr_file_record_create(f->store.memory, io, &record, &f->err), HR_OK);
    hr_schema_pool pool = {.schemas = {NULL}};
    char head[HR_FORMAT_HEAD_BYTES];
    const size_t head_bytes = HR_MIN(sizeof head, hr_io_file_size(io));
    assert_int_equal(hr_io_file_read(io, 0, head_bytes, head, &f->activity, &f->err), HR_OK);
    const hr_file_opening opening = {.record = record,
                                     .head = {head, head_bytes},
                                     .limits = hr_unit_limits_make(BUDGET_BYTES, 0),
                                     .schemas = &pool,
                                     .activity = &f->activity};
    const hr_status status = hr_arrow_format.open(&opening, &f->err);
    hr_schema_pool_release(&pool);
    if (status != HR_OK) {
        assert_true(status == HR_CORRUPT || status == HR_UNSUPPORTED);
        assert_non_null(strstr(f->err.message, "variant"));
    }
    const hr_file *file = status == HR_OK ? record->first_part : NULL;
    for (const hr_file *part = file; part != NULL; part = part->next_part) {
        const hr_arrow_file *arrow = hr_arrow_file_of(part);
        check_batches(part, arrow->batches, arrow->batch_count);
        for (uint32_t i = 0; i < arrow->dictionary_count; i++) {
            check_batches(part, arrow->dictionaries[i].batches, arrow->dictionaries[i].batch_count);
        }
    }
    hr_file_record_release(record);
}

static void check_variants(fixture *f) {
    while (f->variant_count > 0) {
        check_refused_or_sound(f, f->variants[--f->variant_count]);
    }
}

// Opening a new file waits out a tick of the clock, so many are written before any is opened.
static void add_variant(fixture *f) {
    const int descriptor = memfd_create("variant", 0);
    assert_int_equal(write(descriptor, f->bytes, f->size), f->size);
    f->variants[f->variant_count++] = descriptor;
    if (f->variant_count == HR_COUNT_OF(f->variants)) {
        check_variants(f);
    }
}

static void test_damage_to_any_byte_is_refused_or_harmless(void **state) {
    static const char *const names[] = {"skipped_column_layouts.arrow", "dictionary_delta.arrows"};
    fixture *f = *state;
    for (size_t n = 0; n < HR_COUNT_OF(names); n++) {
        load_case(f, names[n]);
        for (size_t i = 0; i < f->size; i++) {
            const int flip = i % 3 == 0 ? 0x80 : 1 << (i % 7);
            f->bytes[i] = (char)(f->bytes[i] ^ flip);
            add_variant(f);
            f->bytes[i] = (char)(f->bytes[i] ^ flip);
        }
        for (; f->size > 0; f->size -= HR_MIN(f->size, 5)) {
            add_variant(f);
        }
    }
    check_variants(f);
}

// Opens a table with an empty index each time, until the fault is too late to strike.
static void sweep(fixture *f, hr_fault *fault, const char *name, uint64_t rows) {
    bool fired = true;
    for (int64_t nth = 1; fired; nth++) {
        hr_file_index_close(f->store.files);
        assert_int_equal(hr_file_index_open(f->store.memory, &f->store.files, &f->err), HR_OK);
        hr_fault_arm(fault, nth, false);
        hr_table *table = NULL;
        hr_status status = hr_table_list(&f->store, f->store.memory, &f->activity, NULL,
                                         find_case(name).text, &table, &f->err);
        if (status == HR_OK) {
            status = hr_table_open(table, false, &f->err);
        }
        fired = fault->fired;
        hr_fault_arm(fault, 0, false);
        if (status == HR_OK) {
            assert_int_equal(hr_table_rows(table), rows);
        } else {
            assert_true(fired);
            assert_int_equal(f->err.status, status);
        }
        hr_table_close(table);
    }
}

static void test_every_allocation_and_read_may_fail(void **state) {
    fixture *f = *state;
    hr_fault *const faults[] = {hr_memory_fault(f->store.memory),
                                hr_io_fault(f->store.io, HR_READ_FAULT_ERROR),
                                hr_io_fault(f->store.io, HR_READ_FAULT_SHORT)};
    for (size_t i = 0; i < HR_COUNT_OF(faults); i++) {
        sweep(f, faults[i], "schema_drift", 5);
        sweep(f, faults[i], "concatenated_streams.arrows", 6);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_an_unchanged_file_is_read_once),
        TEST(test_every_rewrite_is_seen),
        TEST(test_pressure_evicts_only_what_nothing_holds),
        TEST(test_damage_to_any_byte_is_refused_or_harmless),
        TEST(test_every_allocation_and_read_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
