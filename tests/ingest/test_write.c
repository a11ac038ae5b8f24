// The table writer's dealings with its target, the budget and the page cache. What the files hold
// is tested against other readers in test_ingest_files.py.
#include "engine_support.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "api/engine.h"
#include "ingest/write/write.h"

#define FILES_MAX 512

// Rows of a date and a word. The words repeat for `calm_rows`, and are all new after that.
typedef struct {
    hr_feed feed;
    uint32_t row_count;
    uint32_t calm_rows;
    uint32_t day_count;
    uint32_t given_rows;
    hr_field fields[2];
    hr_schema schema;
    hr_vector columns[2];
    hr_chunk chunk;
    int32_t days[HR_CHUNK_ROWS];
    hr_bytes words[HR_CHUNK_ROWS];
    char text[HR_CHUNK_ROWS][16];
} word_feed;

typedef enum { FILE_OPEN, FILE_FINISHED, FILE_DISCARDED, FILE_KEPT } file_stage;

typedef struct {
    char path[64];
    int descriptor;
    file_stage stage;
    uint64_t size_bytes;
} test_file;

typedef struct {
    hr_engine *engine;
    hr_write_options options;
    hr_activity activity;
    word_feed words;
    char folder[32];
    bool is_disk_full;
    test_file files[FILES_MAX];
    uint32_t file_count;
    uint32_t stage_counts[FILE_KEPT + 1];
    uint64_t kept_rows;
} trial;

static hr_status next_words(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    (void)err;
    word_feed *self = (word_feed *)feed;
    const uint32_t count = HR_MIN(HR_CHUNK_ROWS, self->row_count - self->given_rows);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = self->given_rows++;
        const int size = snprintf(self->text[i], sizeof self->text[i], "word %u",
                                  row < self->calm_rows ? row % 3 : row);
        self->words[i] = (hr_bytes){self->text[i], (size_t)size};
        self->days[i] = (int32_t)(row % self->day_count);
    }
    self->columns[0] = (hr_vector){.storage = HR_STORAGE_I32, .length = count, .data = self->days};
    self->columns[1] =
        (hr_vector){.storage = HR_STORAGE_BYTES, .length = count, .data = self->words};
    self->chunk = (hr_chunk){self->columns, 2, count, hr_rows_all(count)};
    *chunk = count == 0 ? NULL : &self->chunk;
    return HR_OK;
}

static void advance(trial *t, const hr_write_file *file, file_stage from, file_stage to) {
    test_file *own = file->handle;
    assert_int_equal(own->stage, from);
    own->stage = to;
    t->stage_counts[from]--;
    t->stage_counts[to]++;
}

static hr_status create_file(void *context, const char *folder, hr_write_file *out, hr_error *err) {
    (void)err;
    trial *t = context;
    assert_int_equal(folder[0] == '\0', t->options.time_column == NULL);
    assert_true(t->file_count < FILES_MAX);
    assert_true(++t->stage_counts[FILE_OPEN] <= HR_WRITE_OPEN_FILES_MAX);
    test_file *file = &t->files[t->file_count];
    *file = (test_file){.stage = FILE_OPEN};
    char path[sizeof file->path];
    snprintf(path, sizeof path, "%s/%u", t->folder, t->file_count++);
    memcpy(file->path, path, sizeof path);
    file->descriptor = t->is_disk_full ? open("/dev/full", O_WRONLY | O_CLOEXEC)
                                       : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    assert_true(file->descriptor >= 0);
    *out = (hr_write_file){
        .descriptor = file->descriptor, .path = file->path, .name = file->path, .handle = file};
    return HR_OK;
}

static hr_status finish_file(void *context, const hr_write_file *file, hr_error *err) {
    (void)err;
    advance(context, file, FILE_OPEN, FILE_FINISHED);
    return HR_OK;
}

static void discard_file(void *context, const hr_write_file *file) {
    advance(context, file, FILE_FINISHED, FILE_DISCARDED);
}

static hr_status keep_file(void *context, const hr_write_file *file, uint64_t row_count,
                           uint64_t size_bytes, hr_error *err) {
    (void)err;
    trial *t = context;
    advance(t, file, FILE_FINISHED, FILE_KEPT);
    assert_int_equal(lseek(file->descriptor, 0, SEEK_END), size_bytes);
    ((test_file *)file->handle)->size_bytes = size_bytes;
    t->kept_rows += row_count;
    return HR_OK;
}

static void remove_files(trial *t) {
    for (uint32_t i = 0; i < t->file_count; i++) {
        close(t->files[i].descriptor);
        unlink(t->files[i].path);
    }
    t->file_count = 0;
    t->kept_rows = 0;
    memset(t->stage_counts, 0, sizeof t->stage_counts);
}

static hr_status write_words(trial *t, hr_error *err) {
    remove_files(t);
    t->words.given_rows = 0;
    const hr_status status = hr_write_feed(&t->options, &t->words.feed, err);
    assert_int_equal(hr_memory_used(t->options.memory), 0);
    if (status == HR_OK) {
        assert_int_equal(t->kept_rows, t->words.row_count);
        assert_int_equal(t->stage_counts[FILE_OPEN] + t->stage_counts[FILE_FINISHED], 0);
    }
    return status;
}

