// The forms of URLs, and the cache folder. Nothing here opens a connection.
#include "engine_support.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "remote/disk_cache.h"
#include "remote/settings.h"

#define ENTRY_BYTES HR_PAGE_BYTES

typedef struct {
    char parent[64];
    hr_memory *memory;
    hr_arena arena;
    hr_cache_folder *folder;
    hr_cache_folder *other; // As another process would see it.
} fixture;

static hr_error err;
static int full_disk_count; // So many more allocations of blocks fail.

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int fallocate(int descriptor, int mode, off_t offset, off_t size) {
    if (full_disk_count > 0) {
        full_disk_count--;
        errno = ENOSPC;
        return -1;
    }
    return (int)syscall(SYS_fallocate, descriptor, mode, offset, size);
}

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    snprintf(f->parent, sizeof f->parent, "/var/tmp/headrace-remote-XXXXXX");
    assert_non_null(mkdtemp(f->parent));
    clearenv();
    setenv("HOME", f->parent, 1);
    full_disk_count = 0;
    assert_ok(hr_memory_open(16 * HR_MIB, &f->memory, &err));
    f->arena = hr_arena_make(f->memory);
    assert_ok(hr_cache_folder_open(f->memory, f->parent, 2 * ENTRY_BYTES, &f->folder, &err));
    assert_ok(hr_cache_folder_open(f->memory, f->parent, 2 * ENTRY_BYTES, &f->other, &err));
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    fixture *f = *state;
    hr_cache_folder_close(f->other);
    hr_cache_folder_close(f->folder);
    hr_arena_release(&f->arena);
    hr_memory_close(f->memory);
    const int result = nftw(f->parent, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    free(f);
    return result;
}

static void assert_url(fixture *f, const char *url, const char *expected) {
    hr_s3_settings settings;
    hr_s3_path path;
    assert_ok(hr_s3_settings_read(&f->arena, &settings, &err));
    assert_ok(hr_s3_parse_url(url, &f->arena, &path, &err));
    hr_buffer text = hr_buffer_make(f->memory);
    hr_s3_append_url(&settings, settings.region, path, &text);
    hr_buffer_append_byte(&text, '\0');
    assert_string_equal(text.data, expected);
    hr_buffer_release(&text);
}

static void test_the_forms_of_urls(void **state) {
    fixture *f = *state;
    assert_url(f, "s3://logs", "https://logs.s3.us-east-1.amazonaws.com/");
    setenv("AWS_DEFAULT_REGION", "eu-west-1", 1);
    assert_url(f, "s3://logs/day=1/a b+é~.arrow",
               "https://logs.s3.eu-west-1.amazonaws.com/day%3D1/a%20b%2B%C3%A9~.arrow");
    assert_url(f, "s3://my.logs/a/../b", "https://s3.eu-west-1.amazonaws.com/my.logs/a/../b");
    setenv("AWS_REGION", "cn-north-1", 1);
    assert_url(f, "s3://logs/a", "https://logs.s3.cn-north-1.amazonaws.com.cn/a");
    setenv("AWS_ENDPOINT_URL", "http://[::1]:9000/base/", 1);
    assert_url(f, "S3://logs//a", "http://[::1]:9000/base/logs//a");
    assert_url(f, "s3://logs/", "http://[::1]:9000/base/logs");

    static const char *const wrong[] = {"s3://", "s3:///a", "s3://../a", "s3://id:hush@logs/a"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++) {
        hr_s3_path path;
        assert_int_equal(hr_s3_parse_url(wrong[i], &f->arena, &path, &err), HR_INVALID_ARGUMENT);
        assert_null(strstr(err.message, "hush"));
    }
}

