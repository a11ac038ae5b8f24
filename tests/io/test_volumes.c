// How the I/O layer sizes itself, on made-up copies of the kernel's tree of block devices.
#include "io_support.h"

#include <ftw.h>
#include <sys/sysmacros.h>

#include "io/state.h"

static char folder[] = "/var/tmp/headrace-devices-XXXXXX";

static void add_device(const char *name) {
    assert_int_equal(mkdir(name, 0700), 0);
    char path[128];
    snprintf(path, sizeof path, "%s/slaves", name);
    assert_int_equal(mkdir(path, 0700), 0);
}

static void add_part(const char *whole, const char *part) {
    static int count;
    char target[128];
    char path[128];
    snprintf(target, sizeof target, "../../%s", part);
    snprintf(path, sizeof path, "%s/slaves/part%d", whole, count++);
    assert_int_equal(symlink(target, path), 0);
}

// 1:0 is a partition, 2:0 an array of a partition on each of twelve drives, and 3:0 a logical
// volume on that array, on one of its drives again, and on a thirteenth.
static int make_devices(void **state) {
    (void)state;
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    add_device("md0");
    add_device("dm-0");
    for (int drive = 0; drive <= 12; drive++) {
        char path[64];
        snprintf(path, sizeof path, "nvme%d", drive);
        add_device(path);
        snprintf(path, sizeof path, "nvme%d/p1", drive);
        assert_int_equal(mkdir(path, 0700), 0);
        add_part(drive < 12 ? "md0" : "dm-0", path);
        snprintf(path, sizeof path, "nvme%d/p1/partition", drive);
        write_file(path, 0);
    }
    add_part("dm-0", "md0");
    add_part("dm-0", "nvme3");
    return symlink("nvme0/p1", "1:0") | symlink("md0", "2:0") | symlink("dm-0", "3:0");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_devices(void **state) {
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static io_fixture open_io(size_t budget_bytes, hr_io_options options) {
    hr_error err;
    io_fixture test = {.budget = open_budget(budget_bytes)};
    options.device_folder = folder;
    assert_ok(hr_io_open(test.budget, &options, &test.io, &err));
    return test;
}

static void each_drive_under_a_volume_adds_room(void **state) {
    (void)state;
    static const size_t drive_counts[] = {1, 1, 12, 13}; // The tree has no 0:0.
    io_fixture test = open_io(64 * HR_GIB, (hr_io_options){0});
    size_t total_bytes = 0;
    for (unsigned device = 0; device < HR_COUNT_OF(drive_counts); device++) {
        const hr_volume *const volume = hr_volume_of(test.io, makedev(device, 0));
        assert_ptr_equal(hr_volume_of(test.io, makedev(device, 0)), volume);
        assert_int_equal(volume->in_flight_bytes_max, drive_counts[device] * 16 * HR_MIB);
        total_bytes += volume->in_flight_bytes_max;
        assert_int_equal(hr_io_in_flight_bytes_max(test.io), total_bytes);
    }
    assert_int_equal(test.io->thread_count, test.io->driver == &hr_uring_driver ? 7 : 256);
    close_fixture(&test);
}

static void the_budget_bounds_the_room(void **state) {
    (void)state;
    io_fixture test = open_io(256 * HR_MIB, (hr_io_options){0});
    (void)hr_volume_of(test.io, makedev(2, 0));
    assert_int_equal(hr_io_in_flight_bytes_max(test.io), 32 * HR_MIB);
    close_fixture(&test);
}

static void the_options_override_the_drives(void **state) {
    (void)state;
    io_fixture test = open_io(
        64 * HR_GIB,
        (hr_io_options){.method = HR_IO_PREAD, .thread_count = 3, .in_flight_bytes = HR_GIB});
    (void)hr_volume_of(test.io, makedev(2, 0));
    assert_int_equal(hr_io_in_flight_bytes_max(test.io), HR_GIB);
    assert_int_equal(test.io->thread_count, 3);
    close_fixture(&test);
}

static void *fetch_whole_file(void *context) {
    io_fixture *const test = context;
    hr_error err;
    HR_ASSERT(fetch(test, test->file, 0, FILE_BYTES, &err) == HR_OK);
    (void)hr_volume_of(test->io, makedev(2, 0));
    HR_ASSERT(fetch(test, test->file, 0, FILE_BYTES, &err) == HR_OK);
    return NULL;
}

static void threads_are_added_while_others_read(void **state) {
    (void)state;
    hr_error err;
    io_fixture test = open_io(HR_GIB, (hr_io_options){0});
    make_test_file(&test, folder);
    assert_ok(hr_io_file_open(test.io, test.path, &test.activity, &test.file, &err));
    const uint32_t count_before = test.io->thread_count;
    run_on_threads(4, fetch_whole_file, &test);
    assert_true(test.io->thread_count > count_before);
    close_fixture(&test);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_drive_under_a_volume_adds_room),
        cmocka_unit_test(the_budget_bounds_the_room),
        cmocka_unit_test(the_options_override_the_drives),
        cmocka_unit_test(threads_are_added_while_others_read),
    };
    return cmocka_run_group_tests(tests, make_devices, remove_devices);
}