static int open_trial(void **state) {
    trial *t = *state = calloc(1, sizeof *t);
    assert_non_null(t);
    hr_error err;
    const char *const options[] = {"memory", "32M", "threads", "1", NULL};
    assert_ok(hr_engine_open(options, &t->engine, &err));
    t->options =
        (hr_write_options){.store = &t->engine->store,
                           .activity = &t->activity,
                           .target = {create_file, finish_file, discard_file, keep_file, t, NULL}};
    assert_ok(hr_memory_open_account(t->engine->store.memory, SIZE_MAX, &t->options.memory, &err));
    word_feed *words = &t->words;
    words->fields[0] = (hr_field){.name = "at", .type = hr_type_of(HR_TYPE_DATE32)};
    words->fields[1] = (hr_field){.name = "word", .type = hr_type_of(HR_TYPE_STRING)};
    words->schema = (hr_schema){.fields = words->fields, .field_count = 2};
    words->feed = (hr_feed){.schema = &words->schema, .next = next_words};
    words->day_count = 1;
    strcpy(t->folder, "/var/tmp/headrace-XXXXXX");
    assert_non_null(mkdtemp(t->folder));
    return 0;
}

static int close_trial(void **state) {
    trial *t = *state;
    remove_files(t);
    rmdir(t->folder);
    hr_memory_close(t->options.memory);
    hr_engine_close(t->engine);
    free(t);
    return 0;
}

static void fail_each_allocation(trial *t) {
    hr_fault *fault = hr_memory_fault(t->engine->store.memory);
    bool has_fired = true;
    for (int64_t nth = 1; has_fired; nth++) {
        hr_error err;
        hr_fault_arm(fault, nth, true);
        const hr_status status = write_words(t, &err);
        has_fired = fault->fired;
        assert_true(status == HR_OK || (status == HR_NO_MEMORY && has_fired));
    }
    hr_fault_arm(fault, 0, false);
}

static void test_any_allocation_may_fail_while_days_are_dealt_out(void **state) {
    trial *t = *state;
    t->words.row_count = t->words.calm_rows = 60;
    t->words.day_count = 5;
    t->options.time_column = "at";
    fail_each_allocation(t);
    assert_int_equal(t->stage_counts[FILE_KEPT], 5);
}

static void test_any_allocation_may_fail_while_files_are_rewritten(void **state) {
    trial *t = *state;
    const hr_field entry = {.name = "", .type = hr_type_of(HR_TYPE_STRING)};
    const hr_type codes = {
        .kind = HR_TYPE_DICTIONARY, .index_kind = HR_TYPE_INT8, .fields = &entry, .field_count = 1};
    t->words.fields[1].type = &codes;
    t->words.row_count = 200;
    t->options.sort_keys = &(hr_write_sort_key){.column = "word"};
    t->options.sort_key_count = 1;
    fail_each_allocation(t);
    assert_int_equal(t->stage_counts[FILE_DISCARDED], 1);
}

static void test_half_of_the_budget_is_enough(void **state) {
    trial *t = *state;
    t->words.row_count = 700000;
    t->words.calm_rows = 300000;
    t->words.day_count = 12;
    t->options.time_column = "at";
    hr_error err;
    assert_ok(write_words(t, &err));
    assert_in_range(hr_memory_peak(t->options.memory), 1, 16 * HR_MIB);
    assert_true(t->activity.spilled_bytes > 0);
}

static void test_files_stay_out_of_the_page_cache(void **state) {
    trial *t = *state;
    struct statfs system;
    assert_int_equal(statfs(t->folder, &system), 0);
    if (system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC) {
        skip();
    }
    t->words.row_count = 300000;
    hr_error err;
    assert_ok(write_words(t, &err));
    const test_file *file = &t->files[0];
    void *mapped = mmap(NULL, file->size_bytes, PROT_READ, MAP_SHARED, file->descriptor, 0);
    static uint8_t is_cached[4096];
    const size_t page_count = hr_divide_up(file->size_bytes, (uint64_t)getpagesize());
    assert_in_range(page_count, 16, sizeof is_cached);
    assert_int_equal(mincore(mapped, file->size_bytes, is_cached), 0);
    size_t cached_count = 0;
    for (size_t i = 0; i < page_count; i++) {
        cached_count += is_cached[i] & 1;
    }
    munmap(mapped, file->size_bytes);
    assert_in_range(cached_count, 0, page_count / 4);
}

static void test_a_full_disk_and_a_cancel_keep_nothing(void **state) {
    trial *t = *state;
    t->words.row_count = 10;
    t->is_disk_full = true;
    hr_error err;
    assert_int_equal(write_words(t, &err), HR_IO);
    assert_says("No space left");
    assert_says(t->files[0].path);
    assert_int_equal(t->stage_counts[FILE_KEPT], 0);
    t->activity.cancelled = true;
    assert_int_equal(write_words(t, &err), HR_CANCELLED);
    assert_int_equal(t->file_count, 0);
}

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, open_trial, close_trial)

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(test_any_allocation_may_fail_while_days_are_dealt_out),
        TRIAL(test_any_allocation_may_fail_while_files_are_rewritten),
        TRIAL(test_half_of_the_budget_is_enough),
        TRIAL(test_files_stay_out_of_the_page_cache),
        TRIAL(test_a_full_disk_and_a_cancel_keep_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