static void test_where_a_container_token_may_go(void **state) {
    (void)state;
    static const char *const safe[] = {"http://127.0.0.1:80/a?b", "http://127.9.9.9",
                                       "HTTP://localhost/",       "http://[::1]:9000/",
                                       "http://169.254.170.2/v2", "http://169.254.170.23/v1",
                                       "http://[fd00:ec2::23]/",  "https://keys.example/"};
    static const char *const unsafe[] = {"http://keys.example/",
                                         "http://127.0.0.1.example/",
                                         "http://127.0.0.1@keys.example/",
                                         "http://localhost:1@example",
                                         "http://10.0.0.1/",
                                         "http://[::2]/",
                                         "file:///etc/hostname",
                                         "127.0.0.1",
                                         "https://"};
    for (size_t i = 0; i < HR_COUNT_OF(safe); i++) {
        assert_true(hr_container_url_is_safe(safe[i]));
    }
    for (size_t i = 0; i < HR_COUNT_OF(unsafe); i++) {
        assert_false(hr_container_url_is_safe(unsafe[i]));
    }
}

// A later release must find the entries that this one made.
static void test_the_names_of_entries_are_fixed(void **state) {
    fixture *f = *state;
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000", 1);
    hr_disk_cache *cache = NULL;
    hr_s3 *s3 = NULL;
    assert_ok(hr_disk_cache_open(f->memory, f->parent, 0, &cache, &err));
    assert_ok(hr_disk_cache_connect(cache, &s3, &err));
    const hr_remote_file file = {.bucket = "logs", .object = {"t/a.arrow", "0123abcd-2", 1000}};
    char path[PATH_MAX];
    hr_disk_entry_locate(f->folder, hr_remote_file_entry(cache, &file, HR_DISK_COPY), path);
    assert_string_equal(path + strlen(f->parent),
                        "/headrace-cache-1/53092cf1a2f21a603fc5b25697e35f36.arrow");
    hr_disk_entry_locate(f->folder, hr_remote_file_entry(cache, &file, HR_DISK_OUTLINE), path);
    assert_string_equal(path + strlen(f->parent),
                        "/headrace-cache-1/cad4b5b839021f319f6349e4d17bc090.outline");
    hr_disk_entry_locate(f->folder, hr_object_range_entry(cache, &file, (hr_object_range){0, 1000}),
                         path);
    assert_non_null(strstr(path, "/53092cf1a2f21a603fc5b25697e35f36.arrow"));
    hr_disk_cache_close(cache);
}

static hr_disk_entry entry_of(uint64_t number) {
    return (hr_disk_entry){{number << 8, number}, HR_DISK_COPY};
}

// The entry's number is its stamp. HR_BUSY means that it had to wait.
static hr_status add(fixture *f, uint64_t number, hr_room_policy policy) {
    hr_disk_draft draft;
    assert_ok(hr_disk_draft_claim(f->folder, entry_of(number), &draft, &err));
    hr_status status = hr_disk_draft_begin(&draft, ENTRY_BYTES, policy, &err);
    if (status == HR_OK) {
        status = draft.part < 0 ? HR_BUSY
                                : hr_disk_draft_publish(&draft, (int64_t)number * 1000000000, &err);
    }
    hr_disk_draft_end(&draft);
    return status;
}

static void hold(fixture *f, uint64_t number) {
    bool is_held = false;
    assert_ok(hr_disk_entry_hold(f->other, entry_of(number), &is_held, &err));
    assert_true(is_held);
}

static void assert_entries(const fixture *f, const char *expected) {
    char found[10] = "";
    for (uint64_t number = 1; number < sizeof found; number++) {
        if (hr_disk_entry_exists(f->other, entry_of(number), ENTRY_BYTES)) {
            found[strlen(found)] = (char)('0' + number);
        }
    }
    assert_string_equal(found, expected);
}

static void test_eviction_takes_the_oldest_that_is_not_held(void **state) {
    fixture *f = *state;
    for (uint64_t number = 1; number <= 3; number++) {
        assert_int_equal(add(f, number, HR_ROOM_WAIT), HR_OK);
    }
    assert_entries(f, "23");
    hold(f, 2);
    assert_int_equal(add(f, 4, HR_ROOM_WAIT), HR_OK);
    assert_entries(f, "24");
    hold(f, 4);
    assert_int_equal(add(f, 5, HR_ROOM_WAIT), HR_BUSY);
    assert_int_equal(add(f, 5, HR_ROOM_EXCEED), HR_OK);
    hold(f, 5);
    hr_cache_folder_trim(f->folder);
    assert_entries(f, "245");
    hr_disk_entry_let_go(f->other, entry_of(4));
    hr_cache_folder_trim(f->folder);
    assert_entries(f, "25");
    assert_int_equal(hr_cache_folder_read_stats(f->folder).used_bytes, 2 * ENTRY_BYTES);
}

static void test_an_entry_has_one_writer_and_appears_whole(void **state) {
    fixture *f = *state;
    hr_disk_draft first;
    hr_disk_draft second;
    assert_ok(hr_disk_draft_claim(f->folder, entry_of(1), &first, &err));
    assert_ok(hr_disk_draft_begin(&first, ENTRY_BYTES, HR_ROOM_WAIT, &err));
    assert_ok(hr_disk_draft_claim(f->other, entry_of(1), &second, &err));
    assert_null(second.folder);
    assert_int_equal(add(f, 2, HR_ROOM_WAIT), HR_OK);
    assert_int_equal(add(f, 3, HR_ROOM_WAIT), HR_OK);
    assert_entries(f, "3");
    assert_ok(hr_disk_draft_publish(&first, 0, &err));
    hr_disk_draft_end(&first);
    assert_entries(f, "13");
}

static void test_a_full_disk_evicts_and_then_fails(void **state) {
    fixture *f = *state;
    assert_int_equal(add(f, 1, HR_ROOM_WAIT), HR_OK);
    full_disk_count = 1;
    assert_int_equal(add(f, 2, HR_ROOM_WAIT), HR_OK);
    assert_entries(f, "2");
    hold(f, 2);
    full_disk_count = 2;
    assert_int_equal(add(f, 3, HR_ROOM_WAIT), HR_BUSY);
    assert_int_equal(add(f, 3, HR_ROOM_EXCEED), HR_IO);
    assert_non_null(strstr(err.message, "No space left on device"));
    assert_entries(f, "2");
    assert_int_equal(hr_cache_folder_read_stats(f->folder).used_bytes, ENTRY_BYTES);
}

static void test_what_was_derived_is_forgotten_with_its_source(void **state) {
    fixture *f = *state;
    hr_disk_entry source = entry_of(1);
    const hr_disk_entry entries[] = {hr_disk_entry_derive(source, "a", 1),
                                     hr_disk_entry_derive(source, "b", 1),
                                     hr_disk_entry_derive(entry_of(2), "a", 1)};
    hr_disk_draft drafts[HR_COUNT_OF(entries)];
    for (size_t i = 0; i < HR_COUNT_OF(entries); i++) {
        bool is_held = false;
        assert_ok(hr_disk_entry_hold(f->other, entries[i], &is_held, &err));
        assert_ok(hr_disk_draft_claim(f->other, entries[i], &drafts[i], &err));
        assert_ok(hr_disk_draft_begin(&drafts[i], ENTRY_BYTES, HR_ROOM_EXCEED, &err));
    }
    // The first is whole when its source is forgotten, and the others are still being written.
    for (size_t i = 0; i < HR_COUNT_OF(entries); i++) {
        assert_ok(hr_disk_draft_publish(&drafts[i], 0, &err));
        hr_disk_draft_end(&drafts[i]);
        hr_disk_entry_let_go(f->other, entries[i]);
        if (i == 0) {
            hr_disk_entries_forget(f->folder, &source, 1);
        }
        assert_int_equal(hr_disk_entry_exists(f->folder, entries[i], ENTRY_BYTES), i == 2);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_the_forms_of_urls),
        TEST(test_where_a_container_token_may_go),
        TEST(test_the_names_of_entries_are_fixed),
        TEST(test_eviction_takes_the_oldest_that_is_not_held),
        TEST(test_an_entry_has_one_writer_and_appears_whole),
        TEST(test_a_full_disk_evicts_and_then_fails),
        TEST(test_what_was_derived_is_forgotten_with_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
